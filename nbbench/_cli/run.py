"""``nbbench run``: choose among a file's benchmarks, measure them and print them."""

import argparse
import contextlib
import itertools
import re
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from nbbench._benchmark.benchmark import Benchmark, benchmark_from, controller_of
from nbbench._benchmark.definition import Definition
from nbbench._benchmark.exports import Exports
from nbbench._benchmark.interrupts import deferred_interrupts
from nbbench._benchmark.reports import edit_of
from nbbench._benchmark.search.summary import tuning_parts
from nbbench._cli.collect import NotebookReader, script_benchmarks
from nbbench._model.errors import InputError, NbbenchError, suggestion
from nbbench._model.standing import DOUBTFUL_CHECKS, FAILED_STATUSES
from nbbench._model.text import counted
from nbbench._model.tuning import Tuning
from nbbench._report.summary.document import to_text
from nbbench._report.tables.table import text_table
from nbbench._results.frame import disturbances
from nbbench._syntax.axis_spec import parse_axes
from nbbench._syntax.flags import given_devices, given_options, given_tuning


def run_file(arguments: argparse.Namespace) -> bool:
    """Run the file that the arguments name, and tell whether all went well."""
    path, exports = arguments.file.absolute(), Exports(arguments)
    if not path.is_file():
        raise InputError(f"There is no file {arguments.file}.")
    sys.path.insert(0, str(path.parent))
    run = _Run(arguments)
    try:
        with contextlib.chdir(path.parent), contextlib.redirect_stdout(exports.words_go_to):
            if path.suffix.lower() == ".ipynb":
                run.notebook(path)
            else:
                run.script(path)
    finally:
        with deferred_interrupts():
            exports.write(list(run.chosen.values()))
    return all(run.went_well.values())


class _Run:
    """The benchmarks found so far, by the names that they have in this run."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.chosen: dict[str, Benchmark] = {}
        self.went_well: dict[str, bool] = {}
        self._arguments = arguments
        self._groups = [parse_axes(each, {}) for each in arguments.axis or ()]
        self._axes = {axis.name: axis.values for group in self._groups for axis in group}
        self._names: dict[object, str] = {}

    def script(self, path: Path) -> None:
        for benchmark in script_benchmarks(path):
            self._choose(self._name_for(benchmark, benchmark), benchmark)
        self._check_choice()
        known = self._known()
        for name in dict.fromkeys(known[each] for each in self._arguments.benchmark or self.chosen):
            self._measure(name)

    def notebook(self, path: Path) -> None:
        """Measure each benchmark in its place, since a later cell may rewrite a file or change a setting."""

        def found(key: object, benchmark: Benchmark, comes_again: bool) -> None:
            name = self._name_for(key, benchmark)
            if not comes_again and self._choose(name, benchmark):
                self._measure(name)

        reader = NotebookReader(path, found)
        # This catches a misspelt axis before anything is measured.
        self._check_axes(re.findall(r"\w+", reader.code))
        reader.read()
        self._check_choice()

    def _name_for(self, key: object, benchmark: Benchmark) -> str:
        """Benchmarks without names of their own may share one, and their rows must stay apart."""
        numbered = (f"{benchmark.name}_{count}" for count in itertools.count(2))
        free = (
            name for name in itertools.chain([benchmark.name], numbered) if name not in self._names.values()
        )
        return self._names.setdefault(key, next(free))

    def _known(self) -> dict[str, str]:
        """Map what ``-b`` may say to a name."""
        names = self._names.values()
        return {str(index): name for index, name in enumerate(names)} | {name: name for name in names}

    def _choose(self, name: str, benchmark: Benchmark) -> bool:
        """If ``-b`` wants it, keep it with the command line's axes and options, and return true."""
        arguments, old = self._arguments, controller_of(benchmark).definition
        if arguments.benchmark and name not in map(self._known().get, arguments.benchmark):
            return False
        own_axes = {axis: values for axis, values in self._axes.items() if axis in old.space.names}
        space = old.space.with_values(own_axes)
        for group in self._groups:
            space = space.with_zipped([axis.name for axis in group if axis.name in own_axes])
        new = replace(
            old,
            space=space,
            options=old.options.updated(given_options(arguments, {})),
            tuning=_tuning(arguments, old),
            devices=given_devices(arguments) or old.devices,
        )
        self.chosen[name] = benchmark_from(name, new, controller_of(benchmark).hooks)
        return True

    def _check_choice(self) -> None:
        """Once all benchmarks are found, refuse a ``-b`` or an ``-a`` that fits none."""
        if not (known := self._known()):
            raise InputError("The file has no %%nbbench cell, and no Benchmark in a top-level variable.")
        names = self._names.values()
        for wanted in self._arguments.benchmark or ():
            if wanted not in known:
                raise InputError(
                    f"There is no benchmark {wanted} (found: {', '.join(names)}).{suggestion(wanted, names)}"
                )
        self._check_axes([name for each in self.chosen.values() for name in controller_of(each).space.names])

    def _check_axes(self, known: list[str]) -> None:
        for name in self._axes:
            if name not in known:
                raise InputError(f"No chosen benchmark has an axis {name}.{suggestion(name, known)}")

    def _measure(self, name: str) -> None:
        benchmark, arguments = self.chosen[name], self._arguments
        if arguments.list:
            states = benchmark.states
            print(f"# {name}\n{states.to_string(index=False) if states.size else 'one state'}\n")
        else:
            self.went_well[name] = _measured(benchmark, arguments.quiet, arguments.strict)
            if controller_of(benchmark).measurements.refusal() is not None:
                return
            if arguments.explain:
                print(benchmark.explain(), end="\n\n", flush=True)
            if arguments.fuzz:
                self.went_well[name] &= _withstands_fuzzing(benchmark, arguments.quiet)


def _tuning(arguments: argparse.Namespace, old: Definition) -> Tuning | None:
    """A budget or an objective is for those of a file's benchmarks that search."""
    return given_tuning(arguments, {}, old.tuning) if arguments.tune or old.tuning else None


def _measured(benchmark: Benchmark, is_quiet: bool, is_strict: bool) -> bool:
    """Run and print one benchmark, and tell whether all went well. Its failure does not stop the next."""
    try:
        df = benchmark.run()
    except NbbenchError as error:
        print(f"nbbench: {benchmark.name}: {error}", file=sys.stderr)
        return False
    if not is_quiet:
        measurements = controller_of(benchmark).measurements
        details = measurements.details
        entries = measurements.entries(measurements.states_of(measurements.space))
        edit, tuning = edit_of(measurements, measurements.changes(entries, df)), measurements.tuning
        parts = [
            f"# {benchmark.name}",
            details.header,
            *measurements.note_texts,
            measurements.printed.text().rstrip(),
            to_text(tuning_parts(measurements, tuning))
            if tuning
            else text_table(measurements.table_of(entries, df), edits=edit.speedups),
            *edit.lines,
        ]
        print("\n".join(filter(None, parts)), end="\n\n", flush=True)
    if is_strict and report_doubts(df):
        return False
    return not df["status"].isin(FAILED_STATUSES).any()


def _withstands_fuzzing(benchmark: Benchmark, is_quiet: bool) -> bool:
    try:
        fuzzing = benchmark.fuzz()
    except NbbenchError as error:
        print(f"nbbench: {benchmark.name}: {error}", file=sys.stderr)
        return False
    if not (is_quiet and fuzzing.failures.empty):
        print(fuzzing, end="\n\n", flush=True)
    return bool(fuzzing.failures.empty)


def report_doubts(df: pd.DataFrame) -> bool:
    """Tell whether any row is doubtful, and print why."""
    doubtful = df[df["check"].isin(DOUBTFUL_CHECKS)]
    for row in doubtful.drop_duplicates(["benchmark", "variant", "check"]).to_dict("records"):
        subject = f"{row['benchmark']}, {row['variant']}"
        print(
            f"nbbench: --strict: the check of {subject} is {row['check']}. {row['message']}", file=sys.stderr
        )
    if disturbed := sum(disturbances(df)):
        print(f"nbbench: --strict: another process disturbed {counted(disturbed, 'row')}.", file=sys.stderr)
    return bool(len(doubtful) or disturbed)
