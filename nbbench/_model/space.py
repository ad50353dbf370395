"""The states that a set of axes spans."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from nbbench._model.axes import MAX_COMBINATIONS, MAX_STATES, Axis, Value, Values
from nbbench._model.conditions import compiled
from nbbench._model.errors import InputError, suggestion

Condition = str | Callable[[Values], bool]


@dataclass(frozen=True)
class Space:
    """Axes, the groups of them that step together, and the conditions that a state must pass."""

    axes: tuple[Axis, ...] = ()
    zips: tuple[tuple[str, ...], ...] = ()
    conditions: tuple[Condition, ...] = ()

    def __post_init__(self) -> None:
        zipped = [name for group in self.zips for name in group]
        for names, problem in ((self.names, "is declared twice"), (zipped, "is zipped twice")):
            for name in names:
                if names.count(name) > 1:
                    raise InputError(f"Axis {name} {problem}.")
        for group in self.zips:
            lengths = {name: len(self.axis(name).values) for name in group}
            if len(set(lengths.values())) > 1:
                found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
                raise InputError(f"Zipped axes need equally many values, but {found}.")

    @property
    def names(self) -> list[str]:
        return [axis.name for axis in self.axes]

    def axis(self, name: str) -> Axis:
        for axis in self.axes:
            if axis.name == name:
                return axis
        known = ", ".join(self.names) or "none"
        raise InputError(f"There is no axis {name} (axes: {known}).{suggestion(name, self.names)}")

    def group(self, name: str) -> tuple[str, ...]:
        """Return the axes that step together with `name`, itself included."""
        return next((group for group in self.zips if name in group), (name,))

    @property
    def groups(self) -> list[tuple[str, ...]]:
        """Each zipped group, and each other axis by itself, in order."""
        return list(dict.fromkeys(map(self.group, self.names)))

    def steps(self, group: Sequence[str]) -> list[tuple[Value, ...]]:
        """List the distinct values that a group's axes take together."""
        return list(dict.fromkeys(zip(*(self.axis(name).values for name in group), strict=True)))

    def with_values(self, changes: Mapping[str, Any]) -> "Space":
        """Give some axes other values. The partners of a zipped axis follow it."""
        changed = {name: self.axis(name).with_values(values) for name, values in changes.items()}
        for group in self.zips:
            given = {name: changed[name].values for name in group if name in changed}
            if 0 < len(given) < len(group):
                changed |= self._narrowed(group, given)
        return replace(self, axes=tuple(changed.get(axis.name, axis) for axis in self.axes))

    def with_zipped(self, names: Sequence[str]) -> "Space":
        """Make these axes step together, and with any that they are zipped to already."""
        joined = tuple(dict.fromkeys(each for name in names for each in self.group(name)))
        if len(names) < 2:
            return self
        return replace(self, zips=(*(group for group in self.zips if group[0] not in joined), joined))

    def states(self) -> list[dict[str, Value]]:
        """List the distinct states in sweep order: the last axis changes fastest."""
        groups = self.groups
        count = math.prod(len(self.axis(group[0]).values) for group in groups)
        if count > (MAX_COMBINATIONS if self.conditions else MAX_STATES):
            raise _too_many(f"The axes make {count:,} combinations")
        order = [name for group in groups for name in group]
        steps = [self.steps(group) for group in groups]
        combinations: Iterable[tuple[Value, ...]] = (sum(each, ()) for each in itertools.product(*steps))
        if self.conditions:
            combinations = filter(self.predicate(order), combinations)
        kept = list(itertools.islice(combinations, MAX_STATES + 1))
        if len(kept) > MAX_STATES:
            raise _too_many("Too many combinations pass --where")
        positions = {name: order.index(name) for name in self.names}
        return [{name: values[position] for name, position in positions.items()} for values in kept]

    def predicate(self, order: list[str]) -> Callable[[tuple[Value, ...]], bool]:
        """Return a function that tells whether values of the axes, in this `order`, pass all conditions."""
        tests = [_predicate(condition, order) for condition in self.conditions]
        return tests[0] if len(tests) == 1 else lambda values: all(test(values) for test in tests)

    def allows(self, state: Values) -> bool:
        """Tell whether a state passes all conditions. One that they cannot judge does not."""
        try:
            return self._passes(tuple(state[name] for name in self.names))
        except InputError:
            return False

    @cached_property
    def _passes(self) -> Callable[[tuple[Value, ...]], bool]:
        return self.predicate(self.names)

    def only(self, names: Sequence[str]) -> "Space":
        """Keep only these axes, which no zipped group may leave, and no conditions."""
        return Space(tuple(map(self.axis, names)), tuple(group for group in self.zips if group[0] in names))

    def _narrowed(self, group: Sequence[str], given: Mapping[str, Sequence[Value]]) -> dict[str, Axis]:
        for name, values in given.items():
            for value in values:
                if value not in self.axis(name).values:
                    raise InputError(f"{name}={value} is new, so give all of {', '.join(group)}.")
        steps = [
            index
            for index in range(len(self.axis(group[0]).values))
            if all(self.axis(name).values[index] in values for name, values in given.items())
        ]
        return {
            name: self.axis(name).with_values([self.axis(name).values[i] for i in steps]) for name in group
        }


def _too_many(finding: str) -> InputError:
    return InputError(
        f"{finding}. The limit is {MAX_STATES:,} states, "
        f"and {MAX_COMBINATIONS:,} combinations before --where. To search them instead, use --tune."
    )


def _predicate(condition: Condition, names: list[str]) -> Callable[[tuple[Value, ...]], bool]:
    def call(*values: Value) -> bool:
        assert callable(condition)
        return condition(dict(zip(names, values, strict=True)))

    test = compiled(condition, names) if isinstance(condition, str) else call

    def passes(values: tuple[Value, ...]) -> bool:
        try:
            return bool(test(*values))
        except Exception as error:
            hint = suggestion(error.name or "", names) if isinstance(error, NameError) else ""
            state = ", ".join(f"{name}={value}" for name, value in zip(names, values, strict=True))
            raise InputError(f"--where {condition!r} fails for {state}: {error}.{hint}") from None

    return passes
