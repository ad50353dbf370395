"""Find a function's work that the timed stream's two events would not enclose."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

from cupy.cuda import runtime

from nbbench._backends.cuda.context import Context
from nbbench._backends.cuda.gate import Gate
from nbbench._backends.protocol import Action

# One odd reading may be chance, so each sign must show every time.
_ATTEMPTS = 4
# Waiting for the whole device takes this much longer than usual only if work is left.
_LONGER_WAIT_S = 10e-6
_LONGER_TAIL_S = 1.5e-6
# Holding all streams back costs a function that rightly forks and joins one up to 4 µs.
_LATER_END_S = 6e-6
_LATER_END = 0.03


class _Spans(NamedTuple):
    """The time until the timed stream was done, and from then until all streams were."""

    own: float
    tail: float


class StreamProbe:
    """Runs a function a few times, untimed, to see where its work goes."""

    def __init__(self, context: Context, gate: Gate, stream: int, empty: Action, tick: float) -> None:
        self._context = context
        self._gate = gate
        self._stream = stream
        self._empty = empty
        self._tick = tick
        self._start, self._stop, self._end = (runtime.eventCreate() for _ in range(3))

    def escapes(self, run: Action, prepare: Callable[[], None]) -> bool:
        """Tell whether some of its work would start before the first event, or end after the second."""
        if all(self._leaves_much(run, prepare) for _ in range(_ATTEMPTS)):
            return True
        return self._context.has_events and self._escapes_briefly(run, prepare)

    def _leaves_much(self, run: Action, prepare: Callable[[], None]) -> bool:
        """Go by the host's clock, which works with any driver, and with a function that synchronises."""
        prepare()
        runtime.deviceSynchronize()
        run()
        runtime.streamSynchronize(self._stream)
        busy, idle = _device_wait(), _device_wait()
        return busy > 2 * idle + _LONGER_WAIT_S

    def _escapes_briefly(self, run: Action, prepare: Callable[[], None]) -> bool:
        """Compare an ordinary sample with one in which every stream waits for the first event."""
        ends_late = starts_early = True
        longest_plain, shortest_held = 0.0, math.inf
        for _ in range(_ATTEMPTS):
            # The usual tail grows with the number of streams that exist.
            usual = self._spans(self._empty, holds_all=True)
            prepare()
            held = self._spans(run, holds_all=True)
            if usual is None or held is None:
                return False
            prepare()
            if (plain := self._spans(run, holds_all=False)) is None:
                return False
            longest_plain, shortest_held = max(longest_plain, plain.own), min(shortest_held, held.own)
            ends_late &= held.tail > usual.tail + _LONGER_TAIL_S + self._tick
            starts_early &= shortest_held > longest_plain * (1 + _LATER_END) + _LATER_END_S + self._tick
            if not (ends_late or starts_early):
                return False
        return True

    def _spans(self, run: Action, holds_all: bool) -> _Spans | None:
        """Return `None` if the gate timed out."""
        with self._gate:
            runtime.eventRecord(self._start, self._stream)
            if holds_all:
                self._context.wait_for(self._start)
            run()
            runtime.eventRecord(self._stop, self._stream)
            self._context.record(self._end)
        runtime.eventSynchronize(self._end)
        if not self._gate.held:
            return None
        return _Spans(seconds_between(self._start, self._stop), seconds_between(self._stop, self._end))


def seconds_between(first_event: int, second_event: int) -> float:
    """Return the time between two events that are done."""
    return float(runtime.eventElapsedTime(first_event, second_event)) * 1e-3


def _device_wait() -> float:
    before = perf_counter()
    runtime.deviceSynchronize()
    return perf_counter() - before
