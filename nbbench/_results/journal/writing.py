"""Append to a run's file."""

import secrets
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from nbbench._model.columns import Row
from nbbench._results.formats import strict_json
from nbbench._results.journal.record import FORMAT, HEADER_TYPES, STAMP, VERSION, RunRecord, benchmark_folder
from nbbench._results.journal.states import StateRecord

# Runs whose file could not be written, by the path that it would have had.
unsaved_runs: dict[Path, RunRecord] = {}


class Journal:
    """Appends to one run's file. What cannot be written stays in memory, and is written once it can be."""

    def __init__(self, folder: Path, record: RunRecord) -> None:
        self.record = record
        self._folder = folder
        stamp = datetime.fromisoformat(record.started).strftime(STAMP)
        # The random part keeps two notebooks from ever sharing a file.
        self._path = benchmark_folder(folder, record.benchmark) / f"{stamp}-{secrets.token_hex(4)}.jsonl"
        header = {name: getattr(record, name) for name in (*HEADER_TYPES, "conditions")}
        self._lines: list[dict[str, Any]] = [{"format": FORMAT, "version": VERSION} | header]
        self._saved_lines = self._saved_bytes = 0
        self._problem = ""
        self._has_reported_problem = False

    def add_environment(self, environment: dict[str, Any]) -> None:
        if environment not in self.record.environments:
            self.record.environments.append(environment)
            self._append({"environment": environment})

    def add_files_read(self, digests: dict[str, str]) -> None:
        """Record the files that are new. One that has changed in mid-run gets a hash that nothing matches."""
        known = self.record.files_read
        news = {
            path: "changed" if path in known else new
            for path, new in digests.items()
            if known.get(path) not in (new, "changed")
        }
        if news:
            self.record.files_read = known | news
            self._append({"files_read": news})

    def add_state(self, state: StateRecord) -> None:
        """Record a state's rows, and then the line that shows them to be complete."""
        self.record.rows += state.rows
        self.record.states.append(state)
        self._append(*({"row": row} for row in state.rows), {"state": state.line})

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

    def _append(self, *lines: dict[str, Any]) -> None:
        self._lines += lines
        self._save()

    def _save(self) -> None:
        try:
            if not self._path.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                self._write_missing_lines(file)
        except OSError as error:
            unsaved_runs[self._path] = self.record
            self._problem = (
                f"Cannot write to {self._folder} ({error.strerror or error}). "
                "Until that is mended, this run will be missing from the history after a restart."
            )
        else:
            unsaved_runs.pop(self._path, None)
            self._problem = ""

    def _write_missing_lines(self, file: BinaryIO) -> None:
        if file.tell() < self._saved_bytes:  # The file was deleted or cut short.
            self._saved_lines = self._saved_bytes = 0
        if file.tell() > self._saved_bytes:  # A full disk left part of a line.
            file.truncate(self._saved_bytes)
        data = "".join(strict_json.dumps(line) + "\n" for line in self._lines[self._saved_lines :]).encode()
        file.write(data)
        file.flush()
        self._saved_lines = len(self._lines)
        self._saved_bytes += len(data)
