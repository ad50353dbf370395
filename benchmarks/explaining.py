"""What tracing costs on the CPU: in a check, and in an explanation. Usage: python benchmarks/explaining.py"""

import os
import statistics
import tempfile
import time

from workloads import MATMUL, REDUCTION, TRANSPOSE

import nbbench

SOURCE = "struct OwnClock {};" + TRANSPOSE + REDUCTION + MATMUL
SIZE, REPEATS = 256, 5


def setup_of_size(n):
    def setup(state):
        kernels = state.kernels
        a, b, c = state.randn(n, n), state.randn(n, n), state.zeros(n, n)
        state.variant("transpose", lambda: kernels["transpose"][(n // 32, n // 32), (32, 8)](a, c, n))
        state.variant("reduction", lambda: kernels["reduction"][n * n // 256, 256](a, c))
        state.variant("matmul", lambda: kernels["matmul"][(n // 16, n // 16), (16, 16)](a, b, c, n))

    return setup


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def benchmark():
    return nbbench.Benchmark("three", SOURCE, setup=setup_of_size(SIZE), backend="cpu", no_journal=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NBBENCH_CACHE_DIR"] = folder
        bench = benchmark()
        print(f"The first run, with an empty cache: {seconds(bench.run):.2f} s")
        print(f"A later run: {statistics.median(seconds(benchmark().run) for _ in range(REPEATS)):.2f} s")
        print(
            f"Explaining all three: {statistics.median(seconds(bench.explain) for _ in range(REPEATS)):.2f} s"
        )
