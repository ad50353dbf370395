"""Find a simple condition on the sizes that all failures break, and that most passing cases meet."""

import itertools
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_

from nbbench._benchmark.fuzz.sizes import Sizes
from nbbench._model.axes import is_integer
from nbbench._model.conditions import compiled
from nbbench._model.fuzzing import Limit, Sized

_MOST_PARTS = 3
# A longer condition must keep so many times the passing cases of a shorter one.
_GAIN_OF_A_PART = 1.25
_STEPS = tuple(2**exponent for exponent in range(1, 11))


def holds(limit: Limit, state: Sized) -> bool:
    return bool(compiled(limit.test, list(state))(*state.values()))


def limit_between(
    passed: Sequence[Sized], failed: Sequence[Sized], declared: Sequence[Sized], sizes: Sizes
) -> Limit | None:
    """The `declared` states that have passed must meet it too."""
    masks = {}
    for part in _parts(sizes, [*passed, *declared], failed):
        test = compiled(part.test, list(failed[0]))
        if all(test(*state.values()) for state in declared):
            masks[part] = [
                sum(bool(test(*state.values())) << place for place, state in enumerate(states))
                for states in (passed, failed)
            ]
    best, most_kept = None, 0.0
    for count in range(1, _MOST_PARTS + 1):
        needed = most_kept * _GAIN_OF_A_PART
        for parts in itertools.combinations(masks, count):
            kept, let_through = (reduce(and_, (masks[part][side] for part in parts)) for side in (0, 1))
            if not let_through and kept.bit_count() > max(needed, most_kept):
                best, most_kept = parts, kept.bit_count()
    return (best and Limit(*(" and ".join(texts) for texts in zip(*best, strict=True)))) or None


def _parts(sizes: Sizes, passed: Sequence[Sized], failed: Sequence[Sized]) -> Iterator[Limit]:
    """Of two that fit equally well, the first is taken."""
    others = [name for name, value in failed[0].items() if name not in sizes.largest and is_integer(value)]
    steps = sorted({*_STEPS, *sizes.tiles})
    for name in sizes.largest:
        for other in (other for other in others if len({each[other] for each in failed}) > 1):
            if all(each[other] for each in (*passed, *failed)):
                yield Limit(f"{name} was a multiple of {other}", f"{name} % {other} == 0")
        for step in steps:
            yield Limit(f"{name} was a multiple of {step}", f"{name} % {step} == 0")
        yield Limit(f"{name} was a power of two", f"({name} & ({name} - 1)) == 0")
        above = max(each[name] for each in failed) + 1
        least = next((step for step in steps if step >= above), above)
        yield Limit(f"{name} was {least} or more", f"{name} >= {least}")
    for first, second in itertools.combinations(sizes.largest, 2):
        yield Limit(f"{first} equalled {second}", f"{first} == {second}")
    for first, second in itertools.permutations(sizes.largest, 2):
        yield Limit(f"{first} was at most {second}", f"{first} <= {second}")
