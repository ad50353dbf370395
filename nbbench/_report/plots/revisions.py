"""Lay a history out along its revisions, so that it can be drawn like any other axis."""

from collections.abc import Mapping

import pandas as pd

from nbbench._model.columns import axis_names
from nbbench._model.errors import InputError
from nbbench._model.sizes import size_axes
from nbbench._model.text import counted
from nbbench._report.rows import REVISION_NUMBER, axis_values, state_label
from nbbench._results.frame import keys_of, values_of


def by_revision(history: pd.DataFrame, known_sizes: Mapping[str, bool]) -> tuple[pd.DataFrame, list[str]]:
    """Number the revisions, keep the states of the latest at its largest size, and say what is left out."""
    if history["benchmark"].nunique() > 1:
        raise InputError("A revisions plot shows one benchmark, but these rows have several.")
    timed = history[history["time_s"].notna()]
    if timed.empty:
        return history.assign(**{REVISION_NUMBER: 1})[_columns(history, [])], []
    # Going back to an earlier revision is a step of its own.
    numbers = (timed["revision"] != timed["revision"].shift()).cumsum()
    rows = timed.assign(**{REVISION_NUMBER: numbers})
    latest, axes = rows[numbers == numbers.iloc[-1]], axis_names(history.columns)
    values = {name: own for name, own in axis_values(latest).items() if own}
    sizes = [name for name in size_axes(values, known_sizes) if len(values[name]) > 1]
    for name in sizes:
        if pd.api.types.is_numeric_dtype(latest[name]):
            latest = latest[latest[name] == latest[name].max()]
    states = set(keys_of(latest, ["backend", *axes]))
    rows = rows[[key in states for key in keys_of(rows, ["backend", *axes])]]
    rows = rows.drop_duplicates([REVISION_NUMBER, "variant", *axes, "device", "device_id"], keep="last")
    held = {name: values_of(latest, name)[0] for name in sizes if latest[name].nunique() == 1}
    notes = [f"Only {state_label(held)} is shown."] if held else []
    if timed["revision"].iloc[-1] != history["revision"].iloc[-1]:
        notes.append("The latest revision has no time, so the plot ends before it.")
    if left_out := numbers.iloc[-1] - rows[REVISION_NUMBER].nunique():
        notes.append(f"Left out: {counted(left_out, 'revision')} with other states.")
    if (rows["check"] == "none").any():
        notes.append("Without an expect, a step down may come from doing less.")
    return rows[_columns(history, list(values))].reset_index(drop=True), notes


def _columns(history: pd.DataFrame, axes: list[str]) -> list[str]:
    names = list(history.columns)
    return [*names[: names.index("variant") + 1], REVISION_NUMBER, *axes, *names[names.index("status") :]]
