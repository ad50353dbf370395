"""A metric along a numeric axis, with interval bands."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D

from nbbench._report.palette import INK
from nbbench._report.plots.card import FONT_SIZE, LITERAL, Card, Spot
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.layout import is_leftmost, is_lowest, new_card, width_of
from nbbench._report.plots.legend import (
    DOUBT_MARK,
    PREVIOUS_LINE,
    REFERENCE_LINE,
    WRONG_MARK,
    previous_entries,
    series_entries,
    suspect_entries,
)
from nbbench._report.plots.points import Point
from nbbench._report.plots.scales import Scale, sweep_scale, value_scale
from nbbench._report.units import quantity

_MOST_MARKERS = 40
# In points, of which an inch has 72.
_MARKER_SIZE = 5.5
_MARKER_SIZE_IN_SMALL_PANELS = 4

_Series = dict[str, list[Point]]


def draw_lines(chart: Chart) -> Card:
    """Draw one line for each series, and the earlier revision faintly behind it."""
    (x,), metric = chart.facets.shown, chart.metric
    references = [chart.reference(points) for points in chart.panels.values()]
    legend = [*series_entries(chart), *suspect_entries(chart), *previous_entries(chart)]
    card, panels = new_card(chart, list(chart.panels), x_label=x, legend=legend)
    x_scale = sweep_scale(chart.values(x), width_of(panels[0]))
    y_scale = value_scale(
        [*references, *(point.value for point in (*chart.points, *chart.previous_points))],
        metric.unit,
        # How near a rate comes to the peak is lost on a log scale.
        log=False if metric.is_rate else None,
        most_ticks=6 if len(panels) <= 3 else 4,
    )
    size = _MARKER_SIZE if len(panels) <= 2 else _MARKER_SIZE_IN_SMALL_PANELS
    for panel, (title, points), reference in zip(panels, chart.panels.items(), references, strict=True):
        x_scale.apply(panel, "x", grid=False, is_labelled=is_lowest(panel, panels))
        y_scale.apply(panel, "y", is_labelled=is_leftmost(panel, panels))
        series = chart.series(_along(x, points))
        _draw_previous(panel, chart, chart.series(_along(x, chart.previous_panels.get(title, []))))
        _draw_bands(panel, chart, series)
        marker_xs = _side_by_side(panel, series, x, x_scale, y_scale, size)
        for number, (name, own) in enumerate(series.items()):
            _draw_series(panel, chart, name, own, marker_xs[name], size, number / len(series))
            card.spots[panel] += (
                Spot(point.description, place, point.value)
                for point, place in zip(own, marker_xs[name], strict=True)
            )
        if math.isfinite(reference):
            panel.axhline(reference, **REFERENCE_LINE)
            if metric.name != "speedup" and panels[references.index(reference)] is panel:
                _name_peak(panel, reference, metric.unit)
    return card


def _along(x: str, points: list[Point]) -> list[Point]:
    return sorted((point for point in points if math.isfinite(point.row[x])), key=lambda point: point.row[x])


def _draw_previous(panel: Axes, chart: Chart, series: _Series) -> None:
    x, colours = chart.facets.shown[0], [chart.looks[name].colour for name in series]
    lines = [[(point.row[x], point.value) for point in own] for own in series.values()]
    if lines:
        style: dict[str, Any] = PREVIOUS_LINE | {"colors": colours, "label": "previous revision"}
        panel.add_collection(LineCollection(lines, **style), autolim=False)
    for line, colour in zip(lines, colours, strict=True):
        if len(line) == 1:
            panel.plot(*line[0], color=colour, marker="_", **PREVIOUS_LINE)


def _draw_bands(panel: Axes, chart: Chart, series: _Series) -> None:
    x, outlines, colours = chart.facets.shown[0], [], []
    for name, own in series.items():
        if known := [point for point in own if point.low < point.high < math.inf]:
            outlines.append([(p.row[x], p.low) for p in known] + [(p.row[x], p.high) for p in known[::-1]])
            colours.append(chart.looks[name].colour)
    if outlines:
        panel.add_collection(PolyCollection(outlines, facecolors=colours, alpha=0.2, lw=0), autolim=False)


def _side_by_side(
    panel: Axes, series: _Series, x: str, x_scale: Scale, y_scale: Scale, size: float
) -> dict[str, list[float]]:
    """Return where each series' markers go. Those that would hide each other move apart, a little."""
    width, height = (side * 72 / panel.figure.dpi for side in (panel.bbox.width, panel.bbox.height))
    places = {name: [float(point.row[x]) for point in own] for name, own in series.items()}
    columns: dict[float, list[tuple[float, str, int]]] = defaultdict(list)
    for name, own in series.items():
        for index, point in enumerate(own):
            columns[point.row[x]].append((y_scale.share(point.value) * height, name, index))
    if len(columns) > _MOST_MARKERS:
        return places
    order = list(series)
    for value, column in columns.items():
        heaps: list[list[tuple[float, str, int]]] = []
        for marker in sorted(column):
            if not heaps or marker[0] - heaps[-1][0][0] > size / 2:
                heaps.append([])
            heaps[-1].append(marker)
        for heap in (heap for heap in heaps if len(heap) > 1):
            step = min(size / width, 0.7 / len(columns) / len(heap))
            for rank, (_, name, index) in enumerate(sorted(heap, key=lambda marker: order.index(marker[1]))):
                places[name][index] = x_scale.value_at(
                    x_scale.share(value) + (rank - (len(heap) - 1) / 2) * step
                )
    return places


def _draw_series(
    panel: Axes,
    chart: Chart,
    name: str,
    points: list[Point],
    marker_xs: list[float],
    size: float,
    phase: float,
) -> None:
    """A long series marks only some of its points. `phase` says which, so that series take turns."""
    look = chart.looks[name]
    xs, ys = [point.row[chart.facets.shown[0]] for point in points], [point.value for point in points]
    style = "-" if any(point.is_trusted for point in points) else ":"
    every = 1 if len(points) <= _MOST_MARKERS else len(points) // 8
    markers: dict[str, Any] = {
        "marker": look.marker,
        "ms": size,
        "mew": 0,
        "markevery": (int(phase * every), every),
    }
    line: dict[str, Any] = {"label": name, "color": look.colour, "lw": 0.3 * size, "ls": style}
    if marker_xs == xs:
        panel.add_line(Line2D(np.array(xs), np.array(ys), **line, **markers))
    else:
        panel.add_line(Line2D(np.array(xs), np.array(ys), **line))
        # Above all lines, of which the last would cover them.
        panel.add_artist(
            Line2D(marker_xs, ys, color=look.colour, ls="none", zorder=3, clip_on=False, **markers)
        )
    for mark, chosen in (
        (WRONG_MARK, [p.is_wrong for p in points]),
        (DOUBT_MARK, [bool(p.doubt) for p in points]),
    ):
        if any(chosen):
            marks: dict[str, Any] = mark | {"ms": mark["ms"] * size / _MARKER_SIZE, "markevery": chosen}
            panel.add_artist(Line2D(marker_xs, ys, **marks))


def _name_peak(panel: Axes, level: float, unit: str) -> None:
    place: dict[str, Any] = {
        "xycoords": ("axes fraction", "data"),
        "xytext": (0, -10),
        "textcoords": "offset points",
    }
    panel.annotate(
        f"peak {quantity(level, unit)}", (0.01, level), color=INK, size=FONT_SIZE, **place, **LITERAL
    )
