"""The sustained time, the power and the energy: one variant back to back, once its pace has settled."""

import contextlib
import math
from collections.abc import Iterator
from time import perf_counter

from nbbench._backends.protocol import Consumption, Meter
from nbbench._model.columns import Row
from nbbench._model.effort import OUTRUN
from nbbench._model.notes import Note
from nbbench._worker.checks.repeats import reason_against_hot_time
from nbbench._worker.plan import Plan, Variant

ORDER = 50

# Launches are queued in chunks. After each batch of those, the host waits, and a stop can be seen.
_CHUNK_S, _MOST_IN_A_CHUNK = 0.001, 100
_BATCH_S = 0.025
# The pace has settled once a few windows in a row agree, so it no longer depends on what ran before.
_WINDOW_S, _AGREEING_WINDOWS, _SAME_PACE = 0.5, 3, 0.025
_MOST_WINDOWS = 10
_LONGEST_WAIT_FOR_COUNTER_S = 1.0
_FAILS = Note("no-sustained-time", "No sustained time, since it fails when run back to back.")


def measure(plan: Plan, variants: list[Variant]) -> Iterator[tuple[Variant, Row]]:
    for variant in variants if plan.options.sustain else ():
        result = variant.result
        # A search has dropped such a row for its time.
        has_lost = plan.job.batch and result.figures.get("stop_reason") == OUTRUN
        if result.status != "ok" or has_lost:
            continue
        if callable(variant.reset):
            result.note(
                "no-sustained-time", "No sustained time, since its reset would have to run in between."
            )
        elif any(each.kind == "no-hot-time" for each in result.notes):
            result.note("no-sustained-time", "For the same reason, it has no sustained time.")
        elif plan.may_risk(variant, plan.hang_timeout, _FAILS):
            yield variant, _columns(plan, variant)
            plan.buffers.check_guards()


class _Loop:
    def __init__(self, plan: Plan, variant: Variant) -> None:
        self._plan, self._variant, figures = plan, variant, variant.result.figures
        self._calls = min(math.ceil(_CHUNK_S / figures["time_s"]), _MOST_IN_A_CHUNK)
        plan.prepare(variant)
        # A program's loop has gaps between its launches, which a graph would hide.
        host_keeps_up = 2 * figures["host_time_s"] < figures["time_s"]
        self._chunk = (
            self._plain_chunk
            if host_keeps_up
            else plan.backend.timer.back_to_back(variant.timed, self._calls)
        )
        self._chunks = 1

    def pace(self, seconds: float, doing: str, meter: Meter | None = None) -> float:
        """Run for `seconds`, and longer if the `meter` needs that. Return the time per call."""
        started, busy, calls = perf_counter(), 0.0, 0
        while (
            (elapsed := perf_counter() - started) < seconds
            or not calls
            or (meter and meter.needs_more_time and elapsed < seconds + _LONGEST_WAIT_FOR_COUNTER_S)
        ):
            progress = doing.format(f"{min(elapsed, seconds):.0f} of {seconds:g} s")
            limit = self._plan.hang_timeout + 10 * self._variant.duration * self._calls
            self._plan.supervisor.running(
                self._variant.name, limit, _FAILS, f"{progress}: {self._variant.name}"
            )
            calls += self._chunks * self._calls
            busy += self._batch()
        return busy / calls

    def _plain_chunk(self) -> None:
        for _ in range(self._calls):
            self._variant.timed.run()

    def _batch(self) -> float:
        # Run on its own output for long, it may end on zeros or NaN, which take less power.
        if not all(buffer.is_poisoned for buffer in self._variant.changes):
            self._plan.prepare(self._variant)
        self._plan.backend.synchronize()
        start = perf_counter()
        for _ in range(self._chunks):
            self._chunk()
        self._plan.backend.synchronize()
        seconds = perf_counter() - start
        self._chunks = math.ceil(self._chunks * _BATCH_S / seconds)
        return seconds


def _columns(plan: Plan, variant: Variant) -> Row:
    result, loop, meter = variant.result, _Loop(plan, variant), plan.backend.meter()
    assert plan.options.sustain
    if meter and not _settles(loop):
        result.note("unsettled", "Its pace had not settled, so a longer --sustain may read otherwise.")
    with meter or contextlib.nullcontext():
        time = loop.pace(plan.options.sustain, "sustaining, {}", meter)
    is_in_doubt = variant.reset is None and not result.figures.get("hot_time_s", 0) > 0
    if is_in_doubt and (reason := reason_against_hot_time(plan, variant, time)):
        result.note("no-sustained-time", f"No sustained time. {reason}")
        return {}
    watts, clock = meter.consumption() if meter else Consumption()
    if clock:
        result.note("sustained-clock", clock)
    if math.isnan(watts):
        plan.note(
            "no-energy", f"No power and no energy, since {meter.obstacle if meter else 'there is no GPU'}."
        )
    return {"sustained_time_s": time, "power_w": watts, "energy_j": watts * time}


def _settles(loop: _Loop) -> bool:
    paces = []
    for _ in range(_MOST_WINDOWS):
        paces.append(loop.pace(_WINDOW_S, "letting the clock settle"))
        last = paces[-_AGREEING_WINDOWS:]
        if len(last) == _AGREEING_WINDOWS and max(last) <= min(last) * (1 + _SAME_PACE):
            return True
    return False
