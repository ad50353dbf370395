"""``nbbench grade``: grade solutions, print the summary and write the files."""

import argparse

from nbbench._benchmark.definition import Definition
from nbbench._benchmark.exports import Exports
from nbbench._benchmark.grading.grading import Grading
from nbbench._benchmark.interrupts import deferred_interrupts
from nbbench._model.options import Options
from nbbench._model.space import Space
from nbbench._report.grades import parts_of
from nbbench._report.summary.document import to_text
from nbbench._syntax.axis_spec import parse_axes
from nbbench._syntax.flags import given_devices, given_options


def grade_files(arguments: argparse.Namespace) -> bool:
    """Tell whether every solution has passed."""
    axes = tuple(axis for each in arguments.axis or () for axis in parse_axes(each, {}))
    options, exports = Options().updated(given_options(arguments, {})), Exports(arguments)
    common = Definition(Space(axes), options=options, devices=given_devices(arguments))
    grading = Grading(arguments.problems, arguments.solutions, common)
    try:
        grading.run()
    finally:
        with deferred_interrupts():
            if len(df := grading.df):
                exports.write_rows(df, parts_of(df))
    if not arguments.quiet:
        print(to_text(parts_of(df)).lstrip(), file=exports.words_go_to)
    return bool(((df["status"] == "ok") & (df["check"] == "passed")).all())
