"""A metric as horizontal bars, for variants and for axes that are not numbers."""

import math
from dataclasses import replace
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from nbbench._report.labels import short_labels
from nbbench._report.metrics import fastest_by, slowness
from nbbench._report.palette import ALARM, CAUTION, INK
from nbbench._report.plots.card import FONT_SIZE, LITERAL, WIDTH, Card, Spot
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.layout import is_leftmost, new_card, width_of
from nbbench._report.plots.legend import REFERENCE_LINE, previous_entries, series_entries
from nbbench._report.plots.points import Point
from nbbench._report.plots.scales import category_scale, value_scale
from nbbench._report.plots.text import MAX_LABEL, text_width
from nbbench._report.units import quantity, value_labels

_MOST_BARS = 48
_GROUP_HEIGHT = 0.8
# In inches.
_GAP_BEFORE_FIGURE = 0.06
_SHORTEST_BARS = 0.8
# An interval that reaches further than this many times the value would leave no room for the bars.
_LONGEST_WHISKER = 3


def draw_bars(chart: Chart) -> Card:
    """Draw a group of bars for each value of the x axis, or a bar for each variant if there is none."""
    metric = chart.metric
    by = chart.facets.shown[0] if chart.facets.shown else "variant"
    bars_in_group = len(chart.looks) if chart.facets.shown else 1
    groups = _groups(chart, by, max(1, _MOST_BARS // bars_in_group))
    labels = short_labels(value_labels(groups), MAX_LABEL)
    legend = previous_entries(chart)
    if by != "variant":  # Otherwise the bars' labels name the variants.
        labels = [f"{by} = {label}" for label in labels]
        legend = series_entries(chart, marker="s", ms=8, lw=0) + legend
    references = [chart.reference(points) for points in chart.panels.values()]
    if metric.name == "bytes_per_s" and any(map(math.isfinite, references)):
        peaks = dict.fromkeys(quantity(peak, metric.unit) for peak in references if math.isfinite(peak))
        chart.notes.append(f"The dashed line is the device's peak, {' or '.join(peaks)}.")
    left = 0.25 + max(map(text_width, labels))
    longest = max((point.value for point in chart.previous_points), default=0)
    figure_room = 2 * _GAP_BEFORE_FIGURE + max(
        text_width(_figure(chart, each, longest)) for each in chart.points
    )
    card, panels = new_card(
        chart,
        list(chart.panels),
        legend=legend,
        left=left,
        right=0.1,
        panel_height=max(0.5, len(groups) * (0.17 * bars_in_group + 0.12)),
        most_columns=max(1, int((WIDTH - left) / (figure_room + _SHORTEST_BARS + 0.2))),
    )
    width = width_of(panels[0])
    ends = [*references, *map(_whisker_end, chart.points), *(each.value for each in chart.previous_points)]
    # A bar's length means nothing on a log scale.
    scale = value_scale(
        ends, metric.unit, log=False, most_ticks=max(1, min(6, int((width - figure_room) / 0.8)))
    )
    scale = replace(scale, high=scale.low + (scale.high - scale.low) * width / (width - figure_room))
    places = {value: float(index) for index, value in enumerate(groups)}
    for panel, title, reference in zip(panels, chart.panels, references, strict=True):
        # Each bar has its figure, through which a grid would run.
        scale.apply(panel, "x", grid=False)
        category_scale(labels).apply(panel, "y", grid=False, is_labelled=is_leftmost(panel, panels))
        card.spots[panel] = _draw_panel(panel, chart, title, by, places, (scale.high - scale.low) / width)
        if math.isfinite(reference):
            panel.axvline(reference, **REFERENCE_LINE)
    return card


def _groups(chart: Chart, by: str, most: int) -> list[Any]:
    groups = list(chart.looks) if by == "variant" else chart.values(by)
    if len(groups) <= most:
        return groups
    chart.notes.append(f"Of {len(groups)} values of {by}, the {most} {fastest_by(chart.metric)} are shown.")
    ranked = sorted(chart.points, key=lambda point: (point.standing.tier, slowness(chart.metric, point.row)))
    fastest = list(dict.fromkeys(point.row[by] for point in ranked))[:most]
    return [group for group in groups if group in fastest]


def _draw_panel(
    panel: Axes, chart: Chart, title: str, by: str, places: dict[Any, float], per_inch: float
) -> list[Spot]:
    names, spots = list(chart.looks), []
    height = _GROUP_HEIGHT / (1 if by == "variant" else len(names))
    earlier = chart.series(chart.previous_panels.get(title, []))
    reference = chart.reference(chart.panels[title])
    for name, points in chart.series(chart.panels[title]).items():
        offset = 0.0 if by == "variant" else (names.index(name) - (len(names) - 1) / 2) * height
        before = {point.row[by]: point.value for point in earlier.get(name, [])}
        for point in (point for point in points if point.row[by] in places):
            y, previous = places[point.row[by]] + offset, before.get(point.row[by], 0)
            corner = 0, y - 0.45 * height
            panel.add_patch(Rectangle(corner, point.value, 0.9 * height, **_bar_style(chart, name, point)))
            if previous:
                panel.add_patch(
                    Rectangle(corner, previous, 0.9 * height, fill=False, ec=INK, ls="--", lw=0.9)
                )
            if point.low < point.high:
                panel.plot([point.low, _whisker_end(point)], [y, y], color=INK, lw=1.2)
            text, start = _figure(chart, point, previous), max(_whisker_end(point), previous, 0)
            length = (text_width(text) + 2 * _GAP_BEFORE_FIGURE) * per_inch
            if start < reference < start + length:
                start = reference
            colour = ALARM if point.is_wrong else CAUTION if point.doubt else INK
            x = start + _GAP_BEFORE_FIGURE * per_inch
            panel.text(x, y, text, va="center", size=FONT_SIZE, color=colour, **LITERAL)
            left = min(point.value, 0)
            spots.append(Spot(point.description, left, y - height / 2, start + length - left, height))
    return spots


def _bar_style(chart: Chart, name: str, point: Point) -> dict[str, Any]:
    colour = chart.looks[name].colour
    if point.is_trusted:
        return {"label": name, "fc": colour, "lw": 0}
    return {"label": name, "fc": "none", "ec": colour, "hatch": "////" if point.is_wrong else "...."}


def _figure(chart: Chart, point: Point, previous: float) -> str:
    text = quantity(point.value, chart.metric.unit)
    if not point.is_trusted:
        text += " ✗ wrong" if point.is_wrong else f" ? {point.doubt}"
    return f"{text}, was {quantity(previous, chart.metric.unit)}" if previous else text


def _whisker_end(point: Point) -> float:
    return min(point.high, _LONGEST_WHISKER * point.value) if point.high > point.value else point.value
