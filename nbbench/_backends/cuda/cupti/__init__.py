"""The record of a call, from NVIDIA's CUPTI. It needs no counters, and so no permission."""
