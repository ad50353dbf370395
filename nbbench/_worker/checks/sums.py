"""A result of a few numbers has no neighbours to be judged by, so the inputs give it a scale."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbbench._backends.protocol import Region, Summary
from nbbench._model.ctype import is_floating
from nbbench._model.judgement import Judgement
from nbbench._worker.checks.reference import BOTH_SIGNS, CLEARLY_CLOSER, FEW, Reference, Shape, default_rtol

_BLOCK = 256
# Cancellation makes a result this many times smaller than its terms suggest in about 1 run of 100.
_MOST_CANCELLATION = 100


def is_few(reference: Reference, length: int) -> bool:
    """Tell whether the rules of this module apply to a result of `length` elements."""
    return reference.has_default_tolerance and is_floating(reference.values.dtype) and 0 < length <= FEW


def judge_few(
    reference: Reference, actual: Region, shape: Shape, name: str, inputs: Sequence[Summary]
) -> Judgement:
    """Do what `Reference.judge` does, but allow for cancellation, and doubt a sum of positive terms."""
    judgement = reference.judge(actual, shape, name)
    if not is_floating(actual.dtype) or judgement.error is None or math.isnan(judgement.error):
        return judgement
    if judgement.check == "failed":
        signed = [each for each in inputs if each.lowest < 0 < each.highest]
        return _allowing_for_cancellation(reference, actual, shape, name, signed, judgement)
    if judgement.check == "passed" and actual.length == 1:
        rtol = reference.default_rtol(actual.dtype)
        for terms in inputs:
            is_positive_sum = terms.lowest >= 0 and _divisor(reference, terms, rtol * terms.total)
            if is_positive_sum and judgement.error * terms.finite >= CLEARLY_CLOSER * _BLOCK:
                message = (
                    f"A sum that leaves out {_BLOCK} of its {terms.finite:,} terms would be about as close "
                    f"to the reference as {name} is. {BOTH_SIGNS}, or integers."
                )
                return judgement._replace(check="weak", message=message)
    return judgement


def _allowing_for_cancellation(
    reference: Reference,
    actual: Region,
    shape: Shape,
    name: str,
    inputs: Sequence[Summary],
    failure: Judgement,
) -> Judgement:
    """A sum's rounding error follows the size of its terms, however small the sum turns out."""
    # Short types are summed in float.
    rtol = min(reference.default_rtol(actual.dtype), default_rtol(np.dtype(np.float32)))
    allowances = [rtol * math.sqrt(terms.squares) for terms in inputs]
    for terms, allowance in zip(inputs, allowances, strict=True):
        if actual.length == 1 and (divisor := _divisor(reference, terms, allowance)):
            return replace(reference, atol=allowance / divisor).judge(actual, shape, name)
    # This may be a dot product or the like. It may also be a maximum, so it does not pass.
    error = failure.error or 0.0
    is_finite = reference.summary.finite == reference.values.length
    if (
        is_finite
        and error <= _MOST_CANCELLATION * rtol
        and error * reference.summary.largest <= max(allowances, default=0)
    ):
        doubt = "If its terms cancel, that may be rounding. Try --trials 3, or give expect an atol."
        return Judgement("weak", f"{failure.message} {doubt}", error, precision=rtol)
    return failure


def _divisor(reference: Reference, terms: Summary, tolerance: float) -> int:
    """Return 1 if the reference is the sum of `terms`, their number if it is their mean, and else 0."""
    for divisor in (1, terms.finite):
        if abs(reference.summary.total * divisor - terms.total) <= tolerance:
            return divisor
    return 0
