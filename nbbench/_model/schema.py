"""The columns of a result, and the description of a device."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]

LEADING_COLUMNS = ("benchmark", "variant")
# The axes stand between the leading columns and these.
COLUMN_TYPES: dict[str, type] = {
    "status": str,
    "message": str,
    "check": str,
    "check_error": float,
    "time_s": float,
    "time_low_s": float,
    "time_high_s": float,
    "paired_margin_s": float,
    "event_time_s": float,
    "hot_time_s": float,
    "host_time_s": float,
    "noise": float,
    "samples": int,
    "stop_reason": str,
    "clock_hz": float,
    "disturbed": bool,
    "items_per_s": float,
    "bytes_per_s": float,
    "bandwidth_util": float,
    "flops_per_s": float,
    "registers": float,
    "shared_bytes": float,
    "spill_bytes": float,
    "occupancy": float,
    "device": str,
    "device_id": int,
    "backend": str,
    "revision": str,
    "baseline": bool,
}
# What a column of each type holds where a row has nothing for it.
MISSING_VALUES: dict[type, Any] = {str: "", float: math.nan, int: 0, bool: False}
# These are some amount over the cold time.
RATE_COLUMNS = ("items_per_s", "bytes_per_s", "bandwidth_util", "flops_per_s")
SUMMARY_PREFIX = "summary_"
COMPARISON_COLUMNS = ("speedup", "speedup_low", "speedup_high", "verdict")
# An axis could have one of these names before the column came. It still can, and then takes its place.
YIELDING_COLUMNS = frozenset({"check_error", "disturbed", "paired_margin_s"})
RESERVED_NAMES = (
    frozenset({*LEADING_COLUMNS, *COLUMN_TYPES, *COMPARISON_COLUMNS, "sample", "run_started"})
    - YIELDING_COLUMNS
)

FAILED_STATUSES = ("wrong", "error", "timeout")
STATUSES = ("ok", "skipped", *FAILED_STATUSES)
# A row with one of these checks is ok, but it never wins.
DOUBTFUL_CHECKS = ("weak", "differs")
# The ``stop_reason`` of a row that a search found clearly slower than its best.
OUTRUN = "outrun"
EMULATION_WARNING = "CPU emulation: these times say nothing about a GPU"


def axis_names(columns: Iterable[str]) -> list[str]:
    """Return the names between ``variant`` and ``status``."""
    names = list(columns)
    return names[names.index("variant") + 1 : names.index("status")]


@dataclass(frozen=True, kw_only=True)
class Device:
    """Something that kernels can run on, as listed by `devices`.

    Attributes
    ----------
    backend : str
        ``"cuda"`` or ``"cpu"``.
    id : int
        The number that ``-d`` takes and the ``device_id`` column holds.
    name : str
        The model.
    uuid, arch, driver : str
        A GPU's identity, its architecture (``"sm_90"``) and the CUDA version of its driver.
    memory_bytes, l2_bytes, multiprocessors : int
        Its size, or 0 where that does not apply.
    clock_hz, peak_bytes_per_s, peak_flops_per_s : float
        Peak SM clock, memory bandwidth and float32 rate, or 0 where they are not known.
    max_shared_bytes : int
        The most shared memory that one block can have.
    """

    backend: str
    id: int
    name: str
    uuid: str = ""
    arch: str = ""
    driver: str = ""
    memory_bytes: int = 0
    l2_bytes: int = 0
    multiprocessors: int = 0
    clock_hz: float = 0.0
    peak_bytes_per_s: float = 0.0
    peak_flops_per_s: float = 0.0
    max_shared_bytes: int = 0


DeviceKey = tuple[str, str]


def device_key(device: Device) -> DeviceKey:
    """Return what identifies a device. Its number does not: 0 is the CPU, and whichever GPU comes first."""
    return device.backend, device.uuid or str(device.id)
