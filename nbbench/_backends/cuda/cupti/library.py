"""Load ``libcupti``. NVIDIA's own Python wheels for it do not fit Colab, which has the library."""

import ctypes
from functools import cache

from cuda import pathfinder

from nbbench._model.errors import NoRecord


def cupti() -> ctypes.CDLL:
    if (library := _loaded()) is None:
        raise NoRecord("CUPTI was not found")
    return library


def call(name: str, *arguments: object) -> None:
    """Call one of its functions, and raise `NoRecord` if that fails."""
    if status := cupti()[name](*arguments):
        text = ctypes.c_char_p()
        cupti().cuptiGetResultString(status, ctypes.byref(text))
        raise NoRecord(f"CUPTI says {(text.value or b'').decode() or status}")


def description() -> str:
    version = ctypes.c_uint32()
    call("cuptiGetVersion", ctypes.byref(version))
    return f"{cupti()._name}, API version {version.value}"  # noqa: SLF001


@cache
def demangled(symbol: str) -> str:
    if not symbol.startswith("_Z"):
        return symbol
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    name: bytes | None = demangle(symbol.encode(), None, None, None)
    return name.decode() if name else symbol


@cache
def _loaded() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cupti").abs_path)
    except (pathfinder.DynamicLibNotFoundError, RuntimeError, OSError):
        return None
