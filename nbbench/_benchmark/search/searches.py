"""The batches of a sweep that searches: each is chosen from the rows that the earlier ones have given."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from nbbench._benchmark.definition import new_job_id
from nbbench._benchmark.efforts import FOR_A_FINAL, for_a_search
from nbbench._benchmark.measurements import Entry, Measurements
from nbbench._benchmark.search.finals import Finalists, finalists_of
from nbbench._model.axes import Values, stored_values
from nbbench._model.columns import Row
from nbbench._model.device import Device
from nbbench._model.errors import InputError
from nbbench._model.job import Job, StateResult
from nbbench._model.purpose import Batch, Measure
from nbbench._model.space import Space
from nbbench._model.statistics import far_behind
from nbbench._model.tuning import Budget, Tuning
from nbbench._tuning.candidates import Candidates, Point
from nbbench._tuning.strategy import BATCH_SIZE, propose

# If none of so many states has compiled and bound, the fault is hardly that of their values.
_MOST_REFUSED = 32
# After a final, a row that was not in it may lead.
_MOST_FINALS = 3
# Of a batch, about three in four were among so many runners-up for the batch before.
_RUNNERS_UP = 40


class Step(NamedTuple):
    states: Sequence[Values]
    purpose: Measure

    def job(self, template: Job) -> Job:
        return replace(template, id=new_job_id(), states=self.states, purpose=self.purpose)


@dataclass
class _Search:
    candidates: Candidates
    entries: dict[Point, list[Entry]] = field(default_factory=dict)
    # A state that has left no row must not come up again and again.
    proposed: set[Point] = field(default_factory=set)
    is_exhausted: bool = False


def candidates_of(space: Space, tuning: Tuning) -> list[Candidates]:
    return [Candidates(space, fixed) for fixed in space.only(tuning.fixed(space)).states()]


class Searches:
    """Lets the searches of one sweep take turns, so that each has a result when time is up."""

    def __init__(self, space: Space, tuning: Tuning, budget: Budget, measurements: Measurements) -> None:
        self._tuning = tuning
        self._budget = budget
        self._measurements = measurements
        self._searches = list(map(_Search, candidates_of(space, tuning)))
        self._places: dict[tuple[Any, ...], tuple[_Search, Point] | None] = {}
        self._version = -1
        self._started = time.monotonic()

    def earlier_states(self) -> list[Values]:
        """List the states that the journal has of these searches, oldest first."""
        places = filter(None, map(self._place_of, self._measurements.earlier_states.rows))
        return [search.candidates.state(point) for search, point in places]

    def states_left(self, done: int) -> int:
        """Estimate how many states are still to come, after `done` in this sweep."""
        elapsed = time.monotonic() - self._started
        in_time = done * (self._budget.seconds / elapsed - 1) if done else BATCH_SIZE
        left = sum(self._room(search, len(self._entries(search))) for search in self._searches)
        return int(left if self._budget.seconds == math.inf else max(min(left, in_time), 0))

    def batches(self, targets: Sequence[Device | None], size: int) -> Iterator[Step]:
        """Yield the tried states that need measuring again, and then new ones, at least `size` at a time."""
        again = self._measurements.refusal() is not None
        for search in self._searches:
            self._check_baseline(search)
            tried = map(search.candidates.state, self._entries(search))
            has = self._measurements.has
            if stale := [own for own in tried if again or not all(has(own, each) for each in targets)]:
                yield self._step(search, stale)
        yield from self._new_batches(size)
        yield from self._missing_baselines()

    def _new_batches(self, size: int) -> Iterator[Step]:
        is_first_turn = True
        while active := [each for each in self._searches if self._room(each, len(self._entries(each)))]:
            for search in active:
                if not is_first_turn and self._is_over():
                    return
                states, runners_up = self._next_states(search, max(size, BATCH_SIZE))
                if states:
                    yield self._step(search, states, runners_up)
                    self._tuning.check_objective(
                        each.row for own in self._measurements.tried() for each in own
                    )
                    self._check_baseline(search)
            is_first_turn = False

    def finals(self, targets: Sequence[Device | None]) -> Iterator[tuple[Step, Device | None, Finalists]]:
        """Yield each search's finals: the leader's state, the device for it, and who takes part."""
        for search, target in itertools.product(self._searches, targets):
            for _ in range(_MOST_FINALS):
                entries = self._all_entries(search)
                entries = [entry for entry in entries if _is_for(target, entry.device, entries[0].device)]
                if not (finalists := finalists_of(entries, self._measurements, self._tuning)):
                    break
                states, purpose = self._step(search, [finalists.leader.state])
                yield (
                    Step(states, replace(purpose, effort=FOR_A_FINAL, final=finalists.final)),
                    target,
                    finalists,
                )

    def _is_over(self) -> bool:
        measurements = self._measurements
        is_hopeless = len(measurements.tried()) >= _MOST_REFUSED and measurements.refusal() is not None
        return is_hopeless or time.monotonic() - self._started >= self._budget.seconds

    def _room(self, search: _Search, tried: int) -> float:
        listed = search.candidates.listed
        most = min(self._budget.states, math.inf if listed is None else len(listed))
        return 0 if search.is_exhausted else max(most - tried, 0)

    def _entries(self, search: _Search) -> dict[Point, list[Entry]]:
        """Return the entries of each state that a search has tried."""
        if self._version != self._measurements.version:
            self._version = self._measurements.version
            for entries in self._measurements.tried():
                if place := self._place_of(entries[0].row):
                    place[0].entries[place[1]] = entries
        return search.entries

    def _all_entries(self, search: _Search) -> list[Entry]:
        return [entry for own in self._entries(search).values() for entry in own]

    def _place_of(self, row: Row) -> tuple[_Search, Point] | None:
        key = tuple(map(row.get, self._measurements.space.names))
        if key not in self._places:
            found = ((search, search.candidates.point_of(row)) for search in self._searches)
            self._places[key] = next(((search, point) for search, point in found if point is not None), None)
        return self._places[key]

    def _next_states(self, search: _Search, size: int) -> tuple[list[Values], list[Values]]:
        """Return the states to try now, and those that have come closest."""
        entries = self._entries(search)
        costs = dict.fromkeys(search.proposed) | {point: self._cost(own) for point, own in entries.items()}
        room = self._room(search, len(entries))
        count = int(min(size, room))
        ranked = propose(search.candidates, costs, count, runners_up=_RUNNERS_UP if room > count else 0)
        points, runners_up = ranked[:count], ranked[count:]
        search.proposed.update(points)
        search.is_exhausted = not points
        return list(map(search.candidates.state, points)), list(map(search.candidates.state, runners_up))

    def _cost(self, entries: list[Entry]) -> float | None:
        """What steers the search. A weak check is mostly the inputs' fault, so such a row counts here."""
        # Where several devices measure each state, the first one steers.
        rows = [each.row for each in entries if each.device == entries[0].device]
        costs = [self._tuning.cost(row) for row in rows if row["check"] != "differs"]
        return min((cost for cost in costs if cost is not None), default=None)

    def _step(self, search: _Search, states: Sequence[Values], likely_states: Sequence[Values] = ()) -> Step:
        """Time the baseline where it has been timed before, or else in the first state."""
        timed_at = [
            entry.state for entry in self._baselines(search) if entry.row["status"] in ("ok", "wrong")
        ]
        with_baseline = timed_at or states[:1]
        without_baseline = frozenset(i for i, state in enumerate(states) if state not in with_baseline)
        effort = for_a_search(self._tuning, self._all_entries(search))
        batch = Batch(without_baseline, likely_states, self._with_new_values(search, states))
        return Step(states, Measure(effort, batch=batch))

    def _with_new_values(self, search: _Search, states: Sequence[Values]) -> frozenset[int]:
        seen = {
            pair for own in self._entries(search).values() for pair in stored_values(own[0].state).items()
        }
        found = set()
        for index, values in enumerate(map(stored_values, states)):
            if not values.items() <= seen:
                seen |= values.items()
                found.add(index)
        return frozenset(found)

    def _baselines(self, search: _Search) -> list[Entry]:
        """An earlier sweep may have timed it with other values of the tuned axes."""
        entries = (entry for own in self._measurements.tried() for entry in own if entry.row["baseline"])
        return [entry for entry in entries if search.candidates.has_fixed_values_of(entry.row)]

    def _missing_baselines(self) -> Iterator[Step]:
        """The one state that was to time it may have been skipped."""
        for search in self._searches:
            entries = self._all_entries(search)
            states = [entry.state for entry in entries if entry.outcome.lacks_baseline][:1]
            if states and not self._baselines(search):
                self._measurements.expire(states)
                yield self._step(search, states)

    def _check_baseline(self, search: _Search) -> None:
        """Speed-ups over a baseline in a random configuration would mean nothing."""
        entries = self._all_entries(search)
        outcomes = [entry.outcome for entry in entries if entry.device == entries[0].device]
        if len({each.baseline_launch for each in outcomes} - {""}) > 1 or _does_other_work(outcomes):
            raise InputError(
                "The baseline's launch or code changes with the tuned axes, but a search times it only once. "
                "Give it a grid, a block and arguments of its own, as in kernel[cdiv(n, 256), 256], "
                "or make it a variant, which is tuned too."
            )


def _does_other_work(outcomes: Sequence[StateResult]) -> bool:
    """A baseline that tunes itself may also launch other kernels, but those are about as quick."""
    quickest: dict[str, dict[str, float]] = defaultdict(dict)
    for outcome in outcomes:
        if outcome.baseline_call:
            (shapes, time), times = outcome.baseline_call, quickest[outcome.baseline_inputs]
            times[shapes] = min(time, times.get(shapes, time))
    return any(max(times.values()) > far_behind(min(times.values())) for times in quickest.values())


def _is_for(target: Device | None, device: Device, first: Device) -> bool:
    """On a cluster, which has no target, any card of the first one's model will do."""
    return device == target if target else device.name == first.name
