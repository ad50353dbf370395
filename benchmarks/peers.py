"""nbbench beside NVBench, Triton's do_bench, CuPy's benchmark and each kernel's own clock, in one run.

Needs Triton and cuda-bench. Usage: python benchmarks/peers.py
"""

import functools
import json
import statistics
import tempfile
import time

import cuda.bench
import cupy as cp
import numpy as np
import pandas as pd
import triton.testing
from cupyx.profiler import benchmark as cupyx_benchmark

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
# What a kernel takes before its first instruction and after its last. A trace of an empty one shows it.
START_AND_END_US = 1.0
# Where nbbench's arrays start within their allocations, behind a guard zone.
ARRAY_OFFSET = 4096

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
TOLERANCES = [("time_s", "own clock", 0.2, 1), ("event_time_s", "NVBench", 1, 1)]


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


class Launch:
    """One kernel at one size, through CuPy."""

    def __init__(self, name, n, offset=ARRAY_OFFSET):
        source, _, shape = KERNELS[name]
        module = cp.RawModule(code=OWN_CLOCK + source)
        arguments = shape(n, lambda size: cp.random.rand(size + offset // 4, dtype="f")[offset // 4 :])
        self.run = functools.partial(module.get_function(name), *arguments)
        self.stamps = cp.ndarray(65, "u8", module.get_global("stamps"))
        self.run()

    def by_own_clock(self):
        """Return the median time in µs from the first block's start to the end of the last 64, cold."""
        l2, spans = cp.empty(cp.cuda.Device().attributes["L2CacheSize"], "u1"), []
        for _ in range(100):
            l2.data.memset_async(0, l2.nbytes)
            self.run()
            stamps = self.stamps.get()
            spans.append(int(stamps[1:].max()) - int(stamps[0]))
        return statistics.median(spans) / 1e3 + START_AND_END_US


def each_timed(measure, launches):
    """Return the time in µs and the wall time in seconds, by case."""
    results = {}
    for case, launch in launches.items():
        start = time.perf_counter()
        results[case] = float(measure(launch)), time.perf_counter() - start
    return results


def nvbench(launches):
    """Run both criteria in one call, since NVBench allows only one in a process."""
    cases = list(launches)

    def case(state):
        with cp.cuda.ExternalStream(state.get_stream().addressof()):
            state.exec(lambda _: launches[cases[state.get_int64("index")]]())

    cuda.bench.register(case).add_int64_axis("index", list(range(len(cases))))
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        criteria = ["-b", "0", "-b", "0", "--stopping-criterion", "entropy"]
        cuda.bench.run_all_benchmarks(["peers", "-q", "--no-batch", "--json", file.name, *criteria])
        runs = json.load(file)["benchmarks"]

    def figures(state):
        values = {summary["tag"]: summary["data"][0]["value"] for summary in state["summaries"]}
        return float(values["nv/cold/time/gpu/median"]) * 1e6, float(values["nv/cold/walltime"])

    return [dict(zip(cases, map(figures, run["states"]), strict=True)) for run in runs]


def main():
    rows = {}
    # This also warms the worker and the compiler's cache, as the peers' first launch does.
    for name in KERNELS:
        rows |= {(name, row.n): row for row in run_nbbench(name)[0].itertuples()}
    walls = [sum(run_nbbench(name, no_batch=True)[1] for name in THE_TEN) for _ in range(REPEATS)]
    with_hot = statistics.median(sum(run_nbbench(name)[1] for name in THE_TEN) for _ in range(REPEATS))

    cases = {case: Launch(*case) for case in rows}
    own_clock = {case: launch.by_own_clock() for case, launch in cases.items()}
    launches = {case: launch.run for case, launch in cases.items()}
    triton.testing.do_bench(launches["spin", 0])
    peers = {
        "do_bench": each_timed(lambda f: triton.testing.do_bench(f, return_mode="median") * 1e3, launches),
        "cupyx": each_timed(
            lambda f: np.median(cupyx_benchmark(f, n_repeat=1000, name="").gpu_times) * 1e6, launches
        ),
    }
    peers["NVBench"], peers["NVBench entropy"] = nvbench(launches)

    times = {name: {case: us for case, (us, _) in each.items()} for name, each in peers.items()}
    table = pd.DataFrame({"own clock": own_clock, **times})
    for column in ("time_s", "event_time_s", "hot_time_s"):
        table[column] = [getattr(rows[case], column) * 1e6 for case in table.index]
    table["samples"] = [rows[case].samples for case in table.index]
    table.index = [f"{name} {n}" for name, n in table.index]
    print(nbbench.devices()[0].name, "(times in µs)")
    print(table.to_markdown(floatfmt=".2f"))
    for own, other, microseconds, percent in TOLERANCES:
        is_far = (table[own] - table[other]).abs() > microseconds + table[other] * percent / 100
        print(f"{own} beyond {microseconds} µs + {percent}% of {other}:", list(table.index[is_far]))
    for offset in (0, ARRAY_OFFSET):
        cp.get_default_memory_pool().free_all_blocks()
        time_us = Launch("matmul", 1024, offset).by_own_clock()
        print(f"The matmul by its own clock, on arrays {offset} bytes into their allocations: {time_us:.1f}")
    own_wall = statistics.median(walls)
    print(
        f"Wall time of the ten: nbbench {own_wall:.3f} s ({min(walls):.3f} to {max(walls):.3f}), "
        f"or {with_hot:.3f} s with hot times"
    )
    for peer, results in peers.items():
        wall = sum(seconds for (name, _), (_, seconds) in results.items() if name in THE_TEN)
        print(f"  {peer}: {wall:.2f} s, {wall / own_wall:.1f} times as long")


if __name__ == "__main__":
    main()
