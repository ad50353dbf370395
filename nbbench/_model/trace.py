"""What a trace of a launch's memory accesses has shown."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from nbbench._model.program import place


class Line(NamedTuple):
    """A line of the user's source."""

    file: str
    number: int

    def __str__(self) -> str:
        return place(self.file, self.number)


class MemoryFault(NamedTuple):
    """A bad access. It may leave the result in `doubt`, make it `wrong`, or be `fatal` to a launch."""

    kind: Literal["race", "out-of-bounds", "misaligned"]
    severity: Literal["doubt", "wrong", "fatal"]
    line: Line | None
    text: str

    @property
    def message(self) -> str:
        """The text, after its line."""
        return f"{self.line}: {self.text}" if self.line else self.text


class Traffic(NamedTuple):
    """The loads, stores or atomics of one line on one array, summed over the traced warps.

    Global memory moves in sectors of 32 bytes, and shared memory in passes over its 32 banks.
    """

    line: Line
    array: str
    is_shared: bool
    operation: Literal["load", "store", "atomic"]
    # How often a warp made the access, and how often would do if the active threads filled whole warps.
    requests: int
    fewest_requests: int
    # Sectors or passes.
    moves: int
    fewest_moves: int
    # The usual distance in bytes between neighbouring threads, if they have one.
    stride: int | None


class Trace(NamedTuple):
    """The faults, worst first, and the traffic if that was asked for."""

    faults: Sequence[MemoryFault]
    traffic: Sequence[Traffic]
    blocks: int
