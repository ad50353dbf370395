"""What a plot can show on its value axis."""

from typing import Any

import pandas as pd

from nbbench._model.columns import COLUMNS, SUMMARY_PREFIX, Column, column_for


def measured_metrics(df: pd.DataFrame) -> list[Column]:
    """List the columns and summaries for which `df` has figures: the times first, and then the rates."""
    known = [column for column in COLUMNS.values() if column.label]
    known.sort(key=lambda column: (column.unit != "s", not column.is_rate))
    summaries = [column_for(name) for name in map(str, df.columns) if name.startswith(SUMMARY_PREFIX)]
    return [
        each
        for each in (*known, *summaries)
        if each.name in df and df[each.name].dtype.kind in "iuf" and df[each.name].notna().any()
    ]


def slowness(metric: Column, rows: Any) -> Any:
    """Return a figure that is lower the faster a row is, for one row or for a frame."""
    return -rows[metric.name] if metric.is_rate else rows[metric.name if metric.unit == "s" else "time_s"]


def fastest_by(metric: Column) -> str:
    if metric.name in ("time_s", "speedup"):
        return "fastest"
    return f"fastest by {metric.label.lower() if metric.is_rate or metric.unit == 's' else 'cold time'}"


def interval(metric: Column, rows: pd.DataFrame) -> tuple["pd.Series[float]", "pd.Series[float]"]:
    """Return the low and the high end for each row, or the value twice where there is no interval."""
    value = rows[metric.name]
    if metric.name == "speedup" and "speedup_low" in rows:
        return rows["speedup_low"], rows["speedup_high"]
    if metric.name == "time_s":
        return rows["time_low_s"], rows["time_high_s"]
    if metric.is_rate:
        work = value * rows["time_s"]
        return work / rows["time_high_s"], work / rows["time_low_s"].clip(lower=rows["time_s"] / 2)
    return value, value
