"""Fitting any number of axes on a page: as series, as panels, or reduced to one value."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from nbbench._model.axes import are_numbers
from nbbench._model.ctype import find_ctype
from nbbench._report.rows import axis_values, is_doubtful, state_label
from nbbench._report.units import value_label

MAX_PANELS = 6
# Devices and benchmarks are never merged, so they may take more room.
MAX_FORCED_PANELS = 16
MAX_SERIES = 8
# The space keeps this apart from any axis.
DEVICE = "device label"


@dataclass
class Facets:
    """Where each dimension of a frame goes, apart from those on the plot's own axes."""

    shown: list[str]
    series: str = "variant"
    panels: list[str] = field(default_factory=list)
    pinned: dict[str, Any] = field(default_factory=dict)
    best_of: list[str] = field(default_factory=list)

    def reduce(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Keep one row for each point of the plot."""
        for name, value in self.pinned.items():
            rows = rows[(rows[name] == value) | rows[name].isna()]
        if not self.best_of:
            return rows
        # A doubtful or a wrong result stands for a point only where no better one exists.
        ranks = {"is wrong": rows["status"] != "ok", "is doubtful": is_doubtful(rows)}
        fastest_first = rows.assign(**ranks).sort_values([*ranks, "time_s"])
        keys = list(dict.fromkeys(["variant", self.series, *self.shown, *self.panels]))
        return fastest_first.drop_duplicates(keys).sort_index()

    def split(self, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the rows of each panel, by its title."""
        if not self.panels:
            return {"": rows}
        groups = rows.groupby(self.panels, sort=False, dropna=False)
        return {self._title(key): group for key, group in groups}

    def notes(self) -> list[str]:
        """Say what the plot leaves out."""
        notes = []
        if self.best_of:
            notes.append(f"Each point is the fastest over {', '.join(self.best_of)}.")
        if self.pinned:
            notes.append(f"Only {state_label(self.pinned)} is shown.")
        return notes

    def _title(self, key: Sequence[Any]) -> str:
        return ", ".join(
            str(value) if name in (DEVICE, "benchmark", "variant") else f"{name} = {value_label(value)}"
            for name, value in zip(self.panels, key, strict=True)
            if pd.notna(value)
        )


def arrange(rows: pd.DataFrame, shown: list[str], sizes: Sequence[str], *, has_series: bool = True) -> Facets:
    """Place each axis of `rows` that varies and is not among those `shown` already."""
    apart = ["benchmark", DEVICE] if has_series else ["benchmark", DEVICE, "variant"]
    facets = Facets(shown, panels=[name for name in apart if rows[name].nunique() > 1])
    axes = axis_values(rows)
    rest = _independent(rows, [name for name in axes if len(axes[name]) > 1 and name not in shown], shown)
    if has_series and rows["variant"].nunique() == 1:
        fitting = [name for name in rest if len(axes[name]) <= MAX_SERIES]
        facets.series = max(fitting, key=lambda name: len(axes[name]), default="variant")
    # The best of several sizes or types is merely the smallest, so those get panels first.
    set_the_work = [name for name in rest if name in sizes or _are_types(axes[name])]
    for name in sorted(rest, key=lambda name: name not in set_the_work):
        if name == facets.series:
            continue
        if _combinations(rows, [*facets.panels, name]) <= MAX_PANELS:
            facets.panels.append(name)
        elif name in set_the_work:
            candidates = axis_values(facets.reduce(rows))[name] or axes[name]
            facets.pinned[name] = candidates[-1 if are_numbers(candidates) else 0]
        else:
            facets.best_of.append(name)
    return facets


def _independent(rows: pd.DataFrame, names: list[str], shown: list[str]) -> list[str]:
    """Drop each axis that follows from the others, as a zipped one does."""
    kept = list(names)
    for name in reversed(names):
        others = [*shown, *(other for other in kept if other != name)]
        if others and _combinations(rows, others) == _combinations(rows, [*others, name]):
            partners = [
                other
                for other in others
                if _combinations(rows, [other, name]) == _combinations(rows, [other])
            ]
            if partners or rows["benchmark"].nunique() > 1:
                kept.remove(name)
    return kept


def _combinations(rows: pd.DataFrame, names: list[str]) -> int:
    return len(rows) - int(rows.duplicated(names).sum())


def _are_types(values: Sequence[Any]) -> bool:
    return all(find_ctype(str(value)) for value in values)
