"""What is known of a launch beside its time: its resources, and what a trace of its accesses has shown."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from nbbench._model.program import place

Operation = Literal["load", "store", "atomic"]


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return place(self.file, self.number)


class ArraySpan(NamedTuple):
    name: str
    start: int
    size: int
    itemsize: int


class MemoryFault(NamedTuple):
    """A bad access. It may leave the result in `doubt`, make it `wrong`, or be `fatal` to a launch."""

    kind: Literal["race", "out-of-bounds", "misaligned", "barrier"]
    severity: Literal["doubt", "wrong", "fatal"]
    line: Line | None
    text: str
    # How to say that it is meant. That is no advice for a row whose output is wrong.
    if_harmless: str = ""

    @property
    def message(self) -> str:
        return f"{self.line}: {self.text}" if self.line else self.text


class Traffic(NamedTuple):
    """The loads, stores or atomics of one line on one array, scaled up from the traced warps to all.

    Global memory moves in sectors of 32 bytes, and shared memory in passes over its 32 banks.
    """

    line: Line
    array: str
    is_shared: bool
    operation: Operation
    # How often a warp made the access, and how often would do if the active threads filled whole warps.
    requests: float
    fewest_requests: float
    # Sectors or passes.
    moves: float
    fewest_moves: float
    # The moves that would go if neighbouring threads took neighbouring elements. A thread that sits an
    # access out leaves a gap, which no layout could close.
    avoidable_moves: float
    # The usual distance in bytes between neighbouring threads, if they have one.
    stride: int | None
    # The bytes that one thread moves at once.
    size: int
    # Counters do not see them, and so give no `array` and no `stride`.
    has_addresses: bool = True

    def scaled(self, factor: float) -> "Traffic":
        return self._replace(
            requests=self.requests * factor,
            fewest_requests=self.fewest_requests * factor,
            moves=self.moves * factor,
            fewest_moves=self.fewest_moves * factor,
            avoidable_moves=self.avoidable_moves * factor,
        )

    @property
    def is_in_runs(self) -> bool:
        """Whether most threads take the element of their neighbour, or the next one."""
        return self.stride is not None and self.stride <= self.size


class Trace(NamedTuple):
    """The faults, worst first, and the traffic if that was asked for."""

    faults: Sequence[MemoryFault]
    traffic: Sequence[Traffic]
    # How many blocks were traced to their end, and how many the grid has.
    blocks: int
    all_blocks: int

    def repeated(self, times: int) -> "Trace":
        return self._replace(traffic=[each.scaled(times) for each in self.traffic])


class Resources(NamedTuple):
    """A launch's shape, and what the compiler and the driver say of it. An unknown figure is NaN."""

    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    registers: float
    shared_bytes: float
    spill_bytes: float
    occupancy: float
    # The kind whose peak bounds it, if one is known to.
    arithmetic: str
    local_bytes: float
