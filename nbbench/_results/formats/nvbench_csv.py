"""Reading NVBench's CSV, in which a column's meaning depends on its place as well as its name."""

import re
from typing import Any

import pandas as pd

from nbbench._model.errors import InputError
from nbbench._results.formats import nvbench_rows as nv
from nbbench._results.formats.cells import CellReader
from nbbench._results.formats.sheet import Sheet

TELLING_COLUMNS = ("Benchmark", "Device", "Device Name", "Skipped")

_UNIT = re.compile(r" \((sec|elem/sec|bytes|bytes/sec|hz|%)\)$", re.IGNORECASE)
_TAGS = {
    "gpu time": nv.MEAN,
    "cpu time": nv.CPU_TIME,
    "batch gpu": nv.BATCH_TIME,
    "elem/s": nv.ITEM_RATE,
    "globalmem bw": nv.BYTE_RATE,
    "bwutil": nv.UTILIZATION,
    "bwpeak": nv.UTILIZATION,
}
# These stand beside each time, at this distance. Elsewhere they are a user's own.
_BESIDE_A_TIME = {"samples": -1, "noise": 1, "batch": 1}


def from_sheet(sheet: Sheet) -> pd.DataFrame:
    # pandas saves a repeated name as "Noise.1".
    titles = [re.sub(r"\.\d$", "", _UNIT.sub("", name)).lower() for name in sheet.header]
    lowered = [name.strip("\"'").lower() for name in sheet.header]
    fixed = [lowered.index(name.lower()) for name in TELLING_COLUMNS]
    benchmark, device_id, device, skipped = fixed
    if fixed != sorted(fixed) or "gpu time" in titles[:skipped]:
        raise InputError("the columns were moved. NVBench's order tells axes from figures, so restore it.")
    tags = _tags(titles, skipped)
    reader = CellReader(sheet, tags)
    # A benchmark of the host alone has no such column.
    if nv.MEAN not in tags.values() and any(_follows_cpu_time(titles, place) for place in tags):
        raise InputError("the column GPU Time (sec) is missing. If it was renamed, restore that name.")
    states = [
        nv.NvbenchState(name.strip(), model.strip(), number, "" if is_skipped else None, {}, {}, {})
        for name, model, number, is_skipped in zip(
            sheet.columns[benchmark],
            sheet.columns[device],
            reader.figures(device_id, whole=True),
            reader.flags(skipped),
            strict=True,
        )
    ]
    for place, tag in tags.items():
        # Early versions wrote percentages, and later ones write ratios.
        is_percentage = sheet.header[place].endswith("(%)")
        for state, value in _filled(states, reader.figures(place, whole=tag == nv.SAMPLES)):
            state.figures[tag] = value / 100 if is_percentage else value
    beside = [place for place, title in enumerate(titles) if place - _BESIDE_A_TIME.get(title, 0) in tags]
    _add_axes_and_summaries(states, sheet, reader, skipped, {*fixed, *tags, *beside})
    return nv.to_results(states)


def _follows_cpu_time(titles: list[str], place: int) -> bool:
    """The GPU's time stands between the noise of the CPU's and its own."""
    return titles[place] == "cpu time" and titles[place + 1 : place + 4 : 2] == ["noise", "noise"]


def _tags(titles: list[str], skipped: int) -> dict[int, str]:
    tags = {place: _TAGS[title] for place, title in enumerate(titles) if place > skipped and title in _TAGS}
    if gpu_time := next((place for place, tag in tags.items() if tag == nv.MEAN), None):
        # The cold measurement's count stands before its GPU time, and its noise directly after.
        counts = [place for place in range(skipped, gpu_time) if titles[place] == "samples"]
        tags |= dict.fromkeys(counts[-1:], nv.SAMPLES)
        if titles[gpu_time + 1 : gpu_time + 2] == ["noise"]:
            tags[gpu_time + 1] = nv.NOISE
    return tags


def _add_axes_and_summaries(
    states: list[nv.NvbenchState], sheet: Sheet, reader: CellReader, skipped: int, known: set[int]
) -> None:
    benchmarks = [state.benchmark for state in states]
    # NVBench appends a column when a benchmark first needs it: that benchmark's axes, then its summaries.
    past_their_axes: set[str] = set()
    for place, name in enumerate(sheet.header):
        owners = [
            state.benchmark for state, cell in zip(states, sheet.columns[place], strict=True) if cell.strip()
        ]
        if not owners or name.lower().endswith(" (pow2)"):
            continue
        is_axis = place not in known and (
            place < skipped or (owners[0] not in past_their_axes and _could_be_axis(name, owners, benchmarks))
        )
        if is_axis:
            for state, value in _filled(states, reader.axis(place, benchmarks)):
                (state.summaries if name in state.axes else state.axes)[name] = value
        elif place >= skipped:
            past_their_axes.add(owners[0])
            if place not in known:
                for state, value in _filled(states, reader.values(place)):
                    state.summaries[_UNIT.sub("", name)] = value


def _could_be_axis(name: str, owners: list[str], benchmarks: list[str]) -> bool:
    """An axis has no unit, and a value in every state of its benchmark, even a skipped one."""
    return not _UNIT.search(name) and owners.count(owners[0]) == benchmarks.count(owners[0])


def _filled(states: list[nv.NvbenchState], values: list[Any]) -> list[tuple[nv.NvbenchState, Any]]:
    return [(state, value) for state, value in zip(states, values, strict=True) if value is not None]
