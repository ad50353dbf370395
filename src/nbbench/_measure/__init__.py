"""In the worker: set a state up, verify its variants, and sample them."""
