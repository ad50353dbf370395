"""The fibers' stacks, which all modules of a process share."""

import ctypes
import mmap
import os
from functools import cache

from nbbench._backends.cpu.abi import MAX_THREADS
from nbbench._model.errors import LaunchError

# CUDA's limit on a thread's local memory, and room for printf. Untouched pages cost nothing.
_STACK_BYTES = (512 + 64) * 1024
_GUARD_BYTES = 64 * 1024
_PROT_NONE = 0
# Tops at equal offsets would all compete for one set of the cache. An odd number of lines visits each set.
_STAGGER_BYTES = 3 * 64


class Stacks:
    """A stack for each thread of a block and one more, each above a guard zone."""

    def __init__(self) -> None:
        count = MAX_THREADS + 1
        # An odd number of pages does for the TLB what staggering does for the cache.
        stride = ((_GUARD_BYTES + _STACK_BYTES) // mmap.PAGESIZE | 1) * mmap.PAGESIZE
        self._memory = mmap.mmap(-1, count * stride, flags=mmap.MAP_PRIVATE)
        base = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        self.address, self.size = base, count * stride
        protect = ctypes.CDLL(None, use_errno=True).mprotect
        protect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
        for index in range(count):
            if protect(base + index * stride, _GUARD_BYTES, _PROT_NONE):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        tops = (base + (index + 1) * stride - index * _STAGGER_BYTES % 4096 for index in range(count))
        self.tops = (ctypes.c_void_p * count)(*tops)


@cache
def stacks() -> Stacks:
    try:
        return Stacks()
    except OSError as error:
        raise LaunchError(f"The CPU backend cannot reserve its threads' stacks: {error.strerror}.") from None
