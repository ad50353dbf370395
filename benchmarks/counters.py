"""The trace's factors beside the counters', and how long those take. Usage: python benchmarks/counters.py

The trace misses on three loads from shared memory, where it guesses wrongly whether the compiler joins them.
"""

import time

import pandas as pd
from explaining import SOURCE, setup_of_size
from flaws import END, FLAWS, START

import nbbench

WITHIN = 0.1
STATEMENTS = {
    f"{name}{ending}": statement
    for name, (_, factor, *statements) in FLAWS.items()
    for ending, statement in zip(["", ", mended"], statements, strict=True)
    if factor
}
PLANTED = "".join(
    f"{START.replace('void k(', f'void k{index}(')}{statement}\n{END}"
    for index, statement in enumerate(STATEMENTS.values())
)


def planted(state):
    size = 1 << 23
    x, y, v = state.randn(size), state.zeros(size), state.randn(size)
    state.bind(x=x, y=y, v=v, places=state.randint(0, size, size), grid=528, block=256)
    for index, name in enumerate(STATEMENTS):
        state.variant(name, state.kernels[f"k{index}"])


def explained(source, setup, backend):
    options = {"backend": backend, "no_journal": True, "no_batch": True, "timeout": 0.001}
    bench = nbbench.Benchmark("kernels", source, setup=setup, **options)
    bench.run()
    start = time.perf_counter()
    explanation = bench.explain()
    assert explanation.source == {"cuda": "counters", "cpu": "trace"}[backend], explanation
    return explanation, time.perf_counter() - start


def factors(source, setup, backend):
    lines = explained(source, setup, backend)[0].lines
    return lines.melt(["variant", "line"], ["global_factor", "shared_factor"], "memory", backend).dropna()


def main():
    print(nbbench.devices()[0].name)
    print(f"Explaining three variants by counters: {explained(SOURCE, setup_of_size(2048), 'cuda')[1]:.1f} s")
    both = pd.concat(
        # The GPU's compiler drops some accesses, and then there is nothing to compare.
        factors(source, setup, "cpu").merge(factors(source, setup, "cuda"))
        for source, setup in [(SOURCE, setup_of_size(256)), (PLANTED, planted)]
    )
    is_near = (both.cpu / both.cuda - 1).abs() <= WITHIN
    print(f"{both.variant.nunique()} kernels: {is_near.sum()} of {len(both)} lines are within {WITHIN:.0%}")
    wasteful = (both.cpu > 1 + WITHIN) | (both.cuda > 1 + WITHIN)
    print(f"Of those that waste traffic by either: {is_near[wasteful].sum()} of {wasteful.sum()}")
    print(both[~is_near].to_string(index=False))


if __name__ == "__main__":
    main()
