"""From rows to the DataFrame that users see, and back."""

import math
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from nbbench._model.columns import COLUMNS, LEADING_COLUMNS, SUMMARY_PREFIX, Row
from nbbench._model.errors import InputError
from nbbench._model.standing import Standing, standing

# The `revision` of rows that NVBench measured. Their times include the events' own cost.
NVBENCH_REVISION = "nvbench"
# Where a state's variants have different references, this column tells them apart. Users never see it.
PROBLEM = "problem number"
# In a frame for a table, these have the kind of arithmetic and a row's share of the card's peak for it.
ARITHMETIC, ARITHMETIC_UTIL = "kind of arithmetic", "share of its peak"

# It depends on the version of pandas, which takes long to work it out.
_TEXT = pd.Series(dtype=str).dtype


def to_frame(rows: Sequence[Row], axes: Sequence[str]) -> pd.DataFrame:
    """Lay `rows` out with every column of a result, whichever of them they hold."""
    names = dict.fromkeys([*LEADING_COLUMNS, *axes, *COLUMNS])
    extras = [name for name in dict.fromkeys(chain.from_iterable(rows)) if name not in names]
    extras.sort(key=lambda name: not name.startswith(SUMMARY_PREFIX))
    return pd.DataFrame(
        {name: to_column(name, [row.get(name) for row in rows]) for name in [*names, *extras]},
        copy=False,
    )


def to_column(name: str, values: Sequence[Any]) -> Any:
    """Give `values`, in which None is a gap, the dtype of the column `name`."""
    if name not in COLUMNS:
        filled = [math.nan if value is None else value for value in values]
        return pd.Series(filled, dtype=None if filled else "int64").array
    kind, missing = COLUMNS[name].type, COLUMNS[name].missing
    filled = [missing if value is None or value != value else value for value in values]
    return pd.array(filled, dtype=_TEXT) if kind is str else np.array(filled, dtype=kind)


def with_columns(df: pd.DataFrame, added: Mapping[str, Any]) -> pd.DataFrame:
    """Add the columns of another table than ``df``. An axis that has one of their names steps aside."""
    return df.rename(columns=free_names(df.columns, added)).assign(**added)


def free_names(axes: Collection[str], taken: Container[str]) -> dict[str, str]:
    """Give each of `axes` whose name is `taken` a new one, by appending underscores."""
    renamed = {}
    for name in (name for name in axes if name in taken):
        renamed[name] = name + "_"
        while renamed[name] in axes:
            renamed[name] += "_"
    return renamed


def values_of(df: pd.DataFrame, name: str) -> list[Any]:
    """Return a column as Python values, with None for a gap. An absent column is all gaps."""
    if name not in df.columns:
        return [None] * len(df)
    column = df[name]
    return [None if gap else value for value, gap in zip(column.tolist(), pd.isna(column.array), strict=True)]


def keys_of(df: pd.DataFrame, names: Iterable[str]) -> list[tuple[Any, ...]]:
    return list(zip(*(values_of(df, name) for name in names), strict=True))


def figures_of(df: pd.DataFrame, name: str) -> list[float]:
    """Return a column of figures, with NaN for a gap."""
    return [math.nan if value is None else value for value in values_of(df, name)]


def disturbances(df: pd.DataFrame) -> list[bool]:
    return list(map(bool, values_of(df, "disturbed")))


def standings(df: pd.DataFrame) -> list[Standing]:
    names = ("status", "check", "disturbed")
    return [standing(dict(zip(names, values, strict=True))) for values in keys_of(df, names)]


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
