"""An explanation's DataFrames."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from nbbench._explaining.bottleneck import main_stall
from nbbench._explaining.diagnosis import Diagnosis
from nbbench._explaining.from_traffic import cost_of, factor_of
from nbbench._model.counters import KernelCounters
from nbbench._model.trace import Line, Resources

_FINDING_COLUMNS = ("variant", "kernel", "file", "line", "kind", "factor", "text")
_PROFILED_COLUMNS = (
    *("time_s", "grid", "block", "registers", "shared_bytes", "occupancy", "occupancy_limit", "launches"),
    *("achieved_occupancy", "compute_util", "memory_util", "l1_hit_rate", "l2_hit_rate"),
)
_KERNEL_COLUMNS = (
    "variant",
    "kernel",
    *_PROFILED_COLUMNS,
    "dram_util",
    "tensor_util",
    "main_stall",
    "spill_bytes",
)
_LINE_COLUMNS = (
    *("variant", "kernel", "file", "line"),
    *("traffic_share", "global_factor", "shared_factor", "time_share", "main_stall"),
)


def findings(diagnoses: Sequence[Diagnosis]) -> pd.DataFrame:
    """Return `Explanation.findings`."""
    found = [(own.row["variant"], *finding) for own in diagnoses for finding in own.findings]
    rows = [
        (variant, kernel, *(advice.line or ("", None)), advice.kind, advice.factor, advice.text)
        for variant, kernel, advice in sorted(found, key=lambda each: -each[2].cost)
    ]
    return pd.DataFrame(rows, columns=_FINDING_COLUMNS).astype({"line": "Int64", "factor": float})


def kernels(diagnoses: Sequence[Diagnosis]) -> pd.DataFrame:
    """Return `Explanation.kernels`."""
    rows = []
    for own in diagnoses:
        if own.evidence.counters:
            figures = [_profiled(own, each) for each in own.evidence.counters]
        else:
            figures = [_compiled(own, each) for each in own.launches]
        rows += [{"variant": own.row["variant"]} | each for each in figures]
    return pd.DataFrame(rows, columns=_KERNEL_COLUMNS)


def lines(diagnoses: Sequence[Diagnosis]) -> pd.DataFrame:
    """Return `Explanation.lines`."""
    return pd.DataFrame([row for own in diagnoses for row in _line_rows(own)], columns=_LINE_COLUMNS)


def _profiled(diagnosis: Diagnosis, counters: KernelCounters) -> dict[str, Any]:
    launch = diagnosis.launch_of(counters)
    return {name: getattr(counters, name) for name in _PROFILED_COLUMNS} | {
        "kernel": diagnosis.name_of(counters),
        "spill_bytes": launch.spill_bytes if launch else math.nan,
        "dram_util": counters.busy["dram"],
        "tensor_util": counters.busy["tensor"],
        "main_stall": main_stall(counters.stalls, counters),
    }


def _compiled(diagnosis: Diagnosis, launch: Resources) -> dict[str, Any]:
    # A function's time is that of all that it does.
    figures = launch._asdict() | {"time_s": diagnosis.row["time_s"] if diagnosis.is_one_kernel else math.nan}
    if occupancy := diagnosis.occupancy(launch):
        return figures | {"occupancy": occupancy.share, "occupancy_limit": occupancy.limit}
    return figures | {"occupancy_limit": ""}


def _line_rows(diagnosis: Diagnosis) -> Iterator[tuple[Any, ...]]:
    shares: dict[tuple[str, Line], float] = defaultdict(float)
    stalls: dict[tuple[str, Line], str] = defaultdict(str)
    for counters in diagnosis.evidence.counters or ():
        name, samples = diagnosis.name_of(counters), counters.stalls.total()
        for line, own in counters.lines.items():
            if line and own.stalls:
                shares[name, line] += own.stalls.total() / samples * diagnosis.share_of(counters)
                stalls[name, line] = main_stall(own.stalls, counters)
    for kernel, traffic in diagnosis.traffic.items():
        for line in sorted(
            {each.line for each in traffic} | {line for name, line in shares if name == kernel}
        ):
            here = [each for each in traffic if each.line == line]
            yield (
                *(diagnosis.row["variant"], kernel, *line, cost_of(here) / (diagnosis.total_cost or 1)),
                *(factor_of([each for each in here if each.is_shared == kind]) for kind in (False, True)),
                shares.get((kernel, line), 0.0) if shares else math.nan,
                stalls[kernel, line],
            )
