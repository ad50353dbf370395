"""What to vary in a benchmark: which axes are sizes, and the values of the others."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from nbbench._benchmark.fuzz.runner import Runner
from nbbench._benchmark.fuzz.sizes import Sizes
from nbbench._benchmark.measurements import Measurements
from nbbench._benchmark.rivals import rankable
from nbbench._model.axes import is_integer, state_key
from nbbench._model.errors import InputError
from nbbench._model.fuzzing import Case, Sized
from nbbench._model.job import StateResult
from nbbench._model.sizes import size_axes
from nbbench._source.lexer import without_comments

_LARGEST_TILE = 4096
_MOST_TILES = 12


def declared_states(measurements: Measurements) -> Sequence[Sized]:
    """List the declared states, or after a search the winners. Those that could not run come last."""
    entries, tuning = measurements.entries(), measurements.tuning
    if not tuning:
        have_run = {state_key(each.state) for each in entries if each.row["status"] in ("ok", "wrong")}
        states = measurements.space.states()
        return [each for each in states if state_key(each) in have_run] or states
    winners: dict[object, Sized] = {}
    ranked = [
        (rank, place)
        for place in rankable(measurements, entries)
        if (rank := tuning.rank(entries[place].row))
    ]
    for _, place in sorted(ranked):
        state = entries[place].state
        winners.setdefault(tuple(state[name] for name in measurements.task_axes()), state)
    if not winners:
        raise InputError(
            f"Fuzzing tries the winner of a search, and {measurements.name} has none. Run it first."
        )
    return list(winners.values())


def sizes_of(measurements: Measurements, states: Sequence[Sized], runner: Runner) -> Sizes:
    """A size is an integer axis that changes the arrays. The first of `states` must have been tried."""
    space, first = measurements.space, states[0]
    known, result = measurements.known_sizes(), runner.results[Case(first).key]

    def is_size(name: str) -> bool:
        halved = {**first, name: max(first[name] // 2, 1) if first[name] != 1 else 2}
        if name == "n" or known.get(name) is False or not space.allows(halved):
            return name in size_axes({name: space.axis(name).values}, known)
        runner.run([Case(halved)])
        if other := runner.results[Case(halved).key].workload:
            return other != result.workload
        return name in size_axes({name: space.axis(name).values}, known)

    values: dict[str, Sequence[Any]] = {axis.name: axis.values for axis in space.axes}
    integers = [name for name, own in values.items() if all(is_integer(each) and each > 0 for each in own)]
    names = [name for name in integers if name not in measurements.tuning_axes() and is_size(name)]
    # Each new value of these needs the compiler, and kernels tend to be written for a few.
    names = names or [name for name in integers if known.get(name) and name in measurements.tuning_axes()]
    # What is zipped to a size may depend on it.
    names = [name for name in names if set(space.group(name)) <= set(names)]
    largest = {name: int(max(values[name])) for name in names}
    return Sizes(
        largest, list(dict.fromkeys(_tiles(measurements, result, first, names)))[:_MOST_TILES], space.allows
    )


def _tiles(
    measurements: Measurements, result: StateResult, state: Sized, sizes: Sequence[str]
) -> Iterator[int]:
    blocks = [
        extent for each in result.variants.values() for launch in each.resources for extent in launch.block
    ]
    others = [int(value) for name, value in state.items() if name not in sizes and is_integer(value)]
    revision = measurements.revision
    text = without_comments(revision.program.files[0].text) + revision.setup.text
    written = [int(digits) for digits in re.findall(r"(?<![\w.])\d{1,4}(?![\w.])", text)]
    # A block may cover several elements with each thread.
    covered = [block * each for block in blocks if block > 1 for each in (*others, *written)]
    return (each for each in (*blocks, *others, *written, *covered) if 1 < each <= _LARGEST_TILE)
