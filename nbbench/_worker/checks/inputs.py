"""What a state's inputs say about a check: that it is too easy, or that its tolerance does not fit."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nbbench._backends.protocol import Summary
from nbbench._model.ctype import epsilon, is_float8, is_floating
from nbbench._model.judgement import Judgement
from nbbench._worker.arrays.buffers import Buffer, Buffers
from nbbench._worker.arrays.views import is_array, view_of
from nbbench._worker.checks.reference import BOTH_SIGNS, EXACT, Reference

# A shorter result may equal an input by its nature, as the sum of one element does.
_SHORTEST_COPY = 16
# Two sums of the same terms in another order agree to this share.
_SAME_SUM = 1e-9
# Hopper's tensor cores keep about 14 bits of a sum of 8-bit products. This leaves room for long sums.
_RTOL_OF_8_BIT_SUMS = 4e-3


def copy_would_pass(
    buffers: Buffers, reference: Reference, output: Buffer | None, changes: Collection[Buffer]
) -> Judgement:
    """Catch relu, abs and their kin on positive inputs, where they do nothing."""
    values = reference.values
    is_positive = is_floating(values.dtype) and 0 <= reference.summary.lowest < reference.summary.highest
    if not (is_positive and values.length >= _SHORTEST_COPY):
        return Judgement()
    for buffer in buffers:
        is_input = (buffer.origin == "uniform" or buffer.is_argument) and buffer not in changes
        if is_input and buffer is not output and buffer.checksums == reference.checksums:
            return Judgement(
                "weak",
                f"The reference equals the input {buffer.label}, which has no negative values, so a "
                f"plain copy would pass. {BOTH_SIGNS}. If a copy is right, expect that array itself.",
            )
    return Judgement()


def moves_nothing(buffers: Buffers, function: Any, result: Any, target: Any) -> Judgement:
    """Catch ``x.T`` and its clones, which have a transpose's values without its work."""
    if not (is_array(result) and is_array(target)):
        return Judgement()
    view = view_of(result)
    if view.is_contiguous or not view_of(target).is_contiguous:
        return Judgement()
    if not (original := buffers.original_of(view, function)):
        return Judgement()
    return Judgement(
        "weak",
        f"The returned array is {original.label} with other strides, so no element has moved. "
        "Make it contiguous, with .contiguous() or xp.ascontiguousarray.",
    )


def summaries_before_updates(buffers: Buffers, targets: Iterable[Any]) -> dict[Buffer, Summary]:
    """Before a run, describe the inputs that are to be updated in place."""
    holders = filter(None, map(buffers.holder_of, targets))
    updated = [each for each in holders if each.has_data and is_floating(each.region.dtype)]
    return {each: each.memory.summarise(each.region) for each in updated}


def inexact_order(
    inputs: Mapping[Buffer, Summary | None], reference: Reference, passed: Judgement, name: str
) -> Judgement:
    """Catch a sort that swaps near neighbours. Inputs that have changed come with their first summaries."""
    values = reference.values
    if not (passed.error and reference.has_default_tolerance and is_floating(values.dtype)):
        return Judgement()
    for buffer, summary in inputs.items():
        if not (fits_without_rounding(buffer, passed) and buffer.region.length == values.length):
            continue
        own = summary or buffer.first_summary
        if _has_same_values(own, reference.summary) and not _equals(buffer, reference):
            return Judgement(
                "weak",
                f"The reference has the values of {buffer.label} in another order, which takes no "
                f"rounding, but {name} is not exact. Give expect an rtol: 0 shows where it differs.",
            )
    return Judgement()


def fits_without_rounding(buffer: Buffer, passed: Judgement) -> bool:
    """Tell whether a result can hold a buffer's values exactly. One in a shorter type is rightly rounded."""
    return is_floating(buffer.region.dtype) and passed.precision == epsilon(buffer.region.dtype)


def allowing_for_8_bit_sums(
    buffers: Buffers, reference: Reference, result: Any, failure: Judgement
) -> Judgement:
    """Doubt a failure that the sums of 8-bit products on tensor cores would explain."""
    has_8_bit_input = any(is_float8(each.region.dtype) and not each.is_poisoned for each in buffers)
    is_float = is_array(result) and view_of(result).dtype == np.float32
    if not (has_8_bit_input and is_float and reference.has_default_tolerance):
        return failure
    if replace(reference, rtol=_RTOL_OF_8_BIT_SUMS).judge(*buffers.region(result), "").check == "failed":
        return failure
    doubt = "Tensor cores sum 8-bit products less precisely. If this error is expected, give expect an rtol."
    return failure._replace(check="weak", message=f"{failure.message} {doubt}")


def _equals(buffer: Buffer, reference: Reference) -> bool:
    """A round trip, such as through a transform and back, may round. Its reference may be of a wider type."""
    if buffer.checksums == reference.checksums:
        return True
    return not buffer.memory.compare(buffer.region, reference.values, EXACT).mismatches


def _has_same_values(first: Summary, second: Summary) -> bool:
    has_same_ends = (first.lowest, first.highest) == (second.lowest, second.highest)
    return has_same_ends and math.isclose(first.squares, second.squares, rel_tol=_SAME_SUM)
