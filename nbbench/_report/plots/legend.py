"""The marks that plots share, and the legend, which flows above the panels so that long names have room."""

from collections.abc import Sequence
from typing import Any

from matplotlib.lines import Line2D

from nbbench._report.labels import short_labels
from nbbench._report.palette import ALARM, CAUTION, INK
from nbbench._report.plots.card import WIDTH, Card
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.points import doubts_among
from nbbench._report.plots.text import LINE_HEIGHT, MARGIN, text_width

Style = dict[str, Any]
Legend = Sequence[tuple[str, Style]]

WRONG_MARK: Style = {"marker": "x", "color": ALARM, "ms": 8, "mew": 1.8, "ls": "none", "zorder": 5}
DOUBT_MARK: Style = {
    "marker": "o",
    "mec": CAUTION,
    "mfc": "none",
    "ms": 10,
    "mew": 1.4,
    "ls": "none",
    "zorder": 5,
}
PREVIOUS_LINE: Style = {"lw": 1.3, "alpha": 0.5, "ls": (0, (3, 1.5)), "zorder": 1.8}
REFERENCE_LINE: Style = {"color": INK, "lw": 1, "ls": (0, (5, 3)), "zorder": 1.7}

_MOST_SERIES = 14
_LONGEST_NAME = 42
_HANDLE_WIDTH = 0.24
# What an entry takes beside its name.
_ENTRY_WIDTH = 0.48


def series_entries(chart: Chart, **style: Any) -> list[tuple[str, Style]]:
    entries = [
        (name, {"color": look.colour, "marker": look.marker, "ms": 5, "lw": 1.8, **style})
        for name, look in zip(short_labels(chart.looks, _LONGEST_NAME), chart.looks.values(), strict=True)
    ]
    if len(entries) > _MOST_SERIES:
        entries[_MOST_SERIES:] = [(f"and {len(entries) - _MOST_SERIES} more", {"lw": 0})]
    return entries


def suspect_entries(chart: Chart) -> list[tuple[str, Style]]:
    """List those marks for suspect results that occur."""
    entries = []
    if any(point.is_wrong for point in chart.points):
        entries.append(("wrong result", WRONG_MARK))
    if doubts := doubts_among(chart.points):
        entries.append((doubts, DOUBT_MARK))
    return entries


def previous_entries(chart: Chart) -> list[tuple[str, Style]]:
    """List the earlier revision, if it is drawn."""
    return [] if chart.previous is None else [("previous revision", {"color": INK, **PREVIOUS_LINE})]


def legend_lines(entries: Legend, width: float) -> list[Legend]:
    lines: list[list[tuple[str, Style]]] = []
    for entry in entries:
        if not lines or sum(text_width(name) + _ENTRY_WIDTH for name, _ in [*lines[-1], entry]) > width:
            lines.append([])
        lines[-1].append(entry)
    return list(lines)


def draw_legend(card: Card, lines: Sequence[Legend], top: float) -> None:
    """Draw the lines, with the first one's baseline at `top`."""
    for index, line in enumerate(lines):
        left, baseline = MARGIN, top + LINE_HEIGHT * index
        y = 1 - (baseline - 0.04) / card.get_figheight()
        for name, style in line:
            xs = [(left + share * _HANDLE_WIDTH) / WIDTH for share in (0, 0.5, 1)]
            card.add_artist(Line2D(xs, [y] * 3, markevery=[1], **style))
            card.write(left + _HANDLE_WIDTH + 0.06, baseline, name)
            left += text_width(name) + _ENTRY_WIDTH
