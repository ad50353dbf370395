"""One call of ``expect``, and the result of a run that it is about."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nbbench._model.ctype import DType
from nbbench._model.errors import LaunchError
from nbbench._model.text import counted
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.arrays.buffers import Buffers
from nbbench._worker.arrays.views import is_array, view_of
from nbbench._worker.checks.reference import Reference


@dataclass(eq=False)
class Expectation:
    """Its `target` is an array, a function that returns one, or `None` for what the variants return."""

    target: Any
    reference: Reference
    line: str
    # No names stand for all variants.
    variants: tuple[str, ...]
    key: Callable[[Any], Any] | None
    # Where the value lay that it was given, if that was contiguous, and a weak reference to it.
    given_address: int | None
    given: Callable[[], Any] | None
    # Without a target, the type that the first variant to run has returned.
    returned_type: DType | None = None

    @property
    def length(self) -> int:
        """The number of results, as far as that is known before a run."""
        return view_of(self.target).length if is_array(self.target) else self.reference.values.length

    def was_given(self, buffer: Buffer) -> bool:
        """Tell whether its value was that array itself, or the one that the array was copied from."""
        if self.given_address is not None and buffer.holds(self.given_address, self.given_address + 1):
            return True
        given = self.given and self.given()
        return given is not None and buffer.source is not None and buffer.source() is given


class Result(NamedTuple):
    value: Any
    # What is compared: the value, or what the expectation's key makes of it.
    keyed: Any
    name: str
    holder: Buffer | None


def results_of(
    buffers: Buffers, expectations: Sequence[Expectation], returned: Any
) -> dict[Expectation, Result]:
    """Find each expectation's result after a run. Returned values stand in for the targets."""
    stand_ins, results = _stand_ins(expectations, returned), {}
    for each in expectations:
        if each in stand_ins:
            value, name = stand_ins[each], "the returned value"
        elif each.target is None:
            raise LaunchError(f"{each.line}: {_nothing_returned(expectations, returned)}")
        else:
            value, name = each.target if is_array(each.target) else each.target(), "the result"
        if value is None:
            raise LaunchError(f"{each.line}: expect's function gave None, so there is no result to check.")
        holder = buffers.holder_of(value)
        keyed = each.key(value) if each.key else value
        results[each] = Result(value, keyed, (holder and holder.name) or name, holder)
    return results


def _stand_ins(expectations: Sequence[Expectation], returned: Any) -> dict[Expectation, Any]:
    """A returned target, as from a function with ``out=``, stands for itself. The rest pair up in order."""
    is_several = isinstance(returned, tuple | list)
    values = list(returned) if is_several else [returned]
    rest = [each for each in expectations if not any(_is_same(value, each.target) for value in values)]
    values = [value for value in values if not any(_is_same(value, each.target) for each in expectations)]
    if len(values) != len(rest):
        # Those without a target can be met in no other way.
        without_target = [each for each in rest if each.target is None]
        rest = without_target or ([] if is_several else rest[:1])
    if len(values) != len(rest):
        return {}
    pairs = dict(zip(rest, values, strict=True))
    return pairs if all(_can_stand_in(value, each) for each, value in pairs.items()) else {}


def _is_same(value: Any, target: Any) -> bool:
    return is_array(value) and is_array(target) and view_of(value)[:4] == view_of(target)[:4]


def _can_stand_in(value: Any, expectation: Expectation) -> bool:
    """A number can stand in for one element, but not for all of them, as in ``expect(big, 0)``."""
    if isinstance(value, np.generic | float | int | complex):
        return expectation.length == 1 and math.prod(expectation.reference.shape) == 1
    return is_array(value)


def _nothing_returned(expectations: Sequence[Expectation], returned: Any) -> str:
    if returned is None:
        return (
            "With one argument, expect checks what a variant returns, and this one returns nothing. "
            "Return the result, or name the array that it writes: expect(y, value)."
        )
    wanted = counted(sum(each.target is None for each in expectations), "array")
    got = (
        counted(len(returned), "value")
        if isinstance(returned, tuple | list)
        else f"one {type(returned).__name__}"
    )
    return f"expect needs the variant to return {wanted}, but it returns {got}."
