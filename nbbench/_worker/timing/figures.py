"""From a variant's samples and launches to the figures and warnings of its row."""

import math
import statistics

import numpy as np

from nbbench._model.arithmetic import FLOAT32
from nbbench._model.judgement import error_factor, is_much_less_accurate
from nbbench._model.schema import SUMMARY_PREFIX
from nbbench._model.statistics import relative_noise
from nbbench._model.trace import Resources
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.plan import Plan, Variant
from nbbench._worker.timing.sampling import Series

# Over float32, for 4-bit types on the cards that gain most.
_MOST_TENSOR_CORE_GAIN = 128


def record_static_figures(plan: Plan, variant: Variant) -> None:
    """Record the summaries, and the resources of the variant's most demanding kernel."""
    result, launches = variant.result, variant.launches.values()
    result.figures |= {SUMMARY_PREFIX + name: value for name, value in plan.summaries.items()}
    result.kernels = list(variant.launches)
    result.resources = [_resources_of(each) for each in launches if not each.source.is_launcher]
    if result.resources:
        result.figures |= {
            "registers": max(each.registers for each in result.resources),
            "shared_bytes": max(each.shared_bytes for each in result.resources),
            "spill_bytes": max(each.spill_bytes for each in result.resources),
            "occupancy": min(each.occupancy for each in result.resources),
        }


def _resources_of(launch: BoundLaunch) -> Resources:
    compiled, geometry = launch.kernel.compiled, launch.geometry
    return Resources(
        kernel=launch.kernel.expression,
        grid=geometry.grid,
        block=geometry.block,
        registers=compiled.registers,
        shared_bytes=compiled.shared_bytes + geometry.shared,
        spill_bytes=compiled.spill_bytes,
        occupancy=launch.kernel.module.occupancy(compiled, geometry),
        arithmetic=compiled.arithmetic,
        local_bytes=compiled.local_bytes,
    )


def record_times(plan: Plan, series: Series) -> None:
    """Record the cold time and what follows from it."""
    result, timed, device = series.variant.result, series.variant.timed, plan.backend.device
    estimate = series.full_estimate
    time, margin = estimate.time, estimate.margin
    if series.stop_reason == "skip-time" and result.status == "ok":
        result.status = "skipped"
        result.messages.append(f"It takes {time:.3g} s, less than --skip-time.")
        return
    clock_hz = statistics.fmean(series.clocks) if series.clocks else math.nan
    result.samples = np.array(series.samples)
    result.figures |= {
        "time_s": time,
        "time_low_s": float(np.maximum(time - margin, 0)),
        "time_high_s": time + margin,
        "paired_margin_s": estimate.paired_margin,
        "event_time_s": statistics.median(series.samples),
        "host_time_s": series.host_time,
        "noise": relative_noise(series.samples),
        "samples": estimate.samples,
        "stop_reason": series.stop_reason,
        "clock_hz": clock_hz,
        "disturbed": series.share_lost > 0,
    }
    if series.share_lost:
        result.messages.append(
            f"Disturbed: another process took {series.share_lost:.0%} of the GPU's time, so this row gets "
            "no verdict. Measure again when the GPU is free."
        )
    _record_rates(plan, series.variant, time)
    if clock_hz < device.clock_hz * plan.options.throttle_threshold / 100:
        result.messages.append(f"Throttled: the clock was at {clock_hz / device.clock_hz:.0%} of its peak.")
    if timed.uses_other_stream:
        result.messages.append(
            "Its work is on another stream or on the host, so it was timed ungated, up to a wait for the "
            "whole device. The time includes the host's share."
        )
    elif timed.synchronises:
        result.messages.append(
            "It synchronises or blocks the host, so it was timed ungated. The time includes the host's share."
        )


def note_lost_accuracy(variants: list[Variant], baseline: Variant) -> None:
    """Say so on each right variant whose error is much larger than the baseline's."""
    reference = baseline.result.finding.error
    if reference is None or baseline.result.status != "ok":
        return
    for variant in variants:
        error = variant.result.finding.error
        if variant.result.status != "ok" or not error:
            continue
        if reference and is_much_less_accurate(error, reference):
            variant.result.messages.append(
                f"Its error is {error_factor(error, reference)} times the baseline's."
            )
        elif not reference and is_much_less_accurate(error, variant.result.finding.precision):
            # The baseline computed the reference, so rounding is the only measure.
            variant.result.messages.append(
                f"Its error is {error_factor(error, variant.result.finding.precision)} times its type's "
                "precision, where the baseline has none."
            )


def _record_rates(plan: Plan, variant: Variant, time: float) -> None:
    result, device = variant.result, plan.backend.device
    work = plan.work | plan.work_by_variant.get(variant.name, {})
    rates = {kind: amount / time for kind, amount in work.items()}
    result.figures |= {f"{kind}_per_s": rate for kind, rate in rates.items()}
    if variant.timed.on_host_clock:
        return
    if "bytes" in rates and device.peak_bytes_per_s:
        share = result.figures["bandwidth_util"] = rates["bytes"] / device.peak_bytes_per_s
        if share > 1:
            result.messages.append(
                f"Above the device's peak bandwidth ({share:.0%}): data stays in the cache, work is skipped, "
                "or throughput counts too many bytes."
            )
    if "flops" in rates and device.peak_flops_per_s:
        peak = device.peak_flops_per_s
        if not _has_plain_arithmetic(variant):
            peak *= _MOST_TENSOR_CORE_GAIN
        if rates["flops"] > peak:
            result.messages.append(
                f"Above the device's peak arithmetic rate ({rates['flops'] / peak:.0%}): work is skipped, "
                "or throughput counts too many flops."
            )


def _has_plain_arithmetic(variant: Variant) -> bool:
    """Tell whether the float32 peak bounds a variant. A function may call a library, so it is not known."""
    return not variant.timed.runs_host_code and all(
        each.arithmetic == FLOAT32 for each in variant.result.resources
    )
