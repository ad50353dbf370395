"""``nbbench doctor``: what this machine has, and the remedy for what it lacks."""

import importlib
from collections.abc import Callable
from typing import NamedTuple

from cuda.pathfinder import find_nvidia_binary_utility

from nbbench._backends import discovery
from nbbench._backends.compiling.binary import Unit
from nbbench._backends.cpu.compiler import HostCompiler
from nbbench._engine.pool import pool
from nbbench._model.installation import install_command
from nbbench._model.program import Program

_HEADERS = ("cuda_fp16.h", "mma.h", "cuda/std/limits")


class Finding(NamedTuple):
    """One line of the report. It is a problem if it has a remedy."""

    subject: str
    text: str
    remedy: str = ""


def report() -> tuple[str, bool]:
    """Return the report, and whether any backend can run kernels."""
    pool.warm_up()
    findings = pool.call(_examine)
    lines = []
    for subject, text, remedy in findings:
        if remedy:
            lines += [f"missing {subject:14}{text}", f"{'':22}{remedy}"]
        else:
            lines.append(f"ok      {subject:14}{text}")
    working = {finding.subject for finding in findings if not finding.remedy}
    backends = [name for name, need in (("cuda", "GPUs"), ("cpu", "C++ compiler")) if need in working]
    return "\n".join([*lines, "", f"Backends that work: {', '.join(backends) or 'none'}"]), bool(backends)


def _examine() -> list[Finding]:
    driver, found = discovery.driver_version(), discovery.inventory()
    extra = f"cu{min(driver[0], 13)}" if driver and driver[0] >= 12 else "nvrtc"
    get_nvrtc = f"Run: {install_command(extra)}"
    gpus = "; ".join(f"{gpu.id}: {gpu.name} ({gpu.arch}, {gpu.memory_bytes >> 30} GiB)" for gpu in found.gpus)
    no_driver = "With an NVIDIA GPU, install its driver. Without one, kernels run on the CPU."
    return [
        Finding("Driver", "CUDA {}.{}".format(*driver)) if driver else Finding("Driver", "none", no_driver),
        Finding("GPUs", gpus or "none", found.obstacle),
        _checked("CuPy", lambda: importlib.import_module("cupy").__version__, get_nvrtc),
        _checked("NVRTC", lambda: discovery.gpu_compiler(None).description, get_nvrtc),
        _checked("CUDA headers", _compile_headers, get_nvrtc),
        _checked("nvdisasm", _find_nvdisasm, "For SASS, run: pip install nvidia-cuda-nvdisasm"),
        _checked("C++ compiler", lambda: HostCompiler().description, "Install g++ or clang++, or set CXX."),
    ]


def _checked(subject: str, check: Callable[[], str], remedy: str) -> Finding:
    try:
        return Finding(subject, check())
    except Exception as error:
        return Finding(subject, str(error).strip().partition("\n")[0], remedy)


def _compile_headers() -> str:
    text = "".join(f"#include <{header}>\n" for header in _HEADERS)
    discovery.gpu_compiler(None).compile(Program(device_code={"main.cu": text}), Unit())
    return ", ".join(_HEADERS)


def _find_nvdisasm() -> str:
    if path := find_nvidia_binary_utility("nvdisasm"):
        return str(path)
    raise FileNotFoundError("not found")
