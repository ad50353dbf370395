"""From the lines of one file, whole or damaged, to a run."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from nbbench._model.columns import COLUMNS, RESERVED_NAMES, SUMMARY_PREFIX, Row
from nbbench._model.errors import InputError
from nbbench._model.standing import STATUSES
from nbbench._results.formats.older_rows import with_timed_by
from nbbench._results.formats.stored_axes import with_todays_names
from nbbench._results.frame import free_names, union
from nbbench._results.journal.record import FORMAT, HEADER_TYPES, STAMP, VERSION, RunRecord
from nbbench._results.journal.states import StateRecord

_MOST_DIGITS = 308


def parse_run(lines: Sequence[str | bytes], file_name: str) -> RunRecord | None:
    """Read the lines of one file. Return `None` if nothing is left."""
    header = entry_of(lines[0]) if lines else {}
    if isinstance(version := header.get("version"), int) and version > VERSION:
        raise InputError(f"its format, version {version}, needs a newer nbbench.")
    entries = list(map(entry_of, lines))
    environments = [each["environment"] for each in entries if isinstance(each.get("environment"), dict)]
    rows = _corrected([each["row"] for each in entries if _is_row(each.get("row"))], entries)
    rows = [{name: math.nan if value is None else value for name, value in row.items()} for row in rows]
    if not all(_is_text_in(header.get(name), kind) for name, kind in HEADER_TYPES.items()):
        return _without_header(file_name, environments, rows)
    renamed = free_names(header["axes"], RESERVED_NAMES)
    header["axes"] = [renamed.get(name, name) for name in header["axes"]]
    conditions = header.get("conditions")
    return RunRecord(
        **{name: header[name] for name in HEADER_TYPES},
        environments=environments,
        rows=rows,
        conditions=conditions if isinstance(conditions, dict) else {},
        files_read={
            path: digest
            for entry in entries
            if isinstance(entry.get("files_read"), dict)
            for path, digest in entry["files_read"].items()
        },
        states=_states(entries, rows),
    )


def _is_text_in(value: Any, kind: type) -> bool:
    """Each field of the first line is a text, or a list or a dictionary of texts."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, kind) and all(isinstance(part, str) for part in parts)


def is_journal(text: str) -> bool:
    """Tell whether a file's text is a journal, even one whose first line is damaged."""
    entries = map(entry_of, re.split("[\r\n]+", text.strip(), maxsplit=3)[:3])
    return any(each.get("format") == FORMAT or _is_row(each.get("row")) for each in entries)


def damaged_lines(lines: Sequence[str]) -> list[int]:
    """Return the numbers of the lines that `parse_run` can make nothing of."""
    entries = ((number, entry_of(line)) for number, line in enumerate(lines, 1) if line.strip())
    return [
        number for number, entry in entries if not entry or ("row" in entry and not _is_row(entry["row"]))
    ]


def _states(entries: list[dict[str, Any]], rows: list[Row]) -> list[StateRecord]:
    """Give each state's line the rows that stand between it and the one before."""
    states, first, last = [], 0, 0
    for entry in entries:
        last += _is_row(entry.get("row"))
        if isinstance(entry.get("state"), dict):
            states.append(StateRecord(entry["state"], rows[first:last]))
            first = last
    return states


def _corrected(rows: list[Row], entries: list[dict[str, Any]]) -> list[Row]:
    """Put each corrected row in the place of the row that it equals in all but its check and message."""

    def identity(row: Row) -> str:
        return json.dumps(row | {"check": "", "message": ""})

    corrections = [each["corrected_row"] for each in entries if _is_row(each.get("corrected_row"))]
    if not corrections:
        return rows
    by_identity = {identity(row): row for row in corrections}
    return [by_identity.get(identity(row), row) for row in rows]


def _without_header(file_name: str, environments: list[dict[str, Any]], rows: list[Row]) -> RunRecord | None:
    """Keep the rows of a file whose first line is damaged. Only the source is lost."""
    if not rows:
        return None
    stamp = ""
    with suppress(ValueError):  # The file may have been renamed.
        started = datetime.strptime(file_name.partition("-")[0], STAMP).replace(tzinfo=UTC)
        stamp = started.isoformat(timespec="microseconds")
    axes = [name for name in union(rows) if name not in COLUMNS and not name.startswith(SUMMARY_PREFIX)]
    benchmark, revision = rows[0].get("benchmark", ""), rows[0].get("revision", "")
    return RunRecord(benchmark, revision, stamp, axes, {}, "", [], environments, rows)


def entry_of(line: str | bytes) -> dict[str, Any]:
    """Return a line's object, which is empty if the line is damaged."""
    try:
        entry = json.loads(line, parse_int=_whole_number)
    except (ValueError, RecursionError):
        return {}
    if not isinstance(entry, dict):
        return {}
    for key in ("row", "corrected_row"):
        if isinstance(entry.get(key), dict):
            entry[key] = with_timed_by(with_todays_names(entry[key]))
    return entry


def _whole_number(digits: str) -> int:
    if len(digits) > _MOST_DIGITS:
        raise ValueError("No float could hold it.")
    return int(digits)


def _is_row(row: Any) -> bool:
    if not (isinstance(row, dict) and row.get("status") in STATUSES):
        return False
    return all(
        value is None or isinstance(value, str if COLUMNS[name].type is str else (int, float))
        for name, value in row.items()
        if name in COLUMNS
    )
