"""Results as GitHub-flavoured Markdown, for pull requests and reports."""

import re
from typing import Any

import pandas as pd
from tabulate import tabulate

from nbbench._model.columns import COLUMNS, COMPARISON_COLUMNS, SUMMARY_PREFIX
from nbbench._model.device import EMULATION_WARNING
from nbbench._results.frame import values_of

# Said once above the table, if all its rows agree.
_SHARED = ("device", "device_id", "backend", "revision")
_HIDDEN = {"benchmark", *(name for name, column in COLUMNS.items() if column.is_detail)}
# An underscore inside a word is plain text already.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
# GitHub would notify the user @name, even behind a backslash.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"})


def markdown(df: pd.DataFrame) -> str:
    """Return a heading and a table for each benchmark of a result or a comparison."""
    sections = [_section(str(name), rows) for name, rows in df.groupby("benchmark", sort=False)]
    return "\n".join(sections) or "No results.\n"


def _section(benchmark: str, df: pd.DataFrame) -> str:
    names = [name for name in df.columns if name not in _HIDDEN]
    columns = {name: [_cell(name, value) for value in values_of(df, name)] for name in names}
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    shared = [f"{name}: {columns.pop(name)[0]}" for name in _SHARED if len(set(columns.get(name, ()))) == 1]
    table = tabulate(
        zip(*columns.values(), strict=True),
        headers=[escape(str(name)) for name in columns],
        tablefmt="pipe",
        colalign=["right" if pd.api.types.is_numeric_dtype(df[name]) else "left" for name in columns],
        disable_numparse=True,
    )
    note = f"{EMULATION_WARNING}." if "cpu" in values_of(df, "backend") else ""
    return "\n\n".join(filter(None, [f"## {escape(benchmark)}", ", ".join(shared), note, table])) + "\n"


def _cell(name: str, value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, float):
        return escape(str(value))
    is_figure = name in COLUMNS or name in COMPARISON_COLUMNS or str(name).startswith(SUMMARY_PREFIX)
    # An axis keeps all its digits, and so does a count such as shared_bytes.
    is_count = value.is_integer() and not str(name).endswith("_s")
    return f"{value:.4g}" if is_figure and not is_count else f"{value:.15g}"


def escape(text: str) -> str:
    """Make `text` safe in a paragraph or a table's cell."""
    return "<br>".join(_MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES).splitlines())
