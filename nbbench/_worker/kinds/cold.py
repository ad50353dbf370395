"""The cold time, from rounds that a state's variants share with their previous code and their rivals."""

import functools
import math
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from nbbench._model.columns import Row
from nbbench._model.effort import Effort
from nbbench._model.purpose import Measure
from nbbench._model.statistics import relative_noise
from nbbench._worker.checks.verification import Verifier
from nbbench._worker.plan import Plan, Variant
from nbbench._worker.previous.pairs import Pairs
from nbbench._worker.previous.rivals import rivals_of
from nbbench._worker.timing.sampling import Sampler
from nbbench._worker.timing.series import Series
from nbbench._worker.timing.warm_up import warm_up

ORDER = 10

_Pair = tuple[Variant, Variant]


def measure(plan: Plan, variants: list[Variant]) -> Iterator[tuple[Variant, Row]]:
    """Sample, and then check once more that each variant still does its work."""
    purpose = plan.job.purpose
    assert isinstance(purpose, Measure)
    pairs = Pairs(plan, variants, purpose.previous.get((plan.task.index, plan.backend.device.name), {}))
    rivals = rivals_of(plan, variants, purpose.final) if purpose.final else []
    replays = pairs.previous + [(leader, rival.variant) for leader, rival in rivals]
    sampled = _sample_all(plan, purpose.effort, variants, replays)
    pairs.record(sampled)
    for variant in (*variants, *(rival.variant for _, rival in rivals)):
        yield variant, _columns(plan, variant, sampled[variant])
    for variant in variants:
        if variant.result.status == "ok":
            Verifier(plan).verify_again(variant)


def _sample_all(
    plan: Plan, effort: Effort, variants: list[Variant], replays: list[_Pair]
) -> dict[Variant, Series]:
    """A wrong variant may well do damage, so it shares no round."""
    replayed = [other for _, other in replays]
    for variant in (*variants, *replayed):
        _run_untimed(plan, variant)
    right = [variant for variant in variants if variant.result.status == "ok"]
    pairs = list(replays)
    if (baseline := plan.variants.get(plan.result.baseline)) in right:
        pairs += [(baseline, other) for other in right if other is not baseline]
    sampled = _sample(plan, effort, [*right, *replayed], pairs) if right else {}
    if replayed:
        # No later check may fail over what that code wrote unnoticed.
        plan.buffers.changed_by(None)
    for variant in variants:
        if variant not in right:
            sampled |= _sample(plan, effort, [variant], [])
    return sampled


def _run_untimed(plan: Plan, variant: Variant) -> None:
    timer = plan.backend.timer
    variant.timed.prepare = functools.partial(plan.prepare, variant)
    if variant.timed.runs_host_code:
        plan.supervisor.running(variant.name, plan.hang_timeout + 12 * variant.duration)
        timer.probe(variant.timed)
    for _ in range(plan.options.cold_warmup_runs - 1):
        plan.supervisor.running(variant.name, plan.hang_timeout)
        timer.cold([variant.timed], "none")


def _sample(
    plan: Plan, effort: Effort, group: list[Variant], pairs: Sequence[_Pair]
) -> dict[Variant, Series]:
    def announce(variant: str | None, seconds: float) -> None:
        plan.supervisor.running(variant, plan.hang_timeout + 2 * seconds)

    timer, device, sampled = plan.backend.timer, plan.backend.device, {}
    for variant in group:
        best = effort.best.get(variant.name, device.name, plan.scope.axes, plan.result.workload)
        sampled[variant] = Series(variant.name, variant.timed, variant.duration, best)
    # Emulated times get no verdict.
    judged = [(sampled[first], sampled[second]) for first, second in pairs if device.backend != "cpu"]
    warm_up(timer, device.clock_hz, functools.partial(announce, None, 0))
    Sampler(timer, plan.options, effort, announce).run(list(sampled.values()), judged)
    if len(group) > 1:  # The last round may have held only some of them.
        announce(None, 0)
    plan.buffers.check_guards()
    return sampled


def _columns(plan: Plan, variant: Variant, series: Series) -> Row:
    result, (time, margin, count, paired_margin) = variant.result, series.full_estimate
    if series.stop_reason == "skip-time" and result.status == "ok":
        result.status = "skipped"
        result.note("cause", f"It takes {time:.3g} s, less than --skip-time.")
        return {}
    clock_hz = statistics.fmean(series.clocks) if series.clocks else math.nan
    result.samples = np.array(series.samples)
    _note_conditions(plan, variant, series, clock_hz)
    return {
        "time_s": time,
        "timed_by": "host" if plan.backend.device.backend == "cpu" else variant.timed.timed_by,
        "time_low_s": float(np.maximum(time - margin, 0)),
        "time_high_s": time + margin,
        "paired_margin_s": paired_margin,
        "event_time_s": statistics.median(series.samples),
        "host_time_s": series.host_time,
        "noise": relative_noise(series.samples),
        "samples": count,
        "stop_reason": series.stop_reason,
        "clock_hz": clock_hz,
        "disturbed": series.is_disturbed,
    }


def _note_conditions(plan: Plan, variant: Variant, series: Series, clock_hz: float) -> None:
    result, peak_hz = variant.result, plan.backend.device.clock_hz
    if series.is_disturbed:
        result.note(
            "disturbed",
            f"Disturbed: another process took {series.share_lost:.0%} of the GPU's time, so this row gets "
            "no verdict. Measure again when the GPU is free.",
        )
    if clock_hz < peak_hz * plan.options.throttle_threshold / 100:
        result.note("throttled", f"Throttled: the clock was at {clock_hz / peak_hz:.0%} of its peak.")
    if variant.timed.timed_by != "host" or variant.timed.on_host_clock:
        return
    if reason := variant.timed.why_unrecorded:
        result.note(
            "no-record",
            f"The gate cannot hold it, and {reason} (see nbbench doctor). So its time includes the host's "
            "share, and it gets no verdict against a time without that.",
        )
    else:
        result.note("no-launches", "It launches nothing on the GPU, so its time is the host's.")
