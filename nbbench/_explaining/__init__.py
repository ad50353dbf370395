"""From what is known of a kernel to findings in plain words."""
