"""What a plot can show on its value axis."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from nbbench._model.schema import SUMMARY_PREFIX


@dataclass(frozen=True)
class Metric:
    """A numeric column, with its name for people and its unit."""

    column: str
    label: str
    unit: str = ""
    higher_is_better: bool = False
    # A rate is some work over `time_s`, so it shares that column's interval.
    is_rate: bool = False

    @property
    def ranked_by(self) -> str:
        """The column that says which row is the fastest: this one, if it is a time or a rate."""
        return self.column if self.unit == "s" or self.is_rate else "time_s"

    @property
    def fastest(self) -> str:
        """That, in words."""
        if self.column in ("time_s", "speedup"):
            return "fastest"
        return f"fastest by {self.label.lower() if self.ranked_by == self.column else 'cold time'}"

    def rank(self, rows: Any) -> Any:
        """Return a figure that is lower the faster a row is, for one row or for a frame."""
        return -rows[self.ranked_by] if self.is_rate else rows[self.ranked_by]

    def interval(self, rows: pd.DataFrame) -> tuple["pd.Series[float]", "pd.Series[float]"]:
        """Return the low and the high end for each row, or the value twice where there is no interval."""
        value = rows[self.column]
        if self.column == "speedup" and "speedup_low" in rows:
            return rows["speedup_low"], rows["speedup_high"]
        if self.column == "time_s":
            return rows["time_low_s"], rows["time_high_s"]
        if self.is_rate:
            work = value * rows["time_s"]
            return work / rows["time_high_s"], work / rows["time_low_s"].clip(lower=rows["time_s"] / 2)
        return value, value


METRICS = {
    metric.column: metric
    for metric in (
        Metric("time_s", "Time", "s"),
        Metric("hot_time_s", "Hot time", "s"),
        Metric("event_time_s", "Time between events", "s"),
        Metric("host_time_s", "Host time to launch", "s"),
        Metric("speedup", "Speed-up", "×", higher_is_better=True),
        Metric("bytes_per_s", "Bandwidth", "B/s", higher_is_better=True, is_rate=True),
        Metric("bandwidth_util", "Share of peak bandwidth", "%", higher_is_better=True, is_rate=True),
        Metric("flops_per_s", "Arithmetic rate", "FLOP/s", higher_is_better=True, is_rate=True),
        Metric("items_per_s", "Item rate", "items/s", higher_is_better=True, is_rate=True),
        Metric("check_error", "Error against the reference"),
        Metric("noise", "Noise", "%"),
        Metric("occupancy", "Occupancy", "%", higher_is_better=True),
        Metric("registers", "Registers"),
        Metric("shared_bytes", "Shared memory", "B"),
        Metric("spill_bytes", "Spills", "B"),
        Metric("clock_hz", "SM clock", "Hz", higher_is_better=True),
    )
}


def metric_for(column: str) -> Metric:
    """Describe any numeric column, including one that a user added."""
    return METRICS.get(column) or Metric(column, column.removeprefix(SUMMARY_PREFIX))


def measured_metrics(df: pd.DataFrame) -> list[Metric]:
    """List the known metrics and the summaries for which `df` has figures."""
    summaries = [column for column in df.columns if str(column).startswith(SUMMARY_PREFIX)]
    return [
        metric_for(column)
        for column in (*METRICS, *summaries)
        if column in df and df[column].dtype.kind in "iuf" and df[column].notna().any()
    ]
