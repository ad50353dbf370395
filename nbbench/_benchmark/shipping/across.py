"""The one configuration whose worst ratio to each size's best is least."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from nbbench._benchmark.controller import Controller
from nbbench._benchmark.measurements import Entry
from nbbench._benchmark.rivals import rankable
from nbbench._benchmark.shipping.winners import check_each_size_has_a_right_row
from nbbench._model.axes import Values, state_key
from nbbench._model.effort import OUTRUN
from nbbench._model.errors import InputError
from nbbench._model.tuning import Tuning
from nbbench._results.frame import PROBLEM, keys_of, with_columns
from nbbench._results.ranking import BY_TIME, Placing, rankings

# So many configurations are completed at once, which lets them compile side by side.
_BATCH = 4

_Key = tuple[Any, ...]


@dataclass
class _Configuration:
    """`ratios` has its ratio at each size that it has a row for. Where it cannot win, that is infinite."""

    state: Values
    ratios: dict[_Key, float] = field(default_factory=dict)
    places: dict[_Key, int] = field(default_factory=dict)

    @property
    def worst(self) -> float:
        """More rows can only raise this."""
        return max(each if each >= 1 else 1 / each for each in self.ratios.values())


def best_across(controller: Controller, across: Sequence[str], by: Sequence[str] | None) -> pd.DataFrame:
    """Complete the most promising configurations, until none that is incomplete could still win."""
    space, tuning = controller.space, controller.measurements.tuning
    across = list(dict.fromkeys(each for name in across for each in space.group(space.axis(name).name)))
    if tuned := [name for name in (tuning.searched(space) if tuning else ()) if name in across]:
        raise InputError(
            f"across names the sizes that one configuration must serve, but {tuned[0]} is tuned."
        )
    check_each_size_has_a_right_row(controller.measurements)
    asked: set[object] = set()
    while True:
        choice = _Choice(controller, across, by)
        lacking = {state_key(each): each for each in choice.lacking(asked)}
        if not lacking:
            return choice.rows()
        asked |= lacking.keys()
        controller.start_states(list(lacking.values())).join()


class _Choice:
    """What the rows so far show."""

    def __init__(self, controller: Controller, across: Sequence[str], by: Sequence[str] | None) -> None:
        measurements, self._space = controller.measurements, controller.space
        self._across, self._is_search = across, measurements.tuning is not None
        entries = measurements.entries()
        self._entries: list[Entry] = [entries[place] for place in rankable(measurements, entries)]
        self._df = df = measurements.frame_of(self._entries)
        held = [name for name in (measurements.task_axes() if by is None else by) if name not in across]
        free = ["variant", *(name for name in self._space.names if name not in (*held, *across))]
        groups, names, sizes = (keys_of(df, each) for each in (["device", PROBLEM, *held], free, across))
        # By group, which gets a winner of its own: its sizes' values, and its configurations.
        self._sizes: dict[_Key, dict[_Key, Values]] = defaultdict(dict)
        self._groups: dict[_Key, dict[_Key, _Configuration]] = defaultdict(dict)
        for ranking in rankings(df, [*held, *across], measurements.tuning or BY_TIME):
            ratios = _ratios_of_those_that_can_win(
                ranking.placings, self._entries, measurements.tuning or BY_TIME
            )
            for place in ranking.places if ratios else ():
                state, size = self._entries[place].state, sizes[place]
                self._sizes[groups[place]][size] = {name: state[name] for name in across}
                own = self._groups[groups[place]].setdefault(names[place], _Configuration(state))
                if size not in own.ratios or place in ratios:
                    own.ratios[size], own.places[size] = ratios.get(place, math.inf), place

    def lacking(self, asked: set[object]) -> list[Values]:
        """List the states that could change a winner, and have not been `asked` for."""
        found = []
        for group in self._groups:
            winner = self._winner(group)
            hopeful = [each for each in self._ordered(group) if winner is None or each.worst < winner.worst]
            needs = [self._missing(group, each, asked) for each in hopeful]
            states = [state for each in list(filter(None, needs))[:_BATCH] for state in each]
            if winner and self._is_search and not states:
                # A row that was dropped early has no interval, and has not been checked for races.
                rows = (self._entries[place] for place in winner.places.values())
                dropped = (each.state for each in rows if each.row["stop_reason"] == OUTRUN)
                states = [state for state in dropped if state_key(state) not in asked]
            found += states
        return found

    def rows(self) -> pd.DataFrame:
        winners = list(filter(None, map(self._winner, self._groups)))
        if not winners:
            raise InputError(
                f"No configuration is right, and allowed, at every value of {', '.join(self._across)}."
            )
        found = sorted((place, each.ratios[size]) for each in winners for size, place in each.places.items())
        places, ratios = zip(*found, strict=True)
        rows = self._df.drop(columns=PROBLEM, errors="ignore").iloc[list(places)].reset_index(drop=True)
        return with_columns(rows, {"ratio_to_best": ratios})

    def _ordered(self, group: _Key) -> list[_Configuration]:
        possible = (each for each in self._groups[group].values() if math.isfinite(each.worst))
        return sorted(possible, key=lambda each: each.worst)

    def _winner(self, group: _Key) -> _Configuration | None:
        return next(
            (each for each in self._ordered(group) if len(each.ratios) == len(self._sizes[group])), None
        )

    def _missing(self, group: _Key, configuration: _Configuration, asked: set[object]) -> list[Values]:
        """List nothing for one that can never be complete."""
        sizes = (values for size, values in self._sizes[group].items() if size not in configuration.ratios)
        states: list[Values] = [{**configuration.state, **values} for values in sizes]
        is_possible = all(self._space.allows(each) and state_key(each) not in asked for each in states)
        return states if is_possible else []


def _ratios_of_those_that_can_win(
    placings: Sequence[Placing], entries: Sequence[Entry], tuning: Tuning
) -> dict[int, float]:
    """Leave out a row with a worse check than the winner's, and one that is quicker but was passed over."""
    ranks = {each.place: rank for each in placings if (rank := tuning.rank(entries[each.place].row))}
    return {
        each.place: each.ratio_to_best
        for each in placings
        if each.ratio_to_best > 0
        and ranks[each.place].tier == ranks[placings[0].place].tier
        and ranks[each.place].cost >= ranks[placings[0].place].cost
    }
