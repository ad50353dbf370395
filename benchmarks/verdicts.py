"""How often intervals hold, and verdicts on host work are right.

Usage: python benchmarks/verdicts.py [WORKERS]
"""

import sys

import pandas as pd

import nbbench

TRIALS = 200
SPIN = """
__global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}
"""
SAXPY = """
__global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}
"""
QUICK = {"no_batch": True, "no_journal": True}


def on_the_host(state):
    values = state.np.ones(state["cycles"] + 1000)
    state.variant("launch", state.kernels["spin"][1, 1], host=True)
    state.variant("NumPy", values.sum, host=True)


def host_verdicts(size, other_size):
    def setup(state):
        state.variant("first", state.np.ones(size).sum, host=True)
        state.variant("second", state.np.ones(other_size).sum, host=True)

    bench = nbbench.Benchmark("sums", "", {"_trial": range(TRIALS)}, setup, timeout=0.01, **QUICK)
    bench.run()
    counts = bench.compare().verdict.value_counts().to_dict()
    print(f"NumPy sums of {size:,} and {other_size:,} numbers: {counts}")


def coverage(workers):
    """Measure in fresh workers, and count the intervals that hold the mean over all of them."""
    runs = []
    for _ in range(workers):
        nbbench.shutdown()
        axes = {"n": [2**12, 2**16, 2**20, 2**22, 2**24, 2**26]}
        runs.append(nbbench.Benchmark("saxpy", SAXPY, axes, **QUICK).run())
        spins = {"cycles": [0, 19_800, 198_000], "block": 1, "grid": 1}
        runs.append(nbbench.Benchmark("spin", SPIN, spins, **QUICK).run())
        sizes = {"cycles": [0, 200_000, 2_000_000]}
        runs.append(nbbench.Benchmark("host", SPIN, sizes, on_the_host, timeout=0.05, **QUICK).run())
    df = pd.concat(runs, ignore_index=True)
    df["case"] = df.benchmark + " " + df.variant + " " + df.n.fillna(df.cycles).astype(int).astype(str)
    long_run = df.groupby("case").time_s.transform("mean")
    df = df.assign(
        holds=(df.time_low_s <= long_run) & (long_run <= df.time_high_s),
        time_us=df.time_s * 1e6,
        margin_us=(df.time_high_s - df.time_s) * 1e6,
    )
    summary = {"time_us": ["mean", "std"], "margin_us": "median", "samples": "median", "holds": "mean"}
    print(df.groupby("case", sort=False).agg(summary).round(3))
    for is_host, holds in df.groupby(df.benchmark == "host").holds:
        clock = "the host's clock" if is_host else "events"
        print(
            f"With {clock}, the interval holds the mean of {workers} workers in {holds.sum()} of {len(holds)}"
        )


def main():
    print(nbbench.devices()[0].name)
    for size, other_size in ((200_000, 200_000), (2_000_000, 2_000_000), (200_000, 300_000)):
        host_verdicts(size, other_size)
    coverage(int(sys.argv[1]) if sys.argv[1:] else 20)


if __name__ == "__main__":
    main()
