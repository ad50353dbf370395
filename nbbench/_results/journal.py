"""The record of every run: one append-only file of JSON lines each."""

import hashlib
import json
import math
import re
import secrets
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from nbbench._model.schema import STATUSES, SUMMARY_PREFIX, YIELDING_COLUMNS, Row
from nbbench._results.formats import strict_json
from nbbench._results.frame import FIXED_TYPES, to_frame, union

FORMAT = "nbbench-journal"
VERSION = 1

_HEADER_TYPES: dict[str, type] = {
    "benchmark": str,
    "revision": str,
    "started": str,
    "axes": list,
    "files": dict,
    "python": str,
    "flags": list,
}
# File names start with the time in this form, so that they sort without being opened.
_STAMP = "%Y%m%dT%H%M%S.%fZ"


@dataclass
class RunRecord:
    """One run of a benchmark: what was run, where, and what came of it."""

    benchmark: str
    revision: str
    started: str
    axes: list[str]
    files: dict[str, str]
    python: str
    flags: list[str]
    environments: list[dict[str, Any]] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)


# Runs whose file could not be written, by the path that it would have had.
_unsaved: dict[Path, RunRecord] = {}


class Journal:
    """Appends to one run's file. What cannot be written stays in memory, and is written once it can be."""

    def __init__(self, folder: Path, record: RunRecord) -> None:
        self.record = record
        self._folder = folder
        stamp = datetime.fromisoformat(record.started).strftime(_STAMP)
        # The random part keeps two notebooks from ever sharing a file.
        self._path = _benchmark_folder(folder, record.benchmark) / f"{stamp}-{secrets.token_hex(4)}.jsonl"
        header = {name: getattr(record, name) for name in _HEADER_TYPES}
        self._lines: list[dict[str, Any]] = [{"format": FORMAT, "version": VERSION} | header]
        self._saved_lines = self._saved_bytes = 0
        self._problem = ""
        self._has_reported_problem = False

    def add_environment(self, environment: dict[str, Any]) -> None:
        """Record a device and its software, unless that is done."""
        if environment not in self.record.environments:
            self.record.environments.append(environment)
            self._append({"environment": environment})

    def add_row(self, row: Row) -> None:
        """Record a finished row."""
        self.record.rows.append(row)
        self._append({"row": row})

    def correct_row(self, row: Row) -> None:
        """Record that a row of `record` has been given another check and message."""
        self._append({"corrected_row": row})

    def flush(self) -> str:
        """Try again to write what could not be written. If that fails, say why, but only the first time."""
        if self._problem:
            self._save()
        problem = "" if self._has_reported_problem else self._problem
        self._has_reported_problem = bool(self._problem)
        return problem

    def _append(self, line: dict[str, Any]) -> None:
        self._lines.append(line)
        self._save()

    def _save(self) -> None:
        try:
            if not self._path.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                self._write_missing_lines(file)
        except OSError as error:
            _unsaved[self._path] = self.record
            self._problem = (
                f"Cannot write to {self._folder} ({error.strerror or error}). "
                "Until that is mended, this run will be missing from the history after a restart."
            )
        else:
            _unsaved.pop(self._path, None)
            self._problem = ""

    def _write_missing_lines(self, file: BinaryIO) -> None:
        if file.tell() < self._saved_bytes:  # The file was deleted or cut short.
            self._saved_lines = self._saved_bytes = 0
        if file.tell() > self._saved_bytes:  # A full disk left part of a line.
            file.truncate(self._saved_bytes)
        while self._saved_lines < len(self._lines):
            line = (strict_json.dumps(self._lines[self._saved_lines]) + "\n").encode()
            file.write(line)
            file.flush()
            self._saved_lines += 1
            self._saved_bytes += len(line)


def read_runs(folder: Path, benchmark: str, except_revision: str | None = None) -> Iterator[RunRecord]:
    """Yield the runs of `benchmark`, newest first. A file is read only when its turn comes."""
    own_folder = _benchmark_folder(folder, benchmark)
    names = {path.name for path in list(_unsaved) if path.parent == own_folder}
    with suppress(OSError):
        names.update(path.name for path in own_folder.glob("*.jsonl"))
    for name in sorted(names, reverse=True):
        path = own_folder / name
        if unsaved := _unsaved.get(path):
            if unsaved.revision != except_revision:
                yield replace(unsaved, environments=list(unsaved.environments), rows=list(unsaved.rows))
        elif record := _read_run(path, benchmark, except_revision):
            yield record


def history_frame(runs: Iterable[RunRecord]) -> pd.DataFrame:
    """Return the rows of all `runs`, oldest first, with the column ``run_started``."""
    ordered = sorted(runs, key=lambda run: run.started)
    df = to_frame([row for run in ordered for row in run.rows], union(run.axes for run in ordered))
    df["run_started"] = pd.Series([run.started for run in ordered for _ in run.rows], dtype=str)
    return df


def _benchmark_folder(folder: Path, benchmark: str) -> Path:
    # The digest tells apart names that differ only in case or in the characters replaced.
    digest = hashlib.sha256(benchmark.encode(errors="surrogatepass")).hexdigest()[:8]
    return folder.absolute() / f"{re.sub('[^a-z0-9]', '_', benchmark.lower())[:40]}-{digest}"


def _read_run(path: Path, benchmark: str, except_revision: str | None) -> RunRecord | None:
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        warnings.warn(f"Skipped {path}: {error.strerror}.", stacklevel=3)
        return None
    header = _parse(lines[0]) if lines else {}
    if except_revision and header.get("revision") == except_revision:
        return None
    if isinstance(version := header.get("version"), int) and version > VERSION:
        warnings.warn(f"Skipped {path}: its format, version {version}, needs a newer nbbench.", stacklevel=3)
        return None
    entries = list(map(_parse, lines))
    environments = [each["environment"] for each in entries if isinstance(each.get("environment"), dict)]
    rows = _corrected([each["row"] for each in entries if _is_row(each.get("row"))], entries)
    rows = [{name: math.nan if value is None else value for name, value in row.items()} for row in rows]
    if all(isinstance(header.get(name), kind) for name, kind in _HEADER_TYPES.items()):
        return RunRecord(
            **{name: header[name] for name in _HEADER_TYPES}, environments=environments, rows=rows
        )
    return _without_header(path, benchmark, environments, rows)


def _corrected(rows: list[Row], entries: list[dict[str, Any]]) -> list[Row]:
    """Put each corrected row in the place of the row that it equals in all but its check and message."""

    def identity(row: Row) -> str:
        return json.dumps(row | {"check": "", "message": ""})

    corrections = [each["corrected_row"] for each in entries if _is_row(each.get("corrected_row"))]
    if not corrections:
        return rows
    by_identity = {identity(row): row for row in corrections}
    return [by_identity.get(identity(row), row) for row in rows]


def _without_header(
    path: Path, benchmark: str, environments: list[dict[str, Any]], rows: list[Row]
) -> RunRecord | None:
    """Keep the rows of a file whose first line is damaged. Only the source is lost."""
    if not rows:
        return None
    try:
        started = datetime.strptime(path.name.partition("-")[0], _STAMP).replace(tzinfo=UTC)
    except ValueError:
        return None
    axes = [name for name in union(rows) if name not in FIXED_TYPES and not name.startswith(SUMMARY_PREFIX)]
    stamp = started.isoformat(timespec="microseconds")
    return RunRecord(benchmark, rows[0].get("revision", ""), stamp, axes, {}, "", [], environments, rows)


def _parse(line: bytes) -> dict[str, Any]:
    try:
        entry = json.loads(line)
    except ValueError:
        return {}
    return entry if isinstance(entry, dict) else {}


def _is_row(row: Any) -> bool:
    if not (isinstance(row, dict) and row.get("status") in STATUSES):
        return False
    return all(
        value is None or isinstance(value, str if FIXED_TYPES[name] is str else (int, float))
        for name, value in row.items()
        if name in FIXED_TYPES and name not in YIELDING_COLUMNS
    )
