"""Timing on a GPU: with events behind the gate, from a record, or else by the host's clock."""

import contextlib
import ctypes
import functools
import math
import os
import statistics
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import cupy
from cupy.cuda import runtime

from nbbench._backends.cuda.context import Context
from nbbench._backends.cuda.cupti.recorder import CuptiRecorder
from nbbench._backends.cuda.gate import Gate, Stamp, clock_hz
from nbbench._backends.cuda.streams import StreamProbe, seconds_between
from nbbench._backends.cuda.support import Support
from nbbench._backends.cuda.watcher import Watcher
from nbbench._backends.protocol import Action, Round, Timed, Watch
from nbbench._model.device import Device
from nbbench._model.errors import NoRecord
from nbbench._model.record import device_time
from nbbench._model.statistics import MOST_CLOCK_CHANGE, tick_of

_FLOOR_LAUNCHES = 200
_HOST_COST_PER_SAMPLE_S = 30e-6
# The system may stall the host once, so only repeated time-outs show that a variant blocks it.
_GATE_ATTEMPTS = 3
_CLOCK_READING_S = 0.25e-3
_STAMPS_AT_AN_END = 8
_RECENT_S = 0.1
_TICK_READINGS = 200
_LONGEST_TICK_SPIN_S = 4e-6


class EventTimer:
    """Implements `Timer`.

    Each sample has the gate to itself, and the host is silent while it runs. To queue the next one meanwhile
    would save a third of its cost, but make it scatter several times as much. In a graph, identical kernels
    read up to 0.2 µs apart.
    """

    finest_precision = 0.0

    def __init__(self, device: Device, support: Support, stream: Any, recorder: CuptiRecorder) -> None:
        self._recorder = recorder
        self._support = support
        self._stream = stream
        self._context = Context()
        self._gate = Gate(support, stream.ptr)
        self._watcher = Watcher(support, stream.ptr)
        self._start, self._stop = runtime.eventCreate(), runtime.eventCreate()
        self._l2 = cupy.cuda.Memory(max(device.l2_bytes, 16))
        self._is_unpinned = False
        self.flush("write")
        self._nothing = support.launcher("nothing")
        self.empty: Timed | None = Timed(self._nothing, is_kernel=True, may_pin=False)
        self.sample_overhead = _HOST_COST_PER_SAMPLE_S + device.l2_bytes / (
            device.peak_bytes_per_s or math.inf
        )
        self.steady_clock_hz = 0.0
        self._last_clock_hz = self._last_clock_time = math.nan
        self.floor = self._floor_clock_hz = 0.0
        self.update_floor(self.watch(_CLOCK_READING_S).clock_hz)
        self.tick = self._measured_tick(device)
        self._streams = StreamProbe(self._context, self._gate, stream.ptr, self._nothing)

    def recent_clock_hz(self) -> float:
        """Return what the gates saw last, if that was only just now."""
        return self._last_clock_hz if perf_counter() - self._last_clock_time < _RECENT_S else math.nan

    def update_floor(self, clock_hz: float) -> None:
        """Time the empty kernel in a graph, unless that was done at about this clock."""
        if math.isclose(clock_hz, self._floor_clock_hz, rel_tol=MOST_CLOCK_CHANGE):
            return
        self._floor_clock_hz = clock_hz
        graph = self._captured(self._nothing, _FLOOR_LAUNCHES)
        self.floor = statistics.median(self._replayed(graph, self._nothing, 5)) / _FLOOR_LAUNCHES

    def watch(self, seconds: float) -> Watch:
        """Run a kernel of one thread."""
        return self._watcher.watch(seconds)

    def probe(self, timed: Timed) -> None:
        """Run it behind the gate, and see where its work goes."""
        if timed.operations == 0:
            timed.timed_by = "host"
        if not timed.is_gated:
            return
        # The system may stall the host once.
        if not (self._is_held(timed) or (not self._gate.held and self._is_held(timed))):
            timed.timed_by = "host" if timed.why_unrecorded else "record"

    def flush(self, mode: str) -> None:
        if mode != "none":
            self._unpin_l2()
        self._evict(mode)

    def cold(self, slots: Sequence[Timed], flush: str) -> Round:
        times: list[float] = []
        stamps: list[Stamp] = []
        delays: list[float] = []
        # To unpin takes a fifth of a short sample's time, so it follows only what may have pinned.
        self._is_unpinned = False
        has_window = self._context.pins_by_window(self._stream.ptr)
        for place, slot in enumerate(slots):
            before = perf_counter()
            time = self._gated_with_retries(slot, flush) if slot.is_gated else None
            if time is not None and not _STAMPS_AT_AN_END <= place < len(slots) - _STAMPS_AT_AN_END:
                stamps.append(self._gate.stamp)
            if time is None and slot.timed_by == "record":
                time = self._recorded(slot, flush)
            times.append(self._on_host_clock(slot, flush) if time is None else time)
            self._is_unpinned = time is not None and not (slot.may_pin or has_window)
            if slot is self.empty:
                delays.append(perf_counter() - before - self.sample_overhead)
        self._is_unpinned = False
        if math.isfinite(seen_hz := clock_hz(stamps)):
            self._last_clock_hz, self._last_clock_time = seen_hz, perf_counter()
        return Round(times, seen_hz, statistics.fmean(delays or [0]))

    def hot(self, timed: Timed, count: int) -> float:
        """Replay a graph. A variant that cannot be captured is queued behind the gate, or recorded."""
        if timed.timed_by == "host":
            return math.nan
        self._unpin_l2()
        if timed.timed_by == "record":
            return self._hot_from_record(timed, count)
        if graph := self._graph_of(timed, count):
            return self._replayed(graph, timed.run, 1)[0] / count
        return self._hot_behind_gate(timed.run, count)

    def back_to_back(self, timed: Timed, count: int) -> Action:
        """Use a graph if the variant can be captured."""
        if timed.is_gated and (graph := self._graph_of(timed, count)):
            return lambda: graph.launch(self._stream)
        return _repeated(timed.run, count)

    def _graph_of(self, timed: Timed, count: int) -> Any:
        # Only a record shows that no work is on the default stream, where it would fail in a capture.
        if not timed.may_capture or (timed.runs_host_code and timed.why_unrecorded):
            return None
        try:
            return self._captured(timed.run, count)
        except Exception:
            _clear_last_errors()
            return None

    def _is_held(self, timed: Timed) -> bool:
        prepare = functools.partial(self._prepare, timed, "write")
        if not timed.why_unrecorded:
            prepare()
            try:
                return self._streams.is_enclosed(self._recorder, timed.run, timed.operations)
            except NoRecord as reason:
                timed.why_unrecorded = str(reason)
        return self._streams.seems_enclosed(timed.run, prepare, self.floor, self.tick)

    def _measured_tick(self, device: Device) -> float:
        """Time spins of many lengths, whose readings fall only on the events' ticks."""
        step = device.clock_hz * _LONGEST_TICK_SPIN_S / _TICK_READINGS
        launches = (self._support.launcher("spin", int(i * step)) for i in range(_TICK_READINGS))
        # They share one `Timed`, so that under a profiler, where no gate can hold, only the first tries one.
        spin = Timed(lambda: next(launches, self._nothing)())
        return tick_of(self.cold([spin] * _TICK_READINGS, "none").times)

    def _gated_with_retries(self, timed: Timed, flush: str) -> float | None:
        for _ in range(_GATE_ATTEMPTS):
            if (time := self._gated(timed, flush)) is not None:
                return time
        if timed is not self.empty:
            timed.timed_by = "record"
        return None

    def _gated(self, timed: Timed, flush: str) -> float | None:
        """Return the time, or `None` if the gate timed out. The flush runs while the host queues the rest."""
        self._prepare(timed, flush)
        with self._gate:
            runtime.eventRecord(self._start, self._stream.ptr)
            before = perf_counter()
            timed.run()
            host_time = perf_counter() - before
            runtime.eventRecord(self._stop, self._stream.ptr)
        if not self._gate.held:
            return None
        timed.host_times.append(host_time)
        return seconds_between(self._start, self._stop)

    def _recorded(self, timed: Timed, flush: str) -> float | None:
        """As with events, take off what an empty kernel reads, and add what it really takes."""

        def run() -> None:
            before = perf_counter()
            timed.run()
            timed.host_times.append(perf_counter() - before)

        self._prepare(timed, flush)
        try:
            record = self._recorder.record(run, timed.operations)
        except NoRecord as reason:
            timed.timed_by, timed.why_unrecorded = "host", str(reason)
            return None
        return max(device_time(record) - self._recorder.empty_time, 0.0) + self.floor

    def _on_host_clock(self, timed: Timed, flush: str) -> float:
        self._prepare(timed, flush)
        runtime.deviceSynchronize()
        before = perf_counter()
        timed.run()
        timed.host_times.append(perf_counter() - before)
        runtime.deviceSynchronize()
        return perf_counter() - before

    def _prepare(self, timed: Timed, flush: str) -> None:
        if timed.prepare:
            timed.prepare()
        if self._is_unpinned and not timed.may_pin:
            self._evict(flush)
        else:
            self.flush(flush)

    def _evict(self, mode: str) -> None:
        if mode == "write":
            runtime.memsetAsync(self._l2.ptr, 0, self._l2.size, self._stream.ptr)
        elif mode == "read":
            count = self._l2.size // 16
            self._support.launch("read_through", count, self._l2.ptr, count, self._l2.ptr)

    def _unpin_l2(self) -> None:
        """Pinned lines, such as those of ``torch.compile``, would outlive any flush."""
        self._stream.synchronize()
        self._context.unpin_l2()

    def _captured(self, run: Action, count: int) -> Any:
        self._stream.begin_capture()
        try:
            _repeated(run, count)()
        except Exception:
            with contextlib.suppress(runtime.CUDARuntimeError):
                self._stream.end_capture()
            raise
        return self._stream.end_capture()

    def _replayed(self, graph: Any, warm_up: Action, repeats: int) -> list[float]:
        graph.upload(self._stream)
        warm_up()
        return self.cold([Timed(lambda: graph.launch(self._stream))] * repeats, "none").times

    def _hot_behind_gate(self, run: Action, count: int) -> float:
        # The launch queue holds about 1,000 operations, and a variant may have many.
        while count:
            if (time := self._gated(Timed(_repeated(run, count), prepare=run), "none")) is not None:
                return time / count
            count //= 2
        return math.nan

    def _hot_from_record(self, timed: Timed, count: int) -> float:
        """Leave between launches the gap that they would have in a graph, as the empty kernel shows it."""
        timed.run()
        try:
            record = self._recorder.record(
                _repeated(timed.run, count), timed.operations and timed.operations * count
            )
        except NoRecord:
            return math.nan
        return device_time(record, max(self.floor - self._recorder.empty_time, 0.0)) / count


def _repeated(run: Action, count: int) -> Action:
    def run_all() -> None:
        for _ in range(count):
            run()

    return run_all


def _clear_last_errors() -> None:
    """A failed capture leaves an error in the runtime that libraries share, for their next call to raise."""
    for major in 12, 13:
        with contextlib.suppress(OSError):
            ctypes.CDLL(f"libcudart.so.{major}", os.RTLD_NOLOAD).cudaGetLastError()
