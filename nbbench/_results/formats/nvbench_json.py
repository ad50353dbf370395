"""Reading NVBench's JSON: version 1, and the unversioned layout before it."""

from typing import Any

import pandas as pd

from nbbench._model.errors import InputError
from nbbench._results.formats import nvbench_rows as nv

_OLD_TAGS = {
    "Number of Samples (Cold)": nv.SAMPLES,
    "Average CPU Time (Cold)": nv.CPU_TIME,
    "Average GPU Time (Cold)": nv.MEAN,
    "GPU Relative Standard Deviation (Cold)": nv.NOISE,
    "Average GPU Time (Batch)": nv.BATCH_TIME,
    "Element Throughput": nv.ITEM_RATE,
    "Average Global Memory Throughput": nv.BYTE_RATE,
    "Percent Peak Global Memory Throughput": nv.UTILIZATION,
}
_CPU_ONLY_TAGS = {"nv/cpu_only/time/cpu/mean": nv.CPU_TIME}
_MEASUREMENT_TAGS = ("nv/cold/", "nv/batch/", "nv/cpu_only/", "nv/json/")


def from_document(document: dict[str, Any]) -> pd.DataFrame:
    version = document.get("meta", {}).get("version", {}).get("json", {})
    if int(version.get("major", 0)) > 1:
        raise InputError(f"NVBench's JSON version {version['major']} needs a newer nbbench. Load its CSV.")
    devices = {device["id"]: device["name"] for device in document.get("devices") or []}
    return nv.to_results(
        [
            _state(benchmark["name"], state, devices)
            for benchmark in document["benchmarks"] or []
            for state in _entries(benchmark["states"])
        ]
    )


def _state(benchmark: str, state: dict[str, Any], devices: dict[int, str]) -> nv.NvbenchState:
    figures, summaries = {}, {}
    for summary in _entries(state.get("summaries")):
        tag, name, value, is_hidden = _summary(summary)
        if value is None:
            continue
        if tag in nv.KNOWN_TAGS:
            figures[tag] = value
        elif not (is_hidden or tag.startswith(_MEASUREMENT_TAGS) or tag.endswith(("(Cold)", "(Batch)"))):
            summaries[name] = value
    return nv.NvbenchState(
        benchmark=benchmark,
        device=devices.get(state.get("device", -1), ""),
        device_id=state.get("device"),
        skip_reason=(state.get("skip_reason") or "") if state.get("is_skipped") else None,
        axes={each["name"]: _value(each) for each in _entries(state.get("axis_values"))},
        figures=figures,
        summaries=summaries,
    )


def _summary(summary: dict[str, Any]) -> tuple[str, str, Any, bool]:
    """Return a summary's tag, name and value, and whether it is hidden."""
    if "tag" in summary:
        tag = _CPU_ONLY_TAGS.get(summary["tag"], summary["tag"])
        fields = {each["name"]: each for each in summary.get("data") or []}
        name = summary.get("name") or tag
    else:
        tag, fields = _OLD_TAGS.get(summary["name"], summary["name"]), summary
        name = _value(summary["short_name"]) if "short_name" in summary else tag
    return tag, name, _value(fields["value"]) if "value" in fields else None, "hide" in summary


def _entries(node: Any) -> list[dict[str, Any]]:
    """Version 1 has lists of named entries, where the older layout has objects keyed by name."""
    if isinstance(node, dict):
        return [{**entry, "name": name} for name, entry in node.items()]
    return list(node or [])


def _value(entry: dict[str, Any]) -> Any:
    value = entry["value"]
    return None if value is None else {"int64": int, "float64": float}.get(entry["type"], str)(value)
