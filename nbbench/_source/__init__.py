"""CUDA text: its kernels, their signatures, and the removal of host code. Needs no device."""
