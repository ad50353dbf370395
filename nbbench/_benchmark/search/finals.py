"""The end of a search: the best row and those tied with it are timed again, in the same rounds.

The least of many noisy times is partly luck, and a second time is not.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from nbbench._benchmark.measurements import Entry, Measurements
from nbbench._model.axes import Values, state_key
from nbbench._model.columns import column_for
from nbbench._model.device import Device
from nbbench._model.job import StateResult, VariantResult
from nbbench._model.purpose import Final
from nbbench._model.tuning import Tuning
from nbbench._results.ranking import rankings

_MOST_RIVALS = 7
# These notes hold for one set of samples only.
_ON_THE_SAMPLES = ("disturbed", "throttled")


class Finalists(NamedTuple):
    leader: Entry
    rivals: Sequence[Entry]

    @property
    def final(self) -> Final:
        recipes = [entry.result.recipe for entry in self.rivals if entry.result.recipe]
        return Final(self.leader.row["variant"], recipes)

    def outcomes(self, device: Device, result: StateResult) -> Iterator[tuple[Values, Device, StateResult]]:
        """Yield the finalists' states anew, given the `result` of the leader's."""
        figures = [each.figures for each in (*result.variants.values(), *result.rivals.values())]
        if result.failure or any(each.get("disturbed") for each in figures):
            return
        states = {state_key(self.leader.state): (self.leader.state, device, result)}
        for place, times in result.rivals.items():
            rival = self.rivals[place]
            key, name = state_key(rival.state), rival.row["variant"]
            state, own_device, outcome = states.get(key, (rival.state, rival.device, rival.outcome))
            if name in outcome.variants and outcome.variants[name].status == times.status == "ok":
                variants = outcome.variants | {name: _retimed(outcome.variants[name], times)}
                states[key] = state, own_device, replace(outcome, variants=variants)
        yield from states.values()


def finalists_of(entries: Sequence[Entry], measurements: Measurements, tuning: Tuning) -> Finalists | None:
    """Choose among one search's `entries` on one device, unless their leader has been in a final."""
    # Only the cold time comes from rounds that rivals can share.
    if not (entries and tuning.follows_the_cold_time) or any(measurements.in_mixed_searches(entries)):
        return None
    placings = rankings(measurements.frame_of(entries), [], tuning)[0].placings
    if not placings or (leader := entries[placings[0].place]).result.final:
        return None
    tied = [entries[each.place] for each in placings[1:] if each.is_tied]
    rivals = [entry for entry in tied if _can_meet(leader, entry)][:_MOST_RIVALS]
    # Even with no rival in sight: a lucky time has outrun the rows that are really better.
    return Finalists(leader, rivals)


def _can_meet(leader: Entry, other: Entry) -> bool:
    """A function cannot run outside its own state."""
    first, second = leader.result.recipe, other.result.recipe
    if not (first and second) or first.depends_on_python or second.depends_on_python:
        return False
    return first.flush == second.flush


def _retimed(earlier: VariantResult, times: VariantResult) -> VariantResult:
    """Its rates follow from its own state's work, and not from the leader's."""
    scale = earlier.figures["time_s"] / times.figures["time_s"]
    rates = {name: value * scale for name, value in earlier.figures.items() if column_for(name).is_rate}
    notes = [each for each in earlier.notes if each.kind not in _ON_THE_SAMPLES]
    notes += [each for each in times.notes if each.kind in _ON_THE_SAMPLES]
    return replace(
        earlier,
        figures=earlier.figures | times.figures | rates,
        notes=notes,
        samples=times.samples,
        final=times.final,
    )
