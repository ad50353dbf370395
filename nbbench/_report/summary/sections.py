"""What a report says of one benchmark."""

from collections.abc import Callable, Sequence

import pandas as pd

from nbbench._model.columns import COMPARISON_COLUMNS
from nbbench._model.device import EMULATION_WARNING
from nbbench._model.standing import DOUBTFUL_CHECKS
from nbbench._model.statistics import Speedup
from nbbench._model.text import counted, shorten
from nbbench._report.edits import Edit
from nbbench._report.rows import is_emulated
from nbbench._report.summary.document import Diff, Heading, Items, Paragraph, Part, Plot
from nbbench._report.summary.grid import are_trusted, grid
from nbbench._report.tables.failures import doubts, failures
from nbbench._results.comparison import against_baseline, baseline_places
from nbbench._results.edits import Change

_MARKS = "▲ faster, ▼ slower, ◆ slower only in a loop, = the same, ? unclear"
_LONGEST_MESSAGE = 400
_CHANGED = "Its output is not that of the previous revision."
_CHECK_WORDS = {
    "passed": "{} passed",
    "matches": "{} matched other kernels, with no reference",
    "none": "{} had no check",
    "weak": "{} had a weak check",
    "differs": "{} differed from other outputs",
}


def results(rows: pd.DataFrame, plot: Callable[[], str]) -> list[Part]:
    """Show the times, with the speed-ups over each state's baseline."""
    baselines, trusted = baseline_places(rows), are_trusted(rows)
    speedups: list[Speedup | None] = [
        None if baselines[place] == place else each
        for place, each in enumerate(speedups_in(against_baseline(rows)))
    ]
    names = {rows["variant"].iloc[place] for place in baselines}
    reference = names.pop() if len(names) == 1 else "each state's baseline"
    counts = [
        is_trusted and trusted[baseline] for is_trusted, baseline in zip(trusted, baselines, strict=True)
    ]
    caption = _caption(rows, reference if any(speedups) else "")
    return [caption, *grid(rows, speedups, counts), Plot(plot)]


def with_doubts_from(changes: Sequence[Change], rows: pd.DataFrame) -> pd.DataFrame:
    """Give the rows whose output the edit has changed their doubtful check, and a message."""
    messages = [
        each.row["message"] if each.check == each.row["check"] else f"{_CHANGED} {each.row['message']}"
        for each in changes
    ]
    return rows.assign(check=[each.check for each in changes], message=messages)


def against_previous(rows: pd.DataFrame, changes: Sequence[Change], edit: Edit, title: str) -> list[Part]:
    if not edit.sentence:
        return []
    parts: list[Part] = [Heading(title, 3), Paragraph(f"{edit.sentence}.")]
    if edit.speedups:
        counts = [change.can_be_averaged for change in changes]
        parts += [_caption(rows, "the previous code"), *grid(rows, edit.speedups, counts)]
    return [*parts, Items(edit.details), Diff(edit.diff)]


def against_reference(
    rows: pd.DataFrame, speedups: Sequence[Speedup], counts: Sequence[bool], plot: Callable[[], str]
) -> list[Part]:
    """Show the times of one file, with the speed-ups over another."""
    return [_caption(rows, "the reference"), *grid(rows, speedups, counts), Plot(plot)]


def checks(rows: pd.DataFrame, notes: Sequence[str] = ()) -> list[Part]:
    """Count the checks, and list what failed or is in doubt."""
    right = rows["status"] == "ok"
    tally = [
        _CHECK_WORDS.get(str(check), "{} had no check").format(f"{count:,}")
        for check, count in rows["check"][right].value_counts().items()
    ]
    for status, count in rows["status"][~right].value_counts().items():
        tally.append(f"{count:,} ended as {status}")
    is_clean = right.all() and not rows["check"].isin(DOUBTFUL_CHECKS).any()
    problems = [
        f"{status}: {where}. {shorten(' '.join(message.split()), _LONGEST_MESSAGE)}"
        for status, where, message in (*failures(rows), *doubts(rows))
    ]
    summary = Paragraph(f"Of {counted(len(rows), 'row')}, {', '.join(tally)}.", "" if is_clean else "warn")
    return [Heading("Checks", 3), summary, Items([*problems, *notes])]


def speedups_in(compared: pd.DataFrame) -> list[Speedup]:
    return list(map(Speedup, *(compared[name].tolist() for name in COMPARISON_COLUMNS)))


def _caption(rows: pd.DataFrame, reference: str) -> Paragraph:
    times = "CPU times" if is_emulated(rows) else "Times"
    if not reference:
        text = f"{times}."
    elif is_emulated(rows):
        text = f"{times}, with speed-ups over {reference}."
    else:
        text = f"{times}, with speed-ups over {reference}: {_MARKS}."
    return Paragraph(f"{text} {EMULATION_WARNING}.", "warn") if is_emulated(rows) else Paragraph(text)
