"""Measure how long an edited cell takes, by which of the checks' experiments it needs.

Usage: python benchmarks/check_waits.py [--repeats 5]
"""

import argparse
import random
import statistics
import time

from IPython.core.interactiveshell import InteractiveShell

import nbbench

KERNEL = """__global__ void flip(const float* x, float* y) {
    const int start = blockIdx.x * 256, own = threadIdx.x;
    %s
}
--- python
x, y = randn(n), empty(n)
reference = lambda: FACTOR * x.reshape(-1, 256)[:, ::-1]
expect(y, reference())
"""
PLAIN = KERNEL % "y[start + own] = FACTOR * x[start + 255 - own];"
SHARED = """__shared__ float room[256];
    room[own] = x[start + own];
    __syncthreads();
    y[start + own] = FACTOR * room[255 - own];"""
CELLS = {
    "A plain kernel": PLAIN,
    "A kernel with shared memory": KERNEL % SHARED,
    "A plain kernel and a library's baseline": PLAIN + "baseline('library', reference)",
}


def seconds(magic, body):
    """A new factor keeps every cache of compiled code out."""
    start = time.perf_counter()
    magic("-q --no-journal -a n[pow2]=[12:20:2]", body.replace("FACTOR", f"{random.uniform(2, 3):.6f}"))
    taken = time.perf_counter() - start
    assert set(nbbench.last().df.check) == {"passed"}, list(nbbench.last().df.message)
    return taken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    shell = InteractiveShell.instance()
    shell.extension_manager.load_extension("nbbench")
    for name, body in CELLS.items():
        _, *times = (seconds(shell.find_cell_magic("nbbench"), body) for _ in range(repeats + 1))
        print(f"{name:<42}{statistics.median(times):.3f} s", flush=True)
    print(nbbench.last().df.device.iloc[0])


if __name__ == "__main__":
    main()
