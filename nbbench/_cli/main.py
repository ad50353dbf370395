"""The ``nbbench`` command."""

import argparse
import contextlib
import itertools
import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from nbbench._benchmark.benchmark import Benchmark, benchmark_from, controller_of
from nbbench._benchmark.exports import Exports
from nbbench._benchmark.interrupts import deferred_interrupts
from nbbench._cli import doctor
from nbbench._cli.collect import collect
from nbbench._model.errors import InputError, NbbenchError, suggestion
from nbbench._model.installation import version
from nbbench._model.schema import DOUBTFUL_CHECKS, FAILED_STATUSES
from nbbench._model.text import counted
from nbbench._report.tables.table import text_table
from nbbench._results.comparison import compare
from nbbench._results.formats.files import load
from nbbench._syntax.axis_spec import parse_axis
from nbbench._syntax.flags import Parser, add_shared_arguments, given_devices, given_options

_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        arguments = _parser().parse_args(argv)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"nbbench: {message}", file=sys.stderr)
            return int(arguments.command(arguments))
    except NbbenchError as error:
        print(f"nbbench: {error}", file=sys.stderr)
        return _BAD_INPUT
    except BrokenPipeError:  # As after | head. Python would fail again at exit, flushing the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _FAILED
    except KeyboardInterrupt:
        print("nbbench: interrupted. The finished rows are kept.", file=sys.stderr)
        return _INTERRUPTED


def _parser() -> Parser:
    parser = Parser(prog="nbbench", description="Benchmark CUDA kernels.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=version())
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser(
        "run", help="run the benchmarks of a notebook or a Python file", allow_abbrev=False
    )
    run.add_argument("file", type=Path)
    run.add_argument(
        "-b", "--benchmark", action="append", metavar="NAME", help="run only this one (or index)"
    )
    run.add_argument("-a", "--axis", action="append", metavar="SPEC", help="give an axis other values")
    add_shared_arguments(run)
    run.add_argument("--strict", action="store_true", help="also fail on a weak or differs row")
    run.set_defaults(command=_run)

    judge = commands.add_parser("compare", help="compare two result files, and fail on a regression")
    judge.add_argument("reference", type=Path)
    judge.add_argument("new", type=Path)
    judge.add_argument(
        "--threshold", type=float, default=0, metavar="PERCENT", help="tolerate this slow-down"
    )
    judge.add_argument(
        "--strict", action="store_true", help="also fail on a weak or differs row, or on a missing one"
    )
    judge.set_defaults(command=_compare)

    commands.add_parser("doctor", help="check the drivers and the compilers").set_defaults(command=_examine)
    return parser


def _run(arguments: argparse.Namespace) -> int:
    path, exports = arguments.file.absolute(), Exports(arguments)
    if not path.is_file():
        raise InputError(f"There is no file {arguments.file}.")
    with contextlib.chdir(path.parent):
        benchmarks = _overridden(_selected(collect(path), arguments.benchmark), arguments)
    if arguments.list:
        for benchmark in benchmarks:
            states = benchmark.states
            print(f"# {benchmark.name}\n{states.to_string(index=False) if states.size else 'one state'}\n")
        return 0
    try:
        with contextlib.chdir(path.parent):
            went_well = [_measure(benchmark, arguments.quiet, arguments.strict) for benchmark in benchmarks]
    finally:
        with deferred_interrupts():
            exports.write(benchmarks)
    return 0 if all(went_well) else _FAILED


def _selected(benchmarks: list[Benchmark], wanted: list[str] | None) -> dict[str, Benchmark]:
    by_name: dict[str, Benchmark] = {}
    for benchmark in benchmarks:
        # Benchmarks without names of their own may share one, and their rows must stay apart.
        names = (
            benchmark.name if count == 1 else f"{benchmark.name}_{count}" for count in itertools.count(1)
        )
        by_name[next(name for name in names if name not in by_name)] = benchmark
    if not by_name:
        raise InputError("The file has no %%nbbench cell, and no Benchmark in a top-level variable.")
    known = {str(index): name for index, name in enumerate(by_name)} | {name: name for name in by_name}
    for name in wanted or ():
        if name not in known:
            raise InputError(
                f"There is no benchmark {name} (found: {', '.join(by_name)}).{suggestion(name, by_name)}"
            )
    return {known[name]: by_name[known[name]] for name in wanted or by_name}


def _overridden(benchmarks: dict[str, Benchmark], arguments: argparse.Namespace) -> list[Benchmark]:
    axes = [parse_axis(spec, {}) for spec in arguments.axis or ()]
    known = [name for benchmark in benchmarks.values() for name in controller_of(benchmark).space.names]
    for axis in axes:
        if axis.name not in known:
            raise InputError(f"No chosen benchmark has an axis {axis.name}.{suggestion(axis.name, known)}")

    def overridden(name: str, benchmark: Benchmark) -> Benchmark:
        old = controller_of(benchmark).definition
        new = replace(
            old,
            space=old.space.with_values(
                {axis.name: axis.values for axis in axes if axis.name in old.space.names}
            ),
            options=old.options.updated(given_options(arguments, {})),
            devices=given_devices(arguments) or old.devices,
        )
        return benchmark_from(name, new, controller_of(benchmark).hooks)

    return list(itertools.starmap(overridden, benchmarks.items()))


def _measure(benchmark: Benchmark, is_quiet: bool, is_strict: bool) -> bool:
    """Run and print one benchmark, and tell whether all went well. Its failure does not stop the next."""
    try:
        df = benchmark.run()
    except NbbenchError as error:
        print(f"nbbench: {benchmark.name}: {error}", file=sys.stderr)
        return False
    if not is_quiet:
        details = controller_of(benchmark).measurements.details
        parts = [
            f"# {benchmark.name}",
            details.header,
            *details.notes,
            details.output.rstrip(),
            text_table(df),
        ]
        print("\n".join(filter(None, parts)), end="\n\n", flush=True)
    if is_strict and _report_doubts(df):
        return False
    return not df["status"].isin(FAILED_STATUSES).any()


def _report_doubts(df: pd.DataFrame) -> bool:
    """Tell whether any row is doubtful, and print why."""
    doubtful = df[df["check"].isin(DOUBTFUL_CHECKS)]
    for row in doubtful.drop_duplicates(["benchmark", "variant", "check"]).to_dict("records"):
        subject = f"{row['benchmark']}, {row['variant']}"
        print(
            f"nbbench: --strict: the check of {subject} is {row['check']}. {row['message']}", file=sys.stderr
        )
    return not doubtful.empty


def _compare(arguments: argparse.Namespace) -> int:
    if not arguments.threshold >= 0:
        raise InputError(f"--threshold needs a percentage of 0 or more, but got {arguments.threshold}.")
    reference, new = load(arguments.reference), load(arguments.new)
    compared = compare(reference, new)
    verdicts = compared["verdict"]
    if (verdicts == "unmatched").all():
        raise InputError("The two files have no benchmark, variant and state in common.")
    print(compared.to_string(index=False, float_format="{:.3f}".format, na_rep="-"))
    print("\n" + ", ".join(f"{count} {verdict}" for verdict, count in verdicts.value_counts().items()))
    is_regression = (verdicts == "slower") & (compared["speedup"] * (1 + arguments.threshold / 100) < 1)
    has_failed = is_regression.any() or (verdicts == "failed").any()
    if arguments.strict:
        # The new file's rows come first, and then those that only the reference has.
        if missing := len(compared) - len(new):
            print(f"nbbench: --strict: {arguments.new} lacks {counted(missing, 'row')}.", file=sys.stderr)
        has_failed = _report_doubts(new) or missing or has_failed
    return _FAILED if has_failed else 0


def _examine(arguments: argparse.Namespace) -> int:
    text, can_run = doctor.report()
    print(text)
    return 0 if can_run else _FAILED
