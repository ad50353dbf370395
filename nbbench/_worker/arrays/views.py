"""One description for the arrays of NumPy, CuPy, PyTorch and any other library."""

import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nbbench._backends.seeding import loaded_torch
from nbbench._model.ctype import BFLOAT16, DType, is_float8, to_dtype
from nbbench._model.errors import InputError

_DLPACK_HOST_DEVICES = (1, 3)


class ArrayView(NamedTuple):
    """Where an array's elements lie. `strides` are in bytes, and `array` keeps the memory alive."""

    address: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    on_gpu: bool
    array: Any

    @property
    def length(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements follow each other in C order."""
        dense = _dense_strides(self.shape, self.dtype)
        steps = zip(self.shape, self.strides, dense, strict=True)
        return not self.length or all(extent == 1 or stride == step for extent, stride, step in steps)

    @property
    def bounds(self) -> tuple[int, int]:
        """The lowest address, and the one after the highest."""
        if not self.length:
            return self.address, self.address
        reaches = [(extent - 1) * stride for extent, stride in zip(self.shape, self.strides, strict=True)]
        low = self.address + sum(reach for reach in reaches if reach < 0)
        return low, self.address + sum(reach for reach in reaches if reach > 0) + self.dtype.itemsize


def is_array(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, type):
        return False
    return (
        hasattr(kind, "__dlpack__")
        or hasattr(kind, "__cuda_array_interface__")
        or ("__cuda_array_interface__" in getattr(value, "__dict__", ()))
    )


def view_of(array: Any) -> ArrayView:
    """Describe an array without copying it."""
    if isinstance(array, np.ndarray):
        return ArrayView(array.ctypes.data, array.dtype, array.shape, array.strides, False, array)
    if type(array).__module__ == "cupy":
        return ArrayView(array.data.ptr, array.dtype, array.shape, array.strides, True, array)
    # PyTorch refuses to export bfloat16 or a tensor that needs gradients.
    if (torch := loaded_torch()) and isinstance(array, torch.Tensor):
        return _view_of_tensor(array)
    if interface := getattr(array, "__cuda_array_interface__", None):
        dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
        strides = tuple(interface.get("strides") or _dense_strides(shape, dtype))
        return ArrayView(interface["data"][0], dtype, shape, strides, True, array)
    if array.__dlpack_device__()[0] in _DLPACK_HOST_DEVICES:
        return view_of(np.from_dlpack(array))
    import cupy

    return view_of(cupy.from_dlpack(array))


def _view_of_tensor(tensor: Any) -> ArrayView:
    """Ask no subclass, which may compute its values only when they are read, outside the timed call."""
    torch = loaded_torch()
    with torch._C.DisableTorchFunctionSubclass():  # noqa: SLF001
        dtype, shape, address = to_dtype(tensor.dtype), tuple(tensor.shape), torch.Tensor.data_ptr(tensor)
        if shape != tuple(torch.Tensor.size(tensor)) or (math.prod(shape) and not address):
            raise InputError(
                f"A {type(tensor).__name__} of shape {shape} does not hold its values in memory."
            )
        strides = tuple(stride * dtype.itemsize for stride in torch.Tensor.stride(tensor))
        return ArrayView(address, dtype, shape, strides, tensor.is_cuda, tensor)


def weak_reference(array: Any) -> Callable[[], Any] | None:
    """Return one, unless the array's library allows none."""
    try:
        return weakref.ref(array)
    except TypeError:
        return None


def is_writable(view: ArrayView) -> bool:
    return not isinstance(view.array, np.ndarray) or view.array.flags.writeable


def dense_view(data: Any) -> ArrayView:
    """Describe an array, a number or a list, copied if it is not contiguous."""
    view = view_of(data if is_array(data) else np.asarray(data))
    if view.dtype.kind in "OUSmM":
        raise InputError(f"An array of numbers is needed, but got {type(data).__name__} ({view.dtype}).")
    if not view.dtype.isnative:
        return dense_view(view.array.astype(view.dtype.newbyteorder("=")))
    if view.is_contiguous:
        return view
    if hasattr(view.array, "contiguous"):
        return view_of(view.array.contiguous())
    if not view.on_gpu:
        return view_of(np.ascontiguousarray(view.array))
    import cupy

    return view_of(cupy.ascontiguousarray(cupy.asarray(view.array)))


def as_tensor(array: Any) -> Any:
    """Return a PyTorch tensor on the memory of a NumPy or CuPy array."""
    torch = loaded_torch()
    if torch is None:
        raise InputError("--arrays torch needs PyTorch, which does not import. Run: pip install torch")
    if array.dtype == BFLOAT16 or is_float8(array.dtype):  # NumPy cannot export these.
        return torch.from_dlpack(array.view(f"i{array.dtype.itemsize}")).view(
            getattr(torch, array.dtype.name)
        )
    if array.dtype.names:
        raise InputError(
            "PyTorch has no tensors of structs. With --arrays torch, make this one with xp or np."
        )
    return torch.from_dlpack(array)


def _dense_strides(shape: tuple[int, ...], dtype: DType) -> tuple[int, ...]:
    return tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
