"""The ``nbbench`` command."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from nbbench._benchmark.reports import write_comparison_report
from nbbench._cli import doctor
from nbbench._cli.grade import grade_files
from nbbench._cli.run import report_doubts, run_file
from nbbench._model.errors import InputError, NbbenchError
from nbbench._results.comparison import compare_with_reasons, lost_coverage, mixed_rows
from nbbench._results.formats.files import load
from nbbench._syntax.flags import Parser, add_measuring_arguments, add_shared_arguments
from nbbench._system.installation import version

_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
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
    run.add_argument("--strict", action="store_true", help="also fail on a weak, differs or disturbed row")
    run.set_defaults(command=_run)

    grade = commands.add_parser(
        "grade", help="check and time solutions to published problems", allow_abbrev=False
    )
    grade.add_argument("problems", type=Path)
    grade.add_argument("solutions", type=Path)
    grade.add_argument("-a", "--axis", action="append", metavar="SPEC", help="give a size other values")
    add_measuring_arguments(grade)
    grade.set_defaults(command=lambda arguments: 0 if grade_files(arguments) else _FAILED)

    judge = commands.add_parser("compare", help="compare two result files, and fail on a regression")
    judge.add_argument("reference", type=Path)
    judge.add_argument("new", type=Path)
    judge.add_argument(
        "--threshold", type=float, default=0, metavar="PERCENT", help="tolerate this slow-down"
    )
    judge.add_argument(
        "--strict", action="store_true", help="also fail on a doubtful row, or one that is tested less"
    )
    judge.add_argument("--report", metavar="FILE", help="write a summary: Markdown, or a page for .html")
    judge.set_defaults(command=_compare)

    commands.add_parser("doctor", help="check the drivers and the compilers").set_defaults(command=_examine)
    return parser


def _run(arguments: argparse.Namespace) -> int:
    return 0 if run_file(arguments) else _FAILED


def _compare(arguments: argparse.Namespace) -> int:
    if not arguments.threshold >= 0:
        raise InputError(f"--threshold needs a percentage of 0 or more, but got {arguments.threshold}.")
    reference, new = load(arguments.reference), load(arguments.new)
    compared, withheld = compare_with_reasons(reference, new)
    verdicts = compared["verdict"]
    if (verdicts == "unmatched").all():
        raise InputError("The two files have no benchmark, variant and state in common.")
    print(compared.to_string(index=False, float_format="{:.3f}".format, na_rep="-"))
    print("\n" + ", ".join(f"{count} {verdict}" for verdict, count in verdicts.value_counts().items()))
    if withheld:
        print(f"nbbench: there is {withheld}.", file=sys.stderr)
    if arguments.report:
        write_comparison_report(reference, new, compared, withheld, arguments.report)
    is_regression = (verdicts == "slower") & (compared["speedup"] * (1 + arguments.threshold / 100) < 1)
    has_failed = is_regression.any() or (verdicts == "failed").any()
    for sentence, loop_speedup in mixed_rows(reference, new, compared):
        print(f"nbbench: {sentence}", file=sys.stderr)
        has_failed = has_failed or loop_speedup * (1 + arguments.threshold / 100) < 1
    if arguments.strict:
        for loss in (losses := lost_coverage(reference, new)):
            print(f"nbbench: --strict: {arguments.new} {loss}.", file=sys.stderr)
        has_failed = report_doubts(new) or losses or withheld or has_failed
    return _FAILED if has_failed else 0


def _examine(arguments: argparse.Namespace) -> int:
    text, can_run = doctor.report()
    print(text)
    return 0 if can_run else _FAILED
