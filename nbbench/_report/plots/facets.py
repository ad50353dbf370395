"""Fitting any number of axes on a page: as series, as panels, or reduced to one value."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from nbbench._model.axes import are_numbers
from nbbench._model.columns import Column
from nbbench._model.ctype import find_ctype
from nbbench._report.metrics import fastest_by, slowness
from nbbench._report.plots.points import Point
from nbbench._report.rows import axis_values, state_label
from nbbench._results.frame import keys_of, standings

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
    metric: Column
    # The order of each dimension's values, which does not depend on the rows that are drawn.
    order: dict[str, list[Any]]
    series: str = "variant"
    panels: list[str] = field(default_factory=list)
    pinned: dict[str, Any] = field(default_factory=dict)
    best_of: list[str] = field(default_factory=list)
    # Those that follow from the others, as a zipped axis does.
    followers: list[str] = field(default_factory=list)

    def reduce(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Keep one row for each point of the plot."""
        for name, value in self.pinned.items():
            rows = rows[(rows[name] == value) | rows[name].isna()]
        if not self.best_of:
            return rows
        ranks = {
            "its tier": [each.tier for each in standings(rows)],
            "its slowness": slowness(self.metric, rows),
        }
        fastest_first = rows.assign(**ranks).sort_values(list(ranks))
        keys = list(dict.fromkeys(["variant", self.series, *self.shown, *self.panels]))
        return fastest_first.drop_duplicates(keys).sort_index()

    def split(self, points: Sequence[Point]) -> dict[str, list[Point]]:
        """Return the points of each panel, by its title."""
        places = {name: {value: i for i, value in enumerate(self.order[name])} for name in self.panels}
        groups: dict[tuple[int, ...], list[Point]] = defaultdict(list)
        for point in points:
            groups[tuple(places[name].get(point.row[name], -1) for name in self.panels)].append(point)
        return {self._title(groups[key][0].row): groups[key] for key in sorted(groups)}

    def notes(self) -> list[str]:
        notes = []
        if self.best_of:
            notes.append(f"Each point is the {fastest_by(self.metric)} over {', '.join(self.best_of)}.")
        if self.followers:
            notes.append(f"Changing along with the axes shown: {', '.join(self.followers)}.")
        if self.pinned:
            notes.append(f"Only {state_label(self.pinned)} is shown.")
        return notes

    def _title(self, row: Mapping[str, Any]) -> str:
        return ", ".join(
            str(row[name]) if name in (DEVICE, "benchmark", "variant") else state_label({name: row[name]})
            for name in self.panels
            if pd.notna(row[name])
        )


def arrange(facets: Facets, rows: pd.DataFrame, sizes: Sequence[str], *, has_series: bool = True) -> Facets:
    """Place each axis of `rows` that varies, and that `facets` does not show already."""
    apart, shown = ["benchmark", DEVICE] if has_series else ["benchmark", DEVICE, "variant"], facets.shown
    facets.panels = [name for name in apart if rows[name].nunique() > 1]
    axes = axis_values(rows)
    varying = [name for name in axes if len(axes[name]) > 1 and name not in shown]
    rest = _independent(rows, varying, shown)
    facets.followers = [name for name in varying if name not in rest and rows[name].notna().all()]
    if has_series and rows["variant"].nunique() == 1:
        fitting = [name for name in rest if len(axes[name]) <= MAX_SERIES and rows[name].notna().all()]
        facets.series = max(fitting, key=lambda name: len(axes[name]), default="variant")
    # The best of several sizes or types is merely the smallest, so those get panels first.
    set_the_work = [name for name in rest if name in sizes or _are_types(axes[name])]
    for name in sorted(rest, key=lambda name: name not in set_the_work):
        if name == facets.series:
            continue
        if _combinations(rows, [*facets.panels, name]) <= MAX_PANELS:
            facets.panels.append(name)
        elif name in set_the_work:
            facets.pinned[name] = _value_to_hold(facets.reduce(rows), name, shown, axes[name])
        else:
            facets.best_of.append(name)
    return facets


def _value_to_hold(rows: pd.DataFrame, name: str, shown: list[str], values: list[Any]) -> Any:
    """Return the largest size or the first type, of those that ``--where`` has left the most points."""
    preferred = values[::-1] if are_numbers(values) else values
    points = rows.drop_duplicates([name, *shown])[name].value_counts()
    return max(preferred, key=lambda value: points.get(value, 0))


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
    return len(set(keys_of(rows, names)))


def _are_types(values: Sequence[Any]) -> bool:
    return all(find_ctype(str(value)) for value in values)
