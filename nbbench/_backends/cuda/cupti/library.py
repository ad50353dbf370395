"""Load ``libcupti``. NVIDIA's own Python wheels for it do not fit Colab, which has the library."""

import ctypes
from functools import cache

from nbbench._backends.cuda import toolkit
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
def _loaded() -> ctypes.CDLL | None:
    try:
        return toolkit.library("cupti")
    except (RuntimeError, OSError):
        return None
