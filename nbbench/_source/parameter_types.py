"""The C type of a kernel parameter, from the integer that ``nbbench_signature.h`` makes of it."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from nbbench._model.ctype import BFLOAT16, FLOAT8_E4M3, FLOAT8_E5M2, DType, is_floating

# In the order of nbbench::Kind.
_KINDS = ("void", "struct", "b", "i", "u", "f", "bfloat", "char", "stream", "e4m3", "e5m2", "tensor map")
_SHORT_FLOATS = {"bfloat": BFLOAT16, "e4m3": FLOAT8_E4M3, "e5m2": FLOAT8_E5M2}


@dataclass(frozen=True)
class ParameterType:
    """A value, or what a pointer points to: `size` bytes, made of `dtype` scalars or opaque."""

    dtype: DType | None
    size: int
    alignment: int
    is_pointer: bool
    is_plain_char: bool
    is_stream: bool
    is_tensor_map: bool

    @property
    def lanes(self) -> int:
        """The number of scalars, such as 4 for a ``float4``."""
        return 1 if self.dtype is None else self.size // self.dtype.itemsize

    @property
    def is_integer(self) -> bool:
        return self._is_scalar and self.dtype is not None and self.dtype.kind in "iu"

    @property
    def is_floating(self) -> bool:
        return self._is_scalar and self.dtype is not None and is_floating(self.dtype)

    @property
    def _is_scalar(self) -> bool:
        return not self.is_pointer and self.lanes == 1


@cache
def decode(code: int) -> ParameterType:
    """Unpack a type's code. The layout is described in ``nbbench_signature.h``."""
    kind, scalar_size = _KINDS[code & 0xF], code >> 8 & 0xFF
    dtype: DType | None
    if kind in ("void", "struct", "stream") or scalar_size > 8:
        dtype = None
    elif kind in _SHORT_FLOATS:
        dtype = _SHORT_FLOATS[kind]
    else:
        dtype = np.dtype(f"{'i' if kind == 'char' else kind}{scalar_size}")
    is_pointer = bool(code & 0x10)
    return ParameterType(
        dtype=dtype,
        size=code >> 32,
        alignment=code >> 16 & 0xFFFF,
        is_pointer=is_pointer,
        is_plain_char=kind == "char",
        is_stream=kind == "stream",
        is_tensor_map=kind == "tensor map" and not is_pointer,
    )
