"""Other contents for new arrays, for a result that their poison happens to make right.

``fmaxf`` ignores a NaN, a poisoned ``bool`` is true, and a reference may rightly hold a NaN too.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from nbbench._backends.protocol import EXACT, SHARED_POISON, Region
from nbbench._model.ctype import DType, component, is_floating
from nbbench._model.judgement import Judgement
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.arrays.buffers import Buffers, poison_byte
from nbbench._worker.checks.reference import FEW, Reference, as_real
from nbbench._worker.checks.runs import Alteration
from nbbench._worker.plan import Plan, Variant

# As every byte of an element, these give a very high and a very low finite number, in any type.
_HIGH, _LOW_FLOAT, _LOW_SIGNED = 0x7B, 0xFB, 0x80
_EACH_BYTE = 0x01010101


class SecondPoison(NamedTuple):
    """For one checked run: a byte for the memory that it allocates, and other contents for `outputs`."""

    byte: int
    outputs: Sequence[Buffer] = ()
    refill: Alteration | None = None
    shared: int = SHARED_POISON


def for_allocations(plan: Plan, variant: Variant) -> list[SecondPoison]:
    """Return one with the low byte for each type of result, since allocated memory has no known type."""
    types = [component(each.reference.values.dtype) for each in plan.expectations_for(variant)]
    return [SecondPoison(low) for low in dict.fromkeys(_bytes_for(each)[0] for each in types)]


def poisoned_outputs(plan: Plan, variant: Variant) -> list[Buffer]:
    """List the arrays from ``empty`` that a variant writes, or is expected to."""
    targets = (plan.buffers.holder_of(each.target) for each in plan.expectations_for(variant))
    buffers = dict.fromkeys([*variant.changes, *filter(None, targets)])
    return [each for each in buffers if each.is_poisoned and not each.region.dtype.names]


def for_last_runs(plan: Plan, outputs: list[Buffer]) -> list[SecondPoison]:
    """Return one for each run after the samples. One is enough, unless an array is too short to halve."""
    is_short = any(each.region.length <= FEW for each in outputs)
    runs = ((0.0, _HIGH), (1.0, _LOW_FLOAT)) if is_short else ((0.5, _HIGH),)
    return [
        SecondPoison(_HIGH, outputs, partial(_refilled, plan.buffers, outputs, low_share), byte * _EACH_BYTE)
        for low_share, byte in runs
    ]


def may_use_shared_memory(variant: Variant) -> bool:
    """Without NVRTC, the size of a kernel's shared variables is not known."""
    launches = variant.launches.values()
    return any(each.uses_shared_memory or math.isnan(each.kernel.compiled.shared_bytes) for each in launches)


def judgement_for(plan: Plan, variant: Variant, poison: SecondPoison, failure: Judgement) -> Judgement:
    """Judge a variant that is right with the usual poison, but has this `failure` with `poison`."""
    expectations = plan.expectations_for(variant)
    # Such a reference began as an empty array too, and says that those elements are not to be written.
    if any(_holds_poison(each.reference) for each in expectations):
        return Judgement()
    if variant.timed.runs_host_code:
        # A returned array may have stood in for those that it does not write.
        names = [each.label for each in poison.outputs if each in variant.changes]
        names.append("the memory that it allocates")
    else:
        names = [each.label for each in poison.outputs]
    if poison.shared != SHARED_POISON and may_use_shared_memory(variant):
        names.append("shared memory")
    message = (
        f"It is right only with the poison that was in {' or '.join(dict.fromkeys(names))}, "
        "so it reads or leaves out some of that."
    )
    # The check itself may count on the poison, to find what is meant to stay unwritten.
    if any(_has_nan(each.reference) or callable(each.target) or each.key for each in expectations):
        return Judgement("weak", f"{message} If that is meant, fill the array in the set-up.")
    return Judgement("failed", f"{message} With other contents there: {failure.message}", failure.error)


@contextmanager
def _refilled(buffers: Buffers, outputs: list[Buffer], low_share: float) -> Iterator[None]:
    """Give the start of each array low numbers, and the rest high ones. So too for a function's new ones."""

    def refill(buffer: Buffer) -> None:
        region = buffer.region
        low, high = _bytes_for(component(region.dtype))
        buffer.memory.fill(region, high)
        buffer.memory.fill(region._replace(length=int(region.length * low_share)), low)

    buffers.note_writes(outputs, None)
    for buffer in outputs:
        refill(buffer)
    buffers.after_empty = refill
    try:
        yield
    finally:
        buffers.after_empty = None


def _bytes_for(dtype: DType) -> tuple[int, int]:
    if is_floating(dtype):
        return _LOW_FLOAT, _HIGH
    if dtype.kind == "b":
        return 0, 0
    return _LOW_SIGNED if dtype.kind == "i" else 0, _HIGH


def _has_nan(reference: Reference) -> bool:
    return reference.summary.finite < as_real(reference.values).length


def _holds_poison(reference: Reference) -> bool:
    values = as_real(reference.values)
    words: Region = values._replace(dtype=np.dtype(f"u{values.dtype.itemsize}"))
    poison = reference.memory.allocate(1, words.dtype)
    reference.memory.fill(poison, poison_byte(values.dtype))
    return reference.memory.compare(words, poison, EXACT).mismatches < words.length
