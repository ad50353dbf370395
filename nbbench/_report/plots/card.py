"""The sheet that every plot is drawn on: its title, panels, legend and notes.

Margins are fixed, because matplotlib's layout engines would triple the time to draw.
"""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator
from PIL import Image

from nbbench._model.text import shorten
from nbbench._report.palette import ALARM, CAUTION, GRID, INK, MUTED, PAPER, RULE
from nbbench._report.plots.chart import Chart
from nbbench._report.rows import is_doubtful, is_emulated

WIDTH = 9.0
DPI = 144
CSS_PIXELS_PER_INCH = 100
# Users' names are never mathtext or TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
WRONG_MARK: dict[str, Any] = {"marker": "x", "color": ALARM, "ms": 8, "mew": 1.8, "ls": "none", "zorder": 5}
DOUBT_MARK: dict[str, Any] = {
    "marker": "o",
    "mec": CAUTION,
    "mfc": "none",
    "ms": 11,
    "mew": 1.5,
    "ls": "none",
    "zorder": 5,
}
WRONG_LABEL, DOUBT_LABEL = "wrong result", "weak or differs"
PREVIOUS_LINE: dict[str, Any] = {"lw": 1.4, "alpha": 0.4, "ls": (0, (3, 1.5)), "zorder": 1.8}
REFERENCE_LINE: dict[str, Any] = {"color": MUTED, "lw": 1, "ls": (0, (5, 3)), "zorder": 1.7}
CHARACTER_WIDTH = 0.072
MAX_LABEL = 28
_MAX_LEGEND_ENTRIES = 14
_NOTE_HEIGHT = 0.17

Legend = Sequence[tuple[str, Artist]]


class Card(Figure):
    """A figure that a notebook can show without pyplot, opaque so that it reads on a dark page."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return to_png(self), {"width": round(self.get_figwidth() * CSS_PIXELS_PER_INCH)}

    def write(self, left: float, top: float, text: str, **style: Any) -> None:
        """Put `text` at a distance in inches from the top left corner."""
        width, height = self.get_size_inches()
        self.text(left / width, 1 - top / height, text, **{"color": MUTED, "size": 9, **LITERAL, **style})


def to_png(figure: Figure) -> bytes:
    """Render `figure`, with light compression since that is a large part of the time."""
    # A name in a script that the font lacks would warn from the drawing thread, into some other cell.
    warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from", module=__name__)
    canvas: Any = FigureCanvasAgg(figure)
    pixels, size = canvas.print_to_buffer()
    file = io.BytesIO()
    Image.frombuffer("RGBA", size, pixels).convert("RGB").save(file, "png", compress_level=2)
    return file.getvalue()


def message_card(text: str) -> Card:
    """Return a card that says why there is no plot."""
    card = _blank_card(0.9)
    card.write(WIDTH / 2, 0.5, text, ha="center", size=10)
    return card


def legend_for(chart: Chart, **style: Any) -> list[tuple[str, Artist]]:
    """List the series, and those marks for suspect results and the earlier revision that occur."""
    entries: list[tuple[str, Artist]] = [
        (name, Line2D([], [], **{"color": look.colour, "marker": look.marker, "ms": 5, "lw": 1.8, **style}))
        for name, look in chart.looks.items()
    ]
    if len(entries) > _MAX_LEGEND_ENTRIES:
        entries[_MAX_LEGEND_ENTRIES:] = [
            (f"and {len(entries) - _MAX_LEGEND_ENTRIES} more", Line2D([], [], lw=0))
        ]
    if (chart.rows["status"] == "wrong").any():
        entries.append((WRONG_LABEL, Line2D([], [], **WRONG_MARK)))
    if is_doubtful(chart.rows).any():
        entries.append((DOUBT_LABEL, Line2D([], [], **DOUBT_MARK)))
    if chart.previous is not None:
        entries.append(("previous revision", Line2D([], [], color=INK, **PREVIOUS_LINE)))
    return entries


def new_card(
    chart: Chart,
    titles: Sequence[str],
    *,
    x_label: str = "",
    legend: Legend = (),
    left: float = 0.9,
    right: float = 0.3,
    gap: float = 0.22,
    panel_height: float | None = None,
) -> tuple[Card, list[Axes]]:
    """Lay out one panel for each title. Lengths are in inches."""
    count = len(titles)
    columns = _column_count(count)
    lines = math.ceil(count / columns)
    if legend:
        right = 0.75 + CHARACTER_WIDTH * min(max(len(name) for name, _ in legend), MAX_LABEL)
    notes = textwrap.wrap(" ".join(chart.notes), 140)
    heading = 0.24 if any(titles) else 0.0
    width = (WIDTH - left - right - gap * (columns - 1)) / columns
    panel_height = panel_height or (2.55 if lines == 1 else 1.55)
    pitch = heading + panel_height + 0.34
    top = 0.74
    bottom = max(top + lines * pitch, top + 0.215 * len(legend)) + (0.22 if x_label else 0.02)
    height = bottom + _NOTE_HEIGHT * len(notes) + 0.08

    card = _blank_card(height)
    card.write(0.2, 0.32, shorten(chart.title, 85), size=11.5, weight="bold", color=INK)
    card.write(0.2, 0.54, shorten(chart.subtitle, 125), color=CAUTION if is_emulated(chart.rows) else MUTED)
    card.write((left + WIDTH - right) / 2, top + lines * pitch + 0.11, x_label, ha="center", color=INK)
    for index, note in enumerate(notes):
        card.write(0.2, bottom + _NOTE_HEIGHT * (index + 0.6), note, size=8)
    panels = []
    for index, title in enumerate(titles):
        x, y = left + index % columns * (width + gap), top + heading + index // columns * pitch
        box = x / WIDTH, 1 - (y + panel_height) / height, width / WIDTH, panel_height / height
        panels.append(_styled(card.add_axes(box, facecolor=PAPER)))
        panels[-1].tick_params(labelleft=index % columns == 0)
        card.write(x, y - 0.08, shorten(title, int((width + gap) / CHARACTER_WIDTH)), color=INK, size=8.5)
    if legend:
        _add_legend(card, legend, ((WIDTH - right + 0.08) / WIDTH, 1 - (top + heading - 0.1) / height))
    return card, panels


def width_of(panel: Axes) -> float:
    """Return a panel's width in inches."""
    return float(panel.get_position().width) * WIDTH


def _column_count(panels: int) -> int:
    if panels <= 3:
        return panels
    if panels == 4:
        return 2
    return 3 if panels <= 9 else 4


def _blank_card(height: float) -> Card:
    card = Card(figsize=(WIDTH, height), dpi=DPI, facecolor=PAPER)
    card.set_layout_engine("none")
    return card


def _styled(panel: Axes) -> Axes:
    for side, spine in panel.spines.items():
        spine.set(visible=side == "bottom", color=RULE)
    panel.tick_params(length=0, pad=5, labelsize=8.5, labelcolor=MUTED, grid_color=GRID, grid_linewidth=0.8)
    panel.set_axisbelow(True)
    panel.set_autoscale_on(False)
    # Fixed positions spare matplotlib from measuring every tick label to place titles that are empty.
    panel.set_title("", y=1)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_minor_locator(NullLocator())
        axis.set_label_coords(0, 0)
    return panel


def _add_legend(card: Card, entries: Legend, corner: tuple[float, float]) -> None:
    # Names are set afterwards, since matplotlib drops those that start with an underscore.
    legend = card.legend(
        [handle for _, handle in entries],
        ["-"] * len(entries),
        loc="upper left",
        bbox_to_anchor=corner,
        frameon=False,
        fontsize=8.5,
        labelcolor=INK,
        handlelength=1.8,
        labelspacing=0.7,
    )
    for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=shorten(name, MAX_LABEL), **LITERAL)
