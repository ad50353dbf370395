"""Encode a tensor map, which CuPy does not wrap."""

import ctypes
from ctypes import c_uint32, c_uint64, c_void_p

from cupy.cuda import driver

from nbbench._backends.protocol import Tiling
from nbbench._model.device import Device
from nbbench._model.errors import InputError

_BYTES = 128
_FIRST_ARCH = 90
_NO_INTERLEAVE = 0


def encoded(tiling: Tiling, device: Device) -> bytes:
    if int(device.arch.removeprefix("sm_")) < _FIRST_ARCH:
        raise InputError(f"Tensor maps need sm_{_FIRST_ARCH} or later, but this GPU is {device.arch}.")
    room, rank = ctypes.create_string_buffer(2 * _BYTES), len(tiling.extents)
    aligned = -(-ctypes.addressof(room) // _BYTES) * _BYTES
    status = ctypes.CDLL("libcuda.so.1").cuTensorMapEncodeTiled(
        c_void_p(aligned),
        tiling.element_type,
        rank,
        c_void_p(tiling.address),
        (c_uint64 * rank)(*tiling.extents),
        (c_uint64 * rank)(*tiling.strides),
        (c_uint32 * rank)(*tiling.box),
        (c_uint32 * rank)(*[1] * rank),
        _NO_INTERLEAVE,
        tiling.swizzle,
        tiling.l2_promotion,
        int(tiling.nan_fill),
    )
    if status:
        raise InputError(f"tensor_map: the driver refuses it: {driver.CUDADriverError(status)}")
    return ctypes.string_at(aligned, _BYTES)
