"""The file that the Export CSV button writes."""

import itertools
import re
from pathlib import Path

from nbbench._benchmark.benchmark import Benchmark
from nbbench._model.text import counted
from nbbench._source.digests import file_digest
from nbbench._system.installation import working_folder


class Export:
    """Writes to the working folder. It replaces only its own last export, if nobody has changed that."""

    def __init__(self, bench: Benchmark) -> None:
        self._bench = bench
        self._path: Path | None = None
        self._digest = ""

    def write(self) -> str:
        path = self._path
        if path is None or path.parent != working_folder() or file_digest(path) != self._digest:
            path = self._free_path()
        self._bench.to_csv(path)
        self._path, self._digest = path, file_digest(path)
        return f"Wrote {counted(len(self._bench.df), 'row')} to {path}"

    def _free_path(self) -> Path:
        stem = re.sub(r"[^\w-]+", "_", self._bench.name) or "nbbench"
        names = itertools.chain([f"{stem}.csv"], (f"{stem}-{number}.csv" for number in itertools.count(2)))
        return next(path for name in names if not (path := working_folder() / name).exists())
