"""The raw samples behind each time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nbbench._model.columns import axis_names
from nbbench._report.labels import short_labels
from nbbench._report.palette import INK
from nbbench._report.plots.card import Card, Spot
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.facets import MAX_PANELS
from nbbench._report.plots.layout import is_leftmost, new_card, width_of
from nbbench._report.plots.points import doubts_among
from nbbench._report.plots.scales import category_scale, value_scale
from nbbench._report.plots.text import MAX_LABEL, text_width

_MOST_DOTS = 1000
# In inches. Beside longer labels, three panels would be too narrow for their titles.
_LONGEST_BESIDE_THREE = 1.2


def draw_distribution(chart: Chart, samples: pd.DataFrame) -> Card:
    """Draw a panel for each state, each on its own scale, with a strip of dots for each variant."""
    states = list(chart.facets.split(chart.points).items())
    chart.notes.append("Raw times between events, with their median and quartiles.")
    if len(states) > MAX_PANELS:
        chart.notes.append(f"{MAX_PANELS} of {len(states):,} states are shown.")
        states = [states[round(place)] for place in np.linspace(0, len(states) - 1, MAX_PANELS)]
    labels = _labels(chart)
    left = 0.25 + max(map(text_width, labels))
    card, panels = new_card(
        chart,
        [title for title, _ in states],
        left=left,
        gap=0.35,
        panel_height=max(0.7, 0.28 * len(labels)),
        most_columns=3 if left < _LONGEST_BESIDE_THREE else 2,
    )
    keys = [
        name
        for name in ("benchmark", "variant", *axis_names(chart.rows.columns), "device_id")
        if name in samples
    ]
    for panel, (_, points) in zip(panels, states, strict=True):
        own = samples.merge(pd.DataFrame([point.row for point in points])[keys], on=keys)
        most_ticks = max(1, int(width_of(panel) / 0.9))
        scale = value_scale(own["event_time_s"], "s", from_zero=False, most_ticks=most_ticks)
        category_scale(labels).apply(panel, "y", grid=False, is_labelled=is_leftmost(panel, panels))
        if own.empty:
            panel.set_xticks([])
            panel.text(0.5, 0.5, "No samples", transform=panel.transAxes, ha="center", color=INK)
            continue
        scale.apply(panel, "x")
        for name, (point, *_) in chart.series(points).items():
            place = list(chart.looks).index(name)
            _draw_strip(
                panel, place, own["event_time_s"][own["variant"] == name].dropna(), chart.looks[name].colour
            )
            card.spots[panel].append(
                Spot(point.description, scale.low, place - 0.5, scale.high - scale.low, 1)
            )
    return card


def _labels(chart: Chart) -> list[str]:
    """Name each variant, with a mark and a note for those that are suspect."""
    wrong = {point.row["variant"] for point in chart.points if point.is_wrong}
    if wrong:
        chart.notes.append("✗ marks a variant with wrong results.")
    doubtful = {point.row["variant"] for point in chart.points if point.doubt} - wrong
    if doubtful:
        chart.notes.append(f"? marks a variant in doubt: {doubts_among(chart.points)}.")
    marks = dict.fromkeys(wrong, "✗ ") | dict.fromkeys(doubtful, "? ")
    labels = short_labels(chart.looks, MAX_LABEL)
    return [marks.get(name, "") + label for name, label in zip(chart.looks, labels, strict=True)]


def _draw_strip(panel: Axes, place: int, times: "pd.Series[float]", colour: str) -> None:
    if times.empty:
        return
    ordered = np.sort(times)
    # Evenly spaced ranks keep the shape, and both extremes.
    dots = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), _MOST_DOTS)).round().astype(int)]
    jitter = np.random.default_rng(0).uniform(-0.28, 0.28, len(dots))
    panel.plot(dots, place + jitter, "o", color=colour, ms=3.5, mew=0, alpha=0.55)
    low, median, high = np.quantile(ordered, [0.25, 0.5, 0.75])
    panel.plot([low, high], [place, place], color=INK, lw=1.2)
    panel.plot([median, median], [place - 0.35, place + 0.35], color=INK, lw=1.6)
