"""Hold a variant's results against the set-up's ``expect`` calls."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nbbench._backends.protocol import Summary
from nbbench._model.ctype import DType, component, is_float8, is_floating
from nbbench._model.judgement import Judgement
from nbbench._worker.arrays.buffers import Buffer, Buffers
from nbbench._worker.arrays.views import is_array, view_of
from nbbench._worker.checks import inputs, sums
from nbbench._worker.checks.reference import CLEARLY_CLOSER, Reference
from nbbench._worker.checks.selections import inexact_selection

# The error of one rounding, in units of eps.
_ROUNDING = 0.35
# An update that leaves out 1% of the elements has this share of the error of no update.
_SHARE_LEFT_UNDONE = 0.1


@dataclass(frozen=True, eq=False)
class Expectation:
    """One call of ``expect``. Its `target` is an array, or a function that returns one."""

    target: Any
    reference: Reference
    line: str
    # No names stand for all variants.
    variants: tuple[str, ...]
    # Whether the reference was worked out, as opposed to being one of the state's arrays.
    is_computed: bool

    @property
    def length(self) -> int:
        """The number of results, as far as that is known before a run."""
        return view_of(self.target).length if is_array(self.target) else self.reference.values.length


class _Result(NamedTuple):
    value: Any
    name: str
    holder: Buffer | None


class Judge:
    """Judges one run. It is made just before that, since it also looks at what the arrays hold then."""

    def __init__(
        self,
        buffers: Buffers,
        expectations: Sequence[Expectation],
        last_numbers: dict[Expectation, Any],
        function: Any,
    ) -> None:
        self._function = function
        self._buffers = buffers
        self._last_numbers = last_numbers
        self._expectations = expectations
        self._inputs: list[Summary] = []
        if any(sums.is_few(each.reference, each.length) for each in expectations):
            filled = [each for each in buffers if each.origin != "zeros" and not each.is_poisoned]
            floats = [each for each in filled if is_floating(each.region.dtype)]
            self._inputs = [each.memory.summarise(each.region) for each in floats if each.region.length > 1]
        self._before = {each: self._error_before(each) for each in expectations}
        self._first_values = inputs.summaries_before_updates(buffers, [each.target for each in expectations])
        # The results that are none of the state's arrays.
        self.new_arrays: list[Any] = []

    def judge(self, returned: Any, changes: Collection[Buffer], is_kernel: bool) -> Judgement:
        """Judge the run, given what the variant `returned` and which buffers it changed."""
        judgement, already_there = Judgement(), {}
        stand_ins = self._stand_ins(returned)
        for expectation in self._expectations:
            result = self._result(expectation, stand_ins)
            own = self._compared(expectation, result.value, result.name)
            own = self._by_inputs(expectation, result, own, changes)
            own = own.with_worst_of(self._left_from_last_run(expectation, result))
            judgement = judgement.with_worst_of(own.with_prefix(f"{expectation.line}: "))
            if own.check != "failed" and self._was_there(expectation, result, own, changes, is_kernel):
                already_there[expectation] = result
            if is_array(result.value) and result.holder is None and result.value is not expectation.target:
                self.new_arrays.append(result.value)
        if judgement.check == "failed" and isinstance(returned, tuple | list) and not stand_ins:
            count = len(self._expectations)
            hint = f"The returned values stand in only if they are new arrays, one for each expect ({count})."
            return judgement._replace(message=f"{judgement.message} {hint}")
        return judgement.with_worst_of(self._idle_would_pass(already_there))

    def _error_before(self, expectation: Expectation) -> float | None:
        """Return the error of the target as it is now, or `None` if that is outside the tolerance."""
        # A function is not called yet: it might index with what is still poison.
        if not is_array(expectation.target):
            return None
        holder = self._buffers.holder_of(expectation.target)
        if holder and holder.is_poisoned:
            return None
        judgement = expectation.reference.judge(*self._buffers.region(expectation.target), "")
        return None if judgement.check == "failed" else judgement.error

    def _stand_ins(self, returned: Any) -> dict[Expectation, Any]:
        expectations = self._expectations
        if isinstance(returned, tuple | list):
            if len(returned) != len(expectations) or any(map(self._buffers.holder_of, returned)):
                return {}
            pairs = dict(zip(expectations, returned, strict=True))
            return pairs if all(_can_stand_in(value, each) for each, value in pairs.items()) else {}
        # A library function with out= returns that array, which may be a later expectation's.
        is_later_target = any(returned is each.target for each in expectations[1:])
        if _can_stand_in(returned, expectations[0]) and not is_later_target:
            return {expectations[0]: returned}
        return {}

    def _result(self, expectation: Expectation, stand_ins: dict[Expectation, Any]) -> _Result:
        if expectation in stand_ins:
            value, fallback = stand_ins[expectation], "the returned value"
        elif is_array(expectation.target):
            value, fallback = expectation.target, "the result"
        else:
            value, fallback = expectation.target(), "the result"
        holder = self._buffers.holder_of(value)
        return _Result(value, (holder and holder.name) or fallback, holder)

    def _compared(self, expectation: Expectation, value: Any, name: str) -> Judgement:
        region, shape = self._buffers.region(value)
        reference, computed_in = expectation.reference, self._computed_in(expectation, value)
        if is_float8(region.dtype) and computed_in is not None and computed_in != region.dtype:
            # Its own tolerance is wide enough to hide that.
            return Judgement("failed", f"{name} has {region.dtype} elements, but {computed_in} is expected.")
        if computed_in is not None and _must_be_exact(reference, computed_in):
            reference = replace(reference, rtol=0.0, atol=0.0)
        elif computed_in is not None and computed_in.itemsize < component(region.dtype).itemsize:
            reference = replace(reference, computed_in=computed_in)
        if sums.is_few(reference, region.length):
            return sums.judge_few(reference, region, shape, name, self._inputs)
        return reference.judge(region, shape, name)

    def _computed_in(self, expectation: Expectation, value: Any) -> DType | None:
        """A float32 result that arrives as a Python float, or as float64, must not be held to that."""
        if is_array(expectation.target):
            return component(view_of(expectation.target).dtype)
        if type(value) is not float:
            return None
        types = [each.region.dtype for each in self._buffers if each.has_data or each.is_argument]
        return max(filter(is_floating, types), key=lambda dtype: dtype.itemsize, default=None)

    def _was_there(
        self,
        expectation: Expectation,
        result: _Result,
        judgement: Judgement,
        changes: Collection[Buffer],
        is_kernel: bool,
    ) -> bool:
        """Tell whether the result was about as right before the run as after it."""
        if result.value is expectation.target:
            if (before := self._before[expectation]) is None:
                return False
            # The tolerance lets any element stay as it was, so only a small error shows that none has.
            rounding = _ROUNDING * judgement.precision
            limit = min(CLEARLY_CLOSER * before, math.hypot(rounding, _SHARE_LEFT_UNDONE * before))
            return not (judgement.error is not None and judgement.error < limit)
        if result.holder:
            return not self._buffers.was_written(result.holder)
        # A function may have left its result anywhere, but a kernel only in the state's arrays.
        return is_kernel and not changes

    def _left_from_last_run(self, expectation: Expectation, result: _Result) -> Judgement:
        """A number cannot be poisoned. But one that was computed anew is another object."""
        value = result.value
        # Python has only one object for each small integer.
        if not isinstance(value, float | np.number) and not (isinstance(value, int) and abs(value) > 256):
            return Judgement()
        last, self._last_numbers[expectation] = self._last_numbers.get(expectation), value
        if value is not last:
            return Judgement()
        return Judgement(
            "weak",
            f"This run did not compute {result.name}: it is left from an earlier one. "
            "To assign an outer variable, a function needs global or nonlocal.",
        )

    def _idle_would_pass(self, already_there: dict[Expectation, _Result]) -> Judgement:
        """One expectation among several may rightly say that an array stays as it is, but not an output."""
        for expectation, result in already_there.items():
            is_output = result.holder is not None and result.holder.origin == "empty"
            if expectation.length and (is_output or len(already_there) == len(self._expectations)):
                if self._before[expectation]:
                    remedy = "Use inputs that change it by more than the tolerance."
                else:
                    remedy = "Compute the reference into another array, or start from other contents."
                return Judgement(
                    "weak",
                    f"{expectation.line}: The answer was in {result.name} before the run, so a variant that "
                    f"does nothing would pass. {remedy}",
                )
        return Judgement()

    def _by_inputs(
        self, expectation: Expectation, result: _Result, own: Judgement, changes: Collection[Buffer]
    ) -> Judgement:
        """Return the judgement `own`, or a doubt about it."""
        buffers, reference = self._buffers, expectation.reference
        if own.check == "failed":
            return inputs.allowing_for_8_bit_sums(buffers, reference, result.value, own)
        if own.check != "passed":
            return own
        if expectation.is_computed:
            own = own.with_worst_of(inputs.copy_would_pass(buffers, reference, result.holder, changes))
        own = own.with_worst_of(
            inputs.moves_nothing(buffers, self._function, result.value, expectation.target)
        )
        given = (each for each in buffers if each.has_data or each.is_argument)
        unchanged = dict.fromkeys(each for each in given if each not in changes)
        own = own.with_worst_of(inexact_selection(buffers, self._function, changes, reference, own))
        return own.with_worst_of(
            inputs.inexact_order(unchanged | self._first_values, reference, own, result.name)
        )


def _must_be_exact(reference: Reference, target_type: DType) -> bool:
    """Integers stay exact where a float stands in for them."""
    has_floats = is_floating(target_type) or is_floating(component(reference.values.dtype))
    return reference.has_default_tolerance and not has_floats


def _can_stand_in(value: Any, expectation: Expectation) -> bool:
    """A number can stand in for one element, but not for all of them, as in ``expect(big, 0)``."""
    if isinstance(value, np.generic | float | int):
        return expectation.length == 1 and math.prod(expectation.reference.shape) == 1
    return is_array(value)
