"""Choose the `Effort` of a sweep, of a search's batch, and of its final."""

from collections.abc import Iterable, Sequence

from nbbench._benchmark.measurements import Entry, Measurements
from nbbench._model.effort import BestTimes, Effort, TimeToBeat
from nbbench._model.options import DEFAULT_TIMEOUT_S, Options
from nbbench._model.standing import Standing, standing
from nbbench._model.tuning import Tuning

# A few noisy kernels would take most of a large sweep's time, so its states share these seconds.
_WHOLE_SWEEP_S = 60.0
_LEAST_SHARE_S = 0.05
# A search needs only to find its finalists.
_IN_A_SEARCH_S = 0.1
_FIRST_LOOK = 3

# With fewer samples, close rivals would mostly stay tied.
FOR_A_FINAL = Effort(fewest_samples=30)


def for_a_sweep(states: int, measurements: Measurements) -> Effort:
    """Even a loser gets the usual fewest samples, since people read all of a sweep's rows."""
    share = max(_WHOLE_SWEEP_S / max(states, 1), _LEAST_SHARE_S)
    if share >= DEFAULT_TIMEOUT_S:
        return Effort()
    best = _best_times(measurements.entries(), measurements.task_axes())
    return Effort(share, samples_of_a_loser=Options.min_samples, best=best)


def for_a_search(tuning: Tuning, entries: Iterable[Entry]) -> Effort:
    """`entries` are those that the search has so far. By another objective, a slow row may yet win."""
    if tuning.objective != "time_s":
        return Effort(_IN_A_SEARCH_S)
    return Effort(_IN_A_SEARCH_S, samples_of_a_loser=_FIRST_LOOK, best=_best_times(entries, ()))


def _best_times(entries: Iterable[Entry], task_axes: Sequence[str]) -> BestTimes:
    best = BestTimes(task_axes)
    for row, state, _, device, outcome in entries:
        if standing(row) == Standing.TRUSTED and row["samples"]:
            time = TimeToBeat(row["time_s"], row["clock_hz"])
            best.add(row["variant"], device.name, state, outcome.workload, time)
    return best
