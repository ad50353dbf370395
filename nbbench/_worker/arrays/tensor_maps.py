"""Tensor maps, through which Hopper and later cards copy whole tiles. The driver only says yes or no."""

from typing import Any

import numpy as np

from nbbench._backends.protocol import Backend, Tiling
from nbbench._model.axes import is_integer
from nbbench._model.ctype import DType, is_floating
from nbbench._model.errors import InputError
from nbbench._worker.arrays.views import ArrayView

TENSOR_MAP: DType = np.dtype([("opaque", np.uint64, 16)])
# The driver's numbers for these are their places.
_TYPES = (
    "uint8",
    "uint16",
    "uint32",
    "int32",
    "uint64",
    "int64",
    "float16",
    "float32",
    "float64",
    "bfloat16",
)
_SWIZZLES, _PROMOTIONS = (0, 32, 64, 128), (0, 64, 128, 256)
_MOST_AXES, _LONGEST_SIDE, _ALIGNMENT = 5, 256, 16


def tensor_map(
    backend: Backend, view: ArrayView, box: Any, swizzle: int, promotion: int, nan_fill: bool
) -> Any:
    return np.frombuffer(backend.tensor_map(tiling_of(view, box, swizzle, promotion, nan_fill)), TENSOR_MAP)[
        0
    ]


def tiling_of(view: ArrayView, box: Any, swizzle: int, promotion: int, nan_fill: bool) -> Tiling:
    """Put the request into the driver's terms, or name the rule that it breaks."""
    sides = tuple(box) if isinstance(box, tuple | list) else (box,)
    # Other elements are moved as unsigned ones of their size.
    name = view.dtype.name if view.dtype.name in _TYPES else f"uint{8 * view.dtype.itemsize}"
    if problem := _problem_of_array(view, name) or _problem_of_box(view, sides, swizzle):
        raise InputError(f"tensor_map: {problem}.")
    if promotion not in _PROMOTIONS:
        raise InputError(f"tensor_map: l2_promotion must be one of {_PROMOTIONS}, but is {promotion!r}.")
    if nan_fill and not (is_floating(view.dtype) and name == view.dtype.name):
        raise InputError(f"tensor_map: nan_fill needs floats of 16 bits or more, but got {view.dtype}.")
    return Tiling(
        element_type=_TYPES.index(name),
        address=view.address,
        extents=view.shape[::-1],
        strides=view.strides[-2::-1],
        box=tuple(map(int, sides[::-1])),
        swizzle=_SWIZZLES.index(swizzle),
        l2_promotion=_PROMOTIONS.index(promotion),
        nan_fill=bool(nan_fill),
    )


def _problem_of_array(view: ArrayView, name: str) -> str:
    if name not in _TYPES:
        return f"elements must have 1, 2, 4 or 8 bytes, but these have {view.dtype.itemsize}"
    if not (1 <= len(view.shape) <= _MOST_AXES and view.length):
        return f"the array needs 1 to {_MOST_AXES} axes and an element, but its shape is {view.shape}"
    if view.strides[-1] != view.dtype.itemsize:
        return "the array's last axis must be contiguous. Use asarray for a copy"
    if view.address % _ALIGNMENT or any(stride <= 0 or stride % _ALIGNMENT for stride in view.strides[:-1]):
        return f"each row must start at a multiple of {_ALIGNMENT} bytes, but the strides are {view.strides}"
    return ""


def _problem_of_box(view: ArrayView, sides: tuple[Any, ...], swizzle: int) -> str:
    if len(sides) != len(view.shape) or not all(
        is_integer(each) and 0 < each <= _LONGEST_SIDE for each in sides
    ):
        return f"box needs a number from 1 to {_LONGEST_SIDE} for each axis of {view.shape}, but is {sides}"
    if swizzle not in _SWIZZLES:
        return f"swizzle must be one of {_SWIZZLES}, but is {swizzle!r}"
    row = sides[-1] * view.dtype.itemsize
    if row % _ALIGNMENT:
        return f"a row of the box must be a multiple of {_ALIGNMENT} bytes, but has {row}"
    if 0 < swizzle < row:
        return f"with swizzle={swizzle}, a row of the box may have {swizzle} bytes at most, but has {row}"
    return ""
