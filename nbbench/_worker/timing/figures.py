"""From a variant's samples and launches to the figures and warnings of its row."""

import math
import statistics

import numpy as np

from nbbench._model.schema import SUMMARY_PREFIX
from nbbench._model.statistics import relative_noise
from nbbench._worker.plan import Plan, Variant
from nbbench._worker.timing.sampling import Series


def record_static_figures(plan: Plan, variant: Variant) -> None:
    """Record the summaries, and the resources of the variant's most demanding kernel."""
    result, launches = variant.result, variant.launches.values()
    result.figures |= {SUMMARY_PREFIX + name: value for name, value in plan.summaries.items()}
    result.kernels = {launch.name: launch.kernel.expression for launch in launches}
    if launches:
        kernels = [(launch.kernel.compiled, launch.kernel.module, launch.geometry) for launch in launches]
        result.figures |= {
            "registers": max(compiled.registers for compiled, _, _ in kernels),
            "shared_bytes": max(compiled.shared_bytes + geometry.shared for compiled, _, geometry in kernels),
            "spill_bytes": max(compiled.spill_bytes for compiled, _, _ in kernels),
            "occupancy": min(module.occupancy(compiled, geometry) for compiled, module, geometry in kernels),
        }


def record_times(plan: Plan, series: Series) -> None:
    """Record the cold time and what follows from it."""
    result, timed, device = series.variant.result, series.variant.timed, plan.backend.device
    time, margin, count = series.estimate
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
        "event_time_s": statistics.median(series.samples),
        "host_time_s": statistics.median(timed.host_times) if timed.host_times else math.nan,
        "noise": relative_noise(series.samples),
        "samples": count,
        "stop_reason": series.stop_reason,
        "clock_hz": clock_hz,
    }
    result.figures |= {f"{name}_per_s": amount / time for name, amount in plan.work.items()}
    if "bytes" in plan.work and device.peak_bytes_per_s and not timed.on_host_clock:
        result.figures["bandwidth_util"] = plan.work["bytes"] / time / device.peak_bytes_per_s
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
