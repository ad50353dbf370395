"""Arithmetic rate against arithmetic intensity, under the device's ceilings."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nbbench._model.arithmetic import FLOAT32, peak_rates
from nbbench._report.palette import INK
from nbbench._report.plots.card import LITERAL, Card, Spot
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.layout import is_leftmost, new_card, width_of
from nbbench._report.plots.legend import DOUBT_MARK, WRONG_MARK, series_entries, suspect_entries
from nbbench._report.plots.points import Point
from nbbench._report.plots.scales import value_scale
from nbbench._report.units import quantity


def draw_roofline(chart: Chart) -> Card:
    """Draw a point for each row. A ceiling that is not known is left out."""
    peaks = [_peaks(chart, points) for points in chart.panels.values()]
    if any(math.isnan(bandwidth) or math.isnan(rate) for bandwidth, rate in peaks):
        chart.notes.append("A ceiling is missing where the device's peak is not known.")
    card, panels = new_card(
        chart,
        list(chart.panels),
        x_label="Arithmetic intensity (FLOP per byte)",
        legend=series_entries(chart, lw=0, mfc="none") + suspect_entries(chart),
        left=1.05,
    )
    tensor_peaks = [_tensor_peaks(chart, points) for points in chart.panels.values()]
    ridges = [factor * rate / bandwidth for bandwidth, rate in peaks for factor in (0.5, 2)]
    for (bandwidth, _), more in zip(peaks, tensor_peaks, strict=True):
        # These lines must be long enough for their names.
        ridges += [6 * rate / bandwidth for rate in more.values()]
    x_scale = value_scale(
        [*map(_intensity, chart.points), *ridges],
        "",
        log=True,
        most_ticks=max(2, int(width_of(panels[0]) / 0.7)),
    )
    roof_x = np.geomspace(x_scale.low, x_scale.high, 200) if x_scale.is_log else np.array([])
    roofs = [np.fmin(bandwidth * roof_x, rate) for bandwidth, rate in peaks]
    highest = [1.5 * rate for more in tensor_peaks for rate in more.values()]
    y_scale = value_scale(
        np.concatenate([chart.rows["flops_per_s"], *roofs, *(1.5 * roof for roof in roofs), highest]),
        "FLOP/s",
        log=True,
        most_ticks=5,
    )
    for panel, points, roof, (bandwidth, rate), more in zip(
        panels, chart.panels.values(), roofs, peaks, tensor_peaks, strict=True
    ):
        x_scale.apply(panel, "x")
        y_scale.apply(panel, "y", is_labelled=is_leftmost(panel, panels))
        panel.plot(roof_x, roof, color=INK, lw=1.5)
        for each in more.values():
            panel.plot(roof_x, np.fmin(bandwidth * roof_x, each), color=INK, lw=0.8, ls="--")
        _name_ceilings(panel, bandwidth, {FLOAT32: rate} | more)
        for number, (name, own) in enumerate(chart.series(points).items()):
            look = chart.looks[name]
            # Hollow and in several sizes, so that variants with the same figures do not hide each other.
            size = 5 + 2 * (number % 4)
            panel.plot(
                *_places(own),
                label=name,
                ls="none",
                color=look.colour,
                marker=look.marker,
                ms=size,
                mfc="none",
            )
        panel.plot(*_places([point for point in points if point.is_wrong]), **WRONG_MARK)
        panel.plot(*_places([point for point in points if point.doubt]), **DOUBT_MARK)
        card.spots[panel] = [Spot(point.description, _intensity(point), point.value) for point in points]
    return card


def _name_ceilings(panel: Axes, bandwidth: float, rates: Mapping[str, float]) -> None:
    look: dict[str, Any] = {"size": 8, "color": INK, **LITERAL}
    if not math.isnan(bandwidth):
        panel.text(
            0.02, 0.96, f"peak {quantity(bandwidth, 'B/s')}", transform=panel.transAxes, va="top", **look
        )
    for kind, rate in rates.items():
        if not math.isnan(rate):
            text = f"peak {quantity(rate, f'FLOP/s ({kind})')}"
            panel.text(
                0.99, rate, text, transform=panel.get_yaxis_transform(), ha="right", va="bottom", **look
            )


def _intensity(point: Point) -> float:
    return float(point.value / (point.row["bytes_per_s"] or math.nan))


def _places(points: Sequence[Point]) -> tuple[list[float], list[float]]:
    return list(map(_intensity, points)), [point.value for point in points]


def _tensor_peaks(chart: Chart, points: Sequence[Point]) -> dict[str, float]:
    """They matter only if a point lies where the float32 peak, and not the bandwidth, would bound it."""
    device, (bandwidth, rate) = chart.device(points), _peaks(chart, points)
    if not device or not any(_intensity(point) * bandwidth > rate for point in points):
        return {}
    return {kind: peak for kind, peak in peak_rates(device).items() if peak > rate}


def _peaks(chart: Chart, points: Sequence[Point]) -> tuple[float, float]:
    device = chart.device(points)
    return chart.peak_bandwidth(points), (device and device.peak_flops_per_s) or math.nan
