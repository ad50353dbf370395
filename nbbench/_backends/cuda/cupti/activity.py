"""Collect CUPTI's records of kernels, copies and fills."""

import contextlib
import ctypes
import struct
import time
from collections.abc import Iterator
from ctypes import CFUNCTYPE, POINTER, byref, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

from nbbench._backends.compiling.mangling import demangled
from nbbench._backends.cuda.cupti.library import call, cupti
from nbbench._model.record import Operation

_COPY, _FILL, _KERNEL, _PEER_COPY = _KINDS = 1, 2, 10, 22
_FORCED = 1
_BUFFER_WORDS = 1 << 14
# The records' leading fields, which are the same from CUDA 12.0 to 13.5.
KERNEL_LAYOUT = struct.Struct("<6xH8x2Q16xI8i8xI8xQ")
MEMORY_LAYOUT = struct.Struct("<4xB3x3Q8xI")
_COPIES = {1: "copy to the GPU", 2: "copy to the host", 10: "copy to another GPU"}
_CALIBRATION_S = 0.02
_SAME_RATE = 0.05


class Activity(NamedTuple):
    """An operation whose times are still to be set, in the ticks of CUPTI's clock."""

    start: int
    end: int
    operation: Operation
    correlation: int = 0


class Collector:
    """A process needs only one, and must keep it, since CUPTI keeps its callbacks."""

    def __init__(self) -> None:
        self._found: list[Activity] = []
        self._buffers: dict[int, Any] = {}
        self._callbacks = (
            CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))(self._give_buffer),
            CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)(self._take_buffer),
        )
        # PyTorch's profiler makes CUPTI count the processor's cycles instead, for good.
        self.tick = 1e-9

    @contextlib.contextmanager
    def collecting(self) -> Iterator[list[Activity]]:
        """Yield a list, which gains the finished operations at each `flush` and at the end."""
        self._found = []
        # Each time, since another profiler may have put its own in their place.
        call("cuptiActivityRegisterCallbacks", *self._callbacks)
        try:
            for kind in _KINDS:
                call("cuptiActivityEnable", kind)
            first = _clocks()
            yield self._found
            if abs(_tick_since(first) / self.tick - 1) > _SAME_RATE:
                self._calibrate()
        finally:
            for kind in _KINDS:
                cupti().cuptiActivityDisable(kind)
            cupti().cuptiActivityFlushAll(_FORCED)

    def flush(self) -> None:
        call("cuptiActivityFlushAll", 0)

    def _calibrate(self) -> None:
        first = _clocks()
        time.sleep(_CALIBRATION_S)
        self.tick = _tick_since(first)

    def _give_buffer(self, address: Any, size: Any, most_records: Any) -> None:
        buffer = (c_uint64 * _BUFFER_WORDS)()
        self._buffers[ctypes.addressof(buffer)] = buffer
        address[0], size[0], most_records[0] = ctypes.addressof(buffer), ctypes.sizeof(buffer), 0

    def _take_buffer(self, context: int, stream: int, address: int, size: int, used: int) -> None:
        record, next_record = c_void_p(), cupti().cuptiActivityGetNextRecord
        while not next_record(c_void_p(address), c_size_t(used), byref(record)):
            # One that had not finished has no times.
            if (activity := _read(record.value or 0)) and activity.end:
                self._found.append(activity)
        self._buffers.pop(address, None)


def stream_id(stream: int) -> int:
    """Return the number that a stream of the current context has in the records."""
    context, number = c_void_p(), c_uint32()
    ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(byref(context))
    call("cuptiGetStreamIdEx", context, c_void_p(stream), 0, byref(number))
    return number.value


def _read(address: int) -> Activity | None:
    kind = c_uint32.from_address(address).value
    if kind == _KERNEL:
        fields = KERNEL_LAYOUT.unpack(ctypes.string_at(address, KERNEL_LAYOUT.size))
        registers, start, end, stream, *shape, static, dynamic, correlation, name = fields
        symbol = ctypes.string_at(name).decode() if name else "kernel"
        grid, block = tuple(shape[:3]), tuple(shape[3:])
        kernel = Operation(
            demangled(symbol), "kernel", 0, 0, stream, grid, block, registers, static + dynamic
        )
        return Activity(start, end, kernel._replace(symbol=symbol), correlation)
    if kind not in _KINDS:
        return None
    direction, size, start, end, stream = MEMORY_LAYOUT.unpack(ctypes.string_at(address, MEMORY_LAYOUT.size))
    if kind == _FILL:
        return Activity(start, end, Operation("fill", "fill", 0, 0, stream, size=size))
    return Activity(start, end, Operation(_COPIES.get(direction, "copy"), "copy", 0, 0, stream, size=size))


def _clocks() -> tuple[float, int]:
    """Read the host's clock and CUPTI's at one moment. The system may come between, so take the best try."""
    ticks, tries = c_uint64(), []
    for _ in range(3):
        before = time.perf_counter()
        cupti().cuptiGetTimestamp(byref(ticks))
        tries.append((time.perf_counter() - before, before, ticks.value))
    return min(tries)[1:]


def _tick_since(first: tuple[float, int]) -> float:
    seconds, ticks = _clocks()
    return (seconds - first[0]) / max(ticks - first[1], 1)
