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
from workloads import KERNELS, OWN_CLOCK, THE_TEN, run_nbbench, wall_times

import nbbench

# What a kernel takes before its first instruction and after its last. A trace of an empty one shows it.
START_AND_END_US = 1.0
# Where nbbench's arrays start within their allocations, behind a guard zone.
ARRAY_OFFSET = 4096

TOLERANCES = [("time_s", "own clock", 0.2, 1), ("event_time_s", "NVBench", 1, 1)]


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
        """Return the median time in µs from the first block's start to the end of the last 64, cold.

        A profiler's trace would not do, since it slows kernels with many short blocks by up to 8%.
        """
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
    walls, with_hot = wall_times(no_batch=True), statistics.median(wall_times())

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
