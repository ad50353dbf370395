"""The verdict on two rows, with all that can stand against one."""

import math
from typing import Any, NamedTuple

import pandas as pd

from nbbench._model.host_share import both_ratios, loses_in_a_loop
from nbbench._model.standing import FAILED_STATUSES, Standing
from nbbench._model.statistics import (
    FEWEST_FOR_INTERVAL,
    MOST_CLOCK_CHANGE,
    Estimate,
    Speedup,
    is_as_quick,
    speedup,
)
from nbbench._results.frame import disturbances, figures_of, standings, values_of

# With cold caches, one launch takes the host up to this much longer than in a loop.
_ROUGH_HOST_TIME_S = 50e-6
_FAILED = Speedup(math.nan, math.nan, math.nan, "failed")
_UNCLEAR = Speedup(math.nan, math.nan, math.nan, "unclear")
UNMATCHED = Speedup(math.nan, math.nan, math.nan, "unmatched")


class Outcome(NamedTuple):
    """What a verdict needs to know of a row."""

    status: str
    estimate: Estimate
    is_emulated: bool
    standing: Standing
    error: float
    is_disturbed: bool
    device: str | None
    clock_hz: float
    timed_by: str | None
    loop_time: float
    host_time: float


def outcomes_of(df: pd.DataFrame, raw: bool = False) -> list[Outcome]:
    """Return each row's outcome, with `raw` by its time between events."""
    times = figures_of(df, "time_s")
    margins = [high - time for high, time in zip(figures_of(df, "time_high_s"), times, strict=True)]
    counts = [int(count or 0) for count in values_of(df, "samples")]
    if raw:
        times = figures_of(df, "event_time_s")
    estimates = map(Estimate, times, margins, counts, figures_of(df, "paired_margin_s"))
    emulated = [backend == "cpu" for backend in values_of(df, "backend")]
    of_result = values_of(df, "status"), estimates, emulated, standings(df), figures_of(df, "check_error")
    of_card = disturbances(df), values_of(df, "device"), figures_of(df, "clock_hz")
    of_host = values_of(df, "timed_by"), figures_of(df, "loop_time_s"), figures_of(df, "host_time_s")
    return list(map(Outcome, *of_result, *of_card, *of_host))


def judge(reference: Outcome | None, other: Outcome, drift: float = 0.0) -> Speedup:
    """Judge `other` against `reference`. A `drift` means that they come from two runs."""
    if other.status in FAILED_STATUSES:
        return _FAILED
    if reference is None:
        return UNMATCHED
    if reference.status != "ok" or other.status != "ok":
        return _UNCLEAR
    result = speedup(reference.estimate, other.estimate, drift)
    # A doubtful row wins on neither side. Between two of them, a slow-down is still worth knowing.
    if other.standing != Standing.TRUSTED:
        has_doubtful_winner = result.verdict == "faster"
    else:
        has_doubtful_winner = result.verdict == "slower" and reference.standing != Standing.TRUSTED
    if other.is_emulated or has_doubtful_winner or reason_against_verdict(reference, other, bool(drift)):
        return result._replace(verdict="unclear")
    if is_as_quick(other.estimate.time, reference.estimate.time) and loses_by_host(
        reference, other, bool(drift)
    ):
        return result._replace(verdict="mixed")
    return result


def loses_by_host(reference: Outcome, other: Outcome, between_runs: bool) -> bool:
    """Tell whether `other`, if it is as quick on the GPU, is bound by the host and loses in a loop."""
    if "host" in (reference.timed_by, other.timed_by):
        return False
    return loses_in_a_loop(other.estimate.time, other.loop_time, reference.loop_time, between_runs)


def words_on_mixed(reference: Outcome, other: Outcome) -> str:
    return both_ratios(reference.estimate.time / other.estimate.time, reference.loop_time / other.loop_time)


def judge_itself(baseline: Outcome) -> Speedup:
    """Return what a baseline's own row shows."""
    if baseline.status != "ok":
        return judge(baseline, baseline)
    return Speedup(1.0, 1.0, 1.0, "unclear" if baseline.is_emulated or baseline.is_disturbed else "same")


def reason_against_verdict(reference: Outcome, other: Outcome, between_runs: bool) -> str:
    """Say what in the measurement keeps two timed rows from a verdict, if anything does."""
    if not reference.status == other.status == "ok":
        return ""
    if reference.is_disturbed or other.is_disturbed:
        return "another process was using the GPU"
    if (reference.timed_by == "host") != (other.timed_by == "host"):
        return "only one side's time includes the host's share"
    if _may_hide_work_on_host(reference, other):
        return "it is quicker on the GPU, but keeps the host far longer, and a side has no loop time"
    fewest = min(reference.estimate.samples, other.estimate.samples)
    if 0 < fewest < FEWEST_FOR_INTERVAL and not other.is_emulated:
        return f"a side has fewer than {FEWEST_FOR_INTERVAL} samples"
    # Two card models rightly differ in their clocks, and the variants of one state share their rounds.
    if between_runs and reference.device == other.device:
        lower, higher = sorted([reference.clock_hz, other.clock_hz])
        if higher > lower * (1 + MOST_CLOCK_CHANGE):
            before, after = reference.clock_hz / 1e6, other.clock_hz / 1e6
            return f"the GPU's clock went from {before:,.0f} to {after:,.0f} MHz"
    return ""


def _may_hide_work_on_host(reference: Outcome, other: Outcome) -> bool:
    """Without loop times, single calls must do. Their times on the host are rough, and may include a wait."""
    if other.timed_by == "host" or math.isfinite(reference.loop_time + other.loop_time):
        return False
    time, its_time = other.estimate.time, reference.estimate.time
    its_share = max(its_time, reference.host_time) + _ROUGH_HOST_TIME_S
    return time < its_time and loses_in_a_loop(time, other.host_time, its_share, between_runs=True)


def speedup_columns(judged: list[Speedup]) -> dict[str, Any]:
    return {
        name: pd.Series([each[place] for each in judged], dtype=kind).array
        for place, (name, kind) in enumerate(Speedup.__annotations__.items())
    }
