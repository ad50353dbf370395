"""Questions about a result frame that plots and tables share."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from nbbench._model.axes import are_numbers
from nbbench._model.columns import COLUMNS, axis_names
from nbbench._model.errors import InputError
from nbbench._report.units import value_label
from nbbench._results.frame import values_of

# The axis of a plot across revisions. The space keeps it apart from any other.
REVISION_NUMBER = "revision number"


def completed(df: pd.DataFrame) -> pd.DataFrame:
    """Return a copy with a fresh index, and with blanks for the columns that a user has dropped."""
    if not isinstance(df, pd.DataFrame):
        raise InputError(f"This needs a DataFrame of results, such as bench.df, but got {type(df).__name__}.")
    if missing := [name for name in ("variant", "status", "time_s") if name not in df]:
        raise InputError(f"This is not a frame of results: it has no column {' or '.join(missing)}.")
    absent = {name: column.missing for name, column in COLUMNS.items() if name not in df}
    rows = df.reset_index(drop=True)
    if "benchmark" in absent:
        rows.insert(0, "benchmark", absent.pop("benchmark"))
    if absent:
        rows = rows.assign(**absent)
    rows["variant"] = rows["variant"].astype(str)
    rows["message"] = rows["message"].fillna("")
    return rows


def axis_values(rows: pd.DataFrame) -> dict[str, list[Any]]:
    """Return each axis's distinct values: numbers in order, the rest as they come."""
    found = {
        name: [value for value in dict.fromkeys(values_of(rows, name)) if value is not None]
        for name in axis_names(rows.columns)
    }
    return {name: sorted(values) if are_numbers(values) else values for name, values in found.items()}


def is_emulated(rows: pd.DataFrame) -> bool:
    return "cpu" in values_of(rows, "backend")


def device_labels(rows: pd.DataFrame) -> list[str]:
    """Name each row's device, with its number where several are of one model."""
    devices = list(zip(rows["device"].fillna("").tolist(), rows["device_id"].tolist(), strict=True))
    models = [model for model, _ in set(devices)]
    labels = {
        (model, number): f"{model} #{number}" if models.count(model) > 1 else str(model)
        for model, number in set(devices)
    }
    return [labels[device] for device in devices]


def state_label(values: Mapping[str, Any]) -> str:
    """Return "n = 2²⁰, T = float"."""
    return ", ".join(f"{name} = {value_label(value)}" for name, value in values.items() if pd.notna(value))
