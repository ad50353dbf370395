"""Limits and ticks. They are chosen here because matplotlib's log ticks are slow and hard to read."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from nbbench._report.palette import GRID
from nbbench._report.plots.card import LITERAL
from nbbench._report.plots.text import CHARACTER_WIDTH
from nbbench._report.units import is_power_of_two, quantity, value_labels

# Values that span more than this factor get a log scale.
_LOG_SPAN = 12
_GRID_LINES: dict[str, Any] = {"colors": GRID, "alpha": 0.2, "lw": 0.8, "zorder": 0.5}


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    is_log: bool
    ticks: list[float]
    labels: list[str]

    def apply(
        self, panel: Axes, side: Literal["x", "y"], *, grid: bool = True, is_labelled: bool = True
    ) -> None:
        """Put this scale on a panel, before anything is drawn in it."""
        axis = panel.xaxis if side == "x" else panel.yaxis
        if self.is_log:
            panel.set(**{f"{side}scale": "log"})
            axis.set_minor_locator(NullLocator())
        # Ticks are slow to make and to draw, so a panel has them only for their labels.
        if is_labelled:
            axis.set_ticks(self.ticks, self.labels, **LITERAL)
        else:
            axis.set_visible(False)
        if grid:
            lines = [[(tick, 0), (tick, 1)] if side == "x" else [(0, tick), (1, tick)] for tick in self.ticks]
            transform = panel.get_xaxis_transform() if side == "x" else panel.get_yaxis_transform()
            panel.add_collection(LineCollection(lines, transform=transform, **_GRID_LINES), autolim=False)
        panel.set(**{f"{side}lim": (self.low, self.high)})

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1."""
        if self.is_log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def value_at(self, share: float) -> float:
        """Return the value that lies so far along the axis."""
        if self.is_log:
            return self.low * math.pow(self.high / self.low, share)
        return self.low + share * (self.high - self.low)


def category_scale(labels: list[str]) -> Scale:
    """Return a scale that runs down through `labels`."""
    return Scale(len(labels) - 0.5, -0.5, False, list(range(len(labels))), labels)


def value_scale(
    values: ArrayLike, unit: str, *, log: bool | None = None, from_zero: bool = True, most_ticks: int = 6
) -> Scale:
    """Return a scale for measured `values`: logarithmic if they span widely, unless `log` decides."""
    finite = np.asarray(values, dtype=float)
    finite = finite[np.isfinite(finite)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (1.0, 1.0)
    is_log = low > 0 and (high / low > _LOG_SPAN if log is None else log)
    if is_log:
        margin = max((high / low) ** 0.06, 1.6 if high / low < 4 else 1.15)
        low, high = low / margin, high * margin
        ticks = _log_ticks(low, high, most_ticks)
    else:
        if from_zero:
            low, high = min(low, 0), max(high, 0)
        pad = 0.08 * (high - low) or 0.05 * abs(high) or 1
        low, high = low - pad if low else 0, high + pad
        are_counts = unit in ("", "B") and bool((finite == finite.round()).all())
        found = MaxNLocator(most_ticks, steps=[1, 2, 5, 10], integer=are_counts).tick_values(low, high)
        ticks = [float(tick) for tick in found if low <= tick <= high]
    return Scale(low, high, is_log, ticks, [quantity(tick, unit, short=True) for tick in ticks])


def sweep_scale(values: list[Any], width: float) -> Scale:
    """Return a scale with ticks at an axis's sorted `values`, as many as fit in `width` inches."""
    first, last = values[0], values[-1]
    steps = np.diff(values)
    is_even = len(values) > 2 and bool(np.allclose(steps, steps[0]))
    is_log = first > 0 and not is_even and (last / first > _LOG_SPAN or all(map(is_power_of_two, values)))
    places = np.log(values) if is_log else np.array(values, dtype=float)
    span = float(places[-1] - places[0]) or 1.0
    room = span * (max(map(len, value_labels(values))) + 2) * CHARACTER_WIDTH / width
    kept = [0]
    for index, place in enumerate(places):
        if place - places[kept[-1]] >= room:
            kept.append(index)
    low, high = places[0] - 0.04 * span, places[-1] + 0.04 * span
    if is_log:
        low, high = math.exp(low), math.exp(high)
    ticks = [values[index] for index in kept]
    return Scale(low, high, is_log, ticks, value_labels(ticks))


def _log_ticks(low: float, high: float, most: int) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for multiples in ((1, 2, 5), (1, 3), (1,)):
        ticks = [each * 10.0**power for power in decades for each in multiples]
        ticks = [tick for tick in ticks if low <= tick <= high]
        if len(ticks) <= most + 1:
            return ticks
    return ticks[:: math.ceil(len(ticks) / most)]
