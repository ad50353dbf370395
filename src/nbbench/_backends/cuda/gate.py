"""The gate: a kernel that holds the stream while the host queues a round behind it."""

import contextlib
import ctypes
import math
from collections.abc import Iterator

from cupy.cuda import runtime

from nbbench._backends.cuda.support import Support

# A host that queues nothing for this long is waiting for the GPU, and so for the gate.
_PATIENCE_NS = 25_000_000
# The GPU's timer may tick only once a microsecond.
_SHORTEST_CLOCK_READING_NS = 50_000


class _Stamp(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint64) for name in ("nanoseconds", "cycles", "multiprocessor"))


class _Shared(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("queued_slots", "is_open", "timed_out")),
        *((name, _Stamp) for name in ("closed", "opened", "finished")),
    )


class Gate:
    """Keeps the host's launch cost out of the samples."""

    def __init__(self, support: Support, stream: int) -> None:
        self._support = support
        self._stream = stream
        self._address = runtime.hostAlloc(ctypes.sizeof(_Shared), runtime.hostAllocMapped)
        self._shared = _Shared.from_address(self._address)

    @contextlib.contextmanager
    def closed(self) -> Iterator[None]:
        """Hold what is queued within. Then open, whatever happened, and wait for it."""
        self._shared.queued_slots = self._shared.is_open = self._shared.timed_out = 0
        self._support.launch("hold", None, self._address, _PATIENCE_NS)
        try:
            yield
            self._support.launch("finish", None, self._address)
        finally:
            self._shared.is_open = 1
            runtime.streamSynchronize(self._stream)

    def holds(self, queued_slots: int) -> bool:
        """Report progress, and tell whether the gate has not timed out."""
        self._shared.queued_slots = queued_slots
        return not self._shared.timed_out

    def clock_hz(self) -> float:
        """Return the SM clock during the last round, or failing that just before it."""
        shared = self._shared
        for start, end in ((shared.opened, shared.finished), (shared.closed, shared.opened)):
            elapsed = end.nanoseconds - start.nanoseconds
            # Each multiprocessor counts its own cycles.
            if start.multiprocessor == end.multiprocessor and elapsed > _SHORTEST_CLOCK_READING_NS:
                return float((end.cycles - start.cycles) / elapsed * 1e9)
        return math.nan
