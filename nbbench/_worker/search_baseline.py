"""A search's baseline, which is timed only once. Hashes show whether it follows the tuned axes."""

import hashlib

from nbbench._model.ctype import component, is_floating
from nbbench._model.purpose import Batch
from nbbench._model.record import device_time
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.checks.judged_runs import run_left_out_baseline
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.launch.recording import record_call
from nbbench._worker.plan import Plan, Variant, attempting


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


def observe_baseline(plan: Plan, batch: Batch) -> None:
    """After the measurements, see what a baseline that is a function launches in this state."""
    baseline, result = plan.declared_baseline, plan.result
    if not (baseline and result.baseline_inputs and baseline.timed.runs_host_code):
        return
    if result.lacks_baseline and plan.task.index in batch.with_new_values:
        run_left_out_baseline(plan, baseline)
    if not baseline.duration or baseline.result.status != "ok":
        return
    result.baseline_launch = _launch_digest(plan, baseline)
    record = baseline.result.timeline
    if result.lacks_baseline and plan.task.index in batch.with_new_values:
        with attempting(plan):
            plan.prepare(baseline)
            plan.backend.timer.flush(plan.options.flush)
            record = record_call(plan, baseline)
    if record:
        result.baseline_call = (
            _digest([(each.name, each.grid, each.block) for each in record]),
            device_time(record),
        )


def _launch_digest(plan: Plan, baseline: Variant) -> str:
    """Hash the code, shape and numbers of the baseline's launches of the cell's kernels, so far."""
    described = [_described(plan, bound) for bound in baseline.launches.values()]
    return _digest(described) if described else ""


def _described(plan: Plan, bound: BoundLaunch) -> object:
    numbers = [data for _, kind, data in bound.values if kind.dtype is not None and not kind.is_pointer]
    # The hash of any other code changes with every macro, used or not.
    has_own_hash = plan.backend.device.backend == "cuda" and not bound.source.is_launcher
    code = bound.kernel.compiled.code if has_own_hash else ""
    return bound.kernel.expression, code, tuple(bound.geometry), numbers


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
