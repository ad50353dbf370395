"""Arithmetic rate against arithmetic intensity, under the device's two ceilings."""

import math
from typing import Any

import numpy as np
import pandas as pd

from nbbench._report.palette import MUTED, PAPER
from nbbench._report.plots.card import DOUBT_MARK, LITERAL, WRONG_MARK, Card, legend_for, new_card, width_of
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.scales import value_scale
from nbbench._report.rows import is_doubtful
from nbbench._report.units import quantity


def draw_roofline(chart: Chart) -> Card:
    """Draw a point for each row. A ceiling that is not known is left out."""
    peaks = [_peaks(chart, rows) for rows in chart.panels.values()]
    if any(math.isnan(bandwidth) or math.isnan(rate) for bandwidth, rate in peaks):
        chart.notes.append("A ceiling is missing where the device's peak is not known.")
    card, panels = new_card(
        chart,
        list(chart.panels),
        x_label="Arithmetic intensity (FLOP per byte)",
        legend=legend_for(chart, lw=0),
        left=1.15,
    )
    ridges = [factor * rate / bandwidth for bandwidth, rate in peaks for factor in (0.5, 2)]
    x_scale = value_scale(
        [*_intensity(chart.rows), *ridges], "", log=True, most_ticks=max(2, int(width_of(panels[0]) / 0.7))
    )
    roof_x = np.geomspace(x_scale.low, x_scale.high, 200) if x_scale.is_log else np.array([])
    roofs = [np.fmin(bandwidth * roof_x, rate) for bandwidth, rate in peaks]
    y_scale = value_scale(
        np.concatenate([chart.rows["flops_per_s"], *roofs, *(1.5 * roof for roof in roofs)]),
        "FLOP/s",
        log=True,
        most_ticks=5,
    )
    for panel, rows, roof, (bandwidth, rate) in zip(panels, chart.panels.values(), roofs, peaks, strict=True):
        x_scale.apply(panel, "x")
        y_scale.apply(panel, "y")
        panel.plot(roof_x, roof, color=MUTED, lw=1.5)
        ceilings = filter(None, [quantity(bandwidth, "B/s"), quantity(rate, "FLOP/s (float32)")])
        text = "\n".join(f"peak {ceiling}" for ceiling in ceilings)
        panel.text(0.98, 0.04, text, transform=panel.transAxes, ha="right", size=8, color=MUTED, **LITERAL)
        for name, points in chart.series(rows):
            look, wrong = chart.looks[name], points[points["status"] == "wrong"]
            style: dict[str, Any] = {"color": look.colour, "marker": look.marker, "mec": PAPER, "mew": 0.6}
            panel.plot(_intensity(points), points["flops_per_s"], label=name, ls="none", **style)
            panel.plot(_intensity(wrong), wrong["flops_per_s"], **WRONG_MARK)
            doubtful = points[is_doubtful(points)]
            panel.plot(_intensity(doubtful), doubtful["flops_per_s"], **DOUBT_MARK)
    return card


def _intensity(rows: pd.DataFrame) -> "pd.Series[float]":
    return rows["flops_per_s"] / rows["bytes_per_s"]


def _peaks(chart: Chart, rows: pd.DataFrame) -> tuple[float, float]:
    device = chart.device(rows)
    return chart.peak_bandwidth(rows), (device and device.peak_flops_per_s) or math.nan
