"""What a run's file holds, and where it lies."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from nbbench._model.schema import Row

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


class StateRecord(NamedTuple):
    """The line that completes a state, and the state's rows."""

    line: dict[str, Any]
    rows: list[Row]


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
    # These serve --resume. Older files have none of them.
    conditions: dict[str, Any] = field(default_factory=dict)
    files_read: dict[str, str] = field(default_factory=dict)
    states: list[StateRecord] = field(default_factory=list)


def benchmark_folder(folder: Path, benchmark: str) -> Path:
    """Return the folder of one benchmark's runs."""
    # The digest tells apart names that differ only in case or in the characters replaced.
    digest = hashlib.sha256(benchmark.encode(errors="surrogatepass")).hexdigest()[:8]
    return folder.absolute() / f"{re.sub('[^a-z0-9]', '_', benchmark.lower())[:40]}-{digest}"
