"""The columns of a result. Frames, files, tables, plots and searches know of a column only from here."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]


@dataclass(frozen=True)
class Column:
    name: str
    # Its name for people. A column that has one can be plotted.
    label: str = ""
    unit: str = ""
    type: type = float
    higher_is_better: bool = False
    # Its heading in the panel's table, if it belongs there.
    heading: str = ""
    # A rate is some work over ``time_s``, so it shares that column's interval.
    is_rate: bool = False
    # A resource follows from the code and the launch, so an edit lists its changes.
    is_resource: bool = False
    # A detail is left out of Markdown.
    is_detail: bool = False
    # What it takes for a row to have a figure here.
    needs: str = ""

    @property
    def missing(self) -> Any:
        """What it holds where a row has nothing for it."""
        return math.nan if self.type is float else self.type()


def _rate(name: str, label: str, unit: str, heading: str) -> Column:
    return Column(
        name, label, unit, higher_is_better=True, heading=heading, is_rate=True, needs="throughput(...)"
    )


_BATCHES, _METER = "a run without --no-batch", "--sustain, and a GPU with an energy counter"
LEADING_COLUMNS = ("benchmark", "variant")

# In their order. The axes stand between the leading columns and ``status``.
COLUMNS = {
    column.name: column
    for column in (
        Column("benchmark", type=str),
        Column("variant", type=str),
        Column("status", type=str),
        Column("message", type=str),
        Column("check", type=str),
        Column("check_error", "Error against the reference"),
        Column("time_s", "Time", "s"),
        Column("time_low_s", is_detail=True),
        Column("time_high_s", is_detail=True),
        Column("paired_margin_s", is_detail=True),
        Column("timed_by", type=str, is_detail=True),
        Column("event_time_s", "Time between events", "s", is_detail=True),
        Column("hot_time_s", "Hot time", "s", needs=_BATCHES),
        Column("loop_time_s", "Time in a loop", "s", needs=_BATCHES),
        Column("sustained_time_s", "Sustained time", "s", heading="Sustained", needs="--sustain"),
        Column("power_w", "Power", "W", heading="Power", needs=_METER),
        Column("energy_j", "Energy", "J", heading="Energy", needs=_METER),
        Column("host_time_s", "Host time to launch", "s", is_detail=True),
        Column("noise", "Noise", "%"),
        Column("samples", type=int),
        Column("stop_reason", type=str, is_detail=True),
        Column("clock_hz", "SM clock", "Hz", higher_is_better=True, is_detail=True),
        Column("disturbed", type=bool, is_detail=True),
        _rate("items_per_s", "Item rate", "items/s", "Items"),
        _rate("bytes_per_s", "Bandwidth", "B/s", "Bandwidth"),
        _rate("bandwidth_util", "Share of peak bandwidth", "%", "Of peak"),
        _rate("flops_per_s", "Arithmetic rate", "FLOP/s", "Arithmetic"),
        Column("registers", "Registers", is_resource=True, needs="NVRTC"),
        Column("shared_bytes", "Shared memory", "B", is_resource=True, needs="NVRTC"),
        Column("spill_bytes", "Spills", "B", is_resource=True, needs="NVRTC"),
        Column("occupancy", "Occupancy", "%", higher_is_better=True, is_resource=True, needs="NVRTC"),
        Column("peak_bytes", "Peak memory", "B"),
        Column("device", type=str),
        Column("device_id", type=int),
        Column("backend", type=str),
        Column("revision", type=str),
        Column("baseline", type=bool, is_detail=True),
    )
}

SUMMARY_PREFIX = "summary_"
SPEEDUP = Column("speedup", "Speed-up", "×", higher_is_better=True)
COMPARISON_COLUMNS = ("speedup", "speedup_low", "speedup_high", "verdict")

RESERVED_NAMES = frozenset({*COLUMNS, *COMPARISON_COLUMNS, "sample", "run_started"})


def column_for(name: str) -> Column:
    """Describe any numeric column, including a summary or one that a user added."""
    if name == SPEEDUP.name:
        return SPEEDUP
    if name in COLUMNS and COLUMNS[name].label:
        return COLUMNS[name]
    label = name.removeprefix(SUMMARY_PREFIX)
    needs = f"summary({label!r}, number)" if label != name else ""
    return Column(name, label, higher_is_better=name.endswith("_per_s"), needs=needs)


def axis_names(columns: Iterable[str]) -> list[str]:
    """Return the names between ``variant`` and ``status``."""
    names = list(columns)
    return names[names.index("variant") + 1 : names.index("status")]
