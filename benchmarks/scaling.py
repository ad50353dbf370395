"""Check that long sweeps cost in proportion, and that re-runs leak nothing. Exits with 1 on a miss.

Both go through the magic and its panel, in a real Jupyter kernel.

Run: python benchmarks/scaling.py [--states 10000] [--reruns 500]
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from jupyter_kernel import Kernel

MOST_TIME_RATIO = 12
# The allocators' own ups and downs.
MOST_GROWTH_MIB = 10

CELL = """\
%%nbbench {name} -a n=[1:{sizes}] -a block=[32,64,128,256]
__global__ void scale(const float* x, float* y, float a, int n) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i];
}}
"""


def sweep_seconds(kernel: Kernel, states: int) -> tuple[float, float]:
    """Return the wall time, and the processor time, which depends less on the machine's other work."""

    def spent() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in (kernel.process, *kernel.workers()))

    name, before = f"sweep_{states}", spent()
    cell = kernel.run(CELL.format(name=name, sizes=states // 4))
    seconds = cell.seconds, spent() - before
    assert kernel.value(f"int(({name}.df.status == 'ok').sum())") == states // 4 * 4
    return seconds


def long_sweep(kernel: Kernel, states: int) -> bool:
    sweep_seconds(kernel, 8)
    kernel.settle()
    # The short sweep runs before and after, so that drift cancels.
    before, long, after = (sweep_seconds(kernel, count) for count in (states // 10, states, states // 10))
    short = [statistics.mean(pair) for pair in zip(before, after, strict=True)]
    for clock, few, many in zip(("Wall", "Processor"), short, long, strict=True):
        print(
            f"{clock} time: {states // 10:,} states {few:.1f} s, {states:,} states {many:.1f} s, "
            f"ratio {many / few:.1f} (target {MOST_TIME_RATIO})",
            flush=True,
        )
    return long[0] / short[0] <= MOST_TIME_RATIO


def resources(kernel: Kernel) -> dict[str, float]:
    # Cycles that only wait for the collector are no leak.
    kernel.run("import gc; gc.collect();")
    kernel.settle()
    found = {"processes": len(kernel.offspring()), "widgets": len(kernel.widgets)}
    for name, process in (("kernel", kernel.process), ("worker", kernel.workers()[0])):
        found[f"{name} MiB"] = process.memory_info().rss / 2**20
        found[f"{name} threads"] = process.num_threads()
        found[f"{name} descriptors"] = process.num_fds()
    return found


def reruns(kernel: Kernel, count: int) -> bool:
    cell, seconds, readings = CELL.format(name="again", sizes=2), [], {}
    # Caches fill during the first runs.
    marks = [count // 10, count // 2, count]
    for done in range(1, count + 1):
        seconds.append(kernel.run(cell).seconds)
        if done in marks:
            recent = statistics.median(seconds[-20:])
            readings[done] = resources(kernel) | {"ms per run": 1000 * recent}
    print(f"{'After re-run':<20}" + "".join(f"{done:>8}" for done in readings))
    is_flat = True
    for name in readings[count]:
        values = [reading[name] for reading in readings.values()]
        grows = name != "ms per run" and values[-1] - values[0] > MOST_GROWTH_MIB * name.endswith("MiB")
        print(f"{name:<20}" + "".join(f"{value:>8.0f}" for value in values) + "  grows" * grows)
        is_flat &= not grows
    return is_flat


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--states", type=int, default=10_000, help="0 leaves the long sweep out")
    parser.add_argument("--reruns", type=int, default=500, help="0 leaves the re-runs out")
    arguments, passed = parser.parse_args(), True
    for measure, count in ((long_sweep, arguments.states), (reruns, arguments.reruns)):
        if count:
            with tempfile.TemporaryDirectory() as folder, Kernel(Path(folder), patience=1800) as kernel:
                kernel.run("%load_ext nbbench")
                print("On", kernel.value("__import__('nbbench').devices()[0].name"), flush=True)
                passed &= measure(kernel, count)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
