"""The CUDA backend. Importing a module here may import CuPy."""
