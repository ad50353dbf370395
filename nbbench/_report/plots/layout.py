"""Where a plot's title, legend, panels and notes go. Lengths are in inches.

Margins are worked out here, because matplotlib's layout engines would triple the time to draw.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from nbbench._report.labels import short_labels
from nbbench._report.palette import CAUTION, INK
from nbbench._report.plots.blanks import blank_card
from nbbench._report.plots.card import WIDTH, Card
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.legend import Legend, draw_legend, legend_lines
from nbbench._report.plots.text import CHARACTER_WIDTH, LINE_HEIGHT, MARGIN, wrapped

_TEXT_WIDTH = WIDTH - 2 * MARGIN
_TITLE_CHARACTERS = 70


class Caption(NamedTuple):
    """The words around a plot that is no `Chart`."""

    title: str
    subtitle: str
    notes: Sequence[str]
    is_emulated: bool


def message_card(text: str) -> Card:
    lines = wrapped(text, _TEXT_WIDTH)
    card = Card(0.6 + LINE_HEIGHT * len(lines))
    _write_lines(card, MARGIN, 0.4, lines)
    return card


def new_card(
    chart: Chart | Caption,
    titles: Sequence[str],
    *,
    x_label: str = "",
    legend: Legend = (),
    left: float = 0.85,
    right: float = 0.25,
    gap: float = 0.2,
    panel_height: float | None = None,
    most_columns: int = 4,
) -> tuple[Card, list[Axes]]:
    """Lay out one panel for each title."""
    columns = min(_column_count(len(titles)), most_columns)
    lines = math.ceil(len(titles) / columns)
    width = (WIDTH - left - right - gap * (columns - 1)) / columns
    panel_height = panel_height or (2.2 if lines == 1 else 1.25)
    subtitle, notes = wrapped(chart.subtitle, _TEXT_WIDTH), wrapped(" ".join(chart.notes), _TEXT_WIDTH)
    legend_rows = legend_lines(legend, _TEXT_WIDTH)
    headings = _headings(titles, width + gap / 2)
    legend_top = 0.44 + LINE_HEIGHT * len(subtitle)
    top = legend_top + LINE_HEIGHT * len(legend_rows)
    heading = LINE_HEIGHT * max(map(len, headings))
    pitch = heading + panel_height + 0.33
    bottom = top + lines * pitch + (0.17 if x_label else 0)
    height = bottom + LINE_HEIGHT * len(notes) + 0.04

    card = blank_card(height, len(titles))
    card.write(MARGIN, 0.22, short_labels([chart.title], _TITLE_CHARACTERS)[0], size=10.5, weight="bold")
    _write_lines(card, MARGIN, 0.41, subtitle, CAUTION if chart.is_emulated else INK)
    draw_legend(card, legend_rows, legend_top)
    card.write((left + WIDTH - right) / 2, bottom - 0.09, x_label, ha="center")
    _write_lines(card, MARGIN, bottom + 0.1, notes)
    panels = card.axes
    for index, (panel, own_heading) in enumerate(zip(panels, headings, strict=True)):
        x, y = left + index % columns * (width + gap), top + heading + index // columns * pitch
        panel.set_position((x / WIDTH, 1 - (y + panel_height) / height, width / WIDTH, panel_height / height))
        card.spots[panel] = []
        _write_lines(card, x, y - 0.06 - LINE_HEIGHT * (len(own_heading) - 1), own_heading)
    return card, panels


def width_of(panel: Axes) -> float:
    return float(panel.get_position(original=True).width) * WIDTH


def is_leftmost(panel: Axes, panels: Sequence[Axes]) -> bool:
    return bool(panel.bbox.x0 == panels[0].bbox.x0)


def is_lowest(panel: Axes, panels: Sequence[Axes]) -> bool:
    return not any(other.bbox.x0 == panel.bbox.x0 and other.bbox.y0 < panel.bbox.y0 for other in panels)


def _write_lines(card: Card, left: float, top: float, lines: Iterable[str], colour: str = INK) -> None:
    for index, line in enumerate(lines):
        card.write(left, top + LINE_HEIGHT * index, line, color=colour)


def _headings(titles: Sequence[str], width: float) -> list[list[str]]:
    """Break each title between its axes. A part that is too long by itself keeps what tells it apart."""
    parts = [title.split(", ") for title in titles]
    distinct = list(dict.fromkeys(part for own in parts for part in own))
    short = dict(zip(distinct, short_labels(distinct, int(width / CHARACTER_WIDTH)), strict=True))
    return [wrapped(", ".join(short[part] for part in own), width, between=", ") for own in parts]


def _column_count(panels: int) -> int:
    if panels <= 3:
        return panels
    if panels == 4:
        return 2
    return 3 if panels <= 9 else 4
