"""One row as a plot needs it. Plain values, since pandas takes longer over a small series than drawing it."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd

from nbbench._model.columns import Column, axis_names
from nbbench._model.standing import Standing
from nbbench._report.metrics import interval
from nbbench._report.rows import REVISION_NUMBER, state_label
from nbbench._report.units import quantity
from nbbench._results.frame import standings

# A column that names the baseline and its state, where that is not the row's own. No axis has a space.
AGAINST = "held against"


class Point(NamedTuple):
    """A row's columns, and the plotted metric with its interval."""

    row: dict[Any, Any]
    value: float
    low: float
    high: float
    standing: Standing
    # What shows when the pointer rests on it.
    description: str = ""

    @property
    def is_wrong(self) -> bool:
        return bool(self.row["status"] == "wrong")

    @property
    def doubt(self) -> str:
        """Why it cannot be trusted though it is ok, if so: "weak", "differs" or "disturbed"."""
        words = {Standing.DOUBTFUL: self.row["check"], Standing.DISTURBED: "disturbed"}
        return str(words.get(self.standing, ""))

    @property
    def is_trusted(self) -> bool:
        """Whether it is drawn without a mark."""
        return self.standing == Standing.TRUSTED


def doubts_among(points: Iterable[Point]) -> str:
    """List the doubts that occur, as in "weak or disturbed"."""
    return " or ".join(dict.fromkeys(point.doubt for point in points if point.doubt))


def points_of(rows: pd.DataFrame, metric: Column, *, described: bool = True) -> list[Point]:
    names, axes = list(rows.columns), axis_names(rows.columns)
    records = [dict(zip(names, values, strict=True)) for values in rows.to_numpy(object).tolist()]
    figures = [each.to_numpy(float).tolist() for each in (rows[metric.name], *interval(metric, rows))]
    points = [Point(*each) for each in zip(records, *figures, standings(rows), strict=True)]
    if not described:
        return points
    return [point._replace(description=_description(point, metric, axes)) for point in points]


def _description(point: Point, metric: Column, axes: list[str]) -> str:
    row = point.row
    time = "CPU time" if row["backend"] == "cpu" else "Time"
    lines = [
        row["variant"],
        state_label({name: row[name] for name in axes}),
        _figure(time, row["time_s"], row["time_low_s"], row["time_high_s"], "s"),
    ]
    if REVISION_NUMBER in axes:
        lines.insert(2, row["revision"])
    if metric.name != "time_s":
        lines.append(_figure(metric.label, point.value, point.low, point.high, metric.unit))
    if AGAINST in row:
        lines.append(f"Over {row[AGAINST]}")
    if point.standing >= Standing.DOUBTFUL:
        lines.append("Wrong result" if point.is_wrong else f"Check: {row['check']}")
    if row["disturbed"] is True:
        lines.append("Disturbed by another process")
    return "\n".join(filter(None, lines))


def _figure(label: str, value: float, low: float, high: float, unit: str) -> str:
    if not (low < high < math.inf):
        return f"{label}: {quantity(value, unit)}"
    # An interval of half a percent needs a fourth digit.
    middle, start, end = (quantity(each, unit, digits=4) for each in (value, low, high))
    return f"{label}: {middle} ({start} to {end})"
