"""From rows to the DataFrame that users see, and back."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from nbbench._model.errors import InputError
from nbbench._model.schema import (
    COLUMN_TYPES,
    LEADING_COLUMNS,
    MISSING_VALUES,
    SUMMARY_PREFIX,
    YIELDING_COLUMNS,
    Row,
    axis_names,
)

# The `revision` of rows that NVBench measured. Their times include the events' own cost.
NVBENCH_REVISION = "nvbench"

FIXED_TYPES: dict[str, type] = dict.fromkeys(LEADING_COLUMNS, str) | COLUMN_TYPES
# It depends on the version of pandas, which takes long to work it out.
_TEXT = pd.Series(dtype=str).dtype


def to_frame(rows: Sequence[Row], axes: Sequence[str]) -> pd.DataFrame:
    """Lay `rows` out with every column of a result, whichever of them they hold."""
    names = dict.fromkeys([*LEADING_COLUMNS, *axes, *COLUMN_TYPES])
    extras = [name for name in dict.fromkeys(chain.from_iterable(rows)) if name not in names]
    extras.sort(key=lambda name: not name.startswith(SUMMARY_PREFIX))
    return pd.DataFrame(
        {name: to_column(name, [row.get(name) for row in rows], axes) for name in [*names, *extras]},
        copy=False,
    )


def column_type(name: str, axes: Collection[str]) -> type | None:
    """Return the type of one of our own columns, or `None` for an axis, a summary or a user's column."""
    return None if name in YIELDING_COLUMNS and name in axes else FIXED_TYPES.get(name)


def to_column(name: str, values: Sequence[Any], axes: Collection[str]) -> Any:
    """Give `values`, in which None is a gap, the dtype of the column `name`."""
    kind = column_type(name, axes)
    if kind is None:
        filled = [math.nan if value is None else value for value in values]
        return pd.Series(filled, dtype=None if filled else "int64").array
    missing = MISSING_VALUES[kind]
    filled = [missing if value is None or value != value else value for value in values]
    return pd.array(filled, dtype=_TEXT) if kind is str else np.array(filled, dtype=kind)


def values_of(df: pd.DataFrame, name: str) -> list[Any]:
    """Return a column as Python values, with None for a gap. An absent column is all gaps."""
    if name not in df.columns:
        return [None] * len(df)
    column = df[name]
    return [None if gap else value for value, gap in zip(column.tolist(), pd.isna(column.array), strict=True)]


def keys_of(df: pd.DataFrame, names: Iterable[str]) -> list[tuple[Any, ...]]:
    """Return each row's values in these columns."""
    return list(zip(*(values_of(df, name) for name in names), strict=True))


def disturbances(df: pd.DataFrame) -> list[bool]:
    """Return ``disturbed``, with false for a gap, and for all rows if an axis has taken that name."""
    return [bool(value) for value in _unless_an_axis(df, "disturbed")]


def figures_of(df: pd.DataFrame, name: str) -> list[float]:
    """Return a column of figures, with NaN for a gap, and for all rows if an axis has taken its name."""
    return [math.nan if value is None else value for value in _unless_an_axis(df, name)]


def _unless_an_axis(df: pd.DataFrame, name: str) -> list[Any]:
    return [None] * len(df) if name in axis_names(df.columns) else values_of(df, name)


def to_rows(df: pd.DataFrame) -> list[Row]:
    """Return the rows of `df`, with None for a gap."""
    names = [str(name) for name in df.columns]
    columns = [values_of(df, name) for name in df.columns]
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def union(groups: Iterable[Iterable[str]]) -> list[str]:
    """Return each name once, in the order of first appearance."""
    return list(dict.fromkeys(chain.from_iterable(groups)))


def check_results(df: Any, role: str) -> None:
    """Refuse anything but a DataFrame of results. `role` names it in the message."""
    if not isinstance(df, pd.DataFrame):
        raise InputError(
            f"{role} must be a DataFrame, but is a {type(df).__name__}. Use bench.df or nbbench.load(path)."
        )
    absent = [name for name in (*LEADING_COLUMNS, "status", "time_s") if name not in df.columns]
    if absent:
        raise InputError(f"{role} lacks these columns of a result: {', '.join(absent)}.")
