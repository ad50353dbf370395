"""The kernels that peers.py times. Run alone, it prints nbbench's wall times for the first ten, as JSON."""

import functools
import json
import time

import numpy as np

import nbbench

# Every tool times the kernels with these stamps in them.
OWN_CLOCK = """
__device__ unsigned long long stamps[65];
struct OwnClock {
    __device__ OwnClock() { if (block() == 0) stamp(0); }
    __device__ ~OwnClock() {
        const unsigned from_last = gridDim.x * gridDim.y - block();
        if (from_last <= 64) { __syncthreads(); stamp(from_last); }
    }
    __device__ static unsigned block() { return blockIdx.y * gridDim.x + blockIdx.x; }
    __device__ static void stamp(unsigned place) {
        unsigned long long now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) : : "memory");
        if (threadIdx.x + threadIdx.y == 0) stamps[place] = now;
    }
};
"""
SPIN = """
extern "C" __global__ void spin(long long cycles) {
    OwnClock own_clock;
    for (long long start = clock64(); clock64() - start < cycles;) {}
}"""
SAXPY = """
extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
    OwnClock own_clock;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}"""
TRANSPOSE = """
extern "C" __global__ void transpose(const float* src, float* dst, int n) {
    OwnClock own_clock;
    __shared__ float tile[32][33];
    int x = blockIdx.x * 32, y = blockIdx.y * 32;
    for (int row = threadIdx.y; row < 32; row += 8)
        tile[row][threadIdx.x] = src[(y + row) * n + x + threadIdx.x];
    __syncthreads();
    for (int row = threadIdx.y; row < 32; row += 8)
        dst[(x + row) * n + y + threadIdx.x] = tile[threadIdx.x][row];
}"""
REDUCTION = """
extern "C" __global__ void reduction(const float* x, float* sums) {
    OwnClock own_clock;
    __shared__ float partial[256];
    partial[threadIdx.x] = x[blockIdx.x * 256 + threadIdx.x];
    for (int half_width = 128; half_width; half_width /= 2) {
        __syncthreads();
        if (threadIdx.x < half_width) partial[threadIdx.x] += partial[threadIdx.x + half_width];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}"""
MATMUL = """
extern "C" __global__ void matmul(const float* a, const float* b, float* c, int n) {
    OwnClock own_clock;
    int column = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}"""

# For each kernel: its source, its sizes, and its grid, block and arguments from a size and an array maker.
KERNELS = {
    "spin": (SPIN, [0, 19_800, 198_000], lambda n, rand: ((1,), (1,), (np.int64(n),))),
    "saxpy": (
        SAXPY,
        [2**exponent for exponent in (12, 16, 20, 22, 24, 26, 28)],
        lambda n, rand: ((n // 256,), (256,), (np.float32(1e-3), rand(n), rand(n), np.int32(n))),
    ),
    "transpose": (
        TRANSPOSE,
        [4096],
        lambda n, rand: ((n // 32, n // 32), (32, 8), (rand(n * n), rand(n * n), np.int32(n))),
    ),
    "reduction": (REDUCTION, [2**24], lambda n, rand: ((n // 256,), (256,), (rand(n), rand(n // 256)))),
    "matmul": (
        MATMUL,
        [1024],
        lambda n, rand: ((n // 16, n // 16), (16, 16), (rand(n * n), rand(n * n), rand(n * n), np.int32(n))),
    ),
}
THE_TEN = ("spin", "saxpy")
REPEATS = 5


def run_nbbench(name, **options):
    """Return the rows and the wall time, from the source text to the DataFrame."""
    source, sizes, shape = KERNELS[name]

    def setup(state):
        grid, block, arguments = shape(state["n"], state.rand)
        kernel = state.kernels[name][grid, block]
        state.variant(name, functools.partial(kernel, *arguments))

    start = time.perf_counter()
    df = nbbench.Benchmark(name, OWN_CLOCK + source, {"n": sizes}, setup, **options).run()
    assert (df.status == "ok").all(), df.message
    return df, time.perf_counter() - start


def wall_times(**options):
    """Time the ten several times, after a run that warms the worker and the compiler's cache."""
    return [sum(run_nbbench(name, **options)[1] for name in THE_TEN) for _ in range(REPEATS + 1)][1:]


if __name__ == "__main__":
    print(json.dumps(wall_times(no_batch=True)))
