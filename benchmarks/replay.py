"""Replay the search on tuning spaces that were measured whole. Usage: python benchmarks/replay.py FOLDER

Each CSV file in FOLDER has a column for each axis, and `time_ms`, which is empty for a failure.
"""

import sys
from pathlib import Path

import pandas as pd

from nbbench._model.axes import make_axis
from nbbench._model.space import Space
from nbbench._tuning.candidates import Candidates
from nbbench._tuning.strategy import BATCH_SIZE, propose

SEEDS, MARKS, WITHIN = 20, (100, 200, 400), 1.05


def states_needed(candidates, times, seed):
    """Return after how many states a search is near the optimum, or more than the last mark."""
    goal, costs = WITHIN * min(filter(None, times.values())), {}
    while len(costs) < MARKS[-1]:
        for point in propose(candidates, costs, BATCH_SIZE, seed):
            costs[point] = times[tuple(candidates.state(point).values())]
            if costs[point] and costs[point] <= goal:
                return len(costs)
    return MARKS[-1] + 1


def shares(path):
    df = pd.read_csv(path)
    figures = df.pop("time_ms")
    times = {
        state: None if pd.isna(figure) else figure
        for state, figure in zip(df.itertuples(index=False, name=None), figures, strict=True)
    }
    axes = tuple(make_axis(name, df[name].unique().tolist()) for name in df)
    candidates = Candidates(Space(axes, conditions=(lambda state: tuple(state.values()) in times,)), {})
    needed = pd.Series([states_needed(candidates, times, seed) for seed in range(SEEDS)])
    return {f"by {mark} states": (needed <= mark).mean() for mark in MARKS}


if __name__ == "__main__":
    table = pd.DataFrame({path.name: shares(path) for path in sorted(Path(sys.argv[1]).glob("*.csv*"))}).T
    table.loc["All"] = table.mean()
    print(f"Searches within {WITHIN - 1:.0%} of the optimum")
    print(table.to_markdown(floatfmt=".0%"))
