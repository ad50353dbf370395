"""What problem a row solves. Times say something about each other only if that is the same."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Answer(NamedTuple):
    """A few figures that stand for a reference."""

    length: int
    total: float
    norm: float
    start: tuple[float, ...]
    rtol: float

    def is_like(self, other: "Answer", in_any_order: bool) -> bool:
        """Tell whether the two may be one answer. Zeros as padding, or partial sums, keep the total."""
        rtol, norm = max(self.rtol, other.rtol), max(self.norm, other.norm)
        # Even exact values are summed in another order each time.
        slack = max(rtol, 1e-9) * norm
        if abs(self.total - other.total) > slack + rtol * abs(self.total):
            return False
        atol = slack / math.sqrt(max(self.length, 1))
        pairs = zip(self.start, other.start, strict=False)
        start_alike = not any(abs(own - theirs) > atol + rtol * abs(own) for own, theirs in pairs)
        has_same_norm = not abs(self.norm - other.norm) > slack
        if self.length != other.length:
            return has_same_norm or not start_alike
        return has_same_norm and (start_alike or in_any_order)


class Problem(NamedTuple):
    # Hashes of the inputs' types and shapes, and of their contents.
    shapes: int
    values: int
    answers: tuple[Answer, ...]

    def has_answers_of(self, other: "Problem", in_any_order: bool = True) -> bool:
        """Tell whether the references agree. One side may check more results than the other."""
        fewer, more = sorted([self.answers, other.answers], key=len)
        return all(any(own.is_like(each, in_any_order) for each in more) for own in fewer)

    def is_unlike(self, other: "Problem", is_tuned: bool = True) -> bool:
        """Tell whether two rows solve different problems. What `is_tuned` may lay its data out anew."""
        if self.values == other.values:
            return not self.has_answers_of(other, in_any_order=is_tuned)
        return not is_tuned and self.shapes == other.shapes


def are_unlike(problems: Sequence[Problem], is_tuned: bool = True) -> bool:
    """Tell whether there is more than one problem among these."""
    first_with_values: dict[int, Problem] = {}
    first_with_shapes: dict[int, Problem] = {}
    return any(
        each.is_unlike(first_with_values.setdefault(each.values, each), is_tuned)
        or each.is_unlike(first_with_shapes.setdefault(each.shapes, each), is_tuned)
        for each in problems
    )
