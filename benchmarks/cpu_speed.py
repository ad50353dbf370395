"""Measure the emulator against a plain C loop. Exits with 1 if a target is missed.

Run: python benchmarks/cpu_speed.py
"""

import ctypes
import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import nbbench
from nbbench._backends.cpu.compiler import HostCompiler, find_compiler

N, BLOCK = 1 << 20, 256
# The most that each may take, in multiples of the loop at -O2, which is how kernels are compiled.
TARGETS = {"saxpy": 4, "tree reduction": 150}
BARRIERS_PER_THREAD = 9

LOOP = """
extern "C" void saxpy(float a, const float* x, float* y, int n) {
    for (int i = 0; i < n; ++i) y[i] = a * x[i] + y[i];
}
"""

KERNELS = """
__global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void reduce(const float* x, float* sums, int n) {
    extern __shared__ float partial[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    partial[t] = i < n ? x[i] : 0;
    __syncthreads();
    for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
        if (t < stride) partial[t] += partial[t + stride];
        __syncthreads();
    }
    if (t == 0) sums[blockIdx.x] = partial[0];
}
"""


def compile_loop(folder: Path, level: str) -> Path:
    """Build the plain loop as a shared library."""
    library = folder / f"loop{level}.so"
    command = [*shlex.split(find_compiler() or "c++"), level, "-shared", "-fPIC", "-xc++", "-"]
    subprocess.run([*command, "-o", str(library)], input=LOOP, text=True, check=True)
    return library


def setup(libraries: dict[str, Path], state: nbbench.State) -> None:
    """Declare the loops and the two kernels as variants on the same arrays."""
    blocks = N // BLOCK
    x, y, sums = state.rand(N), state.rand(N), state.empty(blocks)
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (x, y)]
    for level, library in libraries.items():
        loop = ctypes.CDLL(str(library)).saxpy
        state.variant(f"C loop {level}", partial(loop, ctypes.c_float(2), *pointers, N))
    saxpy, reduce = state.kernels.saxpy[blocks, BLOCK], state.kernels.reduce[blocks, BLOCK, 4 * BLOCK]
    state.variant("saxpy", lambda: saxpy(np.float32(2), x, y, N))
    state.variant("tree reduction", lambda: reduce(x, sums, N))


def main() -> int:
    """Print the times and their ratios."""
    print(HostCompiler().description)
    with tempfile.TemporaryDirectory() as folder:
        libraries = {level: compile_loop(Path(folder), level) for level in ("-O2", "-O3")}
        bench = nbbench.Benchmark("cpu_speed", source=KERNELS, setup=partial(setup, libraries), backend="cpu")
        df = bench.run().set_index("variant")
    if (df.status != "ok").any():
        sys.exit(df.message.to_string())
    ratios = df.time_s / df.time_s["C loop -O2"]
    for name, seconds in df.time_s.items():
        target = f"  (target: {TARGETS[name]}x)" if name in TARGETS else ""
        print(f"{name:<16}{seconds * 1e3:8.2f} ms{ratios[name]:8.1f}x{target}")
    print(f"{df.time_s['tree reduction'] / (N * BARRIERS_PER_THREAD) * 1e9:.1f} ns per thread and barrier")
    return int(any(ratios[name] > limit for name, limit in TARGETS.items()))


if __name__ == "__main__":
    sys.exit(main())
