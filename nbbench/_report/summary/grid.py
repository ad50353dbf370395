"""A report's table: states by variants, with the geometric mean of each variant's speed-ups."""

import math
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

import pandas as pd

from nbbench._model.columns import axis_names
from nbbench._model.standing import DOUBTFUL_CHECKS, Standing
from nbbench._model.statistics import Speedup
from nbbench._model.text import counted
from nbbench._report.rows import is_emulated
from nbbench._report.summary.document import Paragraph, Part, Table
from nbbench._report.tables.columns import Cell, TableColumn, loop_times, speedup_cell, state_columns
from nbbench._report.units import quantity
from nbbench._results.frame import disturbances, figures_of, keys_of, standings

# A comment on GitHub holds 65,536 characters.
_MOST_CELLS = 500


def grid(rows: pd.DataFrame, speedups: Sequence[Speedup | None], counts: Sequence[bool]) -> list[Part]:
    """Show each row's time, and its speed-up if it has one. `counts` says which may enter the mean."""
    keys = keys_of(rows, [*axis_names(rows.columns), "device", "device_id"])
    places = {pair: place for place, pair in enumerate(zip(keys, rows["variant"], strict=True))}
    firsts = {key: place for place, key in reversed(list(enumerate(keys)))}
    variants, states = list(rows["variant"].unique()), list(dict.fromkeys(keys))
    half = max(_MOST_CELLS // len(variants) // 2, 1)
    shown = states if len(states) <= 2 * half else states[:half] + states[-half:]
    cells = _cells(rows, speedups)
    columns = state_columns(rows, rows.iloc[[firsts[key] for key in shown]])
    means = []
    for variant in variants:
        own = [cells[places[key, variant]] if (key, variant) in places else Cell("") for key in shown]
        columns.append(TableColumn(variant, "figure", own))
        judged = [places[key, variant] for key in states if (key, variant) in places]
        means.append(_mean([speedups[place] for place in judged if counts[place]], len(states)))
    if len(states) > 1 and any(mean.text for mean in means):
        labels = [Cell("Geometric mean"), *[Cell("")] * (len(columns) - len(variants) - 1)]
        columns = [
            column._replace(cells=[*column.cells, last])
            for column, last in zip(columns, [*labels, *means], strict=True)
        ]
    left_out = len(states) - len(shown)
    note = f"The table leaves out {counted(left_out, 'state')} in the middle, but the mean does not."
    return [Table(columns), Paragraph(note if left_out else "", "muted")]


def are_trusted(rows: pd.DataFrame) -> list[bool]:
    return [each == Standing.TRUSTED for each in standings(rows)]


def _cells(rows: pd.DataFrame, speedups: Sequence[Speedup | None]) -> list[Cell]:
    cells, is_marked = [], not is_emulated(rows)
    columns = (
        rows["status"],
        rows["check"],
        rows["time_s"],
        disturbances(rows),
        speedups,
        _other_figures(rows),
    )
    for status, check, time, is_disturbed, speedup, others in zip(*columns, strict=True):
        if status != "ok":
            cells.append(Cell(status, "muted" if status == "skipped" else "bad"))
            continue
        ratio = speedup_cell(speedup.speedup, speedup.verdict, is_marked=is_marked) if speedup else Cell("")
        doubts = [check] if check in DOUBTFUL_CHECKS else []
        if is_disturbed:
            doubts.append("disturbed")
        text, remarks = (
            quantity(time, "s") or "no time",
            ", ".join(filter(None, [ratio.text, *others, *doubts])),
        )
        tone = "warn" if doubts else ratio.tone.replace("muted", "")
        cells.append(Cell(f"{text} ({remarks})" if remarks else text, tone))
    return cells


def _other_figures(rows: pd.DataFrame) -> Iterator[list[str]]:
    columns = loop_times(rows), figures_of(rows, "sustained_time_s"), figures_of(rows, "energy_j")
    for loop, time, energy in zip(*columns, strict=True):
        sustained = quantity(time, "s")
        yield [loop and f"{loop} in a loop", sustained and f"{sustained} sustained", quantity(energy, "J")]


def _mean(speedups: list[Speedup | None], states: int) -> Cell:
    ratios = [each.speedup for each in speedups if each and math.isfinite(each.speedup)]
    if not ratios:
        return Cell("")
    share = "" if len(ratios) == states else f" ({len(ratios):,} of {counted(states, 'state')})"
    return Cell(quantity(geometric_mean(ratios), "×") + share)
