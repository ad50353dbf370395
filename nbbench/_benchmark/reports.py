"""What people read of a benchmark: the words on its last edit, and ``report``."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import pandas as pd

from nbbench._benchmark.doubts import doubts_about
from nbbench._benchmark.measurements import Entry, Measurements
from nbbench._benchmark.search.summary import progress_plot, tuning_parts
from nbbench._model.axes import state_key
from nbbench._model.columns import axis_names
from nbbench._model.errors import InputError
from nbbench._model.text import counted
from nbbench._report import fuzzing
from nbbench._report.edits import Edit, describe
from nbbench._report.rows import completed
from nbbench._report.summary import sections
from nbbench._report.summary.document import Heading, Items, Paragraph, Part, Plot, to_markdown, to_page
from nbbench._report.summary.grid import are_trusted
from nbbench._results.comparison import lost_coverage, matching_columns, mixed_rows
from nbbench._results.edits import Change
from nbbench._results.formats.files import FilePath, write_text
from nbbench._results.frame import keys_of
from nbbench._system.installation import version

_OTHER_FORMATS = (".csv", ".json", ".pdf", ".png", ".svg", ".xlsx", ".docx", ".ipynb", ".py", ".cu")


def edit_of(measurements: Measurements, changes: Sequence[Change]) -> Edit:
    """Describe some rows' changes since the previous revision."""
    if (previous := measurements.previous) is None:
        return Edit()
    return describe(changes, measurements.space.names, previous.noun, previous.diff)


def is_page(path: FilePath) -> bool:
    """Tell whether a report at `path` is HTML. Refuse a name that promises some other format."""
    suffix = PurePath(str(path)).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(f"A report is Markdown (.md) or a page (.html), so it cannot be {path}.")
    return suffix in (".html", ".htm")


def write_report(measured: Sequence[Measurements], path: FilePath) -> None:
    write_parts([part for each in measured for part in (*_section(each), *_fuzzing(each))], path)


def write_comparison_report(
    reference: pd.DataFrame, new: pd.DataFrame, compared: pd.DataFrame, withheld: str, path: FilePath
) -> None:
    """Write a report on two files. `compared` has the rows of `new` first, and then those that it lacks."""
    speedups, names = sections.speedups_in(compared), matching_columns(reference, new)
    trusted = dict(zip(keys_of(reference, names), are_trusted(reference), strict=True))
    counts = [
        is_trusted and trusted.get(key, False) and not withheld
        for key, is_trusted in zip(keys_of(new, names), are_trusted(new), strict=True)
    ]
    parts: list[Part] = [Paragraph(f"There is {withheld}." if withheld else "", "warn")]
    parts += (Paragraph(sentence, "warn") for sentence, _ in mixed_rows(reference, new, compared))
    parts += (Paragraph(f"The new file {loss}.", "warn") for loss in lost_coverage(reference, new))
    for name in compared["benchmark"].unique():
        places = [place for place, each in enumerate(new["benchmark"]) if each == name]
        rows, earlier = _own_axes(new.iloc[places]), _own_axes(reference[reference["benchmark"] == name])
        verdicts = Counter(compared["verdict"][compared["benchmark"] == name])
        parts += [
            Heading(name),
            Items([_origin("Reference", earlier), _origin("New", rows)]),
            Paragraph(", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common()) + "."),
        ]
        if places:
            own = [speedups[place] for place in places], [counts[place] for place in places]
            parts += sections.against_reference(rows, *own, functools.partial(_plot, rows, previous=earlier))
            parts += sections.checks(rows)
    write_parts([*parts, Paragraph(f"Compared by nbbench {version()}.", "muted")], path)


def _section(measurements: Measurements) -> list[Part]:
    entries, details, previous = measurements.entries(), measurements.details, measurements.previous
    if not entries:
        return [Heading(measurements.name), Paragraph("No rows yet.")]
    rows = measurements.frame_of(entries)
    facts = [
        details.hardware,
        details.compiler,
        f"nbbench {version()}",
        f"revision {measurements.revision.id}",
    ]
    plot = functools.partial(_plot, rows, devices=details.devices, known_sizes=measurements.known_sizes())
    parts: list[Part] = [Heading(measurements.name), Paragraph(" · ".join(filter(None, facts)), "muted")]
    if missing := _missing(measurements, entries):
        parts.append(Paragraph(missing, "warn"))
    else:
        parts += (Paragraph(warning, "warn") for warning in doubts_about(measurements))
    if tuning := measurements.tuning:
        course = Plot(lambda: progress_plot(measurements, tuning).picture().html)
        return [*parts, course, *tuning_parts(measurements, tuning), Items(measurements.note_texts)]
    parts += sections.results(rows, plot)
    if previous:
        changes = measurements.changes(entries, rows)
        title = f"Against the previous {previous.noun}, {previous.revision}"
        rows = sections.with_doubts_from(changes, rows)
        parts += sections.against_previous(rows, changes, edit_of(measurements, changes), title)
    return [*parts, *sections.checks(rows, measurements.note_texts)]


def _fuzzing(measurements: Measurements) -> list[Part]:
    return fuzzing.parts_of(measurements.fuzzed) if measurements.fuzzed else []


def _missing(measurements: Measurements, entries: Sequence[Entry]) -> str:
    if measurements.tuning:
        untried = measurements.untried
        return f"Unfinished: the search had {counted(untried, 'state')} still to try." if untried else ""
    declared, measured = measurements.space.states(), {state_key(entry.state) for entry in entries}
    count = sum(state_key(state) not in measured for state in declared)
    return (
        f"Unfinished: {count:,} of {counted(len(declared), 'declared state')} not measured." if count else ""
    )


def _own_axes(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the axes that only a file's other benchmarks have."""
    return completed(
        rows.drop(columns=[name for name in axis_names(rows.columns) if rows[name].isna().all()])
    )


def _origin(role: str, rows: pd.DataFrame) -> str:
    devices, revisions = (", ".join(filter(None, rows[name].unique())) for name in ("device", "revision"))
    return f"{role}: {devices} · revision {revisions}" if len(rows) else f"{role}: no rows"


def _plot(rows: pd.DataFrame, **known: Any) -> str:
    # Imported late, so that a report in Markdown never loads matplotlib.
    from nbbench._report.plots.plot import draw

    return draw(rows, **known).picture().html


def write_parts(parts: Sequence[Part], path: FilePath) -> None:
    write_text(path, to_page(parts) if is_page(path) else to_markdown(parts))
