"""One variant's samples so far."""

import math
import statistics

from nbbench._backends.protocol import Timed
from nbbench._model.effort import TimeToBeat
from nbbench._model.statistics import (
    Estimate,
    clock_handicap,
    far_behind,
    with_host_error,
    with_neighbour_error,
    with_record_error,
)
from nbbench._worker.timing.disturbance import DISTURBING_SHARE, LONG_SAMPLE_S


class Series:
    """`duration` is a first guess at its time, and `best` its variant's best time in other states."""

    def __init__(
        self, name: str, timed: Timed, duration: float = 0.0, best: TimeToBeat | None = None
    ) -> None:
        self.name = name
        self.timed = timed
        self.best = best
        self.samples: list[float] = []
        self.clocks: list[float] = []
        self.estimate = Estimate(duration, math.nan, 0)
        # The part of that margin which more samples shrink.
        self.scatter = math.nan
        # How much quicker than the typical sample the quickest one is.
        self.lead = 0.0
        self.stop_reason = ""
        # The wall time that its samples have taken.
        self.spent = 0.0
        # The largest share of the GPU's time that other processes took around one of its rounds.
        self.share_lost = 0.0

    @property
    def is_disturbed(self) -> bool:
        return self.share_lost >= DISTURBING_SHARE

    @property
    def host_time(self) -> float:
        return statistics.median(self.timed.host_times) if self.timed.host_times else math.nan

    @property
    def full_estimate(self) -> Estimate:
        """The estimate with the errors that no sample shrinks: a record's, a neighbour's and the host's."""
        estimate = with_record_error(self.estimate) if self.timed.timed_by == "record" else self.estimate
        if self.share_lost and estimate.time >= LONG_SAMPLE_S:
            estimate = with_neighbour_error(estimate, self.share_lost)
        if self.timed.timed_by != "host" or not self.timed.host_times:
            return estimate
        return with_host_error(estimate, self.host_time)

    @property
    def is_far_behind(self) -> bool:
        """Whether even its quickest sample is far behind `best`."""
        if not self.best or self.is_disturbed:
            return False
        handicap = clock_handicap(min(self.clocks, default=math.nan), self.best.clock_hz)
        return (self.estimate.time - self.lead) / handicap > far_behind(self.best.time)
