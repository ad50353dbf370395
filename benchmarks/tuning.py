"""Sweep and search a space of SGEMM kernels, beside Kernel Tuner. Usage: python benchmarks/tuning.py [FOLDER]

Needs Kernel Tuner. FOLDER holds the package of another release, which then sweeps the space too.
Each run is a process of its own, with empty caches, and its clock starts after its imports.
Kernel Tuner is stopped as soon as it has timed a state within 5% of the sweep's best.
"""

import contextlib
import functools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import nbbench

SIZE, SEEDS, WITHIN = 2048, 5, 1.05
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


def with_nbbench(order=None, **options):
    """Return when each state was finished, and its time."""
    finished = {}

    class Clock(nbbench.Hooks):
        def row_finished(self, benchmark, row):
            finished.setdefault(name_of(row), time.perf_counter() - start)

    macros = {name: SPACE[name] for name in order or SPACE}
    start = time.perf_counter()
    bench = nbbench.Benchmark(
        "sgemm", SOURCE, {"n": [SIZE]}, setup, macros=macros, where=RULES, hooks=[Clock()], **options
    )
    rows = bench.run().query("variant == 'sgemm' and status == 'ok'").to_dict("records")
    times = {name_of(row): row["time_s"] for row in rows}
    return {"wall": time.perf_counter() - start, "finished": finished, "times": times}


def search(seed):
    """The search has a fixed seed, but takes another way through axes in another order."""
    order = random.Random(seed).sample(list(SPACE), len(SPACE)) if seed else None
    return with_nbbench(order, tune=list(SPACE))


class Found(BaseException):
    pass


def with_kernel_tuner(seed, good):
    import kernel_tuner
    from kernel_tuner.observers import BenchmarkObserver

    finished = {}

    class Clock(BenchmarkObserver):
        def register_configuration(self, params):
            self.name = name_of(params)

        def get_results(self):
            finished.setdefault(self.name, time.perf_counter() - start)
            if self.name in good:
                raise Found
            return {}

    random.seed(seed)
    np.random.seed(seed)
    a, b = np.random.rand(2, SIZE, SIZE).astype("f")
    arguments, answer = [a, b, np.zeros_like(a), np.int32(SIZE)], [None, None, a @ b, None]
    threads = sorted(
        {m // i * n // j for m in SPACE["BM"] for n in SPACE["BN"] for i in SPACE["TM"] for j in SPACE["TN"]}
    )
    start = time.perf_counter()
    with contextlib.suppress(Found):
        kernel_tuner.tune_kernel(
            "sgemm",
            SOURCE,
            (SIZE, SIZE),
            arguments,
            SPACE | {"block_size_x": threads},
            grid_div_x=["BN"],
            grid_div_y=["BM"],
            restrictions=[*RULES, "block_size_x == (BM // TM) * (BN // TN)"],
            answer=answer,
            atol=0.01,
            lang="cupy",
            strategy="genetic_algorithm",
            strategy_options={"max_fevals": 1200},
            observers=[Clock()],
            quiet=True,
        )
    return {"wall": time.perf_counter() - start, "finished": finished}


def name_of(row):
    return " ".join(f"{name}={row[name]}" for name in SPACE)


def in_own_process(what, seed=0, package="", good=()):
    with tempfile.TemporaryDirectory() as folder:
        caches = {
            "NBBENCH_CACHE_DIR": f"{folder}/a",
            "CUPY_CACHE_DIR": f"{folder}/b",
            "CUDA_CACHE_DISABLE": "1",
        }
        path = os.pathsep.join(filter(None, [package, os.environ.get("PYTHONPATH")]))
        command = [sys.executable, Path(__file__).resolve(), "--run", what, str(seed), *good]
        subprocess.run(command, cwd=folder, env=os.environ | caches | {"PYTHONPATH": path}, check=True)
        return json.loads(Path(folder, "result.json").read_text())


def main(other_release=None):
    sweep = in_own_process("sweep")
    times = sweep["times"]
    print(f"Sweep of {len(sweep['finished']):,} states: {sweep['wall']:.1f} s")
    if other_release:
        wall = in_own_process("sweep", package=str(Path(other_release).resolve()))["wall"]
        print(f"The other release: {wall:.1f} s, or {wall / sweep['wall']:.1f} times as long")
    good = {name for name, own in times.items() if own <= WITHIN * min(times.values())}
    print(f"{len(good)} states are within {WITHIN - 1:.0%} of the best")
    for tool in "search", "Kernel Tuner":
        runs = [in_own_process(tool, seed, good=good) for seed in range(SEEDS)]
        waits = [min(run["finished"].get(name, np.inf) for name in good) for run in runs]
        print(f"{tool}: the first of them after {statistics.median(waits):.1f} s (median of {waits})")
        for run in (each for each in runs if "times" in each):
            winner = min(run["times"], key=run["times"].get)
            print(f"  {run['wall']:.1f} s in all, {times[winner] / min(times.values()):.3f} times the best")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        what, seed, good = sys.argv[2], int(sys.argv[3]), sys.argv[4:]
        runs = {
            "sweep": with_nbbench,
            "search": lambda: search(seed),
            "Kernel Tuner": lambda: with_kernel_tuner(seed, good),
        }
        Path("result.json").write_text(json.dumps(runs[what]()))
    else:
        main(*sys.argv[1:])
