"""Cold samples, in shuffled rounds of several variants and the empty kernel."""

import math
import random
from collections.abc import Callable, Sequence
from time import perf_counter

from nbbench._backends.protocol import Timed, Timer
from nbbench._model.effort import Effort
from nbbench._model.options import Options
from nbbench._model.statistics import (
    centre,
    with_hump_error,
    with_placement_error,
    without_event_cost,
)
from nbbench._worker.timing.disturbance import share_lost_after, share_lost_before
from nbbench._worker.timing.host_load import quieten_if_disturbed
from nbbench._worker.timing.series import Series
from nbbench._worker.timing.stopping import Pair, StoppingRule

_FEWEST_EMPTY = 10
_COARSE_TICK_S = 0.25e-6
_FEWEST_EMPTY_WITH_COARSE_TICK = 100


class Sampler:
    """Samples a group of series together, so that drift hits all alike.

    Before each round, `announce` is told whose it is, if it is one series' alone, and the seconds to expect.
    """

    def __init__(
        self, timer: Timer, options: Options, effort: Effort, announce: Callable[[str | None, float], None]
    ) -> None:
        self._timer, self._options, self._effort, self._announce = timer, options, effort, announce
        self._empty_samples: list[float] = []
        self._fewest_empty = _FEWEST_EMPTY_WITH_COARSE_TICK if timer.tick > _COARSE_TICK_S else _FEWEST_EMPTY
        # Wall time over the sum of the samples, which restoring and flushing raise.
        self._slowdown = 1.0
        self._random = random.Random()

    def run(self, group: Sequence[Series], pairs: Sequence[Pair] = ()) -> None:
        """Take all the samples of `group`, on whose `pairs` there will be verdicts."""
        share_lost = share_lost_before(self._timer, max(series.estimate.time for series in group))
        for series in group:
            series.share_lost = share_lost
        rule = StoppingRule(self._timer, self._options, self._effort, group, pairs, self._cost)
        while counts := rule.next_round():
            self._round(counts)
            for series in counts:
                rule.judge(series)

    def _cost(self, series: Series) -> float:
        """Estimate the wall time of one sample."""
        return (series.estimate.time + self._timer.sample_overhead) * self._slowdown

    def _round(self, counts: dict[Series, int]) -> None:
        empty, active = self._timer.empty, list(counts)
        costs = {series: self._cost(series) for series in active}
        slots = [series.timed for series in active for _ in range(counts[series])]
        if empty:
            # The empty kernel is the steadiest of all, so later rounds need little of it.
            slots += [empty] * max(
                max(counts.values()) // 8, self._fewest_empty - len(self._empty_samples), 1
            )
        # Any fixed order would fall into step with some cycle of the driver or the card.
        self._random.shuffle(slots)
        expected = sum(costs[series] * counts[series] for series in active)
        self._announce(active[0].name if len(active) == 1 else None, expected)
        start, methods = perf_counter(), [series.timed.timed_by for series in active]
        finished = self._timer.cold(slots, self._options.flush)
        wall, times = perf_counter() - start, finished.times
        by_slot: dict[Timed, list[float]] = {}
        for slot, time in zip(slots, times, strict=True):
            by_slot.setdefault(slot, []).append(time)
        empty_samples = by_slot.pop(empty) if empty else []
        if empty:
            empty.host_times.clear()
        if quieten_if_disturbed(by_slot):
            for series in active:
                del series.timed.host_times[-counts[series] :]
            self._round(counts)
            return
        share_lost = share_lost_after(self._timer, finished)
        self._slowdown = max(wall / (sum(times) + len(times) * self._timer.sample_overhead), 1.0)
        self._empty_samples += empty_samples
        for series, method in zip(active, methods, strict=True):
            series.samples += by_slot[series.timed]
            if series.timed.timed_by != method:  # The timer has changed its method, and the two do not mix.
                series.samples.clear()
            if math.isfinite(finished.clock_hz):
                series.clocks.append(finished.clock_hz)
            series.share_lost = max(series.share_lost, share_lost)
            series.spent += wall * costs[series] * counts[series] / expected
        self._update([series for series in active if series.samples])

    def _update(self, active: list[Series]) -> None:
        tick = self._timer.tick
        empty = centre(self._empty_samples, tick) if self._empty_samples else None
        for series in active:
            timed, own = series.timed, with_hump_error(centre(series.samples, tick), series.samples, tick)
            series.lead, series.scatter = own.time - min(series.samples), own.margin
            if empty and timed.is_gated:
                series.estimate = without_event_cost(own, empty, self._timer.floor)
            else:
                series.estimate = with_placement_error(own)
