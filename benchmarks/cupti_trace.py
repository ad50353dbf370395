"""Kernel durations from CUPTI's serial trace, which leaves the kernel's code as it is."""

import contextlib
import ctypes
import struct
from ctypes import POINTER, c_size_t, c_uint32, c_void_p

from cuda.pathfinder import load_nvidia_dynamic_lib

KIND_KERNEL = 3
FLUSH_FORCED = 1
# A kernel record holds its start and its end in nanoseconds, 16 bytes in.
TIMES = struct.Struct("16xQQ")

cupti = ctypes.CDLL(load_nvidia_dynamic_lib("cupti").abs_path)
buffers, durations = {}, []


@ctypes.CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))
def give_buffer(address, size, most_records):
    buffer = ctypes.create_string_buffer(1 << 20)
    buffers[ctypes.addressof(buffer)] = buffer
    address[0], size[0], most_records[0] = ctypes.addressof(buffer), len(buffer), 0


@ctypes.CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)
def take_buffer(context, stream, address, size, used):
    record = c_void_p()
    while cupti.cuptiActivityGetNextRecord(c_void_p(address), c_size_t(used), ctypes.byref(record)) == 0:
        start, end = TIMES.unpack(ctypes.string_at(record, TIMES.size))
        durations.append((end - start) * 1e-9)
    del buffers[address]


@contextlib.contextmanager
def kernel_durations():
    """Yield a list that, on leaving, holds the seconds of each kernel that ran within."""
    durations.clear()
    assert cupti.cuptiActivityRegisterCallbacks(give_buffer, take_buffer) == 0
    assert cupti.cuptiActivityEnable(KIND_KERNEL) == 0
    try:
        yield durations
    finally:
        cupti.cuptiActivityDisable(KIND_KERNEL)
        cupti.cuptiActivityFlushAll(FLUSH_FORCED)
