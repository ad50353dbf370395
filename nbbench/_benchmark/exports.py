"""``--csv``, ``--json``, ``--markdown`` and ``--report``."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from nbbench._benchmark.benchmark import Benchmark, controller_of, write_json
from nbbench._benchmark.hooks import Hooks
from nbbench._benchmark.reports import is_page, write_report
from nbbench._model.errors import InputError
from nbbench._results.formats import files
from nbbench._results.frame import to_frame, union

_FORMATS = ("csv", "json", "markdown", "report")


class Exports(Hooks):
    """The files to write. As hooks, it writes them whenever a sweep ends."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        given = {kind: path for kind in _FORMATS if (path := getattr(arguments, kind))}
        self._paths = {kind: Path(path).expanduser().absolute() for kind, path in given.items()}
        # Found now, and not after a long sweep.
        for kind, path in self._paths.items():
            try:
                is_possible = path.parent.is_dir() and not path.is_dir()
            except OSError:
                is_possible = False
            if not is_possible:
                raise InputError(f"--{kind} {given[kind]}: it must name a file in a folder that exists.")
        if "report" in given:
            is_page(given["report"])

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
        df = to_frame(rows, union(each.space.names for each in measured))
        if "csv" in self._paths:
            files.write_csv(df, self._paths["csv"])
        if "json" in self._paths:
            write_json(measured, self._paths["json"])
        if "markdown" in self._paths:
            files.write_markdown(df, self._paths["markdown"])
        if "report" in self._paths:
            write_report(measured, self._paths["report"])
