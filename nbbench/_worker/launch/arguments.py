"""A launch's arguments: converted to the exact C types or refused, and packed."""

import ctypes
import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from nbbench._model.ctype import DType, component, ctype, is_float8, is_floating, limits
from nbbench._model.errors import InputError
from nbbench._model.text import shorten
from nbbench._source.parameter_types import ParameterType
from nbbench._worker.arrays.buffers import Buffers
from nbbench._worker.arrays.tensor_maps import TENSOR_MAP
from nbbench._worker.arrays.views import ArrayView, is_array, view_of


class PackedArguments:
    """Owns the values' bytes and the array of pointers to them, at `address`, that a launch takes."""

    def __init__(self, values: Sequence[bytes]) -> None:
        self._values = [ctypes.create_string_buffer(value, max(len(value), 32)) for value in values]
        self._pointers = (ctypes.c_void_p * max(len(values), 1))(*map(ctypes.addressof, self._values))
        self.address = ctypes.addressof(self._pointers)


def pack(value: Any, kind: ParameterType, name: str, buffers: Buffers) -> bytes:
    """Return the bytes that the parameter `name` receives."""
    if kind.is_pointer:
        return struct.pack("P", 0 if value is None else _address(value, kind, name, buffers))
    if kind.is_stream:
        return struct.pack("P", _stream(value))
    if type(value).__name__ == "CUtensorMap":  # From cuda.bindings.
        value = np.frombuffer(ctypes.string_at(value.getPtr(), TENSOR_MAP.itemsize), TENSOR_MAP)[0]
    if isinstance(value, np.void | np.ndarray) and value.dtype.names:
        if value.nbytes != kind.size:
            raise InputError(
                f"needs {kind.size} bytes, but got a struct of {value.nbytes}. "
                "Match its fields, and make the dtype with align=True."
            )
        return value.tobytes()
    if kind.is_tensor_map:
        raise InputError(
            f"needs a tensor map, but got {_described(value)}. Make one with tensor_map(array, box)."
        )
    if kind.dtype is None:
        raise InputError(
            f"needs a NumPy structured scalar of {kind.size} bytes, but got {_described(value)}."
        )
    if kind.lanes == 1:
        return _scalar(value, kind.dtype)
    parts = (value.real, value.imag) if isinstance(value, complex | np.complexfloating) else value
    if not isinstance(parts, tuple | list | np.ndarray) or np.shape(parts) != (kind.lanes,):
        raise InputError(f"needs {kind.lanes} numbers, but got {_described(value)}.")
    return b"".join(_scalar(part, kind.dtype) for part in parts)


def _stream(value: Any) -> int:
    """The launcher gets the timed stream in place of 0."""
    handle = getattr(value, "cuda_stream", getattr(value, "ptr", value or 0))
    if not isinstance(handle, int):
        raise InputError(f"needs a stream of CuPy or PyTorch, but got {_described(value)}. Or leave it out.")
    return handle


def _scalar(value: Any, dtype: DType) -> bytes:
    is_boxed = isinstance(value, np.generic) or (is_array(value) and view_of(value).shape == ())
    number = value.item() if is_boxed else value
    if not isinstance(number, int | float):
        raise InputError(f"needs a number ({dtype}), but got {_described(value)}.")
    low, high = limits(dtype)
    is_finite, got = isinstance(number, int) or math.isfinite(number), shorten(str(number))
    if is_floating(dtype):
        if is_finite and not low <= number <= high:
            raise InputError(f"needs a {dtype} from {low:.4g} to {high:.4g}, but got {got}.")
        return np.array(float(number)).astype(dtype).tobytes()
    if not (is_finite and number == int(number) and low <= number <= high):
        raise InputError(f"needs a whole number ({dtype}) from {low} to {high}, but got {got}.")
    return np.array(int(number), dtype).tobytes()


def _address(value: Any, kind: ParameterType, name: str, buffers: Buffers) -> int:
    if not is_array(value):
        raise InputError(
            f"needs an array, but got {_described(value)}. Make one with randn, zeros or asarray."
        )
    view = view_of(value)
    _check_elements(view, kind, name)
    if not view.is_contiguous:
        raise InputError(
            f"needs a contiguous array, but got a strided or transposed view (shape {view.shape}, "
            f"strides {view.strides}). Use asarray({name}) for a copy."
        )
    view = buffers.for_kernel(view, name)
    if view.address % kind.alignment:
        raise InputError(
            f"needs an address aligned to {kind.alignment} bytes. Use asarray({name}) for a copy."
        )
    return view.address


def _check_elements(view: ArrayView, kind: ParameterType, name: str) -> None:
    if view.dtype.hasobject:
        raise InputError("needs an array of numbers, but got one of Python objects.")
    if kind.dtype is None:
        fits = view.dtype.itemsize == kind.size if view.dtype.names else kind.size % view.dtype.itemsize == 0
        if not fits and kind.size > 1:
            raise InputError(f"needs elements of {kind.size} bytes, but got ones of {view.dtype.itemsize}.")
        return
    is_bytes = kind.is_plain_char and view.dtype.itemsize == 1
    # 8-bit floats often travel as plain bytes, in either direction.
    is_bytes |= is_float8(kind.dtype) and not is_floating(component(view.dtype))
    is_bytes |= is_float8(view.dtype) and kind.dtype == np.uint8
    is_vector_struct = bool(view.dtype.names) and kind.lanes > 1 and view.dtype.itemsize == kind.size
    is_complex_pair = kind.lanes > 1 and component(view.dtype) == kind.dtype
    if not (view.dtype == kind.dtype or is_bytes or is_vector_struct or is_complex_pair):
        raise InputError(
            f"needs {kind.dtype} elements, but got a {view.dtype} array. "
            f'Use asarray({name}, dtype="{ctype(kind.dtype)}").'
        )


def _described(value: Any) -> str:
    if is_array(value):
        return f"an array of shape {view_of(value).shape}"
    return f"{shorten(repr(value), 40)} ({type(value).__name__})"
