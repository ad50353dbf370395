"""A metric along a numeric axis, with interval bands."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nbbench._report.palette import MUTED, PAPER
from nbbench._report.plots.card import (
    DOUBT_MARK,
    LITERAL,
    PREVIOUS_LINE,
    REFERENCE_LINE,
    WRONG_MARK,
    Card,
    legend_for,
    new_card,
    width_of,
)
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.scales import sweep_scale, value_scale
from nbbench._report.rows import axis_values, is_doubtful, is_trusted
from nbbench._report.units import quantity

_MOST_MARKERS = 40


def draw_lines(chart: Chart) -> Card:
    """Draw one line for each series, and the earlier revision faintly behind it."""
    (x,), metric = chart.facets.shown, chart.metric
    references = [chart.reference(rows) for rows in chart.panels.values()]
    card, panels = new_card(chart, list(chart.panels), x_label=x, legend=legend_for(chart))
    frames = [chart.rows] if chart.previous is None else [chart.rows, chart.previous]
    x_scale = sweep_scale(axis_values(chart.rows)[x], width_of(panels[0]))
    y_scale = value_scale(
        np.concatenate([references, *(frame[metric.column].to_numpy(float) for frame in frames)]),
        metric.unit,
        # How near a rate comes to the peak is lost on a log scale.
        log=False if metric.is_rate else None,
        most_ticks=6 if len(panels) <= 3 else 4,
    )
    for panel, (title, rows), reference in zip(panels, chart.panels.items(), references, strict=True):
        x_scale.apply(panel, "x", grid=False)
        y_scale.apply(panel, "y")
        for name, earlier in chart.series(chart.previous_panels.get(title)):
            points = earlier.sort_values(x)
            style = {**PREVIOUS_LINE, "marker": "_" if len(points) == 1 else ""}
            panel.plot(points[x], points[metric.column], color=chart.looks[name].colour, **style)
        for name, points in chart.series(rows):
            _draw_series(panel, chart, name, points.sort_values(x))
        if math.isfinite(reference):
            _draw_reference(panel, chart, reference)
    return card


def _draw_series(panel: Axes, chart: Chart, name: str, points: pd.DataFrame) -> None:
    look = chart.looks[name]
    x, y = points[chart.facets.shown[0]].to_numpy(float), points[chart.metric.column].to_numpy(float)
    low, high = (end.to_numpy(float) for end in chart.metric.interval(points))
    wrong = (points["status"] == "wrong").to_numpy()
    weight = 1 if len(chart.panels) <= 2 else 0.75
    panel.fill_between(x, low, high, color=look.colour, alpha=0.16, lw=0)
    panel.plot(
        x,
        y,
        label=name,
        color=look.colour,
        lw=1.8 * weight,
        ls="-" if is_trusted(points).any() else ":",
        marker=look.marker if len(x) <= _MOST_MARKERS else "",
        ms=5.5 * weight,
        mec=PAPER,
        mew=0.7 * weight,
    )
    if wrong.any():
        (marks,) = panel.plot(x[wrong], y[wrong], **WRONG_MARK)
        marks.set(ms=8 * weight**2, mew=1.8 * weight)
    if (doubtful := is_doubtful(points).to_numpy()).any():
        panel.plot(x[doubtful], y[doubtful], **DOUBT_MARK)


def _draw_reference(panel: Axes, chart: Chart, level: float) -> None:
    panel.axhline(level, **REFERENCE_LINE)
    if chart.metric.column != "speedup":
        panel.annotate(
            f"peak {quantity(level, chart.metric.unit)}",
            (0.01, level),
            xycoords=("axes fraction", "data"),
            xytext=(0, 3),
            textcoords="offset points",
            color=MUTED,
            size=8,
            **LITERAL,
        )
