"""Everything that one plot shows, ready to be drawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any

import pandas as pd

from nbbench._model.columns import Column
from nbbench._model.device import Device
from nbbench._report.palette import Look, looks
from nbbench._report.plots.facets import MAX_FORCED_PANELS, Facets
from nbbench._report.plots.points import Point, points_of
from nbbench._report.rows import is_emulated
from nbbench._report.units import value_labels


@dataclass
class Chart:
    rows: pd.DataFrame
    previous: pd.DataFrame | None
    metric: Column
    facets: Facets
    title: str
    subtitle: str
    notes: list[str]
    devices: Sequence[Device]
    variants: Sequence[str]
    sizes: Sequence[str]

    @property
    def is_emulated(self) -> bool:
        return is_emulated(self.rows)

    @cached_property
    def points(self) -> list[Point]:
        return points_of(self.rows, self.metric)

    @cached_property
    def previous_points(self) -> list[Point]:
        return [] if self.previous is None else points_of(self.previous, self.metric, described=False)

    @cached_property
    def panels(self) -> dict[str, list[Point]]:
        panels = list(self.facets.split(self.points).items())
        if len(panels) > MAX_FORCED_PANELS:
            self.notes.append(f"The first {MAX_FORCED_PANELS} of {len(panels)} panels are shown.")
        return dict(panels[:MAX_FORCED_PANELS])

    @cached_property
    def previous_panels(self) -> dict[str, list[Point]]:
        """The earlier revision's points, under the same titles."""
        return self.facets.split(self.previous_points)

    def values(self, name: str) -> list[Any]:
        """List the values of an axis or the variants that are drawn, in their order."""
        drawn = {point.row[name] for point in self.points}
        return [value for value in self.facets.order[name] if value in drawn]

    @cached_property
    def series_names(self) -> dict[object, str]:
        """The legend's text for each value of the column that tells series apart."""
        name = self.facets.series
        values = self.values(name)
        if name == "variant":
            return {variant: str(variant) for variant in values}
        return {value: f"{name} = {text}" for value, text in zip(values, value_labels(values), strict=True)}

    @cached_property
    def looks(self) -> dict[str, Look]:
        return looks(self.series_names.values(), self.variants if self.facets.series == "variant" else ())

    def series(self, points: Sequence[Point]) -> dict[str, list[Point]]:
        found: dict[str, list[Point]] = {name: [] for name in self.looks}
        for point in points:
            if name := self.series_names.get(point.row[self.facets.series]):
                found[name].append(point)
        return {name: own for name, own in found.items() if own}

    def device(self, points: Sequence[Point]) -> Device | None:
        key = points[0].row["device"], points[0].row["device_id"]
        return next((device for device in self.devices if (device.name, device.id) == key), None)

    def peak_bandwidth(self, points: Sequence[Point]) -> float:
        """Return the peak of one panel's device, or NaN. A file holds it only as each row's share."""
        device = self.device(points)
        if device and device.peak_bytes_per_s:
            return device.peak_bytes_per_s
        rows = [point.row for point in points if point.row["bandwidth_util"] > 0]
        return median(row["bytes_per_s"] / row["bandwidth_util"] for row in rows) if rows else math.nan

    def reference(self, points: Sequence[Point]) -> float:
        """Return the level to draw across one panel: the baseline, the peak, or NaN."""
        if self.metric.name == "bytes_per_s":
            return self.peak_bandwidth(points)
        return 1.0 if self.metric.name in ("speedup", "bandwidth_util") else math.nan
