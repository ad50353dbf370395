"""The raw samples behind each time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nbbench._model.schema import axis_names
from nbbench._model.text import shorten
from nbbench._report.palette import INK
from nbbench._report.plots.card import CHARACTER_WIDTH, MAX_LABEL, Card, new_card, width_of
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.facets import MAX_PANELS
from nbbench._report.plots.scales import Scale, value_scale
from nbbench._report.rows import is_doubtful

_MOST_DOTS = 1000


def draw_distribution(chart: Chart, samples: pd.DataFrame) -> Card:
    """Draw a panel for each state, each on its own scale, with a strip of dots for each variant."""
    states = list(chart.facets.split(chart.rows).items())
    chart.notes.append("Raw times between events, with their median and quartiles.")
    if len(states) > MAX_PANELS:
        chart.notes.append(f"{MAX_PANELS} of {len(states):,} states are shown.")
        states = [states[round(place)] for place in np.linspace(0, len(states) - 1, MAX_PANELS)]
    wrong = set(chart.rows["variant"][chart.rows["status"] == "wrong"])
    if wrong:
        chart.notes.append("✗ marks a variant with wrong results.")
    doubtful = set(chart.rows["variant"][is_doubtful(chart.rows)]) - wrong
    if doubtful:
        chart.notes.append("? marks a variant whose check is weak or differs.")
    marks = dict.fromkeys(wrong, "✗ ") | dict.fromkeys(doubtful, "? ")
    labels = [marks.get(name, "") + shorten(name, MAX_LABEL) for name in chart.looks]
    card, panels = new_card(
        chart,
        [title for title, _ in states],
        left=0.35 + CHARACTER_WIDTH * max(map(len, labels)),
        gap=0.35,
        panel_height=max(0.9, 0.32 * len(labels)),
    )
    keys = [
        name
        for name in ("benchmark", "variant", *axis_names(chart.rows.columns), "device_id")
        if name in samples
    ]
    for panel, (_, rows) in zip(panels, states, strict=True):
        own = samples.merge(rows[keys], on=keys)
        most_ticks = max(2, int(width_of(panel) / 0.8))
        value_scale(own["event_time_s"], "s", from_zero=False, most_ticks=most_ticks).apply(panel, "x")
        Scale(len(labels) - 0.5, -0.5, False, list(range(len(labels))), labels).apply(panel, "y", grid=False)
        panel.tick_params("y", labelcolor=INK)
        for place, (name, look) in enumerate(chart.looks.items()):
            _draw_strip(panel, place, own["event_time_s"][own["variant"] == name].dropna(), look.colour)
    return card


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
    panel.plot([median, median], [place - 0.3, place + 0.3], color=INK, lw=1.6)
