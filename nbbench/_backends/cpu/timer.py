"""Timing with the host's clock."""

import math
from collections.abc import Sequence
from time import perf_counter

from nbbench._backends.protocol import Action, Round, Timed, Watch


class HostTimer:
    """Implements `Timer`. A launch on the CPU returns when it is done, and no cache is flushed."""

    empty: Timed | None = None
    floor = 0.0
    sample_overhead = 5e-6
    tick = 0.0
    # An emulated time is only a rough guide.
    finest_precision = 0.1
    steady_clock_hz = 0.0

    def recent_clock_hz(self) -> float:
        """Return NaN, since the clock is not known."""
        return math.nan

    def update_floor(self, clock_hz: float) -> None:
        """Do nothing, since nothing is subtracted."""

    def watch(self, seconds: float) -> Watch:
        """Watch nothing, since emulated times get no verdict anyway."""
        return Watch(0.0)

    def probe(self, timed: Timed) -> None:
        """Do nothing, since there are no streams."""

    def flush(self, mode: str) -> None:
        """Do nothing, since no cache is flushed."""

    def cold(self, slots: Sequence[Timed], flush: str) -> Round:
        times = []
        for slot in slots:
            if slot.prepare:
                slot.prepare()
            times.append(_per_call(slot, 1))
        return Round(times)

    def hot(self, timed: Timed, count: int) -> float:
        """Time `count` calls in a row. As on a GPU, an untimed one comes first."""
        timed.run()
        return _per_call(timed, count)

    def back_to_back(self, timed: Timed, count: int) -> Action:
        return lambda: _per_call(timed, count)


def _per_call(timed: Timed, count: int) -> float:
    start = perf_counter()
    for _ in range(count):
        timed.run()
    return (perf_counter() - start) / count
