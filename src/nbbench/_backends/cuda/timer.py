"""Timing with CUDA events. docs/measuring.md gives the reasons."""

import contextlib
import itertools
import math
import statistics
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import cupy
from cupy.cuda import runtime

from nbbench._backends.cuda.gate import Gate
from nbbench._backends.cuda.module import launcher
from nbbench._backends.cuda.support import Support
from nbbench._backends.protocol import Action, Geometry, Round, Timed
from nbbench._schema import Device

# The driver blocks the host once about 1,000 operations wait behind the gate, and a slot has five or more.
_MOST_SLOTS = 64
_FLOOR_LAUNCHES = 200
_HOST_COST_PER_SLOT_S = 15e-6
# Waiting for the whole device takes this much longer than for our idle stream only if work is left.
_LEFTOVER_WORK_S = 10e-6


class EventTimer:
    """Implements `Timer`."""

    def __init__(self, device: Device, support: Support, stream: Any) -> None:
        self._support = support
        self._stream = stream
        self._gate = Gate(support, stream.ptr)
        self._events = [(runtime.eventCreate(), runtime.eventCreate()) for _ in range(_MOST_SLOTS)]
        self._slots_per_gate = _MOST_SLOTS
        self._l2 = cupy.cuda.Memory(max(device.l2_bytes, 16))
        self._flush("write")
        nothing = launcher(support.functions["nothing"], Geometry((1, 1, 1), (1, 1, 1)), 0)
        self.empty: Timed | None = Timed(nothing, is_kernel=True)
        self.floor = (
            statistics.median(self._replayed(self._captured(nothing, _FLOOR_LAUNCHES), 5)) / _FLOOR_LAUNCHES
        )
        self.sample_overhead = _HOST_COST_PER_SLOT_S + device.l2_bytes / (device.peak_bytes_per_s or math.inf)

    def probe(self, timed: Timed) -> None:
        """Look for work that outlasts our stream. One long wait may be chance, so it takes three."""
        self._slots_per_gate = _MOST_SLOTS
        if not (timed.is_kernel or timed.on_host_clock):
            timed.uses_other_stream = all(self._leaves_work(timed) for _ in range(3))

    def cold(self, slots: Sequence[Timed], flush: str) -> Round:
        """Time the slots behind as few gates as the launch queue allows."""
        times: list[float] = []
        clocks = []
        while len(times) < len(slots):
            waiting = slots[len(times) : len(times) + self._slots_per_gate]
            batch = list(itertools.takewhile(_can_be_gated, waiting))
            if not batch:
                times.append(self._ungated(waiting[0], flush))
            elif (queued := self._queue_and_run(batch, flush)) == len(batch):
                times += [runtime.eventElapsedTime(*pair) * 1e-3 for pair in self._events[:queued]]
                clocks.append(self._gate.clock_hz())
            elif len(batch) > 1:
                self._slots_per_gate = max(queued // 2, 1)
            elif not batch[0].is_kernel:
                batch[0].synchronises = True
                self._slots_per_gate = _MOST_SLOTS
            else:  # Launches block, as under CUDA_LAUNCH_BLOCKING or a debugger.
                times.append(self._ungated(batch[0], flush))
                batch[0].synchronises = batch[0] is not self.empty
        return Round(times, min(filter(math.isfinite, clocks), default=math.nan))

    def hot(self, timed: Timed, count: int) -> float:
        """Replay a graph, or where the variant cannot be captured, queue its launches behind the gate."""
        if not _can_be_gated(timed):
            return math.nan
        try:
            graph = self._captured(timed.run, count)
        except Exception:
            return self._hot_behind_gate(timed.run, count)
        return self._replayed(graph, 1)[0] / count

    def _queue_and_run(self, batch: Sequence[Timed], flush: str) -> int:
        """Return how many slots were queued before the gate timed out."""
        record, stream = runtime.eventRecord, self._stream.ptr
        with self._gate.closed():
            for index, (slot, (start, stop)) in enumerate(zip(batch, self._events, strict=False)):
                if slot.prepare:
                    slot.prepare()
                self._flush(flush)
                record(start, stream)
                before = perf_counter()
                slot.run()
                slot.host_times.append(perf_counter() - before)
                record(stop, stream)
                if not self._gate.holds(index + 1):
                    slot.host_times.pop()
                    return index
        return len(batch)

    def _ungated(self, timed: Timed, flush: str) -> float:
        if timed.prepare:
            timed.prepare()
        self._flush(flush)
        runtime.deviceSynchronize()
        start, stop = self._events[0]
        if not timed.on_host_clock:
            runtime.eventRecord(start, self._stream.ptr)
        before = perf_counter()
        timed.run()
        timed.host_times.append(perf_counter() - before)
        if timed.on_host_clock or timed.uses_other_stream:
            runtime.deviceSynchronize()
        if timed.on_host_clock:
            return perf_counter() - before
        runtime.eventRecord(stop, self._stream.ptr)
        runtime.eventSynchronize(stop)
        return float(runtime.eventElapsedTime(start, stop)) * 1e-3

    def _flush(self, mode: str) -> None:
        if mode == "write":
            runtime.memsetAsync(self._l2.ptr, 0, self._l2.size, self._stream.ptr)
        elif mode == "read":
            count = self._l2.size // 16
            self._support.launch("read_through", count, self._l2.ptr, count, self._l2.ptr)

    def _leaves_work(self, timed: Timed) -> bool:
        if timed.prepare:
            timed.prepare()
        runtime.deviceSynchronize()
        timed.run()
        self._stream.synchronize()
        busy, idle = _device_wait(), _device_wait()
        return busy > 2 * idle + _LEFTOVER_WORK_S

    def _captured(self, run: Action, count: int) -> Any:
        self._stream.begin_capture()
        try:
            for _ in range(count):
                run()
        except Exception:
            with contextlib.suppress(runtime.CUDARuntimeError):
                self._stream.end_capture()
            raise
        return self._stream.end_capture()

    def _replayed(self, graph: Any, repeats: int) -> list[float]:
        # The first replay uploads the graph and warms the cache.
        graph.launch(self._stream)
        return self.cold([Timed(lambda: graph.launch(self._stream), is_kernel=True)] * repeats, "none").times

    def _hot_behind_gate(self, run: Action, count: int) -> float:
        def run_all() -> None:
            for _ in range(count):
                run()

        while count:
            if self._queue_and_run([Timed(run_all, prepare=run)], "none"):
                return float(runtime.eventElapsedTime(*self._events[0])) * 1e-3 / count
            count //= 2
        return math.nan


def _can_be_gated(timed: Timed) -> bool:
    return not (timed.on_host_clock or timed.synchronises or timed.uses_other_stream)


def _device_wait() -> float:
    before = perf_counter()
    runtime.deviceSynchronize()
    return perf_counter() - before
