"""NVIDIA's tools, Nsight Compute and Compute Sanitizer: their commands, and what they write."""
