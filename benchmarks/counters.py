"""The trace's factors beside the counters', and how long those take. Usage: python benchmarks/counters.py

The trace misses where it guesses wrongly whether the compiler joins loads from shared memory.
"""

import time

import flaws
import pandas as pd
from explaining import SOURCE, setup_of_size

import nbbench

WITHIN = 0.1
BLOCKS = 528


def three_kernels(size, **options):
    bench = nbbench.Benchmark("three", SOURCE, setup=setup_of_size(size), no_journal=True, **options)
    bench.run()
    return bench


def compared(name, measure, *arguments):
    """The GPU's compiler drops some accesses, and then there is nothing to compare."""
    tables = []
    for backend, source in ("cpu", "trace"), ("cuda", "counters"):
        explanation = measure(*arguments, backend=backend, timeout=0.001).explain()
        assert explanation.source == source, explanation
        factors = ["global_factor", "shared_factor"]
        tables.append(explanation.lines.melt(["variant", "line"], factors, "memory", backend).dropna())
    return pd.merge(*tables).assign(source=name)


def main():
    print(nbbench.devices()[0].name)
    bench = three_kernels(2048, timeout=0.001)
    start = time.perf_counter()
    bench.explain()
    print(f"Explaining three variants by counters: {time.perf_counter() - start:.1f} s")
    planted = [name for name, flaw in flaws.FLAWS.items() if flaw.factor]
    tables = [compared(name, flaws.measured, name, BLOCKS) for name in planted]
    both = pd.concat([compared("three", three_kernels, 256), *tables], ignore_index=True)
    is_near = (both.cpu / both.cuda - 1).abs() <= WITHIN
    kernels = both.groupby(["source", "variant"]).ngroups
    print(f"{kernels} kernels: {is_near.sum()} of {len(both)} lines are within {WITHIN:.0%}")
    wasteful = (both.cpu > 1 + WITHIN) | (both.cuda > 1 + WITHIN)
    print(f"Of those that waste traffic by either: {is_near[wasteful].sum()} of {wasteful.sum()}")
    print(both[~is_near].to_string(index=False))


if __name__ == "__main__":
    main()
