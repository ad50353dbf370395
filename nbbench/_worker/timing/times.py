"""Take the cold and the hot times of a state's variants, once they are checked."""

import functools
from collections.abc import Sequence

from nbbench._model.schema import OUTRUN
from nbbench._worker.checks.repeats import has_slow_launches, reason_against_hot_time
from nbbench._worker.plan import Plan, Variant
from nbbench._worker.timing.figures import record_times
from nbbench._worker.timing.sampling import Sampler, Series

_HOT_BATCH_S = 0.001
_MOST_HOT_LAUNCHES = 100
_SLOWEST_WITH_HOT_TIME_S = 0.01


def take_cold_times(
    plan: Plan, variants: list[Variant], baseline: Variant, paired: Sequence[tuple[Variant, Variant]]
) -> dict[Variant, Series]:
    """Sample the right variants together with the replayed code that is `paired` with them.

    A wrong variant may well do damage, so it shares no round.
    """
    replayed = [other for _, other in paired]
    for variant in (*variants, *replayed):
        _run_untimed(plan, variant)
    right = [variant for variant in variants if variant.result.status == "ok"]
    wrong = [variant for variant in variants if variant.result.status == "wrong"]
    pairs = list(paired)
    if baseline in right:
        pairs += [(baseline, other) for other in right if other is not baseline]
    sampled = _sample(plan, [*right, *replayed], pairs) if right else {}
    if replayed:
        # No later check may fail over what that code wrote unnoticed.
        plan.buffers.changed_by(None)
    for variant in wrong:
        sampled |= _sample(plan, [variant], [])
    for variant in (*right, *wrong):
        record_times(plan, sampled[variant])
    return sampled


def _sample(plan: Plan, group: list[Variant], pairs: list[tuple[Variant, Variant]]) -> dict[Variant, Series]:
    all_series = Sampler(plan, group).run(pairs)
    if len(group) > 1:  # The last round may have held only some of them.
        plan.supervisor.running(None, plan.hang_timeout)
    plan.buffers.check_guards()
    return {series.variant: series for series in all_series}


def take_hot_times(plan: Plan, variants: list[Variant]) -> None:
    """Time launches back to back, for each variant that needs nothing done between them."""
    if plan.options.no_batch:
        return
    for variant in variants:
        cold = variant.result.figures.get("time_s")
        if variant.result.figures.get("stop_reason") == OUTRUN:
            continue
        if cold and cold <= _SLOWEST_WITH_HOT_TIME_S and not callable(variant.reset):
            _take_hot_time(plan, variant, cold)


def _run_untimed(plan: Plan, variant: Variant) -> None:
    timer = plan.backend.timer
    variant.timed.prepare = functools.partial(plan.prepare, variant)
    if variant.timed.runs_host_code:
        plan.supervisor.running(variant.name, plan.hang_timeout + 12 * variant.duration)
        timer.probe(variant.timed)
    for _ in range(plan.options.cold_warmup_runs - 1):
        plan.supervisor.running(variant.name, plan.hang_timeout)
        timer.cold([variant.timed], "none")


def _take_hot_time(plan: Plan, variant: Variant, cold: float) -> None:
    result = variant.result
    plan.supervisor.running(variant.name, plan.hang_timeout + 1, is_hot=True)
    plan.prepare(variant)
    fewest = 1 if cold >= _HOT_BATCH_S else 2
    count = min(max(int(_HOT_BATCH_S / cold), fewest), _MOST_HOT_LAUNCHES)
    hot = plan.backend.timer.hot(variant.timed, count)
    # With reset=False, the user has asked for launches on what the last one left.
    is_checked = result.status == "ok" and variant.reset is None and hot > 0
    if is_checked and (reason := reason_against_hot_time(plan, variant, hot)):
        result.messages.append(f"No hot time. {reason}")
    else:
        result.figures["hot_time_s"] = hot
        if is_checked and has_slow_launches(plan, variant, hot, count):
            result.messages.append(
                f"Back to back, a launch takes {hot / cold:.1f} times as long on average. "
                "If only some launches are slow, time_s leaves those out."
            )
    plan.buffers.check_guards()
