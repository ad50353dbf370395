"""From a kernel's name and arguments to a launch."""
