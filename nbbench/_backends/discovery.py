"""What this machine can run on. Call it in a worker only, since it starts the CUDA driver."""

import ctypes
import importlib
import platform
import re
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nbbench._backends.cpu.module import MAX_SHARED_BYTES
from nbbench._backends.protocol import Compiler
from nbbench._model.device import Device
from nbbench._model.errors import BackendError
from nbbench._system.installation import install_command

DEFAULT_ARCH = "sm_90"
_OLDEST_FOR_CUDA_13 = (7, 5)


@dataclass(frozen=True)
class Inventory:
    """The devices that work. If a GPU does not, or there is none, `obstacle` says why and what to do."""

    cpu: Device
    gpus: tuple[Device, ...] = ()
    obstacle: str = ""


@cache
def inventory() -> Inventory:
    """Look for devices, without creating a context."""
    cpu = Device(backend="cpu", id=0, name=_cpu_name(), max_shared_bytes=MAX_SHARED_BYTES)
    driver = driver_version()
    if driver is None:
        return Inventory(cpu, obstacle="No NVIDIA driver was found.")
    if ctypes.CDLL("libcuda.so.1").cuInit(0):
        return Inventory(
            cpu, obstacle="The NVIDIA driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES."
        )
    try:
        gpu_compiler(None)
        gpus = importlib.import_module("nbbench._backends.cuda.devices").describe_gpus(driver)
    except Exception as error:
        return Inventory(cpu, obstacle=cupy_remedy(driver, error))
    return usable(cpu, gpus)


def usable(cpu: Device, gpus: tuple[Device, ...]) -> Inventory:
    """Keep the GPUs that NVRTC can compile for."""
    arch_problem = importlib.import_module("nbbench._backends.cuda.nvrtc").arch_problem
    problems = {gpu: problem for gpu in gpus if (problem := arch_problem(gpu.arch))}
    obstacle = " ".join(f"GPU {gpu.id} ({gpu.name}) cannot be used: {why}" for gpu, why in problems.items())
    return Inventory(cpu, tuple(gpu for gpu in gpus if gpu not in problems), obstacle)


def fitting_extra(driver: tuple[int, int]) -> str:
    """Name the extra that fits the driver and the oldest card. scripts/environment.py has the same rule."""
    has_old_card = any(card < _OLDEST_FOR_CUDA_13 for card in _capabilities())
    return "cu12" if has_old_card else f"cu{min(driver[0], 13)}"


def driver_version() -> tuple[int, int] | None:
    """Return the CUDA version that the driver supports, or `None` without a driver."""
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    library.cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000, version.value % 1000 // 10


def has_context() -> bool:
    """Tell whether anything in this thread has opened a GPU."""
    handle = ctypes.c_void_p()
    if driver_version():
        ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(handle))
    return bool(handle)


def cupy_remedy(driver: tuple[int, int], problem: Exception) -> str:
    """Say how to get a CuPy that fits the driver."""
    if driver[0] < 12:
        return "There is a GPU, but its driver is older than CUDA 12. Update the driver."
    first_line = str(problem).strip().partition("\n")[0]
    return (
        f"There is a GPU with a CUDA {driver[0]}.{driver[1]} driver, but CuPy cannot use it ({first_line}). "
        f"Uninstall any other CuPy, then run: {install_command(fitting_extra(driver))}"
    )


def find_tool(name: str) -> str | None:
    """Return the path of one of CUDA's programs: from PATH, or else from a wheel or the toolkit."""
    # Imported late, since it does not load on macOS.
    from cuda.pathfinder import find_nvidia_binary_utility

    return shutil.which(name) or find_nvidia_binary_utility(name)


def gpu_compiler(arch: str | None, has_host_code: bool = False) -> Compiler:
    """Return NVRTC for `arch`, or nvcc for host code. Neither needs a GPU."""
    if has_host_code:
        nvcc: Compiler = importlib.import_module("nbbench._backends.cuda.nvcc").Nvcc(arch or DEFAULT_ARCH)
        return nvcc
    try:
        nvrtc = importlib.import_module("nbbench._backends.cuda.nvrtc")
    except (ImportError, AttributeError):  # On macOS, cuda.pathfinder asks the C library for dlinfo.
        raise BackendError("CuPy is not installed, or does not load") from None
    nvrtc.version()
    compiler: Compiler = nvrtc.Nvrtc(arch or DEFAULT_ARCH)
    return compiler


def _capabilities() -> list[tuple[int, int]]:
    """Ask the driver, since CuPy may be what is missing."""
    if driver_version() is None:
        return []
    library, found = ctypes.CDLL("libcuda.so.1"), []
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    library.cuInit(0)
    library.cuDeviceGetCount(ctypes.byref(count))
    for index in range(count.value):
        library.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), index)
        found.append((major.value, minor.value))
    return found


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*:\s*(.+)", info.read_text()) if info.exists() else None
    return model[1].strip() if model else f"{platform.machine()} CPU"
