"""Turn PTX into a cubin with nvJitLink. Unlike the driver, it needs no context, so helpers can do it."""

import ctypes
import re
from ctypes import byref, c_char_p, c_size_t, c_void_p

from nbbench._model.errors import CompileError

_PTX = 2


def assembled(ptx: str, most_registers: int) -> bytes:
    """Raise `CompileError` if that fails, or if the library is missing."""
    # Imported late, since it does not load on macOS.
    from nbbench._backends.cuda import toolkit

    handle, size, text = c_void_p(), c_size_t(), ptx.encode() + b"\0"
    try:
        library = toolkit.library("nvJitLink")
        create = library.nvJitLinkCreate  # Before CUDA 12.3, its names have the version in them.
    except (RuntimeError, OSError, AttributeError):
        raise CompileError("nvJitLink was not found.") from None
    [target] = re.findall(r"^\.target\s+(\w+)", ptx, re.MULTILINE)
    options = f"-arch={target}".encode(), f"-maxrregcount={most_registers}".encode()
    _check(create(byref(handle), len(options), (c_char_p * len(options))(*options)))
    try:
        _check(library.nvJitLinkAddData(handle, _PTX, text, c_size_t(len(text)), b"twin"))
        _check(library.nvJitLinkComplete(handle))
        _check(library.nvJitLinkGetLinkedCubinSize(handle, byref(size)))
        cubin = ctypes.create_string_buffer(size.value)
        _check(library.nvJitLinkGetLinkedCubin(handle, cubin))
    finally:
        library.nvJitLinkDestroy(byref(handle))
    return cubin.raw


def _check(status: int) -> None:
    if status:
        raise CompileError(f"nvJitLink failed with status {status}.")
