"""Questions about a result frame that plots and tables share."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from nbbench._model.errors import InputError
from nbbench._model.schema import COLUMN_TYPES, axis_names
from nbbench._report.units import value_label

EMULATION = "CPU emulation: these times say nothing about a GPU"
_SIZE_NAME = re.compile(r"[nmk]|(n|num)_\w+|\w*(elements|length|count|bytes)|size|len|rows|cols|width|height")
# No block, tile or unroll factor is this large.
_SMALLEST_SIZE = 8192


def completed(df: pd.DataFrame) -> pd.DataFrame:
    """Return a copy with a fresh index, and with blanks for the columns that a user has dropped."""
    if not isinstance(df, pd.DataFrame):
        raise InputError(f"This needs a DataFrame of results, such as bench.df, but got {type(df).__name__}.")
    if missing := [name for name in ("variant", "status", "time_s") if name not in df]:
        raise InputError(f"This is not a frame of results: it has no column {' or '.join(missing)}.")
    blanks: dict[type, Any] = {str: "", float: math.nan, int: 0, bool: False}
    absent = {name: blanks[kind] for name, kind in COLUMN_TYPES.items() if name not in df}
    rows = df.reset_index(drop=True).assign(**absent)
    if "benchmark" not in rows:
        rows.insert(0, "benchmark", "")
    rows["variant"] = rows["variant"].astype(str)
    rows["message"] = rows["message"].fillna("")
    return rows


def axis_values(rows: pd.DataFrame) -> dict[str, list[Any]]:
    """Return each axis's distinct values: numbers in order, the rest as they come."""
    found = {name: rows[name].dropna().unique().tolist() for name in axis_names(rows.columns)}
    return {name: sorted(values) if are_numbers(values) else values for name, values in found.items()}


def are_numbers(values: Sequence[Any]) -> bool:
    """Tell whether an axis with these values is numeric."""
    return len(values) > 0 and all(type(value) in (int, float) for value in values)


def is_size(name: str, values: Sequence[Any]) -> bool:
    """Guess whether an axis sets the amount of work, rather than how it is done."""
    return are_numbers(values) and (bool(_SIZE_NAME.fullmatch(name.lower())) or max(values) >= _SMALLEST_SIZE)


def is_emulated(rows: pd.DataFrame) -> bool:
    """Tell whether any row was measured on the CPU."""
    return bool((rows["backend"] == "cpu").any())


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
