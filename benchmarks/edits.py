"""How often the verdict on an edit is right, on a real GPU. Usage: python benchmarks/edits.py"""

import contextlib
import functools
import tempfile

import numpy as np
import pandas as pd

import nbbench

EDITS, STATES = 20, 10
# Each kernel has an unused argument, whose new value keeps a revision from counting as unchanged.
LOOP = """
__global__ void loop(int steps, float x, float* result, int unused) {
    #pragma unroll 1
    for (int step = 0; step < steps; ++step) x = x * x + 0.1f;
    *result = x;
}
"""
SAXPY = """
__global__ void saxpy(float a, const float* x, float* y, int n, int unused) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}
"""
# These two are mostly latency: that of a few loads, and that of fetching 16 KiB of code.
GATHER = """
__global__ void gather(const float* x, float* y, int unused) {
    __shared__ float tile[256];
    int i = blockIdx.x * 256 + threadIdx.x;
    tile[threadIdx.x] = x[i * 33 % 4096];
    __syncthreads();
    y[i] = tile[255 - threadIdx.x];
}
"""
LONG_CODE = """
__global__ void long_code(float x, float* result, int unused) {
    #pragma unroll
    for (int step = 0; step < 1000; ++step) x = x * x + 1e-4f * step;
    *result = x;
}
"""
ONE_THREAD = {"x": 0.1, "n": 1, "grid": 1, "block": 1}
SAXPY_SIZES = {3: 3 * 2**17, 6: 2**20, 100: 24 * 2**20}


def run(source, revision, variables, **options):
    def setup(state):
        state.bind(unused=revision, **variables)

    # The comment makes each revision compile apart.
    text, axes = f"// Revision {revision}{source}", {"_trial": range(STATES)}
    bench = nbbench.Benchmark("edit", text, axes, setup, no_batch=True, **options)
    bench.run()
    return bench


def edits(source, before, after, **options):
    """Return the verdicts on several edits from the variables `before` to those `after`."""
    frames = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for edit in range(EDITS):
            if not edit or before != after:
                run(source, -edit - 1, before, no_previous=True)
            bench = run(source, edit, after, **options)
            frames.append(bench.compare_previous().assign(time_s=bench.df.time_s, samples=bench.df.samples))
    df = pd.concat(frames, ignore_index=True)
    assert set(df.basis) == {"paired"}, df.message
    return df.assign(change_us=df.time_s * (1 - df.speedup) * 1e6)


def show(label, df):
    change, counts = df.change_us, df.verdict.value_counts().to_dict()
    print(f"{label} ({df.time_s.median() * 1e6:.2f} µs, {df.samples.median():.0f} samples): {counts}")
    print(
        f"  change: {df.speedup.mean() ** -1 - 1:+.2%}, or {change.mean():+.3f} ± {change.std():.3f} µs, "
        f"at most {change.abs().max():.3f} µs"
    )


def loop_of_length():
    """Return a function from a time in µs to the variables that make `LOOP` take it."""
    counts = [50, 100, 200, 400, 10_000]
    runs = (run(LOOP, 0, ONE_THREAD | {"steps": steps}, no_journal=True) for steps in counts)
    times = [bench.df.time_s.mean() * 1e6 for bench in runs]
    return lambda microseconds: ONE_THREAD | {"steps": round(np.interp(microseconds, times, counts))}


def show_staircase(first):
    """Lengthen a short loop step by step. Its time does not follow evenly."""

    def setup(state):
        state.bind(unused=0, **ONE_THREAD)
        for steps in range(first, first + 60):
            state.variant(str(steps), functools.partial(state.kernels["loop"], steps=steps))

    df = nbbench.Benchmark("stairs", LOOP, setup=setup, min_samples=100, no_batch=True, no_journal=True).run()
    print("A loop with one more step each, in µs:", *(df.time_s * 1e6).round(2))


def main():
    print(nbbench.devices()[0].name)
    loop = loop_of_length()
    show_staircase(loop(3)["steps"])
    for microseconds, n in SAXPY_SIZES.items():
        show("Identical loops", edits(LOOP, loop(microseconds), loop(microseconds)))
        show("Identical saxpy", edits(SAXPY, {"n": n}, {"n": n}))
    for microseconds, share in (3, 0.04), (100, 0.015):
        show(f"A loop {share:.1%} longer", edits(LOOP, loop(microseconds), loop(microseconds * (1 + share))))
    # The smallest change that counts must lie above what these still show.
    for label, source, variables in ("gathers", GATHER, {"n": 4096}), ("long code", LONG_CODE, ONE_THREAD):
        show(f"Identical {label}, 200 samples", edits(source, variables, variables, min_samples=200))


if __name__ == "__main__":
    main()
