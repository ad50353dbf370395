"""The table of a search's best rows."""

from collections.abc import Sequence

import pandas as pd

from nbbench._model.columns import Column
from nbbench._model.statistics import Speedup
from nbbench._model.text import counted
from nbbench._report.rows import is_emulated, state_label
from nbbench._report.summary.document import Paragraph, Part, Table
from nbbench._report.tables.columns import Cell, TableColumn, check_cell, loop_times, speedup_cell
from nbbench._report.units import quantity, value_labels
from nbbench._results.ranking import Ranking

_MOST_ROWS = 10


def leaders(
    rows: pd.DataFrame, ranking: Ranking, speedups: Sequence[Speedup], axes: Sequence[str], objective: Column
) -> list[Part]:
    """Show the ten best of `rows`, how many are tied, and the baseline. `speedups` has one for each row."""
    placings = ranking.placings[:_MOST_ROWS]
    shown = rows.iloc[[each.place for each in placings]]
    own_speedups, is_marked = [speedups[each.place] for each in placings], not is_emulated(rows)

    def figures(heading: str, name: str, unit: str) -> TableColumn:
        return TableColumn(heading, "figure", [Cell(quantity(each, unit)) for each in shown[name]])

    columns = [
        TableColumn(name, "state", list(map(Cell, value_labels(shown[name].tolist())))) for name in axes
    ]
    if rows["variant"][~rows["baseline"]].nunique() > 1:
        columns.append(TableColumn("Variant", "variant", list(map(Cell, shown["variant"]))))
    if objective.name != "time_s":
        columns.append(figures(objective.label, objective.name, objective.unit))
    ratios = [
        Cell(quantity(each.ratio_to_best, "×") + (" (tied)" if each.is_tied else "")) for each in placings[1:]
    ]
    over_baseline = [speedup_cell(each.speedup, each.verdict, is_marked=is_marked) for each in own_speedups]
    columns += [
        figures("CPU time" if is_emulated(rows) else "Time", "time_s", "s"),
        TableColumn("In a loop", "figure", list(map(Cell, loop_times(shown)))),
        TableColumn("To the best", "figure", [Cell("best", "good"), *ratios]),
        TableColumn("Speed-up", "figure", over_baseline),
        TableColumn("Check", "word", [check_cell(row) for row in shown.to_dict("records")]),
    ]
    table = Table([column for column in columns if any(cell.text for cell in column.cells)])
    return [
        table,
        Paragraph(" ".join([_ties(ranking), _baseline(rows, ranking, axes, own_speedups)]).strip(), "muted"),
    ]


def _ties(ranking: Ranking) -> str:
    tied, others = sum(each.is_tied for each in ranking.placings[1:]), len(ranking.placings) - 1
    if not others:
        return ""
    text = f"Tied with the best: {tied:,} of {counted(others, 'other row')}."
    if rivals := sum(each.met_best for each in ranking.placings[1:]):
        return f"{text} It was timed again, in the same rounds as {counted(rivals, 'rival')}."
    if all(each.ratio_to_best == 1 for each in ranking.placings if each.is_tied):
        return text
    return f"{text} No final has compared them, so the best may only be the luckiest."


def _baseline(rows: pd.DataFrame, ranking: Ranking, axes: Sequence[str], speedups: Sequence[Speedup]) -> str:
    if ranking.baseline is None:
        return ""
    row = rows.iloc[ranking.baseline]
    if row["status"] != "ok":
        return f"The baseline, {row['variant']}, ended as {row['status']}."
    # The baseline may depend on the tuned axes by mistake.
    state, time = state_label({name: row[name] for name in axes}), quantity(row["time_s"], "s")
    if any(each.verdict == "mixed" for each in speedups):
        time += f", or {quantity(row['loop_time_s'], 's')} in a loop"
    return f"Speed-ups are over the cold time of {row['variant']}, which was timed once, at {state}: {time}."
