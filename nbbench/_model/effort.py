"""How much sampling a job's variants are worth. The user's options come first."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nbbench._model.axes import Values
from nbbench._model.options import DEFAULT_TIMEOUT_S
from nbbench._model.sizes import Workload

# The ``stop_reason`` of a row that got no more samples, since they could not have made it the best.
OUTRUN = "outrun"


class TimeToBeat(NamedTuple):
    time: float
    clock_hz: float


class BestTimes:
    """The best time so far of each variant, for each model of device and each task."""

    def __init__(self, task_axes: Sequence[str] = ()) -> None:
        self._task_axes = task_axes
        self._times: dict[Hashable, TimeToBeat] = {}

    def get(self, variant: str, model: str, state: Values, work: Workload | None) -> TimeToBeat | None:
        """Return the best time of a state that had the same work to do."""
        return self._times.get(self._key(variant, model, state, work))

    def add(self, variant: str, model: str, state: Values, work: Workload | None, time: TimeToBeat) -> None:
        key = self._key(variant, model, state, work)
        self._times[key] = min(time, self._times.get(key, time))

    def _key(self, variant: str, model: str, state: Values, work: Workload | None) -> Hashable:
        return variant, model, work, *(state[name] for name in self._task_axes)


@dataclass(frozen=True)
class Effort:
    """The default suits a few states, each of whose times is wanted precisely."""

    # The time for a variant, where ``--timeout`` does not say.
    seconds: float = DEFAULT_TIMEOUT_S
    # This raises ``--min-samples``.
    fewest_samples: int = 0
    # If set, only the best rows matter, and one that is far behind `best` stops after so many samples.
    samples_of_a_loser: int | None = None
    # The worker adds to these as it goes.
    best: BestTimes = field(default_factory=BestTimes)
