"""A kernel of one thread that reads the GPU's clock, and sees when another process takes its turn."""

import ctypes
import math

from cupy.cuda import runtime

from nbbench._backends.cuda.support import Support
from nbbench._backends.protocol import Watch

# The GPU's timer ticks at least once a microsecond, and a switch of processes takes hundreds.
_LEAST_GAP_NS = 50_000


class _Seen(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint64) for name in ("nanoseconds", "cycles", "gaps", "lost"))


class Watcher:
    def __init__(self, support: Support, stream: int) -> None:
        self._address = runtime.hostAlloc(ctypes.sizeof(_Seen), runtime.hostAllocMapped)
        self._support = support
        self._stream = stream

    def watch(self, seconds: float) -> Watch:
        self._support.launcher("watch", self._address, int(seconds * 1e9), _LEAST_GAP_NS)()
        runtime.streamSynchronize(self._stream)
        seen = _Seen.from_address(self._address)
        running_ns = seen.nanoseconds - seen.lost
        clock_hz = seen.cycles / running_ns * 1e9 if running_ns else math.nan
        return Watch(seen.nanoseconds * 1e-9, clock_hz, seen.gaps, seen.lost * 1e-9)
