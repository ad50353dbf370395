"""The gate: a kernel that holds the stream while the host queues a sample behind it."""

import ctypes
import math
from collections.abc import Sequence
from typing import NamedTuple

from cupy.cuda import runtime

from nbbench._backends.cuda.support import Support

# A host that takes this long over one sample is waiting for the GPU, and so for the gate.
_PATIENCE_NS = 25_000_000
# The GPU's timer may tick only once a microsecond.
_SHORTEST_CLOCK_READING_NS = 100_000


class Stamp(NamedTuple):
    """The GPU's two clocks when the gate closed. Each multiprocessor counts its own cycles."""

    nanoseconds: int
    cycles: int
    multiprocessor: int


class _Shared(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint64) for name in ("is_open", "timed_out", *Stamp._fields))


class Gate:
    """A context that keeps the host's launch cost out of what is queued within it.

    On leaving, whatever happened, it opens and waits for the stream.
    """

    def __init__(self, support: Support, stream: int) -> None:
        address = runtime.hostAlloc(ctypes.sizeof(_Shared), runtime.hostAllocMapped)
        self._shared = _Shared.from_address(address)
        self._hold = support.launcher("hold", address, _PATIENCE_NS)
        self._stream = stream

    def __enter__(self) -> None:
        self._shared.is_open = self._shared.timed_out = 0
        self._hold()

    def __exit__(self, *exception: object) -> None:
        self._shared.is_open = 1
        runtime.streamSynchronize(self._stream)

    @property
    def held(self) -> bool:
        """Whether it stayed closed until the host opened it."""
        return not self._shared.timed_out

    @property
    def stamp(self) -> Stamp:
        """The clocks when it last closed."""
        return Stamp(self._shared.nanoseconds, self._shared.cycles, self._shared.multiprocessor)


def clock_hz(stamps: Sequence[Stamp]) -> float:
    """Return the SM clock over the longest stretch that one multiprocessor saw."""
    first_on: dict[int, Stamp] = {}
    stretches = [(0, 0)]
    for stamp in stamps:
        first = first_on.setdefault(stamp.multiprocessor, stamp)
        stretches.append((stamp.nanoseconds - first.nanoseconds, stamp.cycles - first.cycles))
    nanoseconds, cycles = max(stretches)
    return cycles / nanoseconds * 1e9 if nanoseconds > _SHORTEST_CLOCK_READING_NS else math.nan
