"""A summary of graded solutions: how many are right, how many also quicker, and why others fail."""

import math
from collections import Counter
from statistics import geometric_mean
from typing import NamedTuple

import pandas as pd

from nbbench._model.host_share import least_loop_time
from nbbench._model.text import counted, shorten
from nbbench._report.rows import is_emulated
from nbbench._report.summary.document import Heading, Paragraph, Part, Plot, Table
from nbbench._report.tables.columns import Cell, TableColumn
from nbbench._report.units import quantity

SPEEDUPS = ("speedup", "speedup_low", "speedup_high", "loop_speedup")
_FACTORS = (1, 1.5, 2, 4)
_MOST_ROWS, _LONGEST_MESSAGE = 200, 300
# From the worst on.
_GRADES = ("error", "timeout", "wrong", "skipped", "weak", "passed")


class Grade(NamedTuple):
    """One solution over all its sizes. `gains` are the least it is sure of: on the GPU, and in a loop."""

    solution: str
    word: str
    message: str
    speedup: float
    gains: tuple[float, float]


def parts_of(df: pd.DataFrame) -> list[Part]:
    grades = [_grade(str(name), rows) for name, rows in df.groupby("solution", sort=False)]
    words = Counter(each.word for each in grades)
    others = ", ".join(f"{words[word]:,} {word}" for word in _GRADES[-2::-1] if words[word])
    share = words["passed"] / len(grades)
    right = f"{words['passed']:,} of {counted(len(grades), 'solution')} passed ({share:.0%})."
    parts: list[Part] = [Heading("Grades"), Paragraph(f"{right} The others: {others}." if others else right)]
    if is_on_cpu := is_emulated(df[df["backend"] != ""]):
        parts.append(
            Paragraph("There is no speed-up, since times on the CPU say nothing about a GPU.", "muted")
        )
    else:
        parts += [_fast_p(grades), Plot(lambda: _plot(grades))]
    shown = sorted(grades, key=lambda each: _GRADES.index(each.word))[:_MOST_ROWS]
    tones = {"passed": "good", "weak": "warn", "skipped": "muted"}
    speedups = TableColumn("Speed-up", "figure", [Cell(quantity(each.speedup, "×")) for each in shown])
    columns = [
        TableColumn("Solution", "variant", [Cell(each.solution) for each in shown]),
        TableColumn("Grade", "word", [Cell(each.word, tones.get(each.word, "bad")) for each in shown]),
        *([] if is_on_cpu else [speedups]),
        TableColumn("Why", "prose", [Cell(each.message) for each in shown]),
    ]
    left_out = len(grades) - len(shown)
    return [*parts, Table(columns), Paragraph(f"And {left_out:,} more." if left_out else "", "muted")]


def share_faster(grades: list[Grade], factor: float, clock: int) -> float:
    return sum(each.gains[clock] > factor for each in grades) / len(grades)


def _grade(solution: str, rows: pd.DataFrame) -> Grade:
    words = [
        status if status != "ok" else "passed" if check == "passed" else "weak"
        for status, check in zip(rows["status"], rows["check"], strict=True)
    ]
    word = min(words, key=_GRADES.index)
    message = shorten(" ".join(rows["message"].iloc[words.index(word)].split()), _LONGEST_MESSAGE)
    if word != "passed":
        return Grade(solution, word, message, math.nan, (0, 0))
    gains = _mean(rows["speedup_low"]), _mean(rows.apply(_least_loop_gain, axis=1))
    return Grade(
        solution, word, message, _mean(rows["speedup"]), (0, 0) if rows["disturbed"].any() else gains
    )


def _least_loop_gain(row: pd.Series) -> float:
    its_time, its_loop = row["time_s"] * row["speedup"], row["loop_time_s"] * row["loop_speedup"]
    return float(least_loop_time(its_time, its_loop) / row["loop_time_s"])


def _mean(ratios: pd.Series) -> float:
    return geometric_mean(ratios) if (ratios > 0).all() else math.nan


def _fast_p(grades: list[Grade]) -> Table:
    columns = [TableColumn("Right, and faster by", "word", [Cell("The GPU's time"), Cell("The loop's time")])]
    for factor in _FACTORS:
        cells = [Cell(f"{share_faster(grades, factor, clock):.0%}") for clock in (0, 1)]
        columns.append(TableColumn(f"fast_{factor:g}", "figure", cells))
    return Table(columns)


def _plot(grades: list[Grade]) -> str:
    # Imported late, so that a report in Markdown never loads matplotlib.
    from nbbench._report.plots.fast_p import draw

    gains = sorted({0.25, 4.0, *(gain for each in grades for gain in each.gains if gain > 0)})
    shares = [[share_faster(grades, gain, clock) for gain in gains] for clock in (0, 1)]
    return (
        draw(gains, dict(zip(("By the GPU's time", "By the loop's time"), shares, strict=True)))
        .picture()
        .html
    )
