"""Everything that one plot shows, ready to be drawn."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from nbbench._model.schema import Device
from nbbench._report.metrics import Metric
from nbbench._report.palette import Look, looks
from nbbench._report.plots.facets import MAX_FORCED_PANELS, Facets
from nbbench._report.rows import axis_values
from nbbench._report.units import value_labels


@dataclass
class Chart:
    """Rows with one point each, and how to lay them out."""

    rows: pd.DataFrame
    previous: pd.DataFrame | None
    metric: Metric
    facets: Facets
    title: str
    subtitle: str
    notes: list[str]
    devices: Sequence[Device]
    variants: Sequence[str]
    sizes: Sequence[str]

    @cached_property
    def panels(self) -> dict[str, pd.DataFrame]:
        """The rows of each panel, by its title."""
        panels = list(self.facets.split(self.rows).items())
        if len(panels) > MAX_FORCED_PANELS:
            self.notes.append(f"The first {MAX_FORCED_PANELS} of {len(panels)} panels are shown.")
        return dict(panels[:MAX_FORCED_PANELS])

    @cached_property
    def previous_panels(self) -> dict[str, pd.DataFrame]:
        """The earlier revision's rows, under the same titles."""
        return {} if self.previous is None else self.facets.split(self.previous)

    @cached_property
    def series_names(self) -> dict[object, str]:
        """The legend's text for each value of the column that tells series apart."""
        name = self.facets.series
        if name == "variant":
            return {variant: variant for variant in self.rows["variant"].unique()}
        values = axis_values(self.rows)[name]
        return {value: f"{name} = {text}" for value, text in zip(values, value_labels(values), strict=True)}

    @cached_property
    def looks(self) -> dict[str, Look]:
        """The look of each series."""
        return looks(self.series_names.values(), self.variants if self.facets.series == "variant" else ())

    def series(self, rows: pd.DataFrame | None) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield the name and the rows of each series in one panel."""
        if rows is not None:
            for value, group in rows.groupby(self.facets.series, sort=False):
                if value in self.series_names:
                    yield self.series_names[value], group

    def device(self, rows: pd.DataFrame) -> Device | None:
        """Return the device of one panel, if it is known."""
        key = rows["device"].iloc[0], rows["device_id"].iloc[0]
        return next((device for device in self.devices if (device.name, device.id) == key), None)

    def peak_bandwidth(self, rows: pd.DataFrame) -> float:
        """Return the peak of one panel's device, or NaN. A file holds it only as each row's share."""
        device = self.device(rows)
        if device and device.peak_bytes_per_s:
            return device.peak_bytes_per_s
        known = rows[rows["bandwidth_util"] > 0]
        return float((known["bytes_per_s"] / known["bandwidth_util"]).median()) if len(known) else math.nan

    def reference(self, rows: pd.DataFrame) -> float:
        """Return the level to draw across one panel: the baseline, the peak, or NaN."""
        if self.metric.column == "bytes_per_s":
            return self.peak_bandwidth(rows)
        return 1.0 if self.metric.column in ("speedup", "bandwidth_util") else math.nan
