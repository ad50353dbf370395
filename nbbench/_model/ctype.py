"""C's arithmetic types, as values of a type axis."""

import importlib
from typing import Any

import ml_dtypes
import numpy as np

from nbbench._model.errors import InputError, suggestion

DType = np.dtype[Any]
BYTE: DType = np.dtype(np.uint8)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT8_E4M3: DType = np.dtype(ml_dtypes.float8_e4m3fn)
FLOAT8_E5M2: DType = np.dtype(ml_dtypes.float8_e5m2)


class CType:
    """A C type: one value of a type axis. Get one from `ctype`.

    It works as ``dtype=`` in NumPy and CuPy, equals its C name (``T == "float"``), and
    converts a number when called (``T(1)``).

    Attributes
    ----------
    name : str
        The C name.
    dtype : numpy.dtype
        The matching NumPy type.
    """

    def __init__(self, name: str, dtype: Any) -> None:
        self.name = name
        self.dtype: DType = np.dtype(dtype)

    @property
    def size(self) -> int:
        """The size in bytes."""
        return self.dtype.itemsize

    @property
    def bits(self) -> int:
        """The size in bits."""
        return 8 * self.size

    @property
    def min(self) -> int | float:
        """The lowest finite value."""
        return limits(self.dtype)[0]

    @property
    def max(self) -> int | float:
        """The highest finite value."""
        return limits(self.dtype)[1]

    @property
    def eps(self) -> float:
        """The distance from 1 to the next value. Only floating-point types have it."""
        if not is_floating(self.dtype):
            raise AttributeError(f"{self.name} is not a floating-point type, so it has no eps")
        return epsilon(self.dtype)

    @property
    def torch(self) -> Any:
        """The matching PyTorch dtype. It imports PyTorch."""
        return getattr(importlib.import_module("torch"), self.dtype.name)

    def __call__(self, value: Any) -> Any:
        return self.dtype.type(value)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return find_ctype(other) is self
        if isinstance(other, type) and issubclass(other, np.generic):
            return self.dtype.type is other
        if type(other).__module__ == "torch":
            return str(other) == f"torch.{self.dtype.name}"
        return other is self

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return ctype, (self.name,)

    def __repr__(self) -> str:
        return self.name


# Each type with its C name, then its other spellings.
_SPELLINGS: list[tuple[Any, ...]] = [
    (np.bool_, "bool"),
    (np.int8, "int8_t", "int8", "I8", "signed char"),
    (np.uint8, "uint8_t", "uint8", "U8", "unsigned char"),
    (np.int16, "int16_t", "int16", "I16"),
    (np.uint16, "uint16_t", "uint16", "U16", "unsigned short"),
    (np.int32, "int", "int32", "I32", "int32_t"),
    (np.uint32, "unsigned", "uint32", "U32", "uint32_t", "unsigned int", "uint"),
    (np.int64, "int64_t", "int64", "I64"),
    (np.uint64, "uint64_t", "uint64", "U64", "unsigned long"),
    (np.int8, "char"),
    (np.int16, "short"),
    (np.int64, "long"),
    (np.int64, "long long"),
    (np.uint64, "unsigned long long"),
    (np.uint64, "size_t"),
    (np.float16, "half", "float16", "F16", "__half", "fp16"),
    (BFLOAT16, "nv_bfloat16", "bfloat16", "BF16", "__nv_bfloat16", "bf16"),
    (FLOAT8_E4M3, "__nv_fp8_e4m3", "float8_e4m3fn"),
    (FLOAT8_E5M2, "__nv_fp8_e5m2", "float8_e5m2"),
    (np.float32, "float", "float32", "F32"),
    (np.float64, "double", "float64", "F64"),
]
_TYPES: dict[str, CType] = {
    alias: each
    for dtype, name, *aliases in _SPELLINGS
    for each in [CType(name, dtype)]
    for alias in (name, *aliases)
}


def find_ctype(name: str) -> CType | None:
    return _TYPES.get(" ".join(name.split()))


def ctype(name: Any) -> CType:
    """Return the `CType` for a C name, a sized name, an NVBench name or a NumPy type.

    ``ctype("half")``, ``ctype("float16")``, ``ctype("F16")`` and ``ctype(numpy.float16)`` are
    the same object. ``"float"`` and ``"int"`` have 32 bits, as in C.
    """
    if isinstance(name, CType):
        return name
    is_numpy = isinstance(name, np.dtype) or (isinstance(name, type) and issubclass(name, np.generic))
    spelling = np.dtype(name).name if is_numpy else str(name).removeprefix("torch.")
    if found := find_ctype(spelling):
        return found
    raise InputError(
        f"{spelling!r} is not a type such as float, double, half, bfloat16, float8_e4m3fn, int or uint8."
        + suggestion(spelling, _TYPES)
    )


def to_dtype(spec: Any) -> DType:
    """Return the NumPy type for a ``dtype=`` argument, reading strings as C does."""
    if isinstance(spec, str | CType) or type(spec).__module__ == "torch":
        spelling = str(spec).removeprefix("torch.")
        return np.dtype(spelling) if spelling in ("complex64", "complex128") else ctype(spec).dtype
    dtype: DType = np.dtype(spec)
    return dtype


def is_floating(dtype: DType) -> bool:
    return dtype.kind == "f" or dtype in (BFLOAT16, FLOAT8_E4M3)


def is_float8(dtype: DType) -> bool:
    return dtype.itemsize == 1 and is_floating(dtype)


def component(dtype: DType) -> DType:
    """Return the type of a complex number's parts, or any other type itself."""
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def epsilon(dtype: DType) -> float:
    """Return the distance from 1 to the next value of a floating-point type."""
    return float(ml_dtypes.finfo(dtype).eps)


def limits(dtype: DType) -> tuple[int, int] | tuple[float, float]:
    """Return the lowest and the highest finite value of `dtype`."""
    if dtype.kind == "b":
        return 0, 1
    if is_floating(dtype):
        highest = float(ml_dtypes.finfo(dtype).max)
        return -highest, highest
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
