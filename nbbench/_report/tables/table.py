"""The table of results, as HTML and as text."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from nbbench._model.device import EMULATION_WARNING
from nbbench._model.statistics import Speedup
from nbbench._model.text import counted
from nbbench._report.markup import block, escape, tag
from nbbench._report.palette import looks
from nbbench._report.rows import completed, is_emulated
from nbbench._report.tables.columns import TableColumn, columns_for
from nbbench._report.tables.failures import Failure, failures

MAX_ROWS = 60
_LONGEST_UNBROKEN = 16
_NO_ROWS = "No rows yet."
_ALIGNMENTS = {"variant": "nb-left", "word": "nb-left", "check": "nb-left nb-pinned", "prose": "nb-wrap"}


class _Table(NamedTuple):
    columns: list[TableColumn]
    variants: list[str]
    failures: list[Failure]
    is_emulated: bool
    # A long table loses its middle: this line stands before row `gap_at`.
    gap: str
    gap_at: int


def html_table(
    df: pd.DataFrame,
    *,
    max_rows: int = MAX_ROWS,
    variants: Sequence[str] = (),
    hidden: Sequence[str] = (),
    edits: Sequence[Speedup] = (),
    styled: bool = True,
) -> str:
    """Return the failures by cause, then the timed rows. `variants` and `hidden` are as for plots."""
    table = _table(df, max_rows, hidden, edits)
    parts = [_html_failure(failure) for failure in table.failures]
    if table.variants:
        colours = {
            name: look.colour
            for name, look in looks(table.variants, [*variants, *df["variant"].unique()]).items()
        }
        head = "".join(
            tag("th", _ALIGNMENTS.get(column.role, ""), column.heading) for column in table.columns
        )
        body = "".join(_html_row(table, index, colours[name]) for index, name in enumerate(table.variants))
        parts.append(
            f'<div class="nb-scroll"><table class="nb-table"><thead><tr>{head}</tr></thead>'
            f"<tbody>{body}</tbody></table></div>"
        )
        if table.is_emulated:
            parts.append(tag("div", "nb-line nb-warn", f"{EMULATION_WARNING}."))
    return block("".join(parts) or tag("div", "nb-line nb-muted", _NO_ROWS), styled=styled)


def text_table(
    df: pd.DataFrame, *, max_rows: int = MAX_ROWS, hidden: Sequence[str] = (), edits: Sequence[Speedup] = ()
) -> str:
    """Return the timed rows, then the failures by cause."""
    table = _table(df, max_rows, hidden, edits)
    lines = []
    if table.variants:
        lines = aligned(table.columns)
        if table.gap:
            lines.insert(table.gap_at + 2, table.gap)
        if table.is_emulated:
            lines.append(f"{EMULATION_WARNING}.")
    for failure in table.failures:
        lines += [f"{failure.status}: {failure.where}", textwrap.indent(failure.message, "    ")]
    return "\n".join(filter(None, lines)) or _NO_ROWS


def aligned(columns: Sequence[TableColumn]) -> list[str]:
    """Return the headings, a rule and the rows, as lines of text."""
    return ["  ".join(cells).rstrip() for cells in zip(*map(_padded, columns), strict=True)]


def _table(df: pd.DataFrame, max_rows: int, hidden: Sequence[str], edits: Sequence[Speedup]) -> _Table:
    rows = completed(df)
    visible = rows[~rows["variant"].isin(hidden)]
    # A profiled row is fine, but has no time.
    shown = visible[visible["time_s"].notna() | (visible["status"] == "ok")]
    cut, half = len(shown) - max_rows, max_rows // 2
    if cut > 0:
        shown = pd.concat([shown.iloc[:half], shown.iloc[half + cut :]])
    gap = f"… {counted(cut, 'more row')} in the DataFrame …" if cut > 0 else ""
    columns = columns_for(rows, shown, edits) if len(shown) else []
    return _Table(columns, shown["variant"].tolist(), failures(visible), is_emulated(rows), gap, half)


def _html_row(table: _Table, index: int, colour: str) -> str:
    is_after_gap = bool(table.gap) and index == table.gap_at
    states = [column.cells for column in table.columns if column.role == "state"]
    is_new_state = index == 0 or is_after_gap or any(cells[index] != cells[index - 1] for cells in states)
    cells = []
    for column in table.columns:
        text, tone = column.cells[index]
        content = "" if column.role == "state" and not is_new_state else escape(text)
        if column.role == "variant":
            content = f'<span class="nb-dot" style="background-color:{colour}"></span>{content}'
        # A long name breaks before it pushes the figures out of sight.
        is_long = column.role in ("variant", "state") and len(text) > _LONGEST_UNBROKEN
        parts = _ALIGNMENTS.get(column.role), tone and f"nb-{tone}", is_long and "nb-long"
        classes = " ".join(part for part in parts if part)
        cells.append(f'<td class="{classes}">{content}</td>' if classes else f"<td>{content}</td>")
    row = ('<tr class="nb-state">' if is_new_state else "<tr>") + "".join(cells) + "</tr>"
    if is_after_gap:
        gap = f'<td class="nb-left nb-muted" colspan="{len(cells)}">{table.gap}</td>'
        return f'<tr class="nb-state">{gap}</tr>{row}'
    return row


def _html_failure(failure: Failure) -> str:
    status = tag("b", "nb-muted" if failure.status in ("skipped", "more") else "nb-bad", failure.status)
    message = tag("pre", "nb-text", failure.message) if failure.message else ""
    return f'<div class="nb-line">{status} {escape(failure.where)}{message}</div>'


def _padded(column: TableColumn) -> list[str]:
    texts = [column.heading, *(" ".join(cell.text.split()) for cell in column.cells)]
    width = max(map(len, texts))
    texts.insert(1, "-" * (len(column.heading) if column.role == "prose" else width))
    return [text.ljust(width) if column.role in _ALIGNMENTS else text.rjust(width) for text in texts]
