"""Which rows solve different problems, and so must not be ranked against each other."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from nbbench._model.problem import Problem, are_unlike

if TYPE_CHECKING:
    from nbbench._benchmark.measurements import Entry

NO_WINNER = (
    "There is no winner, since the tuned axes change the expected result, so some rows may simply do less. "
    "Check the same result in every state, or do not tune the axis that changes it."
)


def has_several_problems(entries: Iterable["Entry"]) -> bool:
    """Tell quickly whether any axis could change a variant's problem."""
    by_variant: dict[str, set[Problem]] = defaultdict(set)
    for entry in entries:
        by_variant[entry.row["variant"]].update(filter(None, [_problem(entry)]))
    return any(are_unlike(list(each), is_tuned=False) for each in by_variant.values())


def changes_problem(entries: Iterable["Entry"], axes: Collection[str], is_tuned: bool) -> bool:
    """Tell whether a variant's problem changes along `axes`, while the other axes stay as they are."""
    return any(_are_unlike(line, is_tuned) for line in _lines(entries, axes).values())


def in_mixed_searches(entries: Sequence["Entry"], searched: Collection[str]) -> list[bool]:
    """Tell for each entry whether its search holds more than one problem."""
    mixed = {held for (held, _), line in _lines(entries, searched).items() if _are_unlike(line, True)}
    return [_held(entry, searched) in mixed for entry in entries]


def problem_numbers(entries: Sequence["Entry"]) -> list[int]:
    """Number the problems of each state, where variants have references of their own. The baseline's is 0."""
    firsts: dict[int, list[Problem]] = defaultdict(list)
    numbers = [0] * len(entries)
    for place in sorted(range(len(entries)), key=lambda place: not entries[place].row["baseline"]):
        if (problem := _problem(entries[place])) and problem.answers:
            known = firsts[id(entries[place].outcome)]
            alike = (number for number, each in enumerate(known) if each.has_answers_of(problem))
            numbers[place] = next(alike, len(known))
            known += [problem] * (numbers[place] == len(known))
    return numbers


def _lines(entries: Iterable["Entry"], axes: Collection[str]) -> dict[tuple[Any, str], list["Entry"]]:
    lines: dict[tuple[Any, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        lines[_held(entry, axes), entry.row["variant"]].append(entry)
    return lines


def _held(entry: "Entry", axes: Collection[str]) -> tuple[Any, ...]:
    return entry.row["device"], *(entry.row[name] for name in entry.state if name not in axes)


def _are_unlike(line: Sequence["Entry"], is_tuned: bool) -> bool:
    return len(line) > 1 and are_unlike(list(filter(None, map(_problem, line))), is_tuned)


def _problem(entry: "Entry") -> Problem | None:
    return entry.result.recipe.problem if entry.result.recipe else None
