"""What a run's file holds, and where it lies."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbbench._model.axes import StateKey, state_key
from nbbench._model.columns import Row
from nbbench._results.journal.states import StateRecord

FORMAT = "nbbench-journal"
VERSION = 1
FOLDER_NAME = ".nbbench"

HEADER_TYPES: dict[str, type] = {
    "benchmark": str,
    "revision": str,
    "started": str,
    "axes": list,
    "files": dict,
    "python": str,
    "flags": list,
}
# File names start with the time in this form, so that they sort without being opened.
STAMP = "%Y%m%dT%H%M%S.%fZ"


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
    # The earliest files have none of these.
    conditions: dict[str, Any] = field(default_factory=dict)
    files_read: dict[str, str] = field(default_factory=dict)
    states: list[StateRecord] = field(default_factory=list)

    def state_key(self, row: Row) -> StateKey:
        return state_key({name: row.get(name, "") for name in self.axes})


def benchmark_folder(folder: Path, benchmark: str) -> Path:
    # The digest tells apart names that differ only in case or in the characters replaced.
    digest = hashlib.sha256(benchmark.encode(errors="surrogatepass")).hexdigest()[:8]
    return folder.absolute() / f"{re.sub('[^a-z0-9]', '_', benchmark.lower())[:40]}-{digest}"
