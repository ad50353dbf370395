"""Find the two tools, and say how to start a worker under them."""

import importlib.util
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from nbbench._backends.discovery import find_tool
from nbbench._backends.nsight.faults import PADDING_BYTES
from nbbench._backends.nsight.report import ATOMICS_METRIC
from nbbench._model.errors import BackendError

# Each takes about half a second.
MOST_LAUNCHES = 40
_SECTIONS = (
    *("SpeedOfLight", "MemoryWorkloadAnalysis", "WarpStateStats"),
    *("LaunchStats", "Occupancy", "SourceCounters"),
)
NOT_PERMITTED = (
    "this machine lets only administrators read a GPU's counters. On your own, see "
    "https://developer.nvidia.com/ERR_NVGPUCTRPERM. Many clouds do not allow it at all."
)


def profiler() -> str:
    """Return the path of ``ncu``, or raise `BackendError` with the remedy."""
    ncu = _find("ncu", "Install Nsight Compute, which comes with the CUDA toolkit, and put ncu on PATH.")
    if not (reader_folder(ncu) or importlib.util.find_spec("ncu_report")):
        raise BackendError("the reader for ncu's reports is missing. Run: pip install ncu-report")
    return ncu


def sanitizer() -> str:
    return _find(
        "compute-sanitizer", "It comes with the CUDA toolkit, or: pip install nvidia-cuda-sanitizer-api"
    )


def reader_folder(ncu: str) -> Path | None:
    """Return the folder of the ``ncu_report`` module that came with ``ncu``."""
    own = Path(ncu).resolve().parent
    # A toolkit's ncu is a script that starts the newest of these.
    others = [*own.parent.glob("nsight-compute-*"), *Path("/opt/nvidia/nsight-compute").glob("*")]
    others.sort(key=lambda path: [int(each) for each in re.findall(r"\d+", path.name)], reverse=True)
    folders = (each / "extras/python" for each in (own, *others))
    return next((folder for folder in folders if (folder / "ncu_report.py").is_file()), None)


def profiler_command(ncu: str, report: Path, log: Path, symbols: Sequence[str] = ()) -> list[str]:
    """Profile what the worker marks, or only `symbols`. By default, ``ncu`` would lock the card's clocks."""
    only = "--kernel-name-base", "mangled", "--kernel-name", f"regex:^({'|'.join(map(re.escape, symbols))})$"
    return [
        *(ncu, "--clock-control", "none", "--target-processes", "application-only"),
        *("--profile-from-start", "off", "--nvtx", "--launch-count", str(MOST_LAUNCHES)),
        *(only if symbols else ()),
        *(part for section in _SECTIONS for part in ("--section", section)),
        # Older versions have it in no section.
        *("--metrics", ATOMICS_METRIC),
        *("--export", _literal(report), "--log-file", _literal(log)),
    ]


def sanitizer_command(
    program: str, check: Literal["memcheck", "racecheck"], report: Path, log: Path
) -> list[str]:
    """Have a faulty kernel end by itself, so that the worker lives to say where its arrays lie."""
    options = {
        "memcheck": (
            "--padding",
            str(PADDING_BYTES),
            "--destroy-on-device-error",
            "kernel",
            "--report-api-errors",
            "no",
        ),
        "racecheck": ("--racecheck-report", "hazard"),
    }
    return [
        *(program, "--tool", check, *options[check], "--target-processes", "application-only"),
        *("--print-limit", "500", "--show-backtrace", "device"),
        *("--xml", "--save", _literal(report), "--log-file", _literal(log)),
    ]


def complaint(log: str) -> str:
    """Return why a tool has not done its work, by its log, or nothing."""
    if "ERR_NVGPUCTRPERM" in log:
        return NOT_PERMITTED
    found = re.search(r"^(?:==ERROR==|=+ (?:Internal Sanitizer )?Error:) (?!.*hazard)(.+)", log, re.MULTILINE)
    return found[1].strip() if found else ""


def _find(name: str, remedy: str) -> str:
    if path := find_tool(name):
        return path
    raise BackendError(f"{name} was not found. {remedy}")


def _literal(path: Path) -> str:
    """Both tools take % for the start of a macro."""
    return str(path).replace("%", "%%")
