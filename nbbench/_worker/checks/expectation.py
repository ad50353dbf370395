"""Compare an output with what it should be."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nbbench._backends.protocol import Memory, Region
from nbbench._model.ctype import DType, component, epsilon, is_floating

Shape = tuple[int, ...]


def default_rtol(*dtypes: DType) -> float:
    """Return the tolerance of the coarsest type, or 0 if the first is an integer type."""
    if not is_floating(dtypes[0]):
        return 0.0
    # Short types are summed in wider ones and rounded once. Wide ones gather error over long sums.
    floats = filter(is_floating, dtypes)
    return max(4 * epsilon(each) if each.itemsize <= 2 else math.sqrt(epsilon(each)) / 4 for each in floats)


@dataclass(frozen=True)
class Expectation:
    """A copy of the right answer for `target`, an array or a function that returns one."""

    target: Any
    value: Region
    shape: Shape
    rtol: float | None = None
    atol: float | None = None

    def fits(self, shape: Shape) -> bool:
        """Tell whether an array of `shape` can be compared. A flat array fits any shape of its size."""
        own, other = ([extent for extent in each if extent != 1] for each in (self.shape, shape))
        is_flat = min(len(own), len(other)) <= 1 and self.value.length == math.prod(shape)
        return self.shape == () or own == other or is_flat

    def difference(self, memory: Memory, actual: Region, shape: Shape, name: str) -> str:
        """Describe how `actual` differs, or return nothing."""
        if not self.fits(shape):
            return f"{name} has the shape {shape}, but {self.shape} is expected."
        got, wanted = _as_real(actual), _as_real(self.value)
        parts = got.length // max(actual.length, 1)
        if wanted.length not in (1, got.length):
            return f"{name} has {actual.dtype} elements, but {self.value.dtype} is expected."
        rtol = default_rtol(got.dtype, wanted.dtype) if self.rtol is None else self.rtol
        mismatch = memory.compare(got, wanted, rtol, self.atol)
        if mismatch is None:
            return ""
        index = ", ".join(map(str, np.unravel_index(mismatch.position // parts, shape or (1,))))
        return (
            f"{mismatch.total:,} of {got.length:,} values in {name} differ. "
            f"The first is [{index}]: got {mismatch.actual!s}, expected {mismatch.expected!s}."
        )


def _as_real(region: Region) -> Region:
    """See complex numbers as pairs, and structs as bytes."""
    dtype = np.dtype(np.uint8) if region.dtype.names else component(region.dtype)
    return region._replace(length=region.nbytes // dtype.itemsize, dtype=dtype)
