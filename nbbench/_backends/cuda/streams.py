"""Find a function's work that the timed stream's two events would not enclose."""

import math
from time import perf_counter
from typing import NamedTuple

from cupy.cuda import runtime

from nbbench._backends.cuda.context import Context
from nbbench._backends.cuda.gate import Gate
from nbbench._backends.protocol import Action

# One odd reading may be chance, so each sign must show every time.
_ATTEMPTS = 4
# Waiting for all streams takes this much longer than usual only if work is left.
_LONGER_TAIL_S = 1.5e-6
_LONGER_TAIL = 0.005
# Likewise where the function ran ungated, and readings are rougher.
_LEFT_OVER_S = 10e-6
# Holding all streams back costs a function that rightly forks and joins one up to 4 µs.
_LATER_END_S = 6e-6
_LATER_END = 0.03


class _GateTimedOut(Exception):
    """The host did not get to open the gate in time."""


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

    def escapes(self, run: Action, prepare: Action) -> bool:
        """Tell whether some of its work would start before the first event, or end after the second."""
        if not self._context.has_events:
            return all(self._keeps_host_waiting(run, prepare) for _ in range(_ATTEMPTS))
        try:
            return self._escapes_behind_gate(run, prepare)
        except _GateTimedOut:
            signs = self._waits_for_other_stream, self._leaves_work
            return any(all(shows(run, prepare) for _ in range(_ATTEMPTS)) for shows in signs)

    def _escapes_behind_gate(self, run: Action, prepare: Action) -> bool:
        """Compare an ordinary sample with one in which every stream waits for the first event."""
        ends_late = starts_early = True
        longest_plain, shortest_held = 0.0, math.inf
        for _ in range(_ATTEMPTS):
            # The usual tail grows with the number of streams that exist.
            usual = self._spans(self._empty, holds_all=True)
            prepare()
            held = self._spans(run, holds_all=True)
            prepare()
            plain = self._spans(run, holds_all=False)
            longest_plain, shortest_held = max(longest_plain, plain.own), min(shortest_held, held.own)
            ends_late &= held.tail > usual.tail + held.own * _LONGER_TAIL + _LONGER_TAIL_S + self._tick
            starts_early &= shortest_held > longest_plain * (1 + _LATER_END) + _LATER_END_S + self._tick
            if not (ends_late or starts_early):
                return False
        return True

    def _waits_for_other_stream(self, run: Action, prepare: Action) -> bool:
        """That work would be over before the gate opens. The host blocks only if all streams are held."""
        return self._fits_behind_gate(run, prepare, False) and not self._fits_behind_gate(run, prepare, True)

    def _fits_behind_gate(self, run: Action, prepare: Action, holds_all: bool) -> bool:
        prepare()
        try:
            self._spans(run, holds_all)
        except _GateTimedOut:
            return False
        return True

    def _leaves_work(self, run: Action, prepare: Action) -> bool:
        """A function that synchronises cannot run behind the gate, so look only at what it leaves running."""
        prepare()
        run()
        try:
            return self._spans(self._empty, holds_all=False).tail > _LEFT_OVER_S
        except _GateTimedOut:
            return False

    def _keeps_host_waiting(self, run: Action, prepare: Action) -> bool:
        """Go by the host's clock, which works with any driver."""
        prepare()
        runtime.deviceSynchronize()
        before = perf_counter()
        run()
        runtime.streamSynchronize(self._stream)
        duration = perf_counter() - before
        busy, idle = _device_wait(), _device_wait()
        # After a long wait, the host's next call is slow.
        return busy > 2 * idle + _LEFT_OVER_S + duration * _LATER_END

    def _spans(self, run: Action, holds_all: bool) -> _Spans:
        with self._gate:
            runtime.eventRecord(self._start, self._stream)
            if holds_all:
                self._context.wait_for(self._start)
            run()
            runtime.eventRecord(self._stop, self._stream)
            self._context.record(self._end)
        runtime.eventSynchronize(self._end)
        if not self._gate.held:
            raise _GateTimedOut
        return _Spans(seconds_between(self._start, self._stop), seconds_between(self._stop, self._end))


def seconds_between(first_event: int, second_event: int) -> float:
    return float(runtime.eventElapsedTime(first_event, second_event)) * 1e-3


def _device_wait() -> float:
    before = perf_counter()
    runtime.deviceSynchronize()
    return perf_counter() - before
