"""The winner of each size, among the rows that have passed their check."""

import warnings
from collections.abc import Iterable, Sequence

from nbbench._benchmark.measurements import Measurements
from nbbench._benchmark.rivals import rankable
from nbbench._model.axes import stored_values
from nbbench._model.columns import Row
from nbbench._model.errors import InputError
from nbbench._model.sizes import size_axes
from nbbench._model.standing import FAILED_STATUSES
from nbbench._model.text import shorten
from nbbench._report.rows import state_label
from nbbench._results import ranking
from nbbench._results.formats.dispatch import Table, Winner

_LONGEST_LIST = 200


def check_each_size_has_a_right_row(measurements: Measurements) -> None:
    """Else the winner of another size would be shipped for one at which it is known to fail."""
    keys, rows = measurements.task_axes(), [each.row for each in measurements.entries()]
    if measurements.tuning:
        measurements.tuning.check_objective(rows)
        rows = [row for row in rows if not row["baseline"]]
    right = _sizes((row for row in rows if row["status"] == "ok"), keys)
    failed = _sizes((row for row in rows if row["status"] in FAILED_STATUSES), keys)
    if sizes := _listed(label for label in failed if label not in right):
        raise InputError(
            f"No configuration is right at {sizes}. Mend that first: the rows' messages say why."
        )


def table_of(measurements: Measurements) -> Table:
    check_each_size_has_a_right_row(measurements)
    entries, tuning = measurements.entries(), measurements.tuning or ranking.BY_TIME
    keys = measurements.task_axes()
    if len(models := dict.fromkeys(each.row["device"] for each in entries)) > 1:
        raise InputError(
            f"A table is for one model of card, but the rows are from {', '.join(models)}. Use -d."
        )
    ranked = (entries[place] for place in rankable(measurements, entries))
    passed = [each for each in ranked if each.row["check"] == "passed"]
    places = ranking.best(measurements.frame_of(passed), keys, tuning).index if passed else []
    winners = []
    for entry in (passed[place] for place in places):
        values = stored_values(entry.state)
        at = {name: values.pop(name) for name in keys}
        figures = {name: float(entry.row[name]) for name in ("time_s", tuning.objective)}
        winners.append(Winner(at, {"variant": entry.row["variant"], **values}, figures))
    if not winners:
        raise InputError(
            f"A table holds only rows that have passed an expect, and {measurements.name} has none."
        )
    labels = [state_label(each.at) for each in winners]
    if len(set(labels)) < len(labels):
        raise InputError(
            "The variants compute different things, so a size has several winners. Choose with -k."
        )
    if lacking := _listed(
        each for each in _sizes((each.row for each in entries), keys) if each not in labels
    ):
        warnings.warn(
            f"No row has passed at {lacking}, so the nearest winner will be used there.", stacklevel=3
        )
    axes = {name: [each.at[name] for each in winners] for name in keys}
    # Two signs have no ratio.
    sizes = [
        name
        for name in size_axes(axes, measurements.known_sizes())
        if all(type(value) in (int, float) and value >= 0 for value in axes[name])
    ]
    return Table(
        measurements.name, next(iter(models)), measurements.revision.id, tuning.objective, sizes, winners
    )


def _sizes(rows: Iterable[Row], keys: Sequence[str]) -> dict[str, None]:
    return dict.fromkeys(state_label({name: row[name] for name in keys}) for row in rows)


def _listed(labels: Iterable[str]) -> str:
    return shorten("; ".join(labels), _LONGEST_LIST)
