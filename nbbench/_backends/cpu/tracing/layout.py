"""What lies where in memory, as the tracer and its messages need to know it."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from nbbench._backends.cpu.tracing.abi import Range, Space


class Area(NamedTuple):
    """An array or a variable, with the bytes before and after it that nothing else can own."""

    name: str
    start: int
    size: int
    space: Space
    # Unknown for a variable of the device code.
    itemsize: int = 0
    before: int = 0
    after: int = 0
    # What the compiler may assume of its elements' addresses, if that is more than their size.
    alignment: int = 0
    # For a shared variable: what a GPU is sure to make its address a multiple of, if that is known.
    placement: int = 0
    # For a variable of the device code, once a message needs it.
    shape: tuple[int, ...] = ()

    @property
    def end(self) -> int:
        return self.start + self.size


class Layout:
    """Areas may overlap, and then the earlier one counts. Any other address is global memory.

    Their margins come next, and then `surroundings`.
    """

    def __init__(self, areas: Sequence[Area], surroundings: Sequence[Area]) -> None:
        self._spans = [
            *((area.start, area.end, area.space, area) for area in areas),
            *((area.start - area.before, area.end + area.after, Space.MARGIN, area) for area in areas),
            *((area.start, area.end, area.space, area) for area in surroundings),
        ]

    def ranges(self) -> list[Range]:
        """Cover all addresses, in ascending order."""
        starts = sorted({0, *itertools.chain.from_iterable(span[:2] for span in self._spans)})
        found = ((start, *self._at(start)) for start in starts)
        return [Range(start, space, area.placement if area else 0) for start, space, area in found]

    def area_at(self, address: int) -> Area | None:
        """Return the area that an address lies in or beside."""
        return self._at(address)[1]

    def _at(self, address: int) -> tuple[Space, Area | None]:
        found = ((space, area) for low, high, space, area in self._spans if low <= address < high)
        return next(found, (Space.GLOBAL, None))
