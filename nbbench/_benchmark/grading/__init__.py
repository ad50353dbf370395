"""Grade a folder of solutions, each as a benchmark of its own."""
