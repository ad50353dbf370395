"""A metric over two axes, as coloured cells."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LogNorm, Normalize
from matplotlib.patches import Rectangle

from nbbench._model.standing import Standing
from nbbench._report.labels import short_labels
from nbbench._report.metrics import fastest_by, slowness
from nbbench._report.palette import ALARM, CAUTION, GRID, INK, PAPER
from nbbench._report.plots.card import FONT_SIZE, LITERAL, WIDTH, Card, Spot
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.layout import is_leftmost, new_card, width_of
from nbbench._report.plots.legend import DOUBT_MARK, WRONG_MARK
from nbbench._report.plots.points import Point, doubts_among
from nbbench._report.plots.scales import Scale
from nbbench._report.plots.text import CHARACTER_WIDTH, LINE_HEIGHT, MAX_LABEL, text_width
from nbbench._report.rows import is_emulated
from nbbench._report.units import quantity, value_labels

_MOST_LABELLED_CELLS = 150
_DARK_INK = "#1f2430"
_CELL_FONT_SIZE = 8
_SHORTEST_LABEL = 8

# A point, by its column and its line.
_Cells = dict[tuple[int, int], Point]


class _Colours(NamedTuple):
    norm: Normalize
    cmap: Colormap


def draw_heatmap(chart: Chart) -> Card:
    """Draw one map for each variant, all on one colour scale on which bright is good."""
    (x, y), metric = chart.facets.shown, chart.metric
    columns, lines = ({value: place for place, value in enumerate(chart.values(name))} for name in (x, y))
    has_winner = not is_emulated(chart.rows) and not any(name in chart.sizes for name in (x, y))
    if has_winner:
        chart.notes.append(f"In each map, the {fastest_by(metric)} is outlined.")
    if any(point.is_wrong for point in chart.points):
        chart.notes.append("A cross marks a wrong result.")
    if doubts := doubts_among(chart.points):
        chart.notes.append(f"A question mark or a ring marks a row in doubt: {doubts}.")
    y_labels = short_labels(value_labels(list(lines)), MAX_LABEL)
    left = 0.42 + max(map(text_width, y_labels))
    card, panels = new_card(chart, list(chart.panels), x_label=x, left=left, right=1.2)
    first, last = panels[0].get_position(), panels[-1].get_position()
    middle = (1 - (first.y1 + last.y0) / 2) * card.get_figheight()
    card.write(0.17, middle, y, rotation=90, va="center", ha="center")
    width, height = width_of(panels[0]), first.height * card.get_figheight()
    longest = max(int(width / len(columns) / CHARACTER_WIDTH) - 1, _SHORTEST_LABEL)
    x_labels = value_labels(list(columns))
    if isinstance(next(iter(columns)), str):
        x_labels = short_labels(x_labels, longest)
    widest = max(text_width(_figure(point, metric.unit)) for point in chart.points[:_MOST_LABELLED_CELLS])
    is_coarse = len(columns) * len(lines) <= _MOST_LABELLED_CELLS
    has_room = width / len(columns) > widest and height / len(lines) > 0.15
    colours, card.has_colour_scale = _colour_scale(chart), True
    for panel, points in zip(panels, chart.panels.values(), strict=True):
        _cell_scale(x_labels, width / (max(map(text_width, x_labels)) + 0.05)).apply(panel, "x", grid=False)
        _cell_scale(y_labels, height / LINE_HEIGHT).apply(
            panel, "y", grid=False, is_labelled=is_leftmost(panel, panels)
        )
        cells = {
            (columns[p.row[x]], lines[p.row[y]]): p
            for p in points
            if p.row[x] in columns and p.row[y] in lines
        }
        _fill_cells(panel, cells, (len(lines), len(columns)), colours)
        if has_room and is_coarse:
            _write_figures(panel, cells, colours, metric.unit)
        else:
            _mark_suspects(panel, cells)
        rivals = [place for place, point in cells.items() if point.standing < Standing.DOUBTFUL]
        if has_winner and rivals:
            _outline(panel, min(rivals, key=lambda place: slowness(metric, cells[place].row)))
        card.spots[panel] = [
            Spot(point.description, i - 0.5, j - 0.5, 1, 1) for (i, j), point in cells.items()
        ]
    _add_colour_bar(card, chart, colours, (1 - 1.08 / WIDTH, first.y0, 0.11 / WIDTH, first.height))
    return card


def _cell_scale(labels: list[str], room: float) -> Scale:
    step = math.ceil(len(labels) / max(room, 1))
    return Scale(-0.5, len(labels) - 0.5, False, list(range(0, len(labels), step)), labels[::step])


def _colour_scale(chart: Chart) -> _Colours:
    values = [point.value for point in chart.points]
    low, high = min(values), max(values)
    if low == high:
        low, high = low - 0.05 * (abs(low) or 1), high + 0.05 * (abs(high) or 1)
    norm = LogNorm(low, high) if low > 0 and high / low > 4 else Normalize(low, high)
    cmap = colormaps["viridis" if chart.metric.higher_is_better else "viridis_r"]
    return _Colours(norm, cmap.with_extremes(bad=(GRID, 0.15)))


def _fill_cells(panel: Axes, cells: _Cells, shape: tuple[int, int], colours: _Colours) -> None:
    grid = np.full(shape, np.nan)
    for (column, line), point in cells.items():
        grid[line, column] = point.value
    edges = np.arange(shape[1] + 1) - 0.5, np.arange(shape[0] + 1) - 0.5
    panel.pcolormesh(*edges, grid, cmap=colours.cmap, norm=colours.norm)


def _figure(point: Point, unit: str) -> str:
    mark = "✗ " if point.is_wrong else "? " if point.doubt else ""
    return mark + quantity(point.value, unit)


def _write_figures(panel: Axes, cells: _Cells, colours: _Colours, unit: str) -> None:
    fills = colours.cmap(np.array(colours.norm([point.value for point in cells.values()])))
    for ((x, y), point), (red, green, blue, _) in zip(cells.items(), fills, strict=True):
        style: dict[str, Any] = {"color": _DARK_INK if 0.3 * red + 0.6 * green + 0.1 * blue > 0.5 else PAPER}
        if not point.is_trusted:
            style = {"color": ALARM if point.is_wrong else CAUTION, "bbox": {"fc": PAPER, "lw": 0, "pad": 1}}
        panel.text(
            x, y, _figure(point, unit), ha="center", va="center", size=_CELL_FONT_SIZE, **style, **LITERAL
        )


def _mark_suspects(panel: Axes, cells: _Cells) -> None:
    wrong = [place for place, point in cells.items() if point.is_wrong]
    doubtful = [place for place, point in cells.items() if point.doubt]
    for mark, places in ((WRONG_MARK, wrong), (DOUBT_MARK, doubtful)):
        if places:
            panel.plot(*zip(*places, strict=True), **mark)


def _outline(panel: Axes, place: tuple[int, int]) -> None:
    """Two tones, of which one stands out on any cell and on any page."""
    corner = place[0] - 0.5, place[1] - 0.5
    for colour, width in ((PAPER, 3.5), (_DARK_INK, 1.8)):
        panel.add_patch(Rectangle(corner, 1, 1, fill=False, ec=colour, lw=width, clip_on=False, zorder=4))


def _add_colour_bar(
    card: Card, chart: Chart, colours: _Colours, box: tuple[float, float, float, float]
) -> None:
    bar = card.colorbar(ScalarMappable(*colours), cax=card.add_axes(box))
    ticks = [float(tick) for tick in colours.norm.inverse(np.linspace(0, 1, 4))]
    values = {point.value for point in chart.points}
    if len(values) == 1:
        ticks = list(values)
    elif all(value.is_integer() for value in values):
        ticks = sorted({float(round(tick)) for tick in ticks})
    bar.set_ticks(ticks, labels=[quantity(tick, chart.metric.unit) for tick in ticks], **LITERAL)
    bar.minorticks_off()
    bar.ax.tick_params(length=0, labelsize=FONT_SIZE, labelcolor=INK)
    bar.ax.spines["outline"].set_visible(False)
