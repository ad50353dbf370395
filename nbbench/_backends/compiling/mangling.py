"""C++ names from the symbols that compilers make of them."""

import ctypes
from functools import cache


@cache
def demangled(symbol: str) -> str:
    if not symbol.startswith("_Z"):
        return symbol
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    name: bytes | None = demangle(symbol.encode(), None, None, None)
    return name.decode() if name else symbol
