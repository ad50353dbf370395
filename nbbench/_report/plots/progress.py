"""A search's best figure so far, against the number of states that it has tried."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nbbench._model.columns import Column
from nbbench._report.palette import looks
from nbbench._report.plots.card import Card, Spot
from nbbench._report.plots.layout import Caption, new_card
from nbbench._report.plots.legend import REFERENCE_LINE, Style
from nbbench._report.plots.scales import value_scale
from nbbench._report.units import quantity

_MOST_PANELS = 6
# Very slow states would squeeze all that matters into a strip.
_WIDEST_RATIO = 8


class Attempt(NamedTuple):
    """One state that was tried. Its figure is NaN if it cannot win."""

    figure: float
    description: str


class Course(NamedTuple):
    """One search's attempts in their order, and its baseline's figure or NaN."""

    title: str
    attempts: Sequence[Attempt]
    baseline: float


def draw_progress(caption: Caption, courses: Sequence[Course], metric: Column) -> Card:
    """Draw a panel for each search, with a scale of its own."""
    shown = courses[-_MOST_PANELS:]
    if len(shown) < len(courses):
        caption = caption._replace(notes=[*caption.notes, f"Only the last {len(shown)} searches are shown."])
    [look] = looks(["best"], ["best"]).values()
    line: Style = {"color": look.colour, "lw": 1.8}
    dot: Style = {"color": look.colour, "marker": "o", "ms": 3, "mew": 0, "alpha": 0.35, "ls": "none"}
    legend = [("best so far", line), ("a state", dot)]
    if any(math.isfinite(course.baseline) for course in shown):
        legend.append(("baseline", REFERENCE_LINE))
    card, panels = new_card(
        caption, [course.title for course in shown], x_label="states tried", legend=legend, gap=0.8
    )
    for panel, course in zip(panels, shown, strict=True):
        counts, figures = range(1, len(course.attempts) + 1), [attempt.figure for attempt in course.attempts]
        bests = list(accumulate(figures, np.fmax if metric.higher_is_better else np.fmin))
        near = [
            each for each in figures if metric.higher_is_better or not 0 < _WIDEST_RATIO * bests[-1] < each
        ]
        value_scale([len(counts)], "", log=False, most_ticks=4).apply(panel, "x", grid=False)
        value_scale([*near, course.baseline], metric.unit).apply(panel, "y")
        panel.plot(counts, figures, **dot)
        panel.plot(counts, bests, drawstyle="steps-post", **line)
        if math.isfinite(course.baseline):
            panel.axhline(course.baseline, **REFERENCE_LINE)
        card.spots[panel] += (
            Spot(f"{description}\n{metric.label}: {quantity(figure, metric.unit)}", count, figure)
            for count, (figure, description) in zip(counts, course.attempts, strict=True)
            if math.isfinite(figure)
        )
    return card
