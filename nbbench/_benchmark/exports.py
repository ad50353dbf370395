"""``--csv``, ``--json``, ``--markdown`` and ``--report``."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from nbbench._benchmark.benchmark import Benchmark, controller_of, write_json
from nbbench._benchmark.hooks import Hooks
from nbbench._benchmark.reports import is_page, write_parts, write_report
from nbbench._model.errors import InputError
from nbbench._report.summary.document import Part
from nbbench._results.formats import files
from nbbench._results.frame import to_frame, union

_FORMATS = ("csv", "json", "markdown", "report")


class Exports(Hooks):
    """The files to write. As hooks, it writes them whenever a sweep ends."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        given = {kind: path for kind in _FORMATS if (path := getattr(arguments, kind))}
        self._paths: dict[str, files.Destination] = {}
        # Found now, and not after a long sweep.
        for kind, name in given.items():
            if kind == "json" and name == "-":
                self._paths[kind] = sys.stdout
                continue
            self._paths[kind] = path = Path(name).expanduser().absolute()
            try:
                is_possible = path.parent.is_dir() and not path.is_dir()
            except OSError:
                is_possible = False
            if not is_possible:
                raise InputError(f"--{kind} {given[kind]}: it must name a file in a folder that exists.")
        if "report" in given:
            is_page(given["report"])

    @property
    def words_go_to(self) -> TextIO:
        """After ``--json -``, standard output is for that alone."""
        return sys.stdout if isinstance(self._paths.get("json", Path()), Path) else sys.stderr

    def sweep_ended(self, benchmark: Benchmark, interrupted: bool) -> None:
        """Write this benchmark's rows, unless a typo would replace good results with errors."""
        if controller_of(benchmark).measurements.refusal() is None:
            self.write([benchmark])

    def write(self, benchmarks: Sequence[Benchmark]) -> None:
        """Write all rows, unless there are none to replace an earlier file with."""
        if not self._paths:
            return
        measured = [controller_of(benchmark).measurements for benchmark in benchmarks]
        rows = [entry.row for each in measured for entry in each.entries()]
        if not rows:
            return
        self._write_tables(to_frame(rows, union(each.space.names for each in measured)))
        if "json" in self._paths:
            write_json(measured, self._paths["json"])
        if isinstance(path := self._paths.get("report"), Path):
            write_report(measured, path)

    def write_rows(self, df: pd.DataFrame, report: Sequence[Part]) -> None:
        """Likewise for rows without their samples."""
        self._write_tables(df)
        if "json" in self._paths:
            files.write_json(
                df, self._paths["json"], samples=[np.empty(0)] * len(df), devices=(), pow2_axes=()
            )
        if isinstance(path := self._paths.get("report"), Path):
            write_parts(report, path)

    def _write_tables(self, df: pd.DataFrame) -> None:
        for kind, write in ("csv", files.write_csv), ("markdown", files.write_markdown):
            if isinstance(path := self._paths.get(kind), Path):
                write(df, path)
