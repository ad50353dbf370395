"""What NVBench's CSV and JSON share: its states and summaries, turned into our rows."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import pandas as pd

from nbbench._model.columns import RESERVED_NAMES, SUMMARY_PREFIX, Row
from nbbench._model.ctype import ctype, find_ctype
from nbbench._model.statistics import FEWEST_FOR_INTERVAL, placement_margin
from nbbench._results.frame import NVBENCH_REVISION, to_frame, union

GPU_TIME = "nv/cold/time/gpu/"
MEAN = GPU_TIME + "mean"
MEDIAN = GPU_TIME + "median"
NOISE = GPU_TIME + "stdev/relative"
SAMPLES = "nv/cold/sample_size"
CPU_TIME = "nv/cold/time/cpu/mean"
BATCH_TIME = "nv/batch/time/gpu/mean"
CLOCK = "nv/cold/sm_clock_rate/mean"
ITEM_RATE = "nv/cold/bw/item_rate"
BYTE_RATE = "nv/cold/bw/global/bytes_per_second"
UTILIZATION = "nv/cold/bw/global/utilization"

COLUMNS_BY_TAG = {
    SAMPLES: "samples",
    NOISE: "noise",
    BATCH_TIME: "hot_time_s",
    CLOCK: "clock_hz",
    ITEM_RATE: "items_per_s",
    BYTE_RATE: "bytes_per_s",
    UTILIZATION: "bandwidth_util",
    # NVBench's CPU time includes the wait for the kernel, so it is not our `host_time_s`.
    CPU_TIME: SUMMARY_PREFIX + "cpu_time_s",
}
KNOWN_TAGS = frozenset({MEAN, MEDIAN, *COLUMNS_BY_TAG})


@dataclass
class NvbenchState:
    """One state, with NVBench's own `figures` by tag and the user's `summaries` by name."""

    benchmark: str
    device: str
    device_id: int | None
    skip_reason: str | None
    axes: dict[str, Any]
    figures: dict[str, Any]
    summaries: dict[str, Any]


def to_results(states: list[NvbenchState]) -> pd.DataFrame:
    _use_c_names(states)
    axes = union(map(_column_name, state.axes) for state in states)
    return to_frame([_row(state) for state in states], [name for name in axes if name != "variant"])


def _use_c_names(states: list[NvbenchState]) -> None:
    """Spell a type axis as ours are, "float" for "F32", so that the two tools' rows match."""
    values = defaultdict(set)
    for state in states:
        for name, value in state.axes.items():
            values[state.benchmark, name].add(value)
    type_axes = {axis for axis, own in values.items() if all(find_ctype(str(value)) for value in own)}
    for state in states:
        for name, value in state.axes.items():
            if (state.benchmark, name) in type_axes and _column_name(name) != "variant":
                state.axes[name] = ctype(value).name


def _column_name(axis: str) -> str:
    if axis.lower() == "variant":
        return "variant"
    # Suffixes such as {ct} and {io} tell CCCL's tuning scripts how to use an axis.
    name = re.sub(r"\{\w+\}$", "", axis)
    return name + "_" if name in RESERVED_NAMES else name


def _row(state: NvbenchState) -> Row:
    row: Row = {"benchmark": state.benchmark, "variant": state.benchmark}
    row |= {_column_name(name): value for name, value in state.axes.items()}
    row |= {
        "status": "ok" if state.skip_reason is None else "skipped",
        "message": state.skip_reason,
        "check": "none",
        "device": state.device,
        "device_id": state.device_id,
        "backend": "cuda",
        "revision": NVBENCH_REVISION,
    }
    # NVBench gives the noise of too few samples as infinite.
    figures = {tag: value for tag, value in state.figures.items() if math.isfinite(value)}
    row |= {column: figures[tag] for tag, column in COLUMNS_BY_TAG.items() if tag in figures}
    row |= {SUMMARY_PREFIX + name: value for name, value in state.summaries.items()}
    if (time := figures.get(MEDIAN, figures.get(MEAN))) is not None:
        margin = _margin(time, figures.get(NOISE, math.nan), figures.get(SAMPLES, 0))
        row |= {
            "time_s": time,
            "timed_by": "gate",
            "event_time_s": time,
            "time_low_s": time - margin,
            "time_high_s": time + margin,
        }
    return row


def _margin(time: float, noise: float, samples: int) -> float:
    """Return the half-width of a 95% interval. As in our own, more samples do not shrink all of it."""
    if samples < FEWEST_FOR_INTERVAL:
        return math.nan
    return math.hypot(1.96 * noise * time / math.sqrt(samples), placement_margin(time))
