"""A metric over two axes, as coloured cells."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LogNorm, Normalize
from matplotlib.patches import Rectangle

from nbbench._model.text import shorten
from nbbench._report.palette import ALARM, CAUTION, GRID, INK, MUTED, PAPER
from nbbench._report.plots.card import (
    CHARACTER_WIDTH,
    DOUBT_MARK,
    LITERAL,
    MAX_LABEL,
    WIDTH,
    WRONG_MARK,
    Card,
    new_card,
    width_of,
)
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.scales import Scale
from nbbench._report.rows import axis_values, is_doubtful, is_emulated, is_trusted
from nbbench._report.units import quantity, value_labels

_MOST_LABELLED_CELLS = 150


class _Colours(NamedTuple):
    norm: Normalize
    cmap: Colormap


def draw_heatmap(chart: Chart) -> Card:
    """Draw one map for each variant, all on one colour scale on which bright is good."""
    (x, y), metric = chart.facets.shown, chart.metric
    values = axis_values(chart.rows)
    x_labels, y_labels = (
        [shorten(text, MAX_LABEL) for text in value_labels(values[name])] for name in (x, y)
    )
    has_winner = not is_emulated(chart.rows) and not any(name in chart.sizes for name in (x, y))
    if has_winner:
        chart.notes.append("The fastest cell of each map is outlined.")
    if (chart.rows["status"] == "wrong").any():
        chart.notes.append("A cross marks a wrong result.")
    if is_doubtful(chart.rows).any():
        chart.notes.append("A question mark or a ring marks a check that is weak or differs.")
    card, panels = new_card(
        chart,
        list(chart.panels),
        x_label=x,
        left=0.6 + CHARACTER_WIDTH * max(map(len, y_labels)),
        right=1.4,
    )
    first, last = panels[0].get_position(), panels[-1].get_position()
    card.text(
        0.28 / WIDTH,
        (first.y1 + last.y0) / 2,
        y,
        rotation=90,
        va="center",
        ha="center",
        size=9,
        color=INK,
        **LITERAL,
    )
    colours = _colour_scale(chart)
    width, height = width_of(panels[0]), first.height * card.get_figheight()
    for panel, rows in zip(panels, chart.panels.values(), strict=True):
        _cell_scale(x_labels, width / (CHARACTER_WIDTH * (max(map(len, x_labels)) + 1))).apply(
            panel, "x", grid=False
        )
        _cell_scale(y_labels, height / 0.17).apply(panel, "y", grid=False)
        cells = rows.dropna(subset=[x, y])
        cells = cells.assign(
            **{name: pd.Index(values[name]).get_indexer(pd.Index(cells[name])) for name in (x, y)}
        )
        grid = np.full((len(y_labels), len(x_labels)), np.nan)
        grid[cells[y], cells[x]] = cells[metric.column]
        panel.set_facecolor(GRID)
        edges = np.arange(len(x_labels) + 1) - 0.5, np.arange(len(y_labels) + 1) - 0.5
        is_coarse = grid.size <= _MOST_LABELLED_CELLS
        panel.pcolormesh(
            *edges, grid, cmap=colours.cmap, norm=colours.norm, ec=PAPER, lw=1 if is_coarse else 0
        )
        widest = max(len(quantity(value, metric.unit)) for value in chart.rows[metric.column].head(200))
        has_room = width / len(x_labels) > 0.062 * widest and height / len(y_labels) > 0.16
        _mark_cells(panel, chart, cells, colours if has_room and is_coarse else None, has_winner)
    _add_colour_bar(card, colours, metric.unit, (1 - 1.2 / WIDTH, first.y0, 0.13 / WIDTH, first.height))
    return card


def _cell_scale(labels: list[str], room: float) -> Scale:
    step = math.ceil(len(labels) / max(room, 1))
    return Scale(-0.5, len(labels) - 0.5, False, list(range(0, len(labels), step)), labels[::step])


def _colour_scale(chart: Chart) -> _Colours:
    low, high = chart.rows[chart.metric.column].min(), chart.rows[chart.metric.column].max()
    if low == high:
        low, high = low - 0.05 * (abs(low) or 1), high + 0.05 * (abs(high) or 1)
    norm = LogNorm(low, high) if low > 0 and high / low > 4 else Normalize(low, high)
    return _Colours(norm, colormaps["viridis" if chart.metric.higher_is_better else "viridis_r"])


def _mark_cells(
    panel: Axes, chart: Chart, cells: pd.DataFrame, colours: _Colours | None, has_winner: bool
) -> None:
    """Mark the suspect cells and the fastest one. With `colours`, also write each cell's figure."""
    (x, y), metric = chart.facets.shown, chart.metric
    wrong, doubtful = cells["status"] == "wrong", is_doubtful(cells)
    if colours is None:
        panel.plot(cells[x][wrong], cells[y][wrong], **WRONG_MARK)
        panel.plot(cells[x][doubtful], cells[y][doubtful], **DOUBT_MARK)
    else:
        for column, line, value, is_wrong, has_doubt in zip(
            cells[x], cells[y], cells[metric.column], wrong, doubtful, strict=True
        ):
            red, green, blue, _ = colours.cmap(float(colours.norm(value)))
            style: dict[str, Any] = {"color": INK if 0.3 * red + 0.6 * green + 0.1 * blue > 0.5 else PAPER}
            text = quantity(value, metric.unit)
            if is_wrong:
                text, style = f"✗ {text}", {"color": ALARM, "bbox": {"fc": PAPER, "lw": 0, "pad": 1}}
            elif has_doubt:
                text, style = f"? {text}", {"color": CAUTION, "bbox": {"fc": PAPER, "lw": 0, "pad": 1}}
            panel.text(column, line, text, ha="center", va="center", size=7.5, **style, **LITERAL)
    fastest = cells[is_trusted(cells)].nsmallest(1, "time_s")
    if has_winner and len(fastest):
        corner = fastest[x].iloc[0] - 0.5, fastest[y].iloc[0] - 0.5
        panel.add_patch(Rectangle(corner, 1, 1, fill=False, ec=INK, lw=2, clip_on=False, zorder=4))


def _add_colour_bar(card: Card, colours: _Colours, unit: str, box: tuple[float, float, float, float]) -> None:
    bar = card.colorbar(ScalarMappable(*colours), cax=card.add_axes(box))
    ticks = [float(tick) for tick in colours.norm.inverse(np.linspace(0, 1, 4))]
    bar.set_ticks(ticks, labels=[quantity(tick, unit) for tick in ticks], **LITERAL)
    bar.minorticks_off()
    bar.ax.tick_params(length=0, labelsize=8.5, labelcolor=MUTED)
    bar.ax.spines["outline"].set_visible(False)
