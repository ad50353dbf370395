"""What a state's inputs say about a check: that it is too easy, or that its tolerance does not fit."""

import math
from collections.abc import Collection
from typing import Any

from nbbench._backends.protocol import Summary
from nbbench._model.ctype import is_float8, is_floating
from nbbench._model.findings import Finding
from nbbench._worker.arrays.buffers import Buffer, Buffers
from nbbench._worker.arrays.views import is_array, view_of
from nbbench._worker.checks.reference import BOTH_SIGNS, Reference, as_real

# A shorter result may equal an input by its nature, as the sum of one element does.
_SHORTEST_COPY = 16
# Two sums of the same terms in another order agree to this share.
_SAME_SUM = 1e-9
# Hopper's tensor cores keep about 14 bits of a sum of 8-bit products. Long sums have errors up to this.
_ERROR_OF_8_BIT_SUMS = 4e-3


def copy_would_pass(
    buffers: Buffers, reference: Reference, output: Buffer | None, changes: Collection[Buffer]
) -> Finding:
    """Catch relu, abs and their kin on positive inputs, where they do nothing."""
    values = reference.values
    is_positive = is_floating(values.dtype) and 0 <= reference.summary.lowest < reference.summary.highest
    if not (is_positive and values.length >= _SHORTEST_COPY):
        return Finding()
    for buffer in buffers:
        is_input = (buffer.origin == "uniform" or buffer.is_argument) and buffer not in changes
        if is_input and buffer is not output and buffer.checksums == reference.checksums:
            return Finding(
                "weak",
                f"The reference equals the input {buffer.label}, which has no negative values, so a "
                f"plain copy would pass. {BOTH_SIGNS}. If a copy is right, expect that array itself.",
            )
    return Finding()


def moves_nothing(buffers: Buffers, result: Any, target: Any) -> Finding:
    """Catch ``x.T`` and its clones, which have a transpose's values without its work."""
    if not (is_array(result) and is_array(target)):
        return Finding()
    view = view_of(result)
    if view.is_contiguous or not view_of(target).is_contiguous:
        return Finding()
    if not (original := buffers.original_of(view)):
        return Finding()
    return Finding(
        "weak",
        f"The returned array is {original.label} with other strides, so no element has moved. "
        "Make it contiguous, with .contiguous() or xp.ascontiguousarray.",
    )


def inexact_order(buffers: Buffers, reference: Reference, passed: Finding, name: str) -> Finding:
    """Catch a sort that swaps near neighbours, which any tolerance for rounding lets pass."""
    values = reference.values
    if not reference.has_default_tolerance or (passed.error or 0.0) <= passed.precision:
        return Finding()
    for buffer in buffers:
        is_alike = (buffer.region.length, buffer.region.dtype) == (values.length, values.dtype)
        if not (is_alike and buffer.has_data) or buffer.checksums == reference.checksums:
            continue
        # A sort in place has the same values as before, so the present contents will do.
        if _has_same_values(buffer.memory.summarise(as_real(buffer.region)), reference.summary):
            return Finding(
                "weak",
                f"The reference has the values of {buffer.label} in another order, which takes no "
                f"rounding, but {name} is not exact. To see where it differs, give expect rtol=0.",
            )
    return Finding()


def allowing_for_8_bit_sums(buffers: Buffers, reference: Reference, failure: Finding) -> Finding:
    """Doubt a failure that the sums of 8-bit products on tensor cores would explain."""
    has_8_bit_input = any(is_float8(each.region.dtype) and not each.is_poisoned for each in buffers)
    is_close = failure.error is not None and failure.error <= _ERROR_OF_8_BIT_SUMS
    if not (has_8_bit_input and is_close and reference.has_default_tolerance):
        return failure
    doubt = "Tensor cores sum 8-bit products less precisely. If this error is expected, give expect an rtol."
    return failure._replace(check="weak", message=f"{failure.message} {doubt}")


def _has_same_values(first: Summary, second: Summary) -> bool:
    has_same_ends = (first.lowest, first.highest) == (second.lowest, second.highest)
    return has_same_ends and math.isclose(first.squares, second.squares, rel_tol=_SAME_SUM)
