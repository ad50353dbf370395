"""Tell a near miss, or a right result in another order, from a bug."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from nbbench._backends.protocol import EXACT, Region
from nbbench._model.ctype import DType, component, epsilon, is_floating
from nbbench._model.judgement import Judgement
from nbbench._worker.checks.reference import Reference, Shape, as_real

# Beyond the last of these, no arithmetic is to blame.
_TOLERANCES = (*(float(f"{digit}e{power}") for power in range(-8, -2) for digit in (1, 2, 5)), 1e-2)
# An error this far below an input's own rounding may be the hardware's, as in tensor cores' short sums.
_BELOW_AN_INPUTS_ROUNDING = 1 / 32
# Rounding moves only the integers that lie at a boundary. Among few values, any error is a small one.
_SHARE_AT_A_BOUNDARY = 0.1
_FEWEST_STEPS = 16
_INDEX_BYTES = 4


def explained(
    failure: Judgement,
    reference: Reference,
    actual: Region,
    shape: Shape,
    input_types: Sequence[DType],
    has_key: bool,
) -> Judgement:
    """Add to a `failure` what could explain it short of a bug, and the remedy."""
    if failure.error is None or math.isnan(failure.error):
        return failure
    if is_floating(component(actual.dtype)):
        if _is_within_inputs_rounding(reference, actual, shape, input_types):
            doubt = (
                "That is far less than its inputs' rounding. If this error is expected, give expect an rtol."
            )
            return failure._replace(check="weak", message=f"{failure.message} {doubt}")
        near_miss = _of_floats(failure.error, reference, actual, shape)
    else:
        near_miss = _of_integers(reference, actual)
    remark = near_miss or ("" if has_key else _another_order(reference, actual))
    return failure._replace(message=f"{failure.message} {remark}".rstrip(), is_near_miss=bool(near_miss))


def _is_within_inputs_rounding(
    reference: Reference, actual: Region, shape: Shape, input_types: Sequence[DType]
) -> bool:
    rtol = _BELOW_AN_INPUTS_ROUNDING * max(map(epsilon, input_types), default=0)
    if not reference.has_default_tolerance or rtol <= reference.default_rtol(component(actual.dtype)):
        return False
    return replace(reference, rtol=rtol).judge(actual, shape, "").check != "failed"


def _of_floats(error: float, reference: Reference, actual: Region, shape: Shape) -> str:
    if error > _TOLERANCES[-1]:
        return ""
    # Arithmetic errs everywhere alike, where a bug may hide in a few stretches.
    worst = max(error, reference.worst_stretch(actual).error)
    rtols = [each for each in _TOLERANCES if each >= worst]
    # A given atol would hold the values near zero to the finer arithmetic.
    for atol, rtol in itertools.product(dict.fromkeys([reference.atol, None]), rtols):
        if replace(reference, rtol=rtol, atol=atol).judge(actual, shape, "").check == "passed":
            remedy = f"rtol={rtol:g}" + ("" if atol == reference.atol else " and no atol")
            return (
                f"This is a near miss, off by {error:.1e} on average. Less exact arithmetic would explain "
                "that, such as TF32 (the default for PyTorch's convolutions), a shorter type, or an "
                f"approximate formula. If that is meant, give expect {remedy}."
            )
    return ""


def _of_integers(reference: Reference, actual: Region) -> str:
    got, wanted, summary = as_real(actual), as_real(reference.values), reference.summary
    if actual.dtype.names or summary.highest - summary.lowest < _FEWEST_STEPS:
        return ""
    off, far_off = (reference.memory.compare(got, wanted, EXACT._replace(atol=each)) for each in (0.5, 1.0))
    if far_off.mismatches or off.mismatches > _SHARE_AT_A_BOUNDARY * got.length:
        return ""
    return (
        "This is a near miss, off by 1 at most. If these are rounded from floats, that would explain it. "
        "Then give expect atol=1."
    )


def _another_order(reference: Reference, actual: Region) -> str:
    if actual.dtype.names or reference.values.length != actual.length:
        return ""
    if reference.has_values_of(actual):
        return (
            "It has the right values in another order. If any order will do, give expect a key= that sorts."
        )
    own, other = reference.summary, reference.memory.summarise(as_real(actual))
    are_indices = actual.dtype.kind in "iu" and actual.dtype.itemsize >= _INDEX_BYTES
    has_same_range = (own.lowest, own.highest) == (other.lowest, other.highest)
    if are_indices and has_same_range and own.lowest >= 0 and own.highest > 1:
        return "If these are indices of values that may tie, give expect a key= that looks those values up."
    return ""
