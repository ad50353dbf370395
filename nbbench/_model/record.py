"""The record of a call: the kernels, copies and fills that it put on the device."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

TIMED_STREAM, DEFAULT_STREAM = 0, -1
# What lies between two operations that were queued in good time. A longer gap is a wait for the host.
QUEUED_GAP_S = 1e-6
_MOST_SHAPES = 8


class Code(NamedTuple):
    """What a kernel ran, as only an inspection of the call shows."""

    # A hash of its binary.
    digest: str
    arguments: tuple[bytes, ...] | None
    local_bytes: float = math.nan
    # The binary itself, if that was asked for.
    image: bytes = b""


class Operation(NamedTuple):
    """Times are in seconds, and the first operation of a call starts at 0."""

    name: str
    kind: Literal["kernel", "copy", "fill"]
    start: float
    time: float
    stream: int = TIMED_STREAM
    grid: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    registers: float = math.nan
    shared_bytes: float = math.nan
    # The bytes of a copy or a fill.
    size: int = 0
    symbol: str = ""
    code: Code | None = None

    @property
    def end(self) -> float:
        return self.start + self.time


class Shape(NamedTuple):
    """A kernel, its grid and block, and how often a call launches it so."""

    name: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    launches: int


class Launched(NamedTuple):
    """What the journal keeps of a record: the shapes that take the most time, longest first."""

    shapes: tuple[Shape, ...]
    operations: int
    # A hash of all its code, shapes and arguments, or nothing if some of that is not known.
    digest: str

    @classmethod
    def of(cls, record: Sequence[Operation], digest: str) -> "Launched":
        times: dict[tuple[str, tuple[int, ...], tuple[int, ...]], list[float]] = defaultdict(list)
        for each in kernels_in(record):
            times[each.name, each.grid, each.block].append(each.time)
        longest = sorted(times, key=lambda shape: -sum(times[shape]))[:_MOST_SHAPES]
        return cls(tuple(Shape(*shape, len(times[shape])) for shape in longest), len(record), digest)


def kernels_in(record: Iterable[Operation]) -> list[Operation]:
    return [each for each in record if each.kind == "kernel"]


def longest_kernel(record: Iterable[Operation]) -> Operation | None:
    return max(kernels_in(record), key=lambda each: each.time, default=None)


def gaps_in(record: Iterable[Operation]) -> list[float]:
    """Return for each operation how long the whole device was idle before it."""
    gaps, busy_until = [], 0.0
    for each in record:
        gaps.append(max(each.start - busy_until, 0.0))
        busy_until = max(busy_until, each.end)
    return gaps


def device_time(record: Sequence[Operation], longest_gap: float = QUEUED_GAP_S) -> float:
    """Return how long the call would have taken the device, had the host never kept it waiting."""
    waits = sum(max(gap - longest_gap, 0.0) for gap in gaps_in(record))
    return max((each.end for each in record), default=0.0) - waits
