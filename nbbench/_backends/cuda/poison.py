"""Poison the memory that CuPy, PyTorch and launchers get. A recycled block may hold the right answer."""

import contextlib
from collections.abc import Iterator
from typing import Any

import cupy
from cupy.cuda import runtime

from nbbench._backends.cuda.launchers import poisoning_allocations
from nbbench._backends.protocol import GUARD_BYTES, Poisoning
from nbbench._backends.seeding import loaded_torch

_DEFAULT_POOL = (0, 0)


@contextlib.contextmanager
def poisoning_new_arrays(device_id: int, byte: int) -> Iterator[Poisoning]:
    _poison_free_torch_blocks(device_id, byte)
    poisoning = Poisoning(may_have_allocated=loaded_torch() is not None)
    allocate = cupy.cuda.get_allocator()

    def allocate_poisoned(size: int) -> Any:
        poisoning.may_have_allocated = True
        stream = cupy.cuda.get_current_stream()
        # In a user's graph, the fill would be replayed and timed.
        if not size or (stream.ptr and stream.is_capturing()):
            return allocate(size)
        pointer = allocate(size + GUARD_BYTES)
        runtime.memsetAsync(pointer.ptr, byte, size + GUARD_BYTES, stream.ptr)
        # The array may be used on another stream next.
        stream.synchronize()
        poisoning.guarded.pop(pointer.ptr, None)
        poisoning.guarded[pointer.ptr] = size
        return pointer

    with cupy.cuda.using_allocator(allocate_poisoned), poisoning_allocations(byte):
        yield poisoning


def _poison_free_torch_blocks(device_id: int, byte: int) -> None:
    """PyTorch's allocator cannot be wrapped, but it lists its blocks."""
    torch = loaded_torch()
    if not (torch and torch.cuda.is_initialized() and torch.cuda.get_allocator_backend() == "native"):
        return
    for segment in torch.cuda.memory_snapshot():
        # The other pools belong to graphs.
        if segment["device"] == device_id and tuple(segment["segment_pool_id"]) == _DEFAULT_POOL:
            address = segment["address"]
            for block in segment["blocks"]:
                if block["state"] == "inactive":
                    runtime.memset(address, byte, block["size"])
                address += block["size"]
    runtime.deviceSynchronize()
