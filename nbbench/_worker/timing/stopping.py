"""The rule for how many samples to take.

A variant gets its fewest samples. It gets more while its interval is wider than wanted or a verdict on it is
open, as long as they could still change a decision, and until its time is used.
"""

from collections.abc import Callable, Sequence

from nbbench._backends.protocol import Timer
from nbbench._model.effort import OUTRUN, Effort
from nbbench._model.options import Options
from nbbench._model.statistics import is_settled
from nbbench._worker.timing.criteria import make_criterion
from nbbench._worker.timing.series import Series

# Two series between which there will be a verdict.
Pair = tuple[Series, Series]

# A stop request is seen between rounds.
_LONGEST_ROUND_S = 0.05
# A change that lies on the line between two verdicts would stay open for ever.
_TIME_FOR_VERDICTS_S = 0.02
# A look at the samples takes as long as several short ones.
_FEWEST_FOR_A_LOOK = 12
# No drift explains a larger ratio of two times.
_NEAR = 1.5


class StoppingRule:
    """Plans the rounds of one group of series. `cost` estimates the wall time of one sample."""

    def __init__(
        self,
        timer: Timer,
        options: Options,
        effort: Effort,
        group: Sequence[Series],
        pairs: Sequence[Pair],
        cost: Callable[[Series], float],
    ) -> None:
        self._options, self._pairs, self._cost = options, pairs, cost
        self._criteria = {series: make_criterion(options, timer.finest_precision) for series in group}
        self._fewest = max(options.min_samples, effort.fewest_samples)
        self._samples_of_a_loser = effort.samples_of_a_loser if options.leaves_sampling_to_us else None
        self._seconds = options.sampling_limit(effort.seconds)
        self._left_for_verdicts = _TIME_FOR_VERDICTS_S

    def next_round(self) -> dict[Series, int]:
        """Say how many samples each series gets next. Sampling is over once none gets any."""
        if unfinished := [series for series in self._criteria if not series.stop_reason]:
            seconds = min(_LONGEST_ROUND_S, sum(map(self._time_left, unfinished)))
            most = int(seconds / sum(map(self._cost, unfinished)))
            counts = {series: max(min(self._wanted(series), most), 1) for series in unfinished}
            return self._partners(counts) | counts
        return self._round_for_verdicts()

    def judge(self, series: Series) -> None:
        """After a round that it was in, say why a series needs no more samples, or that it does."""
        name, is_met = self._criteria[series]
        if not series.samples:
            series.stop_reason = ""
        elif series.estimate.time < self._options.skip_time:
            series.stop_reason = "skip-time"
        elif self._has_fewest(series) and is_met(series.samples, series.estimate):
            series.stop_reason = name
        elif self._cannot_win(series):
            series.stop_reason = OUTRUN
        else:
            series.stop_reason = "timeout" if self._time_left(series) <= 0 else ""

    def _has_fewest(self, series: Series) -> bool:
        return len(series.samples) >= self._fewest and sum(series.samples) >= self._options.least_time

    def _time_left(self, series: Series) -> float:
        """A state's smaller share of a sweep's time does not cut into the fewest samples."""
        return (self._seconds if self._has_fewest(series) else self._options.sampling_limit()) - series.spent

    def _cannot_win(self, series: Series) -> bool:
        if self._samples_of_a_loser is None or len(series.samples) < self._samples_of_a_loser:
            return False
        return series.is_far_behind and not any(series in pair and _are_near(*pair) for pair in self._pairs)

    def _wanted(self, series: Series) -> int:
        """Return how many more samples to take before the next look."""
        name, taken, options = self._criteria[series][0], len(series.samples), self._options
        if series.best and taken < (self._samples_of_a_loser or 0):
            return (self._samples_of_a_loser or 0) - taken
        if name == "sample-count" and not options.least_time:
            return max(options.target_samples, self._fewest) - taken
        if taken < self._fewest:
            return self._fewest - taken
        # NVBench looks at the entropy all the time, and would stop where long rounds do not look.
        return max(min(taken // 2, 32) if name in ("entropy", "custom") else taken // 2, 2)

    def _can_serve_a_verdict(self, series: Series) -> bool:
        """Any criterion but the default has the last word."""
        has_time = series.spent < self._options.sampling_limit()
        return series.stop_reason == "interval" and has_time and not series.is_disturbed

    def _partners(self, counts: dict[Series, int]) -> dict[Series, int]:
        """Keep a finished series beside one of about its time, or drift would hit only the other."""
        found: dict[Series, int] = {}
        for pair in self._pairs:
            for running, finished in pair, pair[::-1]:
                if running in counts and self._can_serve_a_verdict(finished) and _are_near(*pair):
                    found[finished] = max(counts[running], found.get(finished, 0))
        return found

    def _round_for_verdicts(self) -> dict[Series, int]:
        """Give both sides of each open verdict half as many samples again."""
        sides = dict.fromkeys(series for pair in filter(self._is_open, self._pairs) for series in pair)
        if not sides:
            return {}
        taken, cost = min(len(series.samples) for series in sides), sum(map(self._cost, sides))
        count = min(max(taken // 2, min(taken, _FEWEST_FOR_A_LOOK)), int(self._left_for_verdicts / cost))
        self._left_for_verdicts -= count * cost
        # A round of one or two samples more would hardly narrow an interval.
        return dict.fromkeys(sides, count) if count > taken // 8 else {}

    def _is_open(self, pair: Pair) -> bool:
        if not all(map(self._can_serve_a_verdict, pair)):
            return False
        first, second = pair
        growth = 1 + self._left_for_verdicts / sum(self._cost(each) * len(each.samples) for each in pair)
        return not is_settled(
            first.full_estimate, second.full_estimate, (first.scatter, second.scatter), growth
        )


def _are_near(first: Series, second: Series) -> bool:
    return second.estimate.time / _NEAR < first.estimate.time < second.estimate.time * _NEAR
