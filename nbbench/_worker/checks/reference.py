"""Compare an output with a reference, and test whether that comparison could have failed.

A result within the tolerance passes only if it is clearly closer to the reference than some plainly
wrong answers are.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np

from nbbench._backends.protocol import ALL_ONES, STRETCH, Comparison, Memory, Region, Rules, Stretch, Summary
from nbbench._model.ctype import BYTE, DType, component, epsilon, is_float8, is_floating, limits
from nbbench._model.judgement import Judgement
from nbbench._worker.arrays.buffer import Buffer

Shape = tuple[int, ...]
# A result's error must be under this share of a wrong answer's.
CLEARLY_CLOSER = 0.5
# Small values get a closer look if this share of all are small, and are lost if this share of them are.
_MANY = 0.25
# If all small values lie this far below atol, then a few huge ones, such as a mask's, have set it.
_GAP = 16
_FEWEST_BELOW_GAP = 8
_MOSTLY = 0.75
_PLAINLY_OFF = 0.01
# In units of eps. Rounding once gives an error of 0.15 to 0.3, and a few rounded steps under 1.
_BEYOND_ROUNDING = 1.5
# A result of this many values or fewer is no average, so it may be off by half an eps in each of four steps.
FEW = 8
_BEYOND_ROUNDING_OF_FEW = 2.0
# An 8-bit float is computed in float and rounded once, by up to half a step. If the reference is rounded
# too, a few values may land on the next step.
_HALF_A_STEP = 0.55
_BEYOND_ROUNDING_OF_TWO = 0.15


def default_rtol(*dtypes: DType) -> float:
    """Return the tolerance of the coarsest type, or 0 if the first is an integer type."""
    if not is_floating(dtypes[0]):
        return 0.0
    return max(map(_rtol_of, filter(is_floating, dtypes)))


def _rtol_of(dtype: DType) -> float:
    """Short types are summed in wider ones and rounded once. Wide ones gather error over long sums."""
    if is_float8(dtype):
        return epsilon(dtype)
    return 4 * epsilon(dtype) if dtype.itemsize == 2 else math.sqrt(epsilon(dtype)) / 4


def as_real(region: Region) -> Region:
    """See complex numbers as pairs, and structs as bytes."""
    dtype = BYTE if region.dtype.names else component(region.dtype)
    return region._replace(length=region.nbytes // dtype.itemsize, dtype=dtype)


@dataclass(frozen=True, eq=False)
class Reference:
    """A copy of the right values, and the user's tolerances if there are any."""

    memory: Memory
    values: Region
    shape: Shape
    rtol: float | None = None
    atol: float | None = None
    # The type whose precision is asked for, whichever the result arrives in.
    held_to: DType | None = None
    # Whether no input has negative values, which makes many results nearly constant.
    has_positive_inputs: bool = True

    @classmethod
    def copy_of(cls, buffer: Buffer) -> "Reference":
        """Keep what a buffer holds now."""
        return cls(buffer.memory, buffer.copy(), buffer.shape)

    @cached_property
    def summary(self) -> Summary:
        return self.memory.summarise(as_real(self.values))

    @property
    def has_default_tolerance(self) -> bool:
        """Whether the user has given neither `rtol` nor `atol`."""
        return self.rtol is None and self.atol is None

    def with_type(self, held_to: DType, has_positive_inputs: bool) -> "Reference":
        """Return it for one variant's result, without another pass for its summary."""
        copy = replace(self, held_to=held_to, has_positive_inputs=has_positive_inputs)
        vars(copy)["summary"] = self.summary
        return copy

    def fits(self, shape: Shape) -> bool:
        """Tell whether an array of `shape` can be compared. A flat array fits any shape of its size."""
        own, other = ([extent for extent in each if extent != 1] for each in (self.shape, shape))
        is_flat = min(len(own), len(other)) <= 1 and self.values.length == math.prod(shape)
        return self.shape == () or own == other or is_flat

    def default_rtol(self, dtype: DType) -> float:
        held_to = self._held_to(dtype)
        return default_rtol(held_to, component(self.values.dtype)) if is_floating(dtype) else 0.0

    def judge(self, actual: Region, shape: Shape, name: str) -> Judgement:
        """Find `actual` passed, weak or failed. Messages call it `name`."""
        if not self.fits(shape):
            return Judgement("failed", f"{name} has the shape {shape}, but {self.shape} is expected.")
        got, wanted = as_real(actual), as_real(self.values)
        if wanted.length not in (1, got.length):
            return Judgement(
                "failed", f"{name} has {actual.dtype} elements, but {self.values.dtype} is expected."
            )
        rules = self._rules(got.dtype)
        found = self.memory.compare(got, wanted, rules)
        error = _relative(found.error_sum, found.expected_sum)
        if found.mismatches:
            # With no error among the finite values, the mismatch is one that no figure measures.
            return Judgement("failed", self._mismatch(actual, shape, name, found), error or math.nan)
        weakness = (
            self._unusable(got, name)
            or self._as_close_as_a_wrong_answer(found, name)
            or self._small_values_unchecked(got, rules, found, name)
            or self._hidden_by_atol(got, rules, found, error, name)
            or self._beyond_rounding(got, error, name)
            or self._hidden_by_8_bits(got, error, name)
        )
        floats = self._float_types(got.dtype)
        return Judgement(
            "weak" if weakness else "passed", weakness, error, max(map(epsilon, floats), default=1.0)
        )

    def has_values_of(self, actual: Region) -> bool:
        """Tell whether `actual` seems to hold the same values, in whatever order."""
        own, other = self.summary, self.memory.summarise(as_real(actual))
        rtol = max(self.default_rtol(component(actual.dtype)), 1e-9)
        norm, other_norm = math.sqrt(own.squares), math.sqrt(other.squares)
        ends = (own.lowest, other.lowest), (own.highest, other.highest)
        return (
            own.finite == other.finite
            and own.lowest < own.highest
            and all(math.isclose(*each, rel_tol=rtol) for each in ends)
            and all(abs(each) <= rtol * norm for each in (own.total - other.total, norm - other_norm))
        )

    def worst_stretch(self, actual: Region) -> Stretch:
        """Where expected values are small, the error counts against those of the whole."""
        summary = self.summary
        if not 0 < (floor := math.sqrt(summary.squares / max(summary.finite, 1))) < math.inf:
            return Stretch(0.0, 0)
        return self.memory.worst_stretch(as_real(actual), as_real(self.values), summary.largest, floor)

    def element(self, region: Region, index: int) -> Any:
        return self.memory.read(region.part(index, 1))[0]

    def _float_types(self, dtype: DType) -> list[DType]:
        return list(filter(is_floating, [self._held_to(dtype), component(self.values.dtype)]))

    def _held_to(self, dtype: DType) -> DType:
        return dtype if self.held_to is None else self.held_to

    def _rounded_to_8_bits(self, dtype: DType) -> list[DType]:
        """List the 8-bit types of the result and of the reference, unless the user sets a tolerance."""
        own = self._held_to(dtype)
        has_defaults = self.has_default_tolerance and is_floating(dtype)
        return [each for each in (own, self.values.dtype) if has_defaults and is_float8(each)]

    def _rules(self, dtype: DType) -> Rules:
        own, summary = as_real(self.values).dtype, self.summary
        rtol = self.default_rtol(dtype) if self.rtol is None else self.rtol
        atol = rtol * summary.largest if self.atol is None else self.atol
        if rounded := self._rounded_to_8_bits(dtype):
            steps = 1 if len(rounded) == 2 else _HALF_A_STEP
            least_step = max(float(ml_dtypes.finfo(each).smallest_subnormal) for each in rounded)
            rtol = steps * max(map(epsilon, rounded))
            atol = steps * least_step + _rtol_of(np.dtype(np.float32)) * summary.largest
        # A scale that is a normal number has an inverse.
        scale = max(summary.largest, 1e-300) if summary.largest else 1.0
        mean = summary.lowest if summary.lowest == summary.highest else summary.total / max(summary.finite, 1)
        return Rules(
            rtol, atol, scale, mean, max(_least_reliable(self._held_to(dtype)), _least_reliable(own))
        )

    def _mismatch(self, actual: Region, shape: Shape, name: str, found: Comparison) -> str:
        got, wanted = as_real(actual), as_real(self.values)
        position, parts = found.first_mismatch, got.length // actual.length
        index = ", ".join(map(str, np.unravel_index(position // parts, shape or (1,))))
        result = self.element(got, position)
        expected = self.element(wanted, position if wanted.length > 1 else 0)
        message = (
            f"{found.mismatches:,} of {got.length:,} values in {name} differ. "
            f"The first is [{index}]: got {result!s}, expected {expected!s}."
        )
        if is_floating(got.dtype) and got.dtype.itemsize > 1 and set(result.tobytes()) == {ALL_ONES}:
            # No arithmetic gives this NaN, with which an empty array starts.
            message += " That element was never written, or comes from one that never was."
        elif is_float8(got.dtype) and abs(float(result)) == limits(got.dtype)[1]:
            message += (
                f" If the conversion is meant to saturate, clip the reference to ±{limits(got.dtype)[1]:g}."
            )
        elif math.isfinite(result) and not math.isfinite(expected):
            message += (
                " The reference is NaN or infinite there. If it overflowed, compute it in a wider type."
            )
        elif (
            is_floating(got.dtype)
            and self.atol is None
            and math.isfinite(result)
            and not self.summary.largest
        ):
            message += " A reference of zeros leaves no room for rounding, unless you give expect an atol."
        return message

    def _unusable(self, got: Region, name: str) -> str:
        summary, length = self.summary, as_real(self.values).length
        # To fill an array with one infinity is a task of its own.
        is_fill = length == 1 < got.length and not np.isnan(float(self.element(as_real(self.values), 0)))
        if is_float8(self.values.dtype) and summary.finite < length and not is_fill:
            return (
                f"The reference for {name} has values that are NaN or infinite, as an overflow in 8 bits "
                "leaves them. Clip it to the type's range before you convert it."
            )
        if length and not is_fill and (not summary.finite or summary.overflowed > _MOSTLY * length):
            return (
                f"The reference for {name} is NaN or infinite in {length - summary.finite:,} of {length:,} "
                "values, so it checks little. It may have read an array from empty(), or overflowed its type."
            )
        return ""

    def _as_close_as_a_wrong_answer(self, found: Comparison, name: str) -> str:
        if _is_as_close(found.error_sum, found.mean_error_sum):
            wrong_answer = "A constant would be about as close to the reference"
        elif _is_as_close(found.error_sum, found.shift_error_sum):
            wrong_answer = "The reference shifted by one element would be about as close to it"
        else:
            return ""
        inputs = "inputs of both signs (randn)" if self.has_positive_inputs else "larger inputs (4 * x)"
        return (
            f"{wrong_answer} as {name} is. Make the right values vary more, with {inputs} or a smaller size."
        )

    def _small_values_unchecked(self, got: Region, rules: Rules, found: Comparison, name: str) -> str:
        if self.atol is not None or not found.small:
            return ""
        are_lost = found.small >= _MANY * got.length and found.small_lost >= _MANY * found.small
        # A few values may lie far below atol by chance.
        are_many = found.small >= max(_MANY * got.length / _GAP, _FEWEST_BELOW_GAP)
        if not are_lost and are_many and found.largest_small < rules.atol / _GAP:
            closer = rules._replace(atol=rules.rtol * found.largest_small, ceiling=rules.atol)
            are_lost = self.memory.compare(got, as_real(self.values), closer).mismatches > 0
        if not are_lost:
            return ""
        return (
            f"{found.small:,} of {got.length:,} expected values are under the default atol of "
            f"{rules.atol:.2g}, so zeros would pass there, and {name} does not match them. "
            "Use expect with an atol that suits those values."
        )

    def _hidden_by_atol(self, got: Region, rules: Rules, found: Comparison, error: float, name: str) -> str:
        """A habitual atol of 1e-2 lets anything pass for a softmax, whose values are far smaller."""
        if self.atol is not None and found.small > got.length / 2 and error > max(rules.rtol, _PLAINLY_OFF):
            return (
                f"{name} is off by {error:.0%} on average, and is within the tolerance only because "
                f"atol = {rules.atol:g} is larger than most of the expected values. Give a smaller atol."
            )
        return ""

    def _beyond_rounding(self, got: Region, error: float, name: str) -> str:
        """The default tolerance of a 16-bit type is so wide that a missing term can hide in it."""
        short = [each for each in self._float_types(got.dtype) if each.itemsize == 2]
        limit = _BEYOND_ROUNDING if got.length > FEW else _BEYOND_ROUNDING_OF_FEW
        has_defaults = self.has_default_tolerance and not self._rounded_to_8_bits(got.dtype)
        if not (short and has_defaults and error):
            return ""
        if error > limit * max(map(epsilon, short)):
            where = "on average"
        # A few large values set both atol and the whole error, and must not excuse the rest.
        elif (worst := self.worst_stretch(got)).error > self.default_rtol(got.dtype):
            error, where = worst.error, f"in its {STRETCH} values from number {worst.start:,} on"
        else:
            return ""
        return (
            f"{name} is off by {error:.2%} {where}, which is more than rounding explains. A kernel that "
            "gets a term wrong would be as close. To find out, check it in float. "
            "If this error is expected, give expect an rtol."
        )

    def _hidden_by_8_bits(self, got: Region, error: float, name: str) -> str:
        """Only a reference in 8 bits leaves room for more than the result's own rounding."""
        rounded = self._rounded_to_8_bits(got.dtype)
        if not (rounded and is_float8(self.values.dtype)):
            return ""
        limit = (
            _BEYOND_ROUNDING_OF_TWO * epsilon(rounded[0]) if len(rounded) == 2 else default_rtol(got.dtype)
        )
        if error <= limit:
            return ""
        return (
            f"{name} is off by {error:.2%} on average, which only a reference of 8 bits lets pass. "
            "Give expect a reference in float."
        )


def _relative(error_sum: float, expected_sum: float) -> float:
    if error_sum == 0:
        return 0.0
    ratio = math.sqrt(error_sum / expected_sum) if expected_sum else math.nan
    return ratio if math.isfinite(ratio) else math.nan


def _is_as_close(error_sum: float, wrong_answers_sum: float) -> bool:
    """An answer that equals the reference is not a wrong one."""
    return wrong_answers_sum > 0 and error_sum >= CLEARLY_CLOSER**2 * wrong_answers_sum


def _least_reliable(dtype: DType) -> float:
    """Return the magnitude under which a right kernel may give zero. Short types keep subnormals."""
    if not is_floating(dtype):
        return 1.0
    facts = ml_dtypes.finfo(dtype)
    return 4 * float(
        facts.smallest_subnormal if dtype == np.float16 or is_float8(dtype) else facts.smallest_normal
    )
