"""Without an ``expect``, outputs are judged by each other. This is the vote, and what travels for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

Voter = TypeVar("Voter")
# One output covers less than another if it changes under this share of what the other changes.
_CLEARLY_LESS = 0.75
# With this many different outputs there is hardly a majority, and comparing all pairs would take long.
_MOST_GROUPS = 64


class Output(Protocol):
    @property
    def parts_written(self) -> int:
        """In how many parts of its array it has changed anything."""

    def agrees_with(self, other: Any) -> bool:
        """Tell whether the two are about equal."""

    def is_part_of(self, other: Any) -> bool:
        """Tell whether it is the other, except for elements that it leaves unwritten."""


@dataclass
class Vote(Generic[Voter]):
    # Those who leave out part of what others write, however many they are, each with those others.
    incomplete: dict[Voter, Sequence[Voter]]
    # Of the rest, those whose output counts as right, if any does, and those who disagree.
    winners: Sequence[Voter]
    others: Sequence[Voter]


def vote(outputs: Mapping[Voter, Output], trusted: Voter | None = None) -> Vote[Voter]:
    """Go by the `trusted` voter, or else by the majority. Neither counts if it writes clearly less."""
    groups, complete = _groups(outputs), []
    incomplete: dict[Voter, Sequence[Voter]] = {}
    for group in groups:
        wholes = (each for each in groups[:_MOST_GROUPS] if each is not group)
        if whole := next((each for each in wholes if outputs[group[0]].is_part_of(outputs[each[0]])), None):
            incomplete |= dict.fromkeys(group, whole)
        else:
            complete.append(group)
    winners = next((group for group in complete if trusted in group), None) or _majority(complete)
    most_written = max(each.parts_written for each in outputs.values())
    if winners and writes_less(outputs[winners[0]].parts_written, most_written):
        winners = []
    others = [each for group in complete if group is not winners for each in group]
    return Vote(incomplete, winners, others)


def writes_less(parts: int, other_parts: int) -> bool:
    """Tell whether a launch that changed `parts` of an array left out work that the other one did."""
    return parts < _CLEARLY_LESS * other_parts


def _groups(outputs: Mapping[Voter, Output]) -> list[list[Voter]]:
    groups: list[list[Voter]] = []
    for voter, output in outputs.items():
        for group in groups[:_MOST_GROUPS]:
            if outputs[group[0]].agrees_with(output):
                group.append(voter)
                break
        else:
            groups.append([voter])
    return groups


def _majority(groups: Sequence[list[Voter]]) -> list[Voter]:
    """Return the group that holds at least half and has no equal, if there is one."""
    sizes = sorted(map(len, groups), reverse=True)
    has_one = bool(sizes) and sizes[0] >= sum(sizes[1:]) and sizes[0] not in sizes[1:]
    return max(groups, key=len) if has_one else []


class OutputDigest(NamedTuple):
    """A few figures that stand for an array, so that states compare even if different workers ran them."""

    length: int
    # A hash of each consecutive part of the array, or `None` for a part that the launch left as it was.
    parts: tuple[int | None, ...]
    # For floats, from `Memory.sketch`. Integers must be equal.
    sketch: np.ndarray | None = None
    rtol: float = 0.0
    # One row with its first and last few elements, and NaN for those that the launch left as they were.
    ends: np.ndarray | None = None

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
        return self.length == other.length and (self._lacks_parts_of(other) or self._has_gaps_unlike(other))

    def _lacks_parts_of(self, other: "OutputDigest") -> bool:
        written = [pair for pair in zip(self.parts, other.parts, strict=True) if pair[0] is not None]
        equal = sum(own == theirs for own, theirs in written)
        # The part in which the writing stops is neither equal nor unwritten.
        return len(written) < other.parts_written and equal >= max(len(written) - 1, 1)

    def _has_gaps_unlike(self, other: "OutputDigest") -> bool:
        """Gaps all over, or a short tail, leave no whole part unwritten."""
        if self.ends is None or other.ends is None:
            return False
        own, theirs = np.isfinite(self.ends), np.isfinite(other.ends)
        # One equal value may be the first of fewer partial results.
        if not 1 < own.sum() < theirs.sum():
            return False
        atol = self.rtol * np.abs(self.ends[own]).max()
        return bool(np.allclose(self.ends[own], other.ends[own], self.rtol, atol))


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
