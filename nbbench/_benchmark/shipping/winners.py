"""The winner of each size, among the rows that have passed their check."""

import warnings

from nbbench._benchmark.measurements import Measurements
from nbbench._benchmark.rivals import rankable
from nbbench._model.axes import stored_values
from nbbench._model.errors import InputError
from nbbench._model.text import shorten
from nbbench._report.rows import state_label
from nbbench._results import ranking
from nbbench._results.formats.dispatch import Table, Winner

_LONGEST_LIST = 200


def table_of(measurements: Measurements) -> Table:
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
        winners.append(Winner(at, {"variant": entry.row["variant"], **values}, entry.row["time_s"]))
    if not winners:
        raise InputError(
            f"A table holds only rows that have passed an expect, and {measurements.name} has none."
        )
    labels = [state_label(each.at) for each in winners]
    if len(set(labels)) < len(labels):
        raise InputError(
            "The variants compute different things, so a size has several winners. Choose with -k."
        )
    tried = dict.fromkeys(state_label({name: each.row[name] for name in keys}) for each in entries)
    if lacking := [label for label in tried if label not in labels]:
        sizes = shorten("; ".join(lacking), _LONGEST_LIST)
        warnings.warn(
            f"No row has passed at {sizes}, so the nearest winner will be used there.", stacklevel=3
        )
    return Table(measurements.name, next(iter(models)), measurements.revision.id, tuning.objective, winners)
