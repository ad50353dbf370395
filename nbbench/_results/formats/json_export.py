"""Our JSON: NVBench's layout for its tools, and one more section that holds the whole DataFrame."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nbbench._model.columns import SUMMARY_PREFIX, Row, axis_names
from nbbench._model.ctype import ctype, find_ctype
from nbbench._model.device import Device
from nbbench._model.errors import InputError
from nbbench._results.formats import nvbench_rows as nv
from nbbench._results.formats.older_rows import with_timed_by
from nbbench._results.formats.stored_axes import todays_names
from nbbench._results.frame import to_frame, to_rows

SECTION = "nbbench"
VERSION = 1

_Node = dict[str, Any]

_NVBENCH_VERSION = {"major": 1, "minor": 0, "patch": 0, "string": "1.0.0"}
# The name and hint under which NVBench shows a summary. It hides the others.
_SHOWN = {
    nv.SAMPLES: ("Samples", "sample_size"),
    nv.MEAN: ("GPU Time", "duration"),
    nv.NOISE: ("Noise", "percentage"),
    nv.ITEM_RATE: ("Elem/s", "item_rate"),
    nv.BYTE_RATE: ("GlobalMem BW", "byte_rate"),
    nv.UTILIZATION: ("BWUtil", "percentage"),
    nv.BATCH_TIME: ("Batch GPU", "duration"),
}


class _Axis(NamedTuple):
    """An axis as NVBench describes it, and the description of each of its values."""

    name: str
    type: str
    flags: str
    values: dict[Any, _Node]


def to_document(
    df: pd.DataFrame, samples: Sequence[NDArray[Any]], devices: Sequence[Device], pow2_axes: Collection[str]
) -> _Node:
    """Return what the file holds. `samples` has the raw event times of each row of `df`."""
    rows = to_rows(df)
    by_benchmark = defaultdict(list)
    for row, times in zip(rows, samples, strict=True):
        by_benchmark[row["benchmark"]].append((row, times))
    used = {
        row["device_id"]: Device(backend=row["backend"], id=row["device_id"], name=row["device"])
        for row in rows
    }
    described = used | {device.id: device for device in devices}
    return {
        "meta": {"argv": [], "version": {"json": _NVBENCH_VERSION}},
        "devices": [_device(described[number]) for number in sorted(described)],
        "benchmarks": [
            {"name": name, "index": index, **_benchmark(measured, axis_names(df.columns), pow2_axes)}
            for index, (name, measured) in enumerate(by_benchmark.items())
        ],
        SECTION: {
            "version": VERSION,
            "columns": [str(name) for name in df.columns],
            "rows": [list(row.values()) for row in rows],
        },
    }


def from_document(document: _Node) -> pd.DataFrame:
    """Return the DataFrame that `to_document` was given."""
    section = document[SECTION]
    if section["version"] > VERSION:
        raise InputError(f"its format, version {section['version']}, needs a newer nbbench.")
    names = todays_names(section["columns"])
    rows = [with_timed_by(dict(zip(names, values, strict=True))) for values in section["rows"]]
    # This adds the columns that an older file lacks.
    return to_frame(rows, axis_names(names))


def _device(device: Device) -> _Node:
    return {
        "id": device.id,
        "name": device.name,
        "sm_version": 10 * int(re.sub(r"\D", "", device.arch) or 0),
        "sm_default_clock_rate": round(device.clock_hz),
        "number_of_sms": device.multiprocessors,
        "global_memory_size": device.memory_bytes,
        "global_memory_bus_bandwidth": round(device.peak_bytes_per_s),
        "l2_cache_size": device.l2_bytes,
    }


def _benchmark(
    measured: list[tuple[Row, NDArray[Any]]], names: list[str], pow2_axes: Collection[str]
) -> _Node:
    rows = [row for row, _ in measured]
    # A lone kernel named after its benchmark needs no axis, and so matches NVBench's own file.
    if any(row["variant"] != row["benchmark"] for row in rows):
        names = ["variant", *names]
    values = {name: [row[name] for row in rows if row[name] is not None] for name in names}
    axes = [_axis(name, list(dict.fromkeys(own)), name in pow2_axes) for name, own in values.items() if own]
    return {
        "devices": sorted({row["device_id"] for row in rows}),
        "axes": [axis._asdict() | {"values": list(axis.values.values())} for axis in axes],
        "states": [_state(row, times, axes) for row, times in measured],
    }


def _axis(name: str, values: list[Any], is_pow2: bool) -> _Axis:
    def described(text: str, value: Any, description: str = "") -> _Node:
        return {"input_string": text, "description": description, "value": value}

    if not all(type(value) in (int, float) for value in values):
        is_type = name != "variant" and all(find_ctype(str(value)) for value in values)
        texts = {value: _nvbench_type_name(value) if is_type else str(value) for value in values}
        return _Axis(name, "string", "", {value: described(text, text) for value, text in texts.items()})
    # Gaps for other benchmarks turn integers into floats, so the values decide, not their type.
    if not all(value % 1 == 0 and abs(value) < 2**63 for value in values):
        return _Axis(name, "float64", "", {value: described(f"{value:.15g}", value) for value in values})
    if is_pow2 and all(value > 0 and int(value).bit_count() == 1 for value in values):
        exponents = {int(value): int(value).bit_length() - 1 for value in values}
        powers = {
            value: described(str(power), value, f"2^{power} = {value}") for value, power in exponents.items()
        }
        return _Axis(name, "int64", "pow2", powers)
    return _Axis(name, "int64", "", {value: described(str(int(value)), int(value)) for value in values})


def _nvbench_type_name(name: str) -> str:
    own = ctype(name)
    short = f"{own.dtype.kind.upper()}{own.bits}"
    return short if find_ctype(short) is own else name


def _state(row: Row, times: NDArray[Any], axes: list[_Axis]) -> _Node:
    own = [(axis, axis.values[row[axis.name]]) for axis in axes if row[axis.name] is not None]
    labels = [f"{axis.name}={'2^' if axis.flags else ''}{value['input_string']}" for axis, value in own]
    state = {
        "name": " ".join([f"Device={row['device_id']}", *labels]),
        "device": row["device_id"],
        "type_config_index": 0,
        "axis_values": [
            {"name": axis.name, "type": axis.type, "value": str(value["value"])} for axis, value in own
        ],
    }
    if row["status"] == "ok":
        return state | {"summaries": _summaries(row, times), "is_skipped": False}
    # NVBench knows no failed states. Giving a wrong kernel no time keeps it from winning there.
    reason = ": ".join(filter(None, [row["status"], row["message"]]))
    return state | {"summaries": None, "is_skipped": True, "skip_reason": reason}


def _summaries(row: Row, times: NDArray[Any]) -> list[_Node]:
    figures = {nv.SAMPLES: row["samples"], nv.MEAN: row["event_time_s"], nv.MEDIAN: row["event_time_s"]}
    figures |= {tag: row.get(column) for tag, column in nv.COLUMNS_BY_TAG.items()}
    if len(times):
        figures |= _distribution(np.sort(np.asarray(times, dtype=float)))
    summaries = [_summary(tag, value, _SHOWN.get(tag)) for tag, value in figures.items() if value is not None]
    return summaries + [
        _summary(f"nbbench/{column}", value, (column.removeprefix(SUMMARY_PREFIX), ""))
        for column, value in row.items()
        if column.startswith(SUMMARY_PREFIX) and value is not None
    ]


def _distribution(ordered: NDArray[Any]) -> dict[str, float]:
    last = len(ordered) - 1
    low, q1, median, q3, high = np.interp(np.arange(5) * last / 4, np.arange(last + 1), ordered).tolist()
    mean = float(ordered.mean())
    figures = {"min": low, "max": high, "mean": mean, "q1": q1, "median": median, "q3": q3}
    if last > 0 and median > 0:
        deviation = float(ordered.std(ddof=1))
        figures |= {"stdev/absolute": deviation, "stdev/relative": deviation / mean}
        figures |= {"iqr/absolute": q3 - q1, "iqr/relative": (q3 - q1) / median}
    return {nv.GPU_TIME + name: value for name, value in figures.items()}


def _summary(tag: str, value: Any, shown: tuple[str, str] | None) -> _Node:
    labels = {"name": shown[0], "hint": shown[1]} if shown else {"name": tag, "hide": "Hidden by default."}
    kind = {int: "int64", float: "float64"}.get(type(value), "string")
    return {"tag": tag, **labels, "data": [{"name": "value", "type": kind, "value": str(value)}]}
