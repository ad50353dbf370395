"""Bring a card that has been idle back to its working clock, by keeping it busy."""

import math
from collections.abc import Callable

from nbbench._backends.protocol import Timer

_GLANCE_S = 0.25e-3
_STEP_S = 0.005
# The clock is steady once it has not risen for this long. A card may take a while to start rising,
# so it must also be near the clock that is expected of it.
_STEADY_S = 0.1
_SAME_CLOCK = 0.01
_NEAR_CLOCK = 0.9
_LONGEST_S = 2.0


def warm_up(timer: Timer, peak_hz: float, announce: Callable[[], None]) -> None:
    """Return at once if the clock is what it was when last steady, and else once it is steady again."""
    expected_hz = timer.steady_clock_hz or peak_hz
    if not expected_hz or math.isclose(timer.recent_clock_hz(), timer.steady_clock_hz, rel_tol=_SAME_CLOCK):
        return
    announce()
    clock_hz = timer.watch(_GLANCE_S).clock_hz
    highest_hz = elapsed = last_rise = 0.0
    while not math.isclose(clock_hz, timer.steady_clock_hz, rel_tol=_SAME_CLOCK):
        if clock_hz > highest_hz * (1 + _SAME_CLOCK):
            highest_hz, last_rise = clock_hz, elapsed
        has_levelled = elapsed - last_rise >= _STEADY_S
        if elapsed >= _LONGEST_S or (has_levelled and clock_hz >= _NEAR_CLOCK * expected_hz):
            if has_levelled and clock_hz > 0:
                timer.steady_clock_hz = clock_hz
            timer.update_floor(clock_hz)
            return
        announce()
        watch = timer.watch(_STEP_S)
        clock_hz, elapsed = watch.clock_hz, elapsed + watch.seconds
