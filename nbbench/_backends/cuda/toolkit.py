"""Find CUDA's libraries and headers. Where the wheels of two versions are mixed, CuPy's version counts."""

import contextlib
import ctypes
import sys
from functools import cache
from pathlib import Path

import cupy
from cuda import pathfinder

# pathfinder prefers CUDA 13, whose wheels share a folder. These are the folders of CUDA 12's.
_LIBRARY_WHEELS = {"nvrtc": "cuda_nvrtc", "nvJitLink": "nvjitlink", "cupti": "cuda_cupti"}
_HEADER_WHEELS = {"cccl": "cuda_cccl", "cudart": "cuda_runtime", "nvcc": "cuda_nvcc", "curand": "curand"}


@cache
def library(name: str) -> ctypes.CDLL:
    """Raise `OSError` or `RuntimeError` if there is none. CuPy takes the one that is loaded already."""
    if _is_for_cuda_12():
        file = f"lib{name}.so.12"
        for path in [*(folder / file for folder in _in_wheel(_LIBRARY_WHEELS[name], "lib")), file]:
            with contextlib.suppress(OSError):
                return ctypes.CDLL(str(path))
    return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib(name).abs_path)


@cache
def header_folders() -> list[str]:
    """Return the folders of CUDA's headers, and of CUB, libcu++ and cuRAND."""
    folders = [pathfinder.find_nvidia_header_directory(name) for name in _HEADER_WHEELS]
    if _is_for_cuda_12():
        own = [str(folder) for wheel in _HEADER_WHEELS.values() for folder in _in_wheel(wheel, "include")]
        others = [each for each in folders if each and "cu13" not in Path(each).parts]
        # Colab's toolkit, which pathfinder passes over for any wheel.
        system = [str(each) for each in sorted(Path("/usr/local").glob("cuda-12*/include"))[-1:]]
        return list(dict.fromkeys([*own, *others, *(system if len(others) < len(folders) else [])]))
    return list(dict.fromkeys(filter(None, folders)))


def _is_for_cuda_12() -> bool:
    return bool(cupy.cuda.driver.get_build_version() // 1000 == 12)


def _in_wheel(wheel: str, part: str) -> list[Path]:
    return [folder for each in sys.path if (folder := Path(each, "nvidia", wheel, part)).is_dir()][:1]
