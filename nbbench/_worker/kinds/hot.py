"""The hot time: launches back to back, with nothing restored or flushed."""

from collections.abc import Iterator

from nbbench._model.columns import Row
from nbbench._model.effort import OUTRUN
from nbbench._model.notes import Note
from nbbench._worker.checks.repeats import has_slow_launches, reason_against_hot_time
from nbbench._worker.plan import Plan, Variant

ORDER = 30

_BATCH_S = 0.001
_MOST_LAUNCHES = 100
_SLOWEST_S = 0.01
_FAILS = Note("no-hot-time", "No hot time, since it fails when run back to back with nothing restored.")


def measure(plan: Plan, variants: list[Variant]) -> Iterator[tuple[Variant, Row]]:
    """Time each variant that needs nothing done between its launches."""
    for variant in variants:
        figures = variant.result.figures
        is_wanted = may_repeat(plan, variant) and figures["time_s"] <= _SLOWEST_S
        if is_wanted and plan.may_risk(variant, plan.hang_timeout + 1, _FAILS):
            yield variant, _hot_time(plan, variant, figures["time_s"])
            plan.buffers.check_guards()


def may_repeat(plan: Plan, variant: Variant) -> bool:
    """Tell whether a variant is to be run back to back."""
    figures = variant.result.figures
    was_dropped = figures.get("stop_reason") == OUTRUN and figures["samples"] < plan.options.min_samples
    return figures.get("time_s", 0) > 0 and not (
        plan.options.no_batch or was_dropped or callable(variant.reset)
    )


def _hot_time(plan: Plan, variant: Variant, cold: float) -> Row:
    result = variant.result
    plan.prepare(variant)
    fewest = 1 if cold >= _BATCH_S else 2
    count = min(max(int(_BATCH_S / cold), fewest), _MOST_LAUNCHES)
    hot = plan.backend.timer.hot(variant.timed, count)
    # With reset=False, the user has asked for launches on what the last one left.
    is_checked = result.status == "ok" and variant.reset is None and hot > 0
    if is_checked and (reason := reason_against_hot_time(plan, variant, hot)):
        result.note("no-hot-time", f"No hot time. {reason}")
        return {}
    if is_checked and has_slow_launches(plan, variant, hot, count):
        result.note(
            "slow-launches",
            f"Back to back, a launch takes {hot / cold:.1f} times as long on average. "
            "If only some launches are slow, time_s leaves those out.",
        )
    return {"hot_time_s": hot}
