"""The CPU backend: CUDA C++ built by the system's compiler, and run one thread at a time."""
