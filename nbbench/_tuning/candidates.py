"""The states of one search, which may be too many to list."""

import itertools
import math
import operator
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from nbbench._model.axes import Value, Values, stored
from nbbench._model.space import Space

# For each tuned axis, or zipped group of them, the place of a value.
Point = tuple[int, ...]

_MOST_LISTED = 250_000
# Random combinations are tried in lots, since --where may exclude nearly all of them.
_DRAWS_IN_LOT = 10_000
_MOST_LOTS = 200
# Along a long axis, a point's neighbours are so many values on either side, and as many at random.
_REACH = 8


class Candidates:
    """The states of `space` that have the `fixed` values. All other axes are searched."""

    def __init__(self, space: Space, fixed: Values) -> None:
        self._space, self._fixed = space, fixed
        self._groups = [group for group in space.groups if group[0] not in fixed]
        # Between two numbers there is a distance, but two other values are only equal or not.
        self.are_ordered = [space.axis(group[0]).is_numeric for group in self._groups]
        self._steps = [
            sorted(space.steps(group), key=operator.itemgetter(0)) if is_ordered else space.steps(group)
            for group, is_ordered in zip(self._groups, self.are_ordered, strict=True)
        ]
        self.lengths = list(map(len, self._steps))
        self._names = [*fixed, *itertools.chain(*self._groups)]
        self._passes = space.predicate(self._names)

    @cached_property
    def listed(self) -> list[Point] | None:
        """All points that pass ``--where``, unless there are too many combinations to try."""
        if math.prod(self.lengths) > _MOST_LISTED:
            return None
        return self._allowed(itertools.product(*map(range, self.lengths)))

    def state(self, point: Point) -> dict[str, Value]:
        values = dict(zip(self._names, self._values(point), strict=True))
        return {name: values[name] for name in self._space.names}

    def has_fixed_values_of(self, row: Mapping[str, Any]) -> bool:
        """Tell whether a row has this search's values in the axes that are not tuned."""
        return all(row.get(name) == stored(value) for name, value in self._fixed.items())

    def point_of(self, row: Mapping[str, Any]) -> Point | None:
        """Return the point that a row belongs to, if it belongs to this search."""
        if not self.has_fixed_values_of(row):
            return None
        steps = (tuple(map(row.get, group)) for group in self._groups)
        point = tuple(places.get(step, -1) for places, step in zip(self._places, steps, strict=True))
        return point if -1 not in point and self._allowed([point]) else None

    def sample(self, most: int, without: Collection[Point], random: np.random.Generator) -> list[Point]:
        """Draw up to `most` distinct points. None means that no other is left, or that none was found."""
        if self.listed is not None:
            left = [point for point in self.listed if point not in without]
            return [left[place] for place in random.permutation(len(left))[:most]]
        for _ in range(_MOST_LOTS):
            drawn = random.integers(self.lengths, size=(_DRAWS_IN_LOT, len(self.lengths))).tolist()
            if found := self._allowed(point for point in map(tuple, drawn) if point not in without):
                return found[:most]
        return []

    def neighbours(self, point: Point, random: np.random.Generator) -> list[Point]:
        """List points that differ from `point` in one axis."""
        found = []
        for axis, (own, length) in enumerate(zip(point, self.lengths, strict=True)):
            near = range(max(own - _REACH, 0), min(own + _REACH + 1, length))
            anywhere = random.permutation(length)[: 4 * _REACH].tolist()
            found += [(*point[:axis], each, *point[axis + 1 :]) for each in (*near, *anywhere) if each != own]
        return self._allowed(found)

    @cached_property
    def _places(self) -> list[dict[tuple[Any, ...], int]]:
        return [{tuple(map(stored, step)): place for place, step in enumerate(own)} for own in self._steps]

    def _values(self, point: Point) -> tuple[Value, ...]:
        return sum(map(list.__getitem__, self._steps, point), tuple(self._fixed.values()))

    def _allowed(self, points: Iterable[Point]) -> list[Point]:
        return [point for point in dict.fromkeys(points) if self._passes(self._values(point))]
