"""A search's baseline, which is timed only once. Hashes show whether it follows the tuned axes."""

import hashlib

from nbbench._model.ctype import component, is_floating
from nbbench._model.purpose import Batch
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.plan import Plan, Variant


def settle_baseline(plan: Plan, batch: Batch) -> None:
    """Name the baseline in the plan's result, or leave it out. A lone variant is a candidate instead."""
    if not plan.baseline or len(plan.variants) == 1:
        return
    result, baseline = plan.result, plan.variants[plan.baseline]
    result.baseline_launch = _launch_digest(plan, baseline)
    result.baseline_inputs = _inputs_digest(plan, baseline)
    if plan.task.index in batch.without_baseline:
        del plan.variants[plan.baseline]
        plan.baseline, result.lacks_baseline = None, True
    else:
        result.baseline = plan.baseline


def _launch_digest(plan: Plan, baseline: Variant) -> str:
    """Hash the code, shape and numbers that the baseline is bound to, if it is a launch."""
    if not baseline.timed.is_kernel:
        return ""
    [bound] = baseline.launches.values()
    numbers = [data for _, kind, data in bound.values if kind.dtype is not None and not kind.is_pointer]
    # The hash of any other code changes with every macro, used or not.
    has_own_hash = plan.backend.device.backend == "cuda" and not bound.source.is_launcher
    code = bound.kernel.compiled.code if has_own_hash else ""
    return _digest((bound.kernel.expression, code, tuple(bound.geometry), numbers))


def _inputs_digest(plan: Plan, baseline: Variant) -> str:
    """Hash what may steer the baseline's work: the lengths of its inputs, and their integers.

    Floats seldom do, and may come from a generator with no seed.
    """
    described = [
        (each.region.length, () if is_floating(component(each.region.dtype)) else each.checksums)
        for each in _inputs(plan, baseline)
    ]
    return _digest(sorted(described))


def _inputs(plan: Plan, variant: Variant) -> set[Buffer]:
    if not variant.timed.is_kernel:
        return {buffer for buffer in plan.buffers.held_by(variant.given) if buffer.has_data}
    [bound] = variant.launches.values()
    inputs = {buffer for buffer in plan.buffers if buffer.origin == "variable"}
    for pointer in bound.pointers:
        if (buffer := plan.buffers.at(pointer.address)) and (buffer.has_data or pointer.is_const):
            inputs.add(buffer)
    return inputs


def _digest(parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
