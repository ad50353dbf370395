"""nbbench's CSV: the DataFrame, with users' text protected from spreadsheets."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pandas as pd

from nbbench._model.columns import COLUMNS
from nbbench._model.errors import InputError
from nbbench._model.standing import STATUSES
from nbbench._results.formats.cells import BOOLEANS, GAPS, CellReader
from nbbench._results.formats.older_rows import timed_by
from nbbench._results.formats.sheet import Sheet
from nbbench._results.formats.stored_axes import stored_axes, todays_names
from nbbench._results.frame import to_column, to_frame, values_of

TELLING_COLUMNS = ("benchmark", "variant", "status", "time_s")

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# What a spreadsheet or pandas would take for a formula, a number or a date, or would trim.
_FRAGILE = re.compile(
    rf"[=+\-@#'\u2212\s].*|.*\s|[$€£(.,]*\d[\d\s.,:/'\u2019%e+\-)]*(?:[ap]m)?|inf(?:inity)?"
    rf"|{_MONTH}[\s/-]?\d+|\d+[\s/-]?{_MONTH}|1\.#.*",
    re.IGNORECASE | re.DOTALL,
)


def to_text(df: pd.DataFrame) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_protect(str(name)) for name in df.columns)
    writer.writerows(zip(*(_cells(df, name) for name in df.columns), strict=True))
    return text.getvalue()


def from_sheet(sheet: Sheet) -> pd.DataFrame:
    names = _column_names(sheet.header)
    axes, kinds = stored_axes(names), [COLUMNS[name].type if name in COLUMNS else None for name in names]
    reader = CellReader(sheet, (place for place, kind in enumerate(kinds) if kind is float))
    benchmarks = sheet.columns[names.index("benchmark")]
    columns = {}
    for place, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        values: list[Any]
        if name == "status":
            values = _statuses(sheet, place)
        elif name == "check":  # A retyped "Weak" must not win.
            values = [cell.strip().lower() for cell in sheet.columns[place]]
        elif kind is str:
            values = [_restore(cell) for cell in sheet.columns[place]]
        elif kind is bool:
            values = reader.flags(place)
        elif kind is not None:
            values = reader.figures(place, whole=kind is int)
        else:
            values = _axis(sheet, reader, place, benchmarks) if name in axes else reader.values(place)
            cells = zip(sheet.columns[place], values, strict=True)
            values = [_restore(cell) if isinstance(value, str) else value for cell, value in cells]
        columns[name] = values
    if "timed_by" not in columns:
        columns["timed_by"] = [
            timed_by(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
        ]
    gaps = [None] * len(sheet.lines)
    order = dict.fromkeys([*to_frame([], axes).columns, *names])
    return pd.DataFrame({name: to_column(name, columns.get(name, gaps)) for name in order})


def _cells(df: pd.DataFrame, name: str) -> list[Any]:
    values = values_of(df, name)
    if name in COLUMNS and COLUMNS[name].type is str:
        # Here an empty cell can only be empty text.
        return [_protect(str(value)) if value else value for value in values]
    return [_protect(value) if isinstance(value, str) else value for value in values]


@lru_cache(maxsize=1024)
def _is_fragile(text: str) -> bool:
    return bool(_FRAGILE.fullmatch(text)) or text.lower() in BOOLEANS or text in GAPS


def _protect(text: str) -> str:
    return "'" + text if _is_fragile(text) else text


def _restore(cell: str) -> str:
    text = cell.lstrip()
    return text[1:] if text.startswith("'") and _is_fragile(text[1:]) else text.rstrip()


def _column_names(header: list[str]) -> list[str]:
    typed = [_restore(name) for name in header]
    # "Status" is our column, retyped, unless that is there too. Then it is an axis.
    names = [
        name.lower() if name.lower() in COLUMNS and name.lower() not in typed else name for name in typed
    ]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are named {name}. Rename or remove all but one.")
    if not set(TELLING_COLUMNS) <= set(names) or names.index("status") < names.index("variant"):
        raise InputError("the header must have benchmark, variant, the axes and status, in that order.")
    # In a file from before the column ``disturbed``, an axis may be called "Disturbed".
    axes = stored_axes(names)
    return todays_names(own if name in axes else name for own, name in zip(typed, names, strict=True))


def _axis(sheet: Sheet, reader: CellReader, column: int, benchmarks: Sequence[str]) -> list[Any]:
    # We protect text that looks like a number, so a word among bare numbers may be a damaged cell.
    cells = list(zip(benchmarks, reader.values(column), strict=True))
    numeric = {benchmark for benchmark, value in cells if type(value) in (int, float)}
    for row, (benchmark, value) in enumerate(cells):
        if isinstance(value, str) and benchmark in numeric:
            raise sheet.error(
                row, column, "among numbers. Mend it, or mark those as text with a leading apostrophe."
            )
    return reader.axis(column, benchmarks)


def _statuses(sheet: Sheet, column: int) -> list[str]:
    statuses = [cell.strip().lower() for cell in sheet.columns[column]]
    for row, status in enumerate(statuses):
        if status not in STATUSES:
            raise sheet.error(
                row, column, f"but must be one of {', '.join(STATUSES)}. Mend or remove that line."
            )
    return statuses
