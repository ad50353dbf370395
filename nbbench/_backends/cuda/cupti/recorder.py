"""Record one call, from every stream and thread of the process."""

import contextlib
import threading
import time
from functools import cached_property

from cupy.cuda import runtime

from nbbench._backends.cuda.cupti.activity import Activity, Collector, stream_id
from nbbench._backends.cuda.cupti.inspection import Inspector
from nbbench._backends.protocol import Action
from nbbench._model.errors import NoRecord
from nbbench._model.record import DEFAULT_STREAM, TIMED_STREAM, Operation

# A thread may launch after the call has returned. These are the waits for a thread that the call has
# started, for work that is known to come, and for any other.
_NEW_THREAD_S, _EXPECTED_S, _UNEXPECTED_S = 1.0, 0.01, 0.001
_PAUSE_S = 1e-4


class CuptiRecorder:
    """Implements `Recorder`. It loads CUPTI only when it is first used. `marker` launches an empty kernel."""

    def __init__(self, device_id: int, stream: int, marker: Action) -> None:
        self._stream, self._marker = stream, marker
        self._collector, self._inspector = Collector(), Inspector(device_id)
        # What the empty kernel read in the last record.
        self.empty_time = 0.0

    def record(
        self, run: Action, expected: int | None = None, *, inspects: bool = False, keeps_images: bool = False
    ) -> list[Operation]:
        runtime.deviceSynchronize()
        with self._collector.collecting() as found, contextlib.ExitStack() as contexts:
            codes = contexts.enter_context(self._inspector.inspecting(keeps_images)) if inspects else {}
            # Without it, a CUPTI that is silent would look like a call that launches nothing.
            self._marker()
            runtime.streamSynchronize(self._stream)
            threads = set(threading.enumerate())
            run()
            for thread in set(threading.enumerate()) - threads:
                with contextlib.suppress(RuntimeError):  # One that Python has not started.
                    thread.join(_NEW_THREAD_S)
            self._wait(found, expected)
        found.sort(key=lambda each: each.start)
        if not found or found[0].operation.symbol != "nothing":
            raise NoRecord("CUPTI is silent, as it is under another profiler")
        (marker, *activities), tick = found, self._collector.tick
        self.empty_time = (marker.end - marker.start) * tick
        return [
            each.operation._replace(
                start=(each.start - activities[0].start) * tick,
                time=(each.end - each.start) * tick,
                stream=self._known_streams.get(each.operation.stream, each.operation.stream),
                code=codes.get(each.correlation),
            )
            for each in activities
        ]

    @cached_property
    def _known_streams(self) -> dict[int, int]:
        return {stream_id(self._stream): TIMED_STREAM, stream_id(0): DEFAULT_STREAM}

    def _wait(self, found: list[Activity], expected: int | None) -> None:
        deadline = 0.0
        while True:
            runtime.deviceSynchronize()
            self._collector.flush()
            now = time.perf_counter()
            deadline = deadline or now + (_UNEXPECTED_S if expected is None else _EXPECTED_S)
            if now > deadline or (expected is not None and len(found) > expected):
                return
            time.sleep(_PAUSE_S)
