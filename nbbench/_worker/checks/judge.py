"""Hold one run's results against the set-up's ``expect`` calls."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from nbbench._model.ctype import DType, component, epsilon, is_float8, is_floating
from nbbench._model.judgement import Judgement
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.arrays.views import dense_view, is_array, view_of
from nbbench._worker.checks.expectation import Expectation, Result, results_of
from nbbench._worker.checks.misses import explained
from nbbench._worker.checks.reference import CLEARLY_CLOSER, Reference
from nbbench._worker.plan import Plan, Variant

# The error of one rounding, in units of eps.
_ROUNDING = 0.35
# An update that leaves out 1% of the elements has this share of the error of no update.
_SHARE_LEFT_UNDONE = 0.1
# A shorter result may equal an input by its nature, as the sum of one element does.
_SHORTEST_COPY = 16
_MOVE_IT = "No element has moved. Make it contiguous, with .contiguous() or xp.ascontiguousarray."


class Judge:
    """Judges one run of a variant."""

    def __init__(self, plan: Plan, variant: Variant) -> None:
        self._buffers = plan.buffers
        self._variant = variant
        self._expectations = plan.expectations_for(variant)
        self._before: dict[Expectation, float | None] = {}
        # The results that are none of the state's arrays.
        self.new_arrays: list[Any] = []
        # Each expectation that it has not passed, with its reference as the result was held to it.
        self.unmet: dict[Expectation, Reference] = {}

    def look_before(self) -> None:
        """Just before the run, find out whether the arrays hold the answer already."""
        self._before = {each: self._error_before(each) for each in self._expectations}

    def judge(self, returned: Any, changes: Collection[Buffer]) -> Judgement:
        """Judge the run, given what the variant `returned` and which buffers it changed."""
        judgement, already_there = Judgement(), {}
        results = results_of(self._buffers, self._expectations, returned)
        for expectation, result in results.items():
            own = self.compared(expectation, result, expectation.reference)
            if own.check == "passed":
                own = own.with_worst_of(self._copy_would_pass(expectation, result, changes))
            judgement = judgement.with_worst_of(own.with_prefix(f"{expectation.line}: "))
            if own.check != "failed" and self._was_there(expectation, result, own, changes):
                already_there[expectation] = result
            if is_array(result.value) and result.holder is None and result.value is not expectation.target:
                self.new_arrays.append(result.value)
        is_unused = isinstance(returned, tuple | list) and not self.new_arrays
        if judgement.check == "failed" and is_unused and len(returned) != len(results):
            hint = f"Returned arrays stand in only if there is one for each expect ({len(results)})."
            return judgement._replace(message=f"{judgement.message} {hint}")
        # An idle variant's result is also a copy, but this says more.
        return self._idle_would_pass(already_there).with_worst_of(judgement)

    def compared(self, expectation: Expectation, result: Result, reference: Reference) -> Judgement:
        """Hold a result against the expectation's `reference`, or against another with its tolerances."""
        (region, shape), name = self._buffers.region(result.keyed), result.name
        own_type = component(region.dtype)
        held_to = self._held_to(expectation, result, own_type)
        if is_float8(own_type) and own_type != held_to:
            # One 8-bit type's tolerance is wide enough to hide the other.
            return Judgement("failed", f"{name} has {own_type} elements, but {held_to} is expected.")
        held = reference.with_type(held_to, self._has_positive_inputs())
        judgement = held.judge(region, shape, name)
        if judgement.check != "passed" and (atol := self._variant.cancellations.get(expectation)):
            lenient = replace(held, rtol=0.0, atol=atol).judge(region, shape, name)
            judgement = lenient if lenient.check == "passed" else judgement
        if judgement.check != "passed":
            self.unmet[expectation] = held
        if judgement.check != "failed":
            return judgement
        if is_floating(own_type) and is_floating(held_to) and epsilon(own_type) > epsilon(held_to):
            judgement = judgement._replace(message=f"{judgement.message} It is in {own_type}, not {held_to}.")
        return explained(judgement, held, region, shape, self._input_types(), bool(expectation.key))

    def _inputs(self) -> list[Buffer]:
        return [each for each in self._variant.reach if not each.is_poisoned]

    def _input_types(self) -> list[DType]:
        return list(filter(is_floating, (component(each.region.dtype) for each in self._inputs())))

    def _has_positive_inputs(self) -> bool:
        floats = [each for each in self._inputs() if is_floating(each.region.dtype)]
        return not any((each.first_ends.astype(float) < 0).any() for each in floats)

    def _held_to(self, expectation: Expectation, result: Result, own: DType) -> DType:
        """Return the type whose precision counts. A Python float, say, was not computed as a double."""
        finest_input = min(self._input_types(), key=epsilon, default=own)
        if is_array(expectation.target):
            wanted = component(view_of(expectation.target).dtype)
        elif expectation.target is None:
            if expectation.returned_type is None:
                expectation.returned_type = component(dense_view(result.value).dtype)
            wanted = expectation.returned_type
            if is_floating(wanted) and is_floating(finest_input):
                wanted = max(wanted, finest_input, key=epsilon)
        else:
            wanted = finest_input if type(result.keyed) is float else own
        # A key may turn indices into values.
        return own if expectation.key and is_floating(wanted) != is_floating(own) else wanted

    def _error_before(self, expectation: Expectation) -> float | None:
        """Return the error of the target as it is now, or `None` if that is outside the tolerance."""
        # No function is called yet: it might index with what is still poison.
        if not is_array(expectation.target) or expectation.key:
            return None
        holder = self._buffers.holder_of(expectation.target)
        if holder and holder.is_poisoned:
            return None
        judgement = expectation.reference.judge(*self._buffers.region(expectation.target), "")
        return None if judgement.check == "failed" else judgement.error

    def _was_there(
        self, expectation: Expectation, result: Result, judgement: Judgement, changes: Collection[Buffer]
    ) -> bool:
        """Tell whether the result was about as right before the run as after it."""
        if result.value is expectation.target and not expectation.key:
            if (before := self._before.get(expectation)) is None:
                return False
            # The tolerance lets any element stay as it was, so only a small error shows that none has.
            rounding = _ROUNDING * judgement.precision
            limit = min(CLEARLY_CLOSER * before, math.hypot(rounding, _SHARE_LEFT_UNDONE * before))
            return not (judgement.error is not None and judgement.error < limit)
        if result.holder:
            return not self._buffers.was_written(result.holder)
        # A function may have left its result anywhere, but a kernel only in the state's arrays.
        return self._variant.timed.is_kernel and not changes

    def _idle_would_pass(self, already_there: dict[Expectation, Result]) -> Judgement:
        """One expectation among several may rightly say that an array stays as it is, but not an output."""
        for expectation, result in already_there.items():
            is_output = result.holder is not None and result.holder.origin == "empty"
            if expectation.length and (is_output or len(already_there) == len(self._expectations)):
                if self._before.get(expectation):
                    remedy = "Use inputs that change it by more than the tolerance."
                elif is_array(result.value) and not view_of(result.value).is_contiguous:
                    remedy = _MOVE_IT
                else:
                    remedy = "Compute the reference into another array, and use random inputs (randn)."
                return Judgement(
                    "weak",
                    f"{expectation.line}: The answer was in {result.name} before the run, so a variant that "
                    f"does nothing would pass. {remedy}",
                )
        return Judgement()

    def _copy_would_pass(
        self, expectation: Expectation, result: Result, changes: Collection[Buffer]
    ) -> Judgement:
        """Doubt a result whose memory holds just what an input's does, unless a copy was asked for."""
        if not is_array(result.value) or (view := view_of(result.value)).length < _SHORTEST_COPY:
            return Judgement()
        (low, high), holder = view.bounds, result.holder
        layout = self._buffers.memory_of(view), view.dtype, high - low
        inputs = [each for each in self._inputs() if each is not holder and each not in changes]
        for buffer in (
            each for each in inputs if (each.memory, each.region.dtype, each.region.nbytes) == layout
        ):
            if holder and holder.region.nbytes == high - low:
                checksums = holder.latest_checksums
            else:
                checksums = replace(buffer, region=buffer.region._replace(address=low)).present_checksums()
            # Constant inputs have an experiment of their own.
            if checksums == buffer.checksums and not (
                buffer.is_constant or any(map(expectation.was_given, inputs))
            ):
                if not view.is_contiguous:
                    return Judgement(
                        "weak", f"{result.name} is {buffer.label} with other strides. {_MOVE_IT}"
                    )
                return Judgement(
                    "weak",
                    f"A plain copy of {buffer.label} would pass. Use inputs that the operation changes, such "
                    f"as values of both signs (randn). If a copy is right, expect {buffer.label} itself.",
                )
        return Judgement()
