"""Read a report of Nsight Compute with NVIDIA's own reader. That needs no GPU."""

import importlib
import math
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from nbbench._backends.nsight.call_sites import CallSites
from nbbench._backends.nsight.instructions import by_line
from nbbench._model.counters import KernelCounters, Unit
from nbbench._model.errors import BackendError
from nbbench._model.program import Program

_OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"
_COMPUTE, _MEMORY = f"sm__throughput{_OF_PEAK}", f"gpu__compute_memory_throughput{_OF_PEAK}"
# Each of those two is the highest of many metrics, which differ by architecture. These sort them into units.
_UNITS: dict[Unit, str] = {
    "tensor": "sm__pipe_tensor",
    "float32": "sm__pipe_(fma|fp16)_cycles",
    "float64": "sm__pipe_fp64",
    "special": "sm__inst_executed_pipe_xu",
    "integer": "sm__pipe_alu",
    "constants": "idc__|sm__inst_executed_pipe_adu",
    "issue": "sm__issue_active",
    "l1": "l1tex__|sm__inst_executed_pipe_lsu",
    "l2": "lts__",
    "dram": "dram__|fbpa__dram",
}
ATOMICS_METRIC = "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed"
_PERCENTAGES = {
    "achieved_occupancy": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "compute_util": _COMPUTE,
    "memory_util": _MEMORY,
    "l1_hit_rate": "l1tex__t_sector_hit_rate.pct",
    "l2_hit_rate": "lts__t_sector_hit_rate.pct",
    "busiest_atomics": ATOMICS_METRIC,
}
_LIMITS = {"warps": "threads", "blocks": "blocks", "registers": "registers", "shared_mem": "shared memory"}


def read_report(
    path: Path, program: Program, variants: Collection[str], reader: Path | None
) -> dict[str, list[KernelCounters]]:
    """Return each variant's kernels, in the order of their launches. `reader` is the module's folder."""
    if reader:
        sys.path.insert(0, str(reader))
    try:
        report = importlib.import_module("ncu_report").load_report(str(path))
    except (ImportError, OSError, RuntimeError) as error:
        raise BackendError(f"ncu's report cannot be read ({error}). Run: pip install -U ncu-report") from None
    launches: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for actions in report:
        for action in actions:
            launches[_variant_of(action, variants)][action.name(action.NameBase_MANGLED)].append(action)
    call_sites = CallSites(path, program)
    return {
        variant: [_kernel(actions, program, call_sites) for actions in kernels.values()]
        for variant, kernels in launches.items()
    }


def _variant_of(action: Any, variants: Collection[str]) -> str:
    """The worker puts two ranges around a variant. Only the second kind holds other threads' launches."""
    state, names = action.nvtx_state(), []
    for domain in state.domains() if state else ():
        names += [*state[domain].push_pop_ranges()[1:2], *state[domain].start_end_ranges()]
    if variant := next((name for name in names if name in variants), ""):
        return str(variant)
    raise BackendError(f"ncu's report does not say which variant launched {action.name()}.")


def _kernel(actions: Sequence[Any], program: Program, call_sites: CallSites) -> KernelCounters:
    times = [_value(action, "gpu__time_duration.sum") * 1e-9 for action in actions]
    longest = actions[times.index(max(times))]

    def mean(figure: Callable[[Any, str], float], name: str) -> float:
        return sum(figure(each, name) * time for each, time in zip(actions, times, strict=True)) / sum(times)

    allowed = {own: _value(longest, f"launch__occupancy_limit_{key}") for key, own in _LIMITS.items()}
    shares: dict[str, Any] = {field: mean(_value, name) / 100 for field, name in _PERCENTAGES.items()}
    lines, traffic, paths = by_line(actions, program, call_sites)
    return KernelCounters(
        name=_name(longest) if any(lines) else longest.name(),
        launches=len(actions),
        time_s=sum(times),
        grid=tuple(int(_value(longest, f"launch__grid_dim_{axis}")) for axis in "xyz"),
        block=tuple(int(_value(longest, f"launch__block_dim_{axis}")) for axis in "xyz"),
        registers=_value(longest, "launch__registers_per_thread"),
        shared_bytes=sum(
            _value(longest, f"launch__shared_mem_per_block_{kind}") for kind in ("static", "dynamic")
        ),
        occupancy=_value(longest, "sm__maximum_warps_per_active_cycle_pct") / 100,
        occupancy_limit=min(allowed, key=allowed.__getitem__),
        dram_bytes_per_s=mean(_value, "dram__bytes.sum.per_second"),
        balance=mean(_value, "sm__cycles_active.avg") / mean(_value, "sm__cycles_active.max"),
        busy={unit: mean(_busiest, pattern) / 100 for unit, pattern in _UNITS.items()},
        lines=lines,
        traffic=traffic,
        paths=paths,
        # Numba's kernels have lines in Python too, but C++'s kind of name.
        is_triton=any(each.endswith((".py", ">")) for each in paths)
        and not longest.name(longest.NameBase_MANGLED).startswith("_Z"),
        **shares,
    )


def _name(action: Any) -> str:
    """Spell ``void a::k<(int)4>(float *)`` as ``k<4>``."""
    own = re.escape(action.name())
    found = re.search(rf"\b{own}<.*?>(?=\()", action.name(action.NameBase_DEMANGLED))
    return re.sub(r"\([\w :]+\)", "", found[0]) if found else str(action.name())


def _value(action: Any, name: str) -> float:
    metric = action.metric_by_name(name)
    return math.nan if metric is None or metric.value() is None else float(metric.value())


def _busiest(action: Any, pattern: str) -> float:
    parts = ",".join(action[f"breakdown:{whole}"].value() for whole in (_COMPUTE, _MEMORY)).split(",")
    names = (name for name in map(str.strip, parts) if re.match(pattern, name))
    return max(filter(math.isfinite, (_value(action, name) for name in names)), default=0.0)
