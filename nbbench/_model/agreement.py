"""Without an ``expect``, outputs are judged by each other. This is the rule, and what travels for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

T = TypeVar("T")
# One output covers less than another if it changes under this share of what the other changes.
_CLEARLY_LESS = 0.75
# With more missing than this share, a sketch cannot tell a dropped tail from fewer partial results.
_LONGEST_TAIL = 0.1


def writes_less(parts: int, other_parts: int) -> bool:
    """Tell whether a launch that changed `parts` of an array left out work that the other one did."""
    return parts < _CLEARLY_LESS * other_parts


def majority(groups: Sequence[Sequence[T]]) -> Sequence[T] | None:
    """Among groups of outputs that agree, return the one that holds at least half and has no equal."""
    largest, *others = sorted(groups, key=len, reverse=True)
    rest = sum(map(len, others))
    if len(largest) >= max(rest, 2) and all(len(other) < len(largest) for other in others):
        return largest
    return None


@dataclass(frozen=True, eq=False)
class OutputDigest:
    """A few figures that stand for an array, so that states compare even if different workers ran them."""

    length: int
    # A hash of each consecutive part of the array, or `None` for a part that the launch left as it was.
    parts: tuple[int | None, ...]
    # For floats, from `Memory.sketch`. Integers must be equal.
    sketch: np.ndarray | None = None
    rtol: float = 0.0

    @property
    def parts_written(self) -> int:
        return len(self.parts) - self.parts.count(None)

    def agrees_with(self, other: "OutputDigest") -> bool:
        """Tell whether the two arrays are equal, or about as close as the default tolerance asks."""
        if self.length != other.length:
            return False
        if self.parts == other.parts:
            return True
        if self.sketch is None or other.sketch is None:
            return False
        (sums, squares, not_finite), (other_sums, other_squares, other_not_finite) = self.sketch, other.sketch
        # Under random signs, the difference of two sums is about the norm of the elements' differences.
        norms = np.sqrt(np.minimum(squares, other_squares))
        with np.errstate(invalid="ignore"):
            are_close = np.abs(sums - other_sums) <= self.rtol * (norms + norms.max())
        return bool(are_close.all() and (not_finite == other_not_finite).all())

    def is_part_of(self, other: "OutputDigest") -> bool:
        """Tell whether this array seems to be the other, except for elements that it leaves unwritten."""
        return self.length == other.length and (self._lacks_parts_of(other) or self._lacks_tail_of(other))

    def _lacks_parts_of(self, other: "OutputDigest") -> bool:
        written = [pair for pair in zip(self.parts, other.parts, strict=True) if pair[0] is not None]
        equal = sum(own == theirs for own, theirs in written)
        # The part in which the writing stops is neither equal nor unwritten.
        return len(written) < other.parts_written and equal >= max(len(written) - 1, 1)

    def _lacks_tail_of(self, other: "OutputDigest") -> bool:
        """A short tail lies within one part, but the sketch counts its NaNs."""
        if self.sketch is None or other.sketch is None:
            return False
        (sums, squares, not_finite), (other_sums, other_squares, other_not_finite) = self.sketch, other.sketch
        missing = not_finite - other_not_finite
        longest_tail = _LONGEST_TAIL * (self.length - other_not_finite.sum())
        if missing.min() < 0 or not 0 < missing.sum() <= longest_tail:
            return False
        # The missing elements move a sum by a few times their own norm at most.
        with np.errstate(invalid="ignore"):
            allowance = 5 * np.sqrt(np.abs(other_squares - squares)) * np.sign(missing)
            allowance += self.rtol * np.sqrt(other_squares.max())
            return bool((np.abs(sums - other_sums) <= allowance).all())


@dataclass(frozen=True)
class StateDigest:
    """What one variant took and gave in one state."""

    # Equal for two states only if their kernels, input arrays and scalar arguments are.
    inputs: int
    # Each launch's grid, block and shared memory, as text.
    launch_shapes: str
    outputs: dict[str, OutputDigest]
    # Like `inputs`, but without the scalars, which may well follow a tuned axis.
    input_arrays: int
