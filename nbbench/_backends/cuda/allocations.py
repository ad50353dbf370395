"""Follow the memory that a call takes from CuPy, PyTorch and launchers."""

import contextlib
from collections.abc import Iterator
from typing import Any

import cupy

from nbbench._backends.cuda.launchers import counting_allocations
from nbbench._backends.protocol import Usage
from nbbench._backends.seeding import loaded_torch


class _PoolWatcher(cupy.cuda.MemoryHook):  # type: ignore[misc]
    name = "nbbench"

    def __init__(self) -> None:
        self._held: dict[int, int] = {}
        self._total = self.peak = 0

    def malloc_postprocess(self, *, mem_ptr: int, mem_size: int, **_: Any) -> None:
        if mem_ptr:
            self._held[mem_ptr] = mem_size
            self._total += mem_size
            self.peak = max(self.peak, self._total)

    def free_postprocess(self, *, mem_ptr: int, **_: Any) -> None:
        self._total -= self._held.pop(mem_ptr, 0)


@contextlib.contextmanager
def following_allocations() -> Iterator[Usage]:
    """Where a call uses several allocators, their peaks add up."""
    usage, torch = Usage(), loaded_torch()
    has_torch = torch and torch.cuda.is_initialized()
    if has_torch:
        torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated() if has_torch else 0
    with _PoolWatcher() as pool, counting_allocations() as launchers:
        yield usage
    by_torch = torch.cuda.max_memory_allocated() - before if has_torch else 0
    usage.peak_bytes = pool.peak + launchers.peak + by_torch
