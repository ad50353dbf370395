"""Compile the kernels that states ask for, ahead of time and on all cores."""
