"""Cold samples, in shuffled rounds of several variants and the empty kernel."""

import math
import random
import statistics
from collections.abc import Sequence
from time import perf_counter

from nbbench._backends.protocol import Timed
from nbbench._model.job import TimeToBeat
from nbbench._model.schema import OUTRUN
from nbbench._model.statistics import (
    Estimate,
    centre,
    clock_handicap,
    far_behind,
    is_settled,
    with_host_error,
    with_hump_error,
    with_placement_error,
    without_event_cost,
)
from nbbench._worker.plan import Plan, Variant
from nbbench._worker.timing import effort
from nbbench._worker.timing.criteria import make_criterion
from nbbench._worker.timing.disturbance import share_lost_after, share_lost_before
from nbbench._worker.timing.host_load import quieten_if_disturbed
from nbbench._worker.timing.warm_up import warm_up

# A stop request is seen between rounds.
_LONGEST_ROUND_S = 0.05
_FEWEST_EMPTY = 10
_COARSE_TICK_S = 0.25e-6
_FEWEST_EMPTY_WITH_COARSE_TICK = 100
# An emulated time is only a rough guide, so it is not worth many samples.
_EMULATION_PRECISION = 0.1
# The limits of sampling for the sake of a verdict: for each variant, and for the state.
_MOST_SAMPLES_FOR_VERDICT = 200
_MOST_SECONDS_FOR_VERDICTS = 0.02
# No drift explains a larger ratio of two times.
_NEAR = 1.5
# A search drops a variant if even the quickest of so many samples is far behind the best time.
_FIRST_LOOK = 3


class Series:
    """One variant's samples so far."""

    def __init__(self, variant: Variant, plan: Plan) -> None:
        self.variant = variant
        self.samples: list[float] = []
        self.clocks: list[float] = []
        self.estimate = Estimate(variant.duration, math.nan, 0)
        # How much quicker than the typical sample the quickest one is.
        self.lead = 0.0
        self.stop_reason = ""
        self.spent = 0.0
        # The largest share of the GPU's time that other processes took around one of its rounds.
        self.share_lost = 0.0
        self._plan = plan
        self._options = plan.options
        self._tick = plan.backend.timer.tick
        least_precision = _EMULATION_PRECISION if plan.backend.device.backend == "cpu" else 0.0
        self._criterion_name, self._criterion = make_criterion(plan.options, least_precision, self._tick)
        self._to_beat = effort.time_to_beat(variant, plan)
        self._patience = effort.patience(plan, is_loser=False)

    @property
    def host_time(self) -> float:
        """How long the host takes to launch."""
        times = self.variant.timed.host_times
        return statistics.median(times) if times else math.nan

    @property
    def full_estimate(self) -> Estimate:
        """The estimate with the errors that its sampling has not brought down."""
        timed, estimate = self.variant.timed, self.estimate
        # Only the default criterion goes on until it has ruled out a second hump.
        if self.stop_reason != "interval":
            estimate = with_hump_error(estimate, self.samples, self._tick)
        if timed.is_gated or not timed.host_times:
            return estimate
        return with_host_error(estimate, self.host_time if timed.on_host_clock else 0.0)

    @property
    def can_go_on(self) -> bool:
        """Whether more samples may serve a verdict. Any criterion but the default has the last word."""
        return self.stop_reason == "interval" and not self.share_lost and self.spent < self._options.budget

    @property
    def time_left(self) -> float:
        """The seconds until it times out."""
        return (self._patience if self._has_minimum else self._options.budget) - self.spent

    @property
    def _has_minimum(self) -> bool:
        options = self._options
        return len(self.samples) >= options.min_samples and sum(self.samples) >= options.least_time

    def wanted(self) -> int:
        """Return how many more samples to take before the next look."""
        options, taken = self._options, len(self.samples)
        if taken < _FIRST_LOOK and self._to_beat:
            return _FIRST_LOOK - taken
        if self._criterion_name == "sample-count" and not options.least_time:
            return max(options.target_samples, options.min_samples) - taken
        if taken < options.min_samples:
            return options.min_samples - taken
        # NVBench looks at the entropy all the time, and would stop where long rounds do not look.
        more = min(taken // 2, 32) if self._criterion_name in ("entropy", "custom") else taken // 2
        return max(more, 2)

    def judge(self, has_close_rival: bool) -> None:
        """Set `stop_reason` if sampling is over. A verdict against a close rival needs the usual samples."""
        options = self._options
        is_loser = not has_close_rival and self._is_far_behind(self.variant.best_in_sweep)
        self._patience = effort.patience(self._plan, is_loser)
        if self.samples and self.estimate.time < options.skip_time:
            self.stop_reason = "skip-time"
        elif self._is_far_behind(self._to_beat):
            self.stop_reason = OUTRUN
        elif self._has_minimum and self._criterion(self.samples, self.estimate):
            self.stop_reason = self._criterion_name
        elif self.samples and self.time_left <= 0:
            self.stop_reason = "timeout"

    def _is_far_behind(self, best: TimeToBeat | None) -> bool:
        """Tell whether even its quickest sample is."""
        if not best or len(self.samples) < _FIRST_LOOK or self.share_lost:
            return False
        handicap = clock_handicap(min(self.clocks, default=math.nan), best.clock_hz)
        return (self.estimate.time - self.lead) / handicap > far_behind(best.time)


class Sampler:
    """Samples a group of variants together, so that drift hits all alike."""

    def __init__(self, plan: Plan, variants: Sequence[Variant]) -> None:
        self._plan = plan
        self._timer = plan.backend.timer
        self._series = [Series(variant, plan) for variant in variants]
        self._empty_samples: list[float] = []
        is_coarse = self._timer.tick > _COARSE_TICK_S
        self._fewest_empty = _FEWEST_EMPTY_WITH_COARSE_TICK if is_coarse else _FEWEST_EMPTY
        # Wall time over the sum of the samples, which restoring and flushing raise.
        self._slowdown = 1.0
        self._random = random.Random()

    def run(self, pairs: Sequence[tuple[Variant, Variant]] = ()) -> list[Series]:
        """Sample until each variant's criterion is met, and then while a verdict on `pairs` is open."""
        warm_up(self._plan)
        share_lost = share_lost_before(self._timer, max(series.estimate.time for series in self._series))
        for series in self._series:
            series.share_lost = share_lost
        by_variant = {series.variant: series for series in self._series}
        # Emulated times get no verdict.
        is_emulated = self._plan.backend.device.backend == "cpu"
        judged = [] if is_emulated else [(by_variant[first], by_variant[second]) for first, second in pairs]
        while active := [series for series in self._series if not series.stop_reason]:
            cycle = sum(map(self._cost, active))
            most = int(min(_LONGEST_ROUND_S, sum(series.time_left for series in active)) / cycle)
            counts = {series: max(min(series.wanted(), most), 1) for series in active}
            self._round(_partners(counts, judged) | counts)
            for series in active:
                series.judge(any(series in pair and _are_near(*pair) for pair in judged))
        self._settle(judged)
        return self._series

    def _settle(self, pairs: list[tuple[Series, Series]]) -> None:
        spent = 0.0
        while active := list(dict.fromkeys(series for pair in filter(_is_open, pairs) for series in pair)):
            taken = min(len(series.samples) for series in active)
            affordable = int((_MOST_SECONDS_FOR_VERDICTS - spent) / sum(map(self._cost, active)))
            count = min(taken, _MOST_SAMPLES_FOR_VERDICT - taken, affordable)
            # A round of one or two samples more would hardly narrow an interval.
            if count <= taken // 8:
                return
            spent += self._round(dict.fromkeys(active, count))

    def _cost(self, series: Series) -> float:
        """Estimate the wall time of one sample."""
        return (series.estimate.time + self._timer.sample_overhead) * self._slowdown

    def _round(self, counts: dict[Series, int]) -> float:
        """Take so many samples of each series, and return the wall time."""
        plan, empty, active = self._plan, self._timer.empty, list(counts)
        costs = {series: self._cost(series) for series in active}
        slots = [series.variant.timed for series in active for _ in range(counts[series])]
        if empty:
            # The empty kernel is the steadiest of all, so later rounds need little of it.
            slots += [empty] * max(
                max(counts.values()) // 4, self._fewest_empty - len(self._empty_samples), 1
            )
        # Any fixed order would fall into step with some cycle of the driver or the card.
        self._random.shuffle(slots)
        expected = sum(costs[series] * counts[series] for series in active)
        plan.supervisor.running(
            active[0].variant.name if len(active) == 1 else None, plan.hang_timeout + 2 * expected
        )
        start = perf_counter()
        finished = self._timer.cold(slots, plan.options.flush)
        wall, times = perf_counter() - start, finished.times
        by_slot: dict[Timed, list[float]] = {}
        for slot, time in zip(slots, times, strict=True):
            by_slot.setdefault(slot, []).append(time)
        empty_samples = by_slot.pop(empty) if empty else []
        if empty:
            empty.host_times.clear()
        if quieten_if_disturbed(by_slot):
            for series in active:
                del series.variant.timed.host_times[-counts[series] :]
            return self._round(counts)
        share_lost = share_lost_after(self._timer, finished)
        self._slowdown = max(wall / (sum(times) + len(times) * self._timer.sample_overhead), 1.0)
        self._empty_samples += empty_samples
        for series in active:
            series.samples += by_slot[series.variant.timed]
            if math.isfinite(finished.clock_hz):
                series.clocks.append(finished.clock_hz)
            series.share_lost = max(series.share_lost, share_lost)
            series.spent += wall * costs[series] * counts[series] / expected
        self._update(active)
        return wall

    def _update(self, active: list[Series]) -> None:
        tick = self._timer.tick
        empty = centre(self._empty_samples, tick) if self._empty_samples else None
        for series in active:
            timed, own = series.variant.timed, centre(series.samples, tick)
            series.lead = own.time - min(series.samples)
            if empty is None or timed.on_host_clock:
                series.estimate = with_placement_error(own)
            elif not series.stop_reason and self._missed_its_work(timed, own, empty):
                timed.uses_other_stream = True
                series.samples.clear()
            else:
                series.estimate = without_event_cost(own, empty, self._timer.floor)

    def _missed_its_work(self, timed: Timed, own: Estimate, empty: Estimate) -> bool:
        """Tell whether a function reads less than an empty kernel, and so put nothing on our stream."""
        # A coarse tick needs an allowance, which shrinks as samples come in.
        allowance = self._timer.floor / 2 + 2 * self._timer.tick / math.sqrt(own.samples)
        return timed.is_gated and timed.runs_host_code and own.time < empty.time - allowance


def _partners(counts: dict[Series, int], pairs: list[tuple[Series, Series]]) -> dict[Series, int]:
    """Keep a finished series beside one of about its time, or a card that warms up would slow only that."""
    found: dict[Series, int] = {}
    for pair in pairs:
        for running, finished in pair, pair[::-1]:
            if running in counts and finished.can_go_on and _are_near(running, finished):
                found[finished] = max(counts[running], found.get(finished, 0))
    return found


def _are_near(first: Series, second: Series) -> bool:
    return second.estimate.time / _NEAR < first.estimate.time < second.estimate.time * _NEAR


def _is_open(pair: tuple[Series, Series]) -> bool:
    first, second = pair
    return (
        first.can_go_on
        and second.can_go_on
        and min(len(first.samples), len(second.samples)) < _MOST_SAMPLES_FOR_VERDICT
        and not is_settled(first.full_estimate, second.full_estimate)
    )
