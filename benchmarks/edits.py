"""How often the verdict on an edit is right, on a real GPU. Usage: python benchmarks/edits.py"""

import contextlib
import tempfile

import pandas as pd

import nbbench

EDITS, STATES = 10, 20
# The comment makes each revision compile apart. The unused argument keeps it from counting as unchanged.
SPIN = """// Revision {revision}
__global__ void spin(long long cycles, int unused) {{
    for (long long start = clock64(); clock64() - start < cycles;) {{}}
}}
"""
SAXPY = """// Revision {revision}
__global__ void saxpy(float a, const float* x, float* y, int n, int unused) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}}
"""
SAXPY_SIZES = {3: 2**18, 6: 2**20, 100: 21 * 2**20}
# What a spin takes beside its cycles.
EMPTY_US = 1.0


def run(source, revision, variables, **options):
    def setup(state):
        state.bind(unused=revision, **variables)

    axes = {"_trial": range(STATES)}
    bench = nbbench.Benchmark("edit", source.format(revision=revision), axes, setup, no_batch=True, **options)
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
    print(f"  change: {change.mean():+.3f} ± {change.std():.3f} µs, at most {change.abs().max():.3f} µs")


def main():
    device = nbbench.devices()[0]
    print(device.name)

    def spin(microseconds):
        return {"cycles": int(device.clock_hz * (microseconds - EMPTY_US) * 1e-6), "grid": 1, "block": 1}

    for microseconds, n in SAXPY_SIZES.items():
        show("Identical spins", edits(SPIN, spin(microseconds), spin(microseconds)))
        show("Identical saxpy", edits(SAXPY, {"n": n}, {"n": n}))
    for microseconds, share in (3, 0.04), (100, 0.015):
        show(f"A spin {share:.1%} longer", edits(SPIN, spin(microseconds), spin(microseconds * (1 + share))))
    # The smallest change that counts must lie above what these still show.
    for n in 2**12, SAXPY_SIZES[3], SAXPY_SIZES[6]:
        show("Identical saxpy, at the most samples", edits(SAXPY, {"n": n}, {"n": n}, min_samples=200))


if __name__ == "__main__":
    main()
