"""One protocol for compiling, memory and timing, which `cuda` and `cpu` implement."""
