"""Warnings that a sweep's rows, though each is right, may not answer what the user has asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from nbbench._benchmark.measurements import Entry, Measurements
from nbbench._benchmark.problems import NO_WINNER
from nbbench._report.rows import state_label

_BASELINE_HAS_OTHER_INPUTS = (
    "The baseline's arrays or the constants change from state to state, but a search times it only once. "
    "So rows with other ones get no speed-up. Give it inputs of its own, or sweep without --tune."
)


def doubts_about(measurements: Measurements) -> list[str]:
    doubts = list(measurements.idle_axes().values())
    if any(measurements.in_mixed_searches(measurements.entries())):
        doubts.append(NO_WINNER)
    for rivals in _by_task(measurements):
        if len({entry.outcome.baseline_inputs for entry in rivals} - {""}) > 1:
            doubts.append(_BASELINE_HAS_OTHER_INPUTS)
        doubts += _unchecked_among_checked(rivals)
    return list(dict.fromkeys(doubts))


def _by_task(measurements: Measurements) -> list[list[Entry]]:
    """Group the entries among which a winner is picked."""
    names = ["device", *measurements.task_axes()]
    groups: dict[tuple[Any, ...], list[Entry]] = defaultdict(list)
    for entry in measurements.entries():
        groups[tuple(entry.row[name] for name in names)].append(entry)
    return list(groups.values())


def _unchecked_among_checked(rivals: Sequence[Entry]) -> Iterator[str]:
    """An ``expect`` under an ``if`` tends to leave out just the states that are wrong."""
    checked = {entry.row["variant"] for entry in rivals if entry.row["check"] == "passed"}
    for entry in rivals:
        row = entry.row
        if row["variant"] in checked and row["status"] == "ok" and row["check"] in ("none", "matches"):
            state = state_label({name: row[name] for name in entry.state})
            yield f"No expect holds for {row['variant']} at {state}, so it can win and yet be wrong."
            return
