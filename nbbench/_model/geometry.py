"""The shape of a launch."""

from collections.abc import Sequence
from typing import NamedTuple

Dim3 = tuple[int, int, int]


class Geometry(NamedTuple):
    """A shape that lies within CUDA's fixed limits."""

    grid: Dim3
    block: Dim3
    shared: int = 0
    cooperative: bool = False
    cluster: Dim3 | None = None


def extents_text(dimensions: Sequence[int]) -> str:
    """Return words such as "16×8", without the trailing ones."""
    used = max((place for place, extent in enumerate(dimensions) if extent != 1), default=0) + 1
    return "×".join(map(str, dimensions[:used]))
