"""Sweep and search a space of SGEMM kernels, beside Kernel Tuner. Usage: python benchmarks/tuning.py

Needs Kernel Tuner.
Each run is a process of its own, with empty caches, and its clock starts after its imports.
A race ends as soon as a state within 5% of the sweep's best has been timed.
"""

import contextlib
import functools
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np

import nbbench
from nbbench import Benchmark

SIZE, SEEDS, WITHIN, LEADING, SAMPLED = 2048, 5, 1.05, 1.25, 8
# Kernel Tuner is stopped at this many times our median.
PATIENCE = 4
SOURCE = Path(__file__).with_name("sgemm.cu").read_text()
SPACE = {
    "BM": [16, 32, 64, 128, 256],
    "BN": [16, 32, 64, 128, 256],
    "BK": [8, 16, 32],
    "TM": [2, 4, 8, 16],
    "TN": [2, 4, 8],
    "PAD": [0, 4],
}
RULES = ["64 <= (BM // TM) * (BN // TN) <= 1024", "4 * BK * (BM + PAD + BN) <= 49152"]


def setup(state):
    n = state["n"]
    a, b, c = state.rand(n, n), state.rand(n, n), state.empty(n, n)
    grid, block = (
        (n // state["BN"], n // state["BM"]),
        state["BM"] // state["TM"] * state["BN"] // state["TN"],
    )
    state.variant("sgemm", functools.partial(state.kernels["sgemm"][grid, block], a, b, c, n))
    state.baseline("library", lambda: a @ b)
    state.expect(c, a @ b)


def name_of(state):
    return " ".join(f"{name}={state[name]}" for name in SPACE)


def is_sampled(state):
    return zlib.crc32(name_of(state).encode()) % SAMPLED == 0


class Race:
    """Waits for one of the `good` states."""

    def __init__(self, good=(), limit=math.inf):
        self.good, self.limit = good, limit
        self.wait = math.inf
        self.start = time.perf_counter()

    @property
    def elapsed(self):
        return time.perf_counter() - self.start

    def note(self, state):
        if name_of(state) in self.good:
            self.wait = min(self.wait, self.elapsed)

    @property
    def is_over(self):
        return min(self.wait, self.limit) <= self.elapsed


def benchmark(order=SPACE, where=(), **options):
    macros = {name: SPACE[name] for name in order}
    return Benchmark("sgemm", SOURCE, {"n": [SIZE]}, setup, macros=macros, where=[*RULES, *where], **options)


def times_of(df):
    rows = df.query("variant == 'sgemm' and status == 'ok'").to_dict("records")
    return {name_of(row): row["time_s"] for row in rows}


def sweep(time_again=False):
    race, moments = Race(), []

    class Clock(nbbench.Hooks):
        def row_finished(self, benchmark, row):
            moments.append(race.elapsed)

    df = benchmark(hooks=[Clock()]).run()
    result = {"wall": race.elapsed, "first": moments[0], "times": times_of(df)}
    rows = df.query("variant == 'sgemm' and status == 'ok'")
    margins, is_leading = rows.time_high_s / rows.time_s - 1, rows.time_s <= LEADING * rows.time_s.min()
    result["margins"] = {"leading": margins[is_leading].tolist(), "other": margins[~is_leading].tolist()}
    if time_again:  # All is compiled by now, so these are timed on an idle host.
        result["again"] = times_of(benchmark(where=[is_sampled]).run())
    return result


def wall_time(is_search):
    """Time the default search, or a sweep of the sampled states."""
    race = Race()
    (benchmark(tune=list(SPACE)) if is_search else benchmark(where=[is_sampled])).run()
    return race.elapsed


def search(seed, good):
    """The search has a fixed seed, but takes another way through axes in another order.

    The first is the default search, and runs to its end.
    """
    race = Race(good)

    class Clock(nbbench.Hooks):
        def row_finished(self, benchmark, row):
            race.note(row)
            if seed and race.is_over:
                raise KeyboardInterrupt

    order = random.Random(seed).sample(list(SPACE), len(SPACE)) if seed else SPACE
    bench = benchmark(order, tune=list(SPACE), hooks=[Clock()])
    with contextlib.suppress(nbbench.Interrupted):
        bench.run()
    return {"wall": race.elapsed, "wait": race.wait, "winner": name_of(bench.best().iloc[0])}


class Over(BaseException):
    pass


def with_kernel_tuner(seed, good, limit):
    import kernel_tuner
    from kernel_tuner.observers import BenchmarkObserver

    class Clock(BenchmarkObserver):
        def register_configuration(self, params):
            self.state = params

        def get_results(self):
            race.note(self.state)
            if race.is_over:
                raise Over
            return {}

    random.seed(seed)
    np.random.seed(seed)
    a, b = np.random.rand(2, SIZE, SIZE).astype("f")
    arguments, answer = [a, b, np.zeros_like(a), np.int32(SIZE)], [None, None, a @ b, None]
    # Its block's size must be an axis, and it misreads rules that have //.
    threads, rules = [64, 128, 256, 512, 1024], ["block_size_x * TM * TN == BM * BN", RULES[1]]
    race = Race(good, limit)
    with contextlib.suppress(Over):
        kernel_tuner.tune_kernel(
            "sgemm",
            SOURCE,
            (SIZE, SIZE),
            arguments,
            SPACE | {"block_size_x": threads},
            grid_div_x=["BN"],
            grid_div_y=["BM"],
            restrictions=rules,
            answer=answer,
            atol=0.01,
            lang="cupy",
            compiler_options=["--std=c++17"],
            strategy="genetic_algorithm",
            strategy_options={"max_fevals": 1200},
            observers=[Clock()],
            quiet=True,
        )
    return {"wait": race.wait}


def in_own_process(function, package="", **arguments):
    with tempfile.TemporaryDirectory() as folder:
        caches = {
            "NBBENCH_CACHE_DIR": f"{folder}/a",
            "CUPY_CACHE_DIR": f"{folder}/b",
            "CUDA_CACHE_DISABLE": "1",
        }
        path = os.pathsep.join(filter(None, [package, os.environ.get("PYTHONPATH")]))
        command = [
            sys.executable,
            Path(__file__).resolve(),
            "--run",
            function.__name__,
            json.dumps(arguments),
        ]
        subprocess.run(command, cwd=folder, env=os.environ | caches | {"PYTHONPATH": path}, check=True)
        return json.loads(Path(folder, "result.json").read_text())


def show_waits(tool, runs):
    waits = [run["wait"] for run in runs]
    print(f"{tool} finds one after {statistics.median(waits):.1f} s, the median of {np.round(waits, 1)}")
    return statistics.median(waits)


def whole_sweep():
    """Return the time of each state in the whole sweep."""
    whole = in_own_process(sweep, time_again=True)
    times = whole["times"]
    print(f"Sweep of {len(times):,} states: {whole['wall']:.1f} s, the first after {whole['first']:.1f} s")
    ratios = np.percentile([times[name] / again for name, again in whole["again"].items()], [5, 50, 95])
    print(f"Its times over those on an idle host, at 5%, 50% and 95%: {ratios.round(4)}")
    for kind, own in whole["margins"].items():
        margins = np.nanpercentile(own, [50, 95, 100]) * 100
        print(
            f"The intervals of {len(own)} {kind} rows in percent, at 50%, 95% and 100%: ±{margins.round(2)}"
        )
    return times


def main():
    times = whole_sweep()
    best = min(times.values())
    good = [name for name, own in times.items() if own <= WITHIN * best]
    print(f"{len(good)} states are within {WITHIN - 1:.0%} of the best")
    runs = [in_own_process(search, seed=seed, good=good) for seed in range(SEEDS)]
    print(
        f"The default search: {runs[0]['wall']:.1f} s, {times[runs[0]['winner']] / best:.3f} times the best"
    )
    limit = PATIENCE * show_waits("nbbench", runs)
    runs = [in_own_process(with_kernel_tuner, seed=seed, good=good, limit=limit) for seed in range(SEEDS)]
    show_waits(f"Kernel Tuner, given {limit:.0f} s,", runs)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        Path("result.json").write_text(json.dumps(globals()[sys.argv[2]](**json.loads(sys.argv[3]))))
    else:
        main()
