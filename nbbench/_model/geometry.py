"""The shape of a launch."""

from typing import NamedTuple

Dim3 = tuple[int, int, int]


class Geometry(NamedTuple):
    """A shape that lies within CUDA's fixed limits."""

    grid: Dim3
    block: Dim3
    shared: int = 0
    cooperative: bool = False
    cluster: Dim3 | None = None
