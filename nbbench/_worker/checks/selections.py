"""Catch a maximum or a top-k that skips elements, where the runners-up lie within the tolerance."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from nbbench._backends.protocol import Summary
from nbbench._model.ctype import is_floating
from nbbench._model.judgement import Judgement
from nbbench._worker.arrays.buffers import Buffer, Buffers
from nbbench._worker.checks.inputs import fits_without_rounding
from nbbench._worker.checks.reference import EXACT, Reference

# So many of the reference's elements are looked for in an input. Each takes a pass.
_PROBES = 13
# Quantising scales an array by its largest magnitude over one of these: int8's limit, or an 8-bit float's.
_LIMITS_OF_8_BITS = (127, 448, 57344)
# In units of eps, for a division or for a product with a reciprocal.
_ROUNDING_OF_A_SCALE = 2


def inexact_selection(
    buffers: Buffers, function: Any, changes: Collection[Buffer], reference: Reference, passed: Judgement
) -> Judgement:
    """Doubt a result of `function` that has `passed` with an error, if the reference only picks values."""
    if not (passed.error and reference.has_default_tolerance and is_floating(reference.values.dtype)):
        return Judgement()
    rounding = _ROUNDING_OF_A_SCALE * passed.precision
    for buffer in buffers:
        if buffer in changes or not _could_be_picked_from(buffer, reference, passed):
            continue
        own = buffer.first_summary
        if not own.lowest < own.highest:
            continue
        is_off_scale = passed.error > rounding and _is_scale(reference.summary, own, rounding)
        if (is_off_scale or _is_picked(buffers, buffer, own, reference)) and _is_input(
            buffers, buffer, function
        ):
            return Judgement(
                "weak",
                f"The reference picks values from {buffer.label}, so rounding does not explain the error "
                f"of {passed.error:.1e}. If that error is expected, give expect an rtol.",
            )
    return Judgement()


def _could_be_picked_from(buffer: Buffer, reference: Reference, passed: Judgement) -> bool:
    # An array of a short type holds nearly every value by chance.
    is_alike = fits_without_rounding(buffer, passed) and buffer.region.dtype.itemsize >= 4
    is_longer = buffer.region.length > reference.values.length
    # On a GPU, the others are the host's arrays, and a kernel gets copies of those.
    return is_alike and is_longer and buffer.memory is reference.memory and not buffer.is_poisoned


def _is_input(buffers: Buffers, buffer: Buffer, function: Any) -> bool:
    """Any other array may be a step on the way to the reference, which the variant computes anew."""
    return buffer.has_data or buffer.is_argument or buffer in buffers.held_by(function)


def _is_scale(picked: Summary, own: Summary, rounding: float) -> bool:
    scales = [own.largest / limit for limit in _LIMITS_OF_8_BITS]
    scales += [1 / each for each in scales]
    return picked.lowest == picked.highest and any(
        math.isclose(picked.highest, each, rel_tol=rounding) for each in scales
    )


def _is_picked(buffers: Buffers, buffer: Buffer, own: Summary, reference: Reference) -> bool:
    picked, values, region = reference.summary, reference.values, buffer.region
    if picked.lowest == picked.highest == own.largest:
        return True
    if picked.lowest != own.lowest and picked.highest != own.highest:
        return False
    probes = [buffers.region(np.float64(each))[0] for each in (picked.lowest, picked.highest)]
    for place in range(0, values.length, math.ceil(values.length / _PROBES)):
        probes.append(values._replace(address=values.address + place * values.dtype.itemsize, length=1))
    return all(buffer.memory.compare(region, each, EXACT).mismatches < region.length for each in probes)
