"""The timeline of one state, from the records that its rows were measured with."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from nbbench._benchmark.measurements import Entry, Measurements
from nbbench._model.device import EMULATION_WARNING
from nbbench._model.errors import InputError
from nbbench._report.rows import state_label
from nbbench._results.timeline import timeline_frame

if TYPE_CHECKING:
    from nbbench._report.plots.card import Card


def timeline_of(entries: Sequence[Entry]) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows for one state's `entries`, and a sentence on each variant that has no record."""
    records = {
        each.row["variant"]: each.result.timeline for each in entries if each.result.timeline is not None
    }
    absent = [
        f"{each.row['variant']} has no timeline, since {_reason(each)}."
        for each in entries
        if each.result.timeline is None
    ]
    if not records:
        raise InputError(" ".join(absent))
    return timeline_frame(records), absent


def timeline_plot(measurements: Measurements, entries: Sequence[Entry]) -> "Card":
    # Imported late, so that a script that draws nothing never loads matplotlib.
    from nbbench._report.plots.layout import Caption
    from nbbench._report.plots.timeline import draw_timeline

    (rows, notes), device = timeline_of(entries), entries[0].device
    is_cpu = device.backend == "cpu"
    subtitle = "  ·  ".join(
        filter(None, [EMULATION_WARNING if is_cpu else device.name, state_label(entries[0].state)])
    )
    if idle := [each.row["variant"] for each in entries if each.result.timeline == []]:
        notes.append(f"Nothing was launched by {', '.join(idle)}.")
    if wrong := [each.row["variant"] for each in entries if each.row["status"] == "wrong"]:
        notes.append(f"Wrong result: {', '.join(wrong)}.")
    return draw_timeline(rows, Caption(f"{measurements.name}  ·  Timeline", subtitle, notes, is_cpu))


def _reason(entry: Entry) -> str:
    if entry.row["status"] not in ("ok", "wrong"):
        return f"it ended as {entry.row['status']}"
    return entry.result.why_unrecorded or "it was not timed in this run"
