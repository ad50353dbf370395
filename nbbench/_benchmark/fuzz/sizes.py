"""The sizes at which kernels tend to go wrong, and smaller ones for a failure."""

import itertools
import math
import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from nbbench._model.fuzzing import Sized

Allows = Callable[[Sized], bool]

WARP = 32
_SMALL = range(1, 10)
_PRIMES = (11, 13, 17, 61, 97, 131, 251, 509, 1021, 2053, 4099, 8191, 65537, 1048573)
_POWERS_OF_TWO = tuple(2**exponent for exponent in range(1, 13))
# Most cases have no more elements than this, and so take no longer than the smallest.
_QUICK_ELEMENTS = 1 << 14
_SHARE_OF_ANY_SIZE = 0.1
_SHARE_SQUARE = 0.15
_SHARE_ROUNDED = 0.3
_MOST_MISSES = 2000
_MOST_HALVINGS = 12


class Sizes:
    """`largest` has each size's largest declared value. `tiles` are the numbers that the cell divides by."""

    def __init__(self, largest: Mapping[str, int], tiles: Collection[int], allows: Allows) -> None:
        self.largest = largest
        self.allows = allows
        self.tiles = sorted({WARP, *tiles} - {0, 1})
        beside = {each for tile in self.tiles for each in (tile - 1, tile, tile + 1, 2 * tile + 1, 3 * tile)}
        self._edges = sorted({*_SMALL, *_PRIMES, *beside})

    def elements(self, state: Sized) -> int:
        return math.prod(state[name] for name in self.largest)

    def states(self, bases: Sequence[Sized], seed: int, within: Allows | None = None) -> Iterator[Sized]:
        """Yield states with the other axes of any of `bases`. They may repeat, and end if none is allowed."""
        generator, misses = random.Random(seed), 0
        while misses < _MOST_MISSES:
            state = {**generator.choice(bases), **self._drawn(generator)}
            misses += 1
            if self.allows(state) and (within is None or within(state)):
                misses = 0
                yield state

    def odd_states(self, base: Sized) -> list[Sized]:
        """Return a few small states that no tile divides, as far as they are allowed, smallest first."""
        ragged = [
            {
                **base,
                **{
                    name: min(size + 2 * place, most)
                    for place, (name, most) in enumerate(self.largest.items())
                },
            }
            for size in (1, WARP + 1, 8 * WARP + 1)
        ]
        states: list[Sized] = [state for state in ragged if self.allows(state)]
        states += sorted(itertools.islice(self.states([base], 0), 50), key=self.elements)[:50:15]
        return sorted(states[: len(ragged)], key=self.elements)

    def smaller(self, state: Sized, name: str) -> list[Sized]:
        """List allowed states in which one size is smaller, or all that equal it, smallest first."""
        size = state[name]
        values = {*self._edges, *_POWERS_OF_TWO, *(size % tile for tile in self.tiles)}
        values |= {size - (size >> halvings) for halvings in range(1, _MOST_HALVINGS)} | {size - 1}
        equals = [other for other in self.largest if state[other] == size]
        found: list[Sized] = []
        for value in sorted(each for each in values if 0 < each < size):
            ways = {**state, name: value}, {**state, **dict.fromkeys(equals, value)}
            found += list(filter(self.allows, ways))[:1]
        return found

    def _drawn(self, generator: random.Random) -> dict[str, int]:
        """The size that comes first may be large. The others share what room is left."""
        names, drawn = generator.sample(list(self.largest), len(self.largest)), dict[str, int]()
        room = math.inf if generator.random() < _SHARE_OF_ANY_SIZE else _QUICK_ELEMENTS
        # Some cases must be round, or none might pass ``--where`` or show where a limit lies.
        step = generator.choice([*self.tiles, *_POWERS_OF_TWO]) if generator.random() < _SHARE_ROUNDED else 1
        for name in names:
            most = self.largest[name]
            size = self._one(generator, int(max(min(most, room), 1)))
            drawn[name] = min(-(-size // step) * step, most)
            room /= drawn[name]
        if names and generator.random() < _SHARE_SQUARE:
            return dict.fromkeys(
                names, min(min(self.largest.values()), *sorted(drawn.values())[len(names) // 2 :])
            )
        return drawn

    def _one(self, generator: random.Random, most: int) -> int:
        if generator.random() < 0.5:
            return generator.choice([each for each in (*self._edges, most - 1, most) if 0 < each <= most])
        return round(math.pow(most, generator.random()))
