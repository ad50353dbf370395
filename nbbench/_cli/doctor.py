"""``nbbench doctor``: what this machine has, and the remedy for what it lacks."""

import importlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from nbbench._backends import discovery
from nbbench._backends.compiling.binary import Binary, Unit
from nbbench._backends.compiling.listings import disassembled
from nbbench._backends.cpu.compiler import HostCompiler, obstacle_to_tracing
from nbbench._backends.nsight import commands
from nbbench._engine.pool import pool
from nbbench._model.errors import BackendError
from nbbench._model.program import Program
from nbbench._system.installation import install_command

_HEADERS = ("cuda_fp16.h", "mma.h", "cuda/std/limits")


class Status(NamedTuple):
    """One line of the report. It is a problem if it has a remedy."""

    subject: str
    text: str
    remedy: str = ""


def report() -> tuple[str, bool]:
    """Return the report, and whether any backend can run kernels."""
    pool.notice_new_settings()
    statuses = pool.call(_examine)
    lines = []
    for subject, text, remedy in statuses:
        if remedy:
            lines += [f"missing {subject:14}{text}", f"{'':22}{remedy}"]
        else:
            lines.append(f"ok      {subject:14}{text}")
    working = {status.subject for status in statuses if not status.remedy}
    backends = [name for name, need in (("cuda", "GPUs"), ("cpu", "C++ compiler")) if need in working]
    return "\n".join([*lines, "", f"Backends that work: {', '.join(backends) or 'none'}"]), bool(backends)


def _examine() -> list[Status]:
    driver, found = discovery.driver_version(), discovery.inventory()
    extra = discovery.fitting_extra(driver) if driver and driver[0] >= 12 else "nvrtc"
    get_nvrtc = f"Run: {install_command(extra)}"
    gpus = "; ".join(f"{gpu.id}: {gpu.name} ({gpu.arch}, {gpu.memory_bytes >> 30} GiB)" for gpu in found.gpus)
    no_driver = "With an NVIDIA GPU, install its driver. Without one, kernels run on the CPU."
    arch = min((gpu.arch for gpu in found.gpus), key=lambda name: int(name[3:]), default=None)
    return [
        Status("Driver", "CUDA {}.{}".format(*driver)) if driver else Status("Driver", "none", no_driver),
        Status("GPUs", gpus) if gpus else Status("GPUs", "none", found.obstacle),
        *([Status("Other GPUs", "unusable", found.obstacle)] if gpus and found.obstacle else []),
        _checked("CuPy", lambda: importlib.import_module("cupy").__version__, get_nvrtc),
        _checked("NVRTC", lambda: discovery.gpu_compiler(arch).description, get_nvrtc),
        _checked("CUDA headers", lambda: _compile_headers(arch), get_nvrtc),
        _checked("nvdisasm", lambda: _disassemble(arch), "Only the SASS listing needs it."),
        _checked(
            "nvcc", lambda: discovery.gpu_compiler(arch, True).description, "Only --compiler nvcc needs it."
        ),
        *(_tools(install_command(extra)) if gpus else []),
        _checked("C++ compiler", lambda: HostCompiler().description, "Install g++ or clang++, or set CXX."),
        _checked("Tracing", _tracing, "Only explain, and the CPU's search for races and overruns, need it."),
    ]


def _tools(install: str) -> list[Status]:
    return [
        _checked("CUPTI", _cupti, f"Timelines, and fair times for some functions, need it. Run: {install}"),
        _checked("Energy", _energy, "Only the power and the energy of --sustain need it."),
        _checked("Counters", _profiler, "Without them, explain uses a trace."),
        _checked("Sanitizer", commands.sanitizer, "Without it, explain uses a trace to find a fault."),
    ]


def _cupti() -> str:
    return str(importlib.import_module("nbbench._backends.cuda.cupti.library").description())


def _energy() -> str:
    meter = importlib.import_module("nbbench._backends.cuda.power").PowerMeter(discovery.inventory().gpus[0])
    if meter.obstacle:
        raise BackendError(meter.obstacle)
    return "NVML's counter"


def _profiler() -> str:
    ncu, settings = commands.profiler(), Path("/proc/driver/nvidia/params")
    if os.geteuid() and settings.exists() and "RmProfilingAdminOnly: 1" in settings.read_text():
        raise BackendError(commands.NOT_PERMITTED)
    return f"{ncu}, if this machine allows counters"


def _checked(subject: str, check: Callable[[], str], remedy: str) -> Status:
    try:
        return Status(subject, check())
    except Exception as error:
        return Status(subject, str(error).strip().partition("\n")[0], remedy)


def _tracing() -> str:
    if obstacle := obstacle_to_tracing():
        raise BackendError(obstacle)
    return "g++, nm and addr2line"


def _compile_headers(arch: str | None) -> str:
    _compiled("".join(f"#include <{header}>\n" for header in _HEADERS), arch)
    return ", ".join(_HEADERS)


def _disassemble(arch: str | None) -> str:
    disassembled(_compiled("__global__ void nothing() {}", arch).image)
    return f"reads {arch or discovery.DEFAULT_ARCH}"


def _compiled(text: str, arch: str | None) -> Binary:
    return discovery.gpu_compiler(arch).compile(Program(device_code={"main.cu": text}), Unit())
