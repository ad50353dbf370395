"""One row as a plot needs it. Plain values, since pandas takes longer over a small series than drawing it."""

import math
from typing import Any, NamedTuple

import pandas as pd

from nbbench._model.schema import DOUBTFUL_CHECKS, axis_names
from nbbench._report.metrics import Metric
from nbbench._report.rows import REVISION_NUMBER, state_label
from nbbench._report.units import quantity
from nbbench._results.frame import disturbances


class Point(NamedTuple):
    """A row's columns, and the plotted metric with its interval."""

    row: dict[Any, Any]
    value: float
    low: float
    high: float
    # What shows when the pointer rests on it.
    description: str = ""

    @property
    def is_wrong(self) -> bool:
        """Whether its result is wrong."""
        return bool(self.row["status"] == "wrong")

    @property
    def is_doubtful(self) -> bool:
        """Whether it is ok, but its check is too doubtful to let it win."""
        return self.row["status"] == "ok" and self.row["check"] in DOUBTFUL_CHECKS

    @property
    def is_trusted(self) -> bool:
        """Whether it may win."""
        return not (self.is_wrong or self.is_doubtful)


def points_of(rows: pd.DataFrame, metric: Metric, *, described: bool = True) -> list[Point]:
    """Return a point for each row."""
    names, axes = list(rows.columns), axis_names(rows.columns)
    records = [dict(zip(names, values, strict=True)) for values in rows.to_numpy(object).tolist()]
    figures = [each.to_numpy(float).tolist() for each in (rows[metric.column], *metric.interval(rows))]
    points = [Point(*each) for each in zip(records, *figures, strict=True)]
    if not described:
        return points
    return [
        point._replace(description=_description(point, metric, axes, is_disturbed))
        for point, is_disturbed in zip(points, disturbances(rows), strict=True)
    ]


def _description(point: Point, metric: Metric, axes: list[str], is_disturbed: bool) -> str:
    row = point.row
    time = "CPU time" if row["backend"] == "cpu" else "Time"
    lines = [
        row["variant"],
        state_label({name: row[name] for name in axes}),
        _figure(time, row["time_s"], row["time_low_s"], row["time_high_s"], "s"),
    ]
    if REVISION_NUMBER in axes:
        lines.insert(2, row["revision"])
    if metric.column != "time_s":
        lines.append(_figure(metric.label, point.value, point.low, point.high, metric.unit))
    if not point.is_trusted:
        lines.append("Wrong result" if point.is_wrong else f"Check: {row['check']}")
    if is_disturbed:
        lines.append("Disturbed by another process")
    return "\n".join(filter(None, lines))


def _figure(label: str, value: float, low: float, high: float, unit: str) -> str:
    if not (low < high < math.inf):
        return f"{label}: {quantity(value, unit)}"
    # An interval of half a percent needs a fourth digit.
    middle, start, end = (quantity(each, unit, digits=4) for each in (value, low, high))
    return f"{label}: {middle} ({start} to {end})"
