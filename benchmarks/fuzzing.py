"""How many planted bugs fuzzing finds, and whether it accuses right code.

Usage: python benchmarks/fuzzing.py [BUDGET [PROGRAM ...]]

The programs are in fuzzing.txt. A bug counts only if its cell's own checks all pass.
"""

import contextlib
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import nbbench
from nbbench._model.options import Options
from nbbench._syntax.cell import parse_cell


def programs():
    """Yield each program's name, its cell, and that cell with each of its bugs."""
    for text in Path(__file__).with_name("fuzzing.txt").read_text().split("%%nbbench ")[1:]:
        cell = re.sub(r"# bug: .*\n", "", text)
        bugs = re.findall(r"# bug: (.+) => ?(.*)", text)
        assert all(cell.count(old) == 1 for old, _ in bugs), bugs
        yield cell.split()[0], cell, {f"{old} => {new}": cell.replace(old, new) for old, new in bugs}


def fuzzed(cell, budget):
    """Return what fuzzing finds and the seconds that it took, or nothing if the cell fails by itself."""
    line, _, body = cell.partition("\n")
    bench = parse_cell(f"{line} --timeout 0.01 --no-journal", body, {}, Options()).benchmark()
    if not bench.run().check.isin(["passed", "matches"]).all():
        return None, 0
    start = time.perf_counter()
    return bench.fuzz(budget), time.perf_counter() - start


def main(budget="10s", *names):
    device, counts, rates = nbbench.devices()[0], Counter(), []
    print(device.name)
    for name, right, bugs in programs():
        if (names and name not in names) or ("triton" in right and device.backend == "cpu"):
            continue
        found, seconds = fuzzed(right, budget)
        rates.append(len(found.df.drop_duplicates(list(found.df.columns[1:-2]))) / seconds)
        counts["right, and accused" if len(found.failures) else "right, and left alone"] += 1
        print(f"{name}: {rates[-1]:.0f} cases a second", found if len(found.failures) else "", flush=True)
        for bug, cell in bugs.items():
            found, seconds = fuzzed(cell, budget)
            outcome = "seen without fuzzing" if not found else "found" if len(found.failures) else "missed"
            counts[f"bugs {outcome}"] += 1
            smallest = found.failures.iloc[0, 1:-2].to_dict() if outcome == "found" else ""
            print(f"  {outcome} in {seconds:.1f} s: {bug}", smallest, flush=True)
    rates.sort()
    print(
        dict(counts),
        f"Cases a second: {rates[0]:.0f} to {rates[-1]:.0f}, median {rates[len(rates) // 2]:.0f}",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main(*sys.argv[1:])
