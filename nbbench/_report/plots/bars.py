"""A metric as horizontal bars, for variants and for axes that are not numbers."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nbbench._model.schema import DOUBTFUL_CHECKS
from nbbench._model.text import shorten
from nbbench._report.palette import ALARM, CAUTION, INK, PAPER
from nbbench._report.plots.card import (
    CHARACTER_WIDTH,
    DOUBT_LABEL,
    LITERAL,
    MAX_LABEL,
    REFERENCE_LINE,
    WRONG_LABEL,
    Card,
    legend_for,
    new_card,
    width_of,
)
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.scales import Scale, value_scale
from nbbench._report.rows import axis_values, is_trusted
from nbbench._report.units import quantity, value_labels

_MOST_BARS = 48
_GROUP_HEIGHT = 0.76
# Inches kept free behind the longest bar, for its figure.
_FIGURE_ROOM = 0.85


def draw_bars(chart: Chart) -> Card:
    """Draw a group of bars for each value of the x axis, or a bar for each variant if there is none."""
    metric = chart.metric
    by = chart.facets.shown[0] if chart.facets.shown else "variant"
    bars_in_group = len(chart.looks) if chart.facets.shown else 1
    groups = _groups(chart, by, max(1, _MOST_BARS // bars_in_group))
    labels = [shorten(label, MAX_LABEL) for label in value_labels(groups)]
    if by != "variant":
        labels = [f"{by} = {label}" for label in labels]
    references = [chart.reference(rows) for rows in chart.panels.values()]
    if metric.column == "bytes_per_s" and np.isfinite(references).any():
        peaks = dict.fromkeys(quantity(peak, metric.unit) for peak in references if math.isfinite(peak))
        chart.notes.append(f"The dashed line is the device's peak, {' or '.join(peaks)}.")
    legend = [
        entry
        for entry in legend_for(chart, marker="s", ms=8, lw=0)
        if entry[0] not in (WRONG_LABEL, DOUBT_LABEL)
    ]
    if by == "variant":  # The bars' labels name the variants already.
        legend = legend[len(chart.looks) :]
    card, panels = new_card(
        chart,
        list(chart.panels),
        legend=legend,
        left=0.35 + CHARACTER_WIDTH * max(map(len, labels)),
        panel_height=max(0.6, len(groups) * (0.17 * bars_in_group + 0.18)),
    )
    frames = [chart.rows] if chart.previous is None else [chart.rows, chart.previous]
    width = width_of(panels[0])
    # A bar's length means nothing on a log scale.
    scale = value_scale(
        np.concatenate([references, *(frame[metric.column].to_numpy(float) for frame in frames)]),
        metric.unit,
        log=False,
        most_ticks=max(1, min(6, int((width - _FIGURE_ROOM) / 0.75))),
    )
    scale = replace(scale, high=scale.high / max(0.4, 1 - _FIGURE_ROOM / width))
    places = {value: float(index) for index, value in enumerate(groups)}
    for panel, (title, rows), reference in zip(panels, chart.panels.items(), references, strict=True):
        scale.apply(panel, "x")
        Scale(len(groups) - 0.5, -0.5, False, list(places.values()), labels).apply(panel, "y", grid=False)
        panel.tick_params("y", labelcolor=INK)
        _draw_panel(panel, chart, rows, chart.previous_panels.get(title), by, places)
        if math.isfinite(reference):
            panel.axvline(reference, **REFERENCE_LINE)
    return card


def _groups(chart: Chart, by: str, most: int) -> list[Any]:
    groups = list(chart.looks) if by == "variant" else axis_values(chart.rows)[by]
    if len(groups) <= most:
        return groups
    chart.notes.append(f"The fastest {most} of {len(groups)} values of {by} are shown.")
    ranked = chart.rows.assign(**{"is suspect": ~is_trusted(chart.rows)}).sort_values(
        ["is suspect", "time_s"]
    )
    fastest = set(ranked[by].drop_duplicates().head(most))
    return [group for group in groups if group in fastest]


def _draw_panel(
    panel: Axes,
    chart: Chart,
    rows: pd.DataFrame,
    previous: pd.DataFrame | None,
    by: str,
    places: dict[Any, float],
) -> None:
    names, metric = list(chart.looks), chart.metric
    height = _GROUP_HEIGHT / (1 if by == "variant" else len(names))
    earlier = dict(chart.series(previous))
    for name, all_bars in chart.series(rows):
        bars, colour = all_bars[all_bars[by].isin(places)], chart.looks[name].colour
        offset = 0.0 if by == "variant" else (names.index(name) - (len(names) - 1) / 2) * height
        before = (
            dict(zip(earlier[name][by], earlier[name][metric.column], strict=True)) if name in earlier else {}
        )
        for group, value, low, high, status, check in zip(
            bars[by], bars[metric.column], *metric.interval(bars), bars["status"], bars["check"], strict=True
        ):
            y, text, text_colour = places[group] + offset, quantity(value, metric.unit), INK
            style: dict[str, Any] = {"fc": colour, "lw": 0}
            if status == "wrong":
                text, text_colour = f"{text}  ✗ wrong", ALARM
                style = {"fc": PAPER, "ec": colour, "hatch": "////"}
            elif check in DOUBTFUL_CHECKS:
                text, text_colour = f"{text}  ? {check}", CAUTION
                style = {"fc": PAPER, "ec": colour, "hatch": "...."}
            panel.barh(y, value, 0.9 * height, label=name, **style)
            if group in before:
                panel.barh(y, before[group], 0.9 * height, fill=False, ec=INK, alpha=0.45, ls="--", lw=0.9)
            panel.plot([low, high], [y, y], color=INK, lw=1)
            panel.annotate(
                text,
                (min(np.nanmax([value, high, 0]), 1.1 * max(value, 0)), y),
                xytext=(5, 0),
                textcoords="offset points",
                va="center",
                size=8,
                color=text_colour,
                **LITERAL,
            )
