"""Find out whether the timed stream's two events enclose all of a function's work."""

import statistics
import time
from collections.abc import Sequence

from cupy.cuda import runtime

from nbbench._backends.cuda.context import Context
from nbbench._backends.cuda.gate import Gate
from nbbench._backends.protocol import Action, Recorder
from nbbench._model.record import DEFAULT_STREAM, TIMED_STREAM, Operation

# The gate stays closed this much longer, so that work which does not wait for it starts well ahead.
_LAG_S = 200e-6
_READINGS = 3
# Holding all streams back costs a function that rightly forks and joins one up to 4 µs.
_ALLOWANCE_S, _ALLOWANCE = 5e-6, 0.03


class StreamProbe:
    """Runs a function behind the gate, untimed. `empty` launches an empty kernel."""

    def __init__(self, context: Context, gate: Gate, stream: int, empty: Action) -> None:
        self._context, self._gate, self._stream, self._empty = context, gate, stream, empty
        self._start, self._stop = runtime.eventCreate(), runtime.eventCreate()

    def is_enclosed(self, recorder: Recorder, run: Action, operations: int | None) -> bool:
        """Go by a record, in which the gate stands for the first event and an empty kernel for the second."""

        def behind_gate() -> None:
            with self._gate:
                run()
                self._empty()
                time.sleep(_LAG_S)

        record = recorder.record(behind_gate, operations and operations + 2)
        return _lies_between_markers(record) and self._gate.held

    def seems_enclosed(self, run: Action, prepare: Action, floor: float, tick: float) -> bool:
        """Without a record, compare what the events read on the timed stream, and on all streams."""
        if not self._context.has_events:
            return False
        own, whole = (
            self._span(run, prepare, of_all) - self._span(self._empty, prepare, of_all)
            for of_all in (False, True)
        )
        launches_nothing = own < -floor / 2 - tick
        return not launches_nothing and whole <= own * (1 + _ALLOWANCE) + _ALLOWANCE_S + tick

    def _span(self, run: Action, prepare: Action, of_all_streams: bool) -> float:
        """Return NaN if the gate does not hold."""
        spans = []
        for _ in range(_READINGS):
            prepare()
            with self._gate:
                runtime.eventRecord(self._start, self._stream)
                if of_all_streams:
                    self._context.wait_for(self._start)
                run()
                if of_all_streams:
                    self._context.record(self._stop)
                else:
                    runtime.eventRecord(self._stop, self._stream)
            runtime.deviceSynchronize()
            if not self._gate.held:
                return float("nan")
            spans.append(seconds_between(self._start, self._stop))
        return statistics.median(spans)


def seconds_between(first_event: int, second_event: int) -> float:
    return float(runtime.eventElapsedTime(first_event, second_event)) * 1e-3


def _lies_between_markers(record: Sequence[Operation]) -> bool:
    """The default stream takes turns with the timed one, but events read microseconds more around it."""
    own = [each for each in record if each.stream == TIMED_STREAM]
    if len(own) < 2 or own[-1].symbol != "nothing":
        return False
    gate, last = own[0], own[-1]
    return all(
        each.stream != DEFAULT_STREAM and each.start > gate.end - _LAG_S / 2 and each.end <= last.end
        for each in record
        if each is not gate
    )
