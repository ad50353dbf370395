"""What the table says: its columns and their cells, whatever the format."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from nbbench._model.columns import COLUMNS, SUMMARY_PREFIX, axis_names
from nbbench._model.host_share import is_host_bound
from nbbench._model.judgement import error_factor, is_much_less_accurate
from nbbench._model.statistics import Speedup
from nbbench._model.text import shorten
from nbbench._report.labels import short_labels
from nbbench._report.rows import device_labels, is_emulated
from nbbench._report.units import quantity, significant, value_labels
from nbbench._results.comparison import against_baseline, baseline_errors
from nbbench._results.frame import ARITHMETIC, ARITHMETIC_UTIL, figures_of, keys_of, values_of

Record = Mapping[Hashable, Any]

_NOISY = 0.05
_LONGEST_NAME = 48
_LONGEST_WARNING = 400
_CHECKS = {"passed": "good", "matches": "muted", "failed": "bad", "differs": "warn", "weak": "warn"}
_VERDICT_TONES = {"faster": "good", "slower": "bad", "mixed": "warn"}
_MARKS = {"faster": "▲", "slower": "▼", "mixed": "◆", "same": "=", "unclear": "?"}


class Cell(NamedTuple):
    """A cell's text, and its tone: good, bad, warn, muted or none."""

    text: str
    tone: str = ""


class TableColumn(NamedTuple):
    """A heading and its cells. The role is state, variant, figure, word or prose."""

    heading: str
    role: str
    cells: list[Cell]


def columns_for(rows: pd.DataFrame, shown: pd.DataFrame, edits: Sequence[Speedup] = ()) -> list[TableColumn]:
    """Describe `shown`, a part of `rows`. Columns that would be empty are left out.

    `edits` has each row's speed-up over the previous revision, if there is one.
    """
    since_edit = [speedup_cell(edits[i].speedup, edits[i].verdict) for i in shown.index] if edits else []
    records = shown.to_dict("records")

    def figures(heading: str, name: str, unit: str) -> TableColumn:
        return TableColumn(heading, "figure", [Cell(quantity(row[name], unit)) for row in records])

    columns = [
        *state_columns(rows, shown),
        TableColumn("Variant", "variant", _labels(shown["variant"])),
        figures("CPU time" if is_emulated(rows) else "Time", "time_s", "s"),
        TableColumn("±", "figure", [Cell(_margin(row), "muted") for row in records]),
        TableColumn("In a loop", "figure", [Cell(text) for text in loop_times(shown)]),
        TableColumn("Speed-up", "figure", _speedups(rows, shown)),
        TableColumn("Since the edit", "figure", since_edit),
        *(figures(each.heading, each.name, each.unit) for each in COLUMNS.values() if each.heading),
        TableColumn("Of peak", "figure", [Cell(_share_of_arithmetic(row)) for row in records]),
        *(
            TableColumn(name.removeprefix(SUMMARY_PREFIX), "figure", [_summary(row[name]) for row in records])
            for name in map(str, rows.columns)
            if name.startswith(SUMMARY_PREFIX)
        ),
        TableColumn("Check", "check", [check_cell(row) for row in records]),
        TableColumn(
            "Error", "figure", [Cell(_error(each), "muted") for each in figures_of(shown, "check_error")]
        ),
        TableColumn("Warnings", "prose", [Cell("; ".join(_warnings(row)), "warn") for row in records]),
    ]
    return [column for column in columns if any(cell.text for cell in column.cells)]


def _share_of_arithmetic(row: Record) -> str:
    share = quantity(row.get(ARITHMETIC_UTIL, math.nan), "%")
    return share and f"{share} of {row[ARITHMETIC].removesuffix(' tensor cores')}"


def speedup_cell(ratio: float, verdict: str, *, is_marked: bool = True) -> Cell:
    """Return a speed-up with the mark of its verdict, or nothing where there is no figure."""
    if not math.isfinite(ratio):
        return Cell("")
    mark = f" {_MARKS[verdict]}" if is_marked else ""
    return Cell(quantity(ratio, "×") + mark, _VERDICT_TONES.get(verdict, "muted"))


def loop_times(rows: pd.DataFrame) -> list[str]:
    """Word the loop time of each row that is bound by the host, and of the others in its state."""
    times, loops = figures_of(rows, "time_s"), figures_of(rows, "loop_time_s")
    states = keys_of(rows, ["benchmark", *axis_names(rows.columns), "device_id"])
    methods = values_of(rows, "timed_by")
    bound = {
        state
        for state, method, time, loop in zip(states, methods, times, loops, strict=True)
        if method != "host" and is_host_bound(time, loop)
    }
    return [quantity(loop, "s") if state in bound else "" for state, loop in zip(states, loops, strict=True)]


def state_columns(rows: pd.DataFrame, shown: pd.DataFrame) -> list[TableColumn]:
    """Return the columns that tell the states of `shown`, a part of `rows`, apart."""
    texts = {name: value_labels(shown[name].tolist()) for name in axis_names(rows.columns)}
    if rows["benchmark"].nunique() > 1:
        texts = {"Benchmark ": shown["benchmark"].tolist(), **texts}
    devices = pd.Series(device_labels(rows), index=rows.index)
    if devices.nunique() > 1:
        texts["Device "] = devices[shown.index].tolist()
    if rows["revision"].nunique() > rows["benchmark"].nunique():
        texts["Revision "] = shown["revision"].tolist()
    # The trailing spaces keep these headings apart from axes of the same name.
    return [TableColumn(name.strip(), "state", _labels(map(str, own))) for name, own in texts.items()]


def _labels(names: Iterable[str]) -> list[Cell]:
    return list(map(Cell, short_labels(names, _LONGEST_NAME)))


def _margin(row: Record) -> str:
    share = 100 * (row["time_high_s"] - row["time_low_s"]) / 2 / (row["time_s"] or math.nan)
    return f"{share:.{1 if share < 10 else 0}f}%" if math.isfinite(share) else ""


def _speedups(rows: pd.DataFrame, shown: pd.DataFrame) -> list[Cell]:
    if rows["variant"].nunique() < 2:
        return []
    keys = ["benchmark", *axis_names(rows.columns), "device_id"]
    states = rows.groupby(keys, sort=False, dropna=False).ngroup()
    whole_states = rows[states.isin(states[shown.index])]
    compared = against_baseline(whole_states).loc[shown.index]
    references = pd.Series(baseline_errors(whole_states), whole_states.index)[shown.index]
    baselines = set(rows["variant"][rows["baseline"].eq(True)]) or {rows["variant"].iloc[0]}
    cells, is_marked = [], not is_emulated(shown)
    for variant, ratio, verdict in zip(
        shown["variant"], compared["speedup"], compared["verdict"], strict=True
    ):
        if variant in baselines and ratio == 1:
            cells.append(Cell("baseline", "muted"))
        else:
            cells.append(speedup_cell(ratio, verdict, is_marked=is_marked))
    return list(map(_with_lost_accuracy, cells, figures_of(shown, "check_error"), references))


def _with_lost_accuracy(speedup: Cell, error: float, baseline_error: float) -> Cell:
    if speedup.text and baseline_error and is_much_less_accurate(error, baseline_error):
        return Cell(f"{speedup.text}, with {error_factor(error, baseline_error)}× the error", "warn")
    return speedup


def _error(error: float) -> str:
    if math.isnan(error):
        return ""
    return f"{error:.1e}" if error else "0"


def _summary(value: Any) -> Cell:
    if pd.isna(value):
        return Cell("")
    if isinstance(value, float):
        return Cell(f"{value:,.0f}" if value.is_integer() and abs(value) < 1e15 else significant(value, 4))
    return Cell(shorten(str(value)))


def check_cell(row: Record) -> Cell:
    """Return a row's check in its tone, or nothing if it has none."""
    if row["status"] == "wrong":
        return Cell("wrong", "bad")
    return Cell(row["check"], _CHECKS[row["check"]]) if row["check"] in _CHECKS else Cell("")


def _warnings(row: Record) -> list[str]:
    warnings = []
    if row["spill_bytes"] > 0:
        warnings.append(f"spills {row['spill_bytes']:,.0f} B")
    if row["stop_reason"] == "timeout":
        if pd.isna(row["time_low_s"]):
            warnings.append("few samples")
        elif row["time_high_s"] - row["time_low_s"] > 2 * _NOISY * row["time_s"]:
            warnings.append("noisy")
        else:
            warnings.append("did not settle")
    if row["status"] == "ok" and row["message"]:
        warnings.append(shorten(str(row["message"]), _LONGEST_WARNING))
    return warnings
