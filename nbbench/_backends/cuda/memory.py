"""A GPU's memory. Filling and checking use nbbench's own kernels, since CuPy's compile for seconds."""

import contextlib
import math
import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime

from nbbench._backends.cuda.support import Support
from nbbench._backends.protocol import (
    GUARD_BYTES,
    PARTS,
    STRETCH,
    Comparison,
    Fingerprint,
    Region,
    Rules,
    Seeded,
    Stretch,
    Summary,
    is_exact,
)
from nbbench._backends.seeding import loaded_torch
from nbbench._model.ctype import BFLOAT16, FLOAT8_E4M3, DType

_ALL_ONES = 2**64 - 1
_UINT64: DType = np.dtype(np.uint64)


@cache
def _type_code(dtype: DType) -> int:
    return ord({BFLOAT16: "B", FLOAT8_E4M3: "E"}.get(dtype, dtype.kind)) * 256 + dtype.itemsize


def _typed(region: Region) -> tuple[int, int]:
    return region.address, _type_code(region.dtype)


def _from_ordered(bits: int) -> float:
    """Undo ``ordered`` of checking.cu. Zero is the maximum of nothing."""
    if not bits:
        return -math.inf
    bits ^= 1 << 63 if bits >> 63 else _ALL_ONES
    return float(np.uint64(bits).view(float))


def release_pools(only_if_scarce: bool = False) -> None:
    """Return what CuPy and PyTorch keep for later, since neither can use the other's."""
    torch = loaded_torch()
    has_two_pools = torch and torch.cuda.is_initialized()
    if only_if_scarce and not (has_two_pools and _is_scarce()):
        return
    cupy.get_default_memory_pool().free_all_blocks()
    cupy.get_default_pinned_memory_pool().free_all_blocks()
    if torch and has_two_pools:
        torch.cuda.empty_cache()


def _is_scarce() -> bool:
    free, total = runtime.memGetInfo()
    return bool(free < total / 2)


def _allocated(nbytes: int) -> Any:
    with contextlib.suppress(MemoryError):
        return cupy.cuda.alloc(nbytes)
    release_pools()
    return cupy.cuda.alloc(nbytes)


class DeviceMemory:
    """Implements `Memory` on one stream, from CuPy's pool."""

    regenerates = True
    alignment = 256

    def __init__(self, support: Support, stream: int) -> None:
        self._support = support
        self._stream = stream

    def allocate(self, length: int, dtype: DType, guard_word: int | None = None) -> Region:
        nbytes, zone = length * dtype.itemsize, 0 if guard_word is None else GUARD_BYTES
        try:
            pointer = _allocated(max(nbytes + 2 * zone, 1)) + zone
        except (MemoryError, OverflowError):
            raise MemoryError(f"Out of memory: {nbytes:,} more bytes do not fit on the GPU.") from None
        if guard_word is not None:
            self._support.launch("fill_guards", zone, pointer.ptr, nbytes, zone, guard_word)
        return Region(pointer.ptr, length, dtype, pointer)

    def array(self, region: Region, shape: tuple[int, ...]) -> Any:
        return cupy.ndarray(shape, region.dtype, region.owner)

    def fill(self, region: Region, contents: int | Seeded) -> None:
        if not isinstance(contents, Seeded):
            runtime.memsetAsync(region.address, contents, region.nbytes, self._stream)
            return
        seed, low, high, is_normal = contents
        arguments = region.address, region.length, _type_code(region.dtype), seed
        if is_normal:
            self._support.launch("fill_normal", region.length, *arguments)
        elif high is None:
            self._support.launch("fill_random", region.length, *arguments, True, 0, 0)
        else:
            self._support.launch("fill_random", region.length, *arguments, False, low, high - 1 - low)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        """Copy in stream order. With ordinary host memory on one side, it returns when that side is free."""
        runtime.memcpyAsync(target, source, nbytes, runtime.memcpyDefault, self._stream)

    def fingerprints(
        self, regions: Sequence[tuple[Region, int | None]], hashing: bool = True
    ) -> list[Fingerprint]:
        """Hash regions and check their guard zones, with one wait for all."""
        width = PARTS + 2
        results = self._zeros(width * len(regions))
        for index, (region, word) in enumerate(regions):
            zone = 0 if word is None else GUARD_BYTES
            threads = max(zone, region.nbytes // 16) if hashing else zone
            result = results.address + 8 * width * index
            arguments = region.address, region.nbytes, hashing, zone, word or 0, result
            self._support.launch("fingerprint", threads, *arguments, grid_multiple=PARTS)
        rows = self.read(results).reshape(-1, width).tolist()
        return [Fingerprint(tuple(checksums), not before, not after) for *checksums, before, after in rows]

    def read(self, region: Region) -> Any:
        values = np.empty(region.length, region.dtype)
        self.copy(values.ctypes.data, region.address, region.nbytes)
        runtime.streamSynchronize(self._stream)
        return values

    def summarise(self, region: Region) -> Summary:
        result = self._zeros(len(Summary._fields))
        self._support.launch("summarise", region.length, *_typed(region), region.length, result.address)
        finite, total, squares, negated_lowest, highest, overflowed = struct.unpack(
            "Q2d3Q", self.read(result)
        )
        return Summary(
            finite, total, squares, -_from_ordered(negated_lowest), _from_ordered(highest), overflowed
        )

    def compare(self, actual: Region, expected: Region, rules: Rules) -> Comparison:
        result = self._zeros(len(Comparison._fields))
        step = int(expected.length > 1)
        arguments = *_typed(actual), *_typed(expected), actual.length, step, is_exact(actual, expected, rules)
        self._support.launch("compare", actual.length, *arguments, *map(float, rules), result.address)
        mismatches, first_inverted, *sums = struct.unpack("2Q4d2Qd", self.read(result))
        return Comparison(mismatches, first_inverted ^ _ALL_ONES, *sums)

    def worst_stretch(self, actual: Region, expected: Region, scale: float, floor: float) -> Stretch:
        result, step = self._zeros(1), int(expected.length > 1)
        arguments = *_typed(actual), *_typed(expected), actual.length, step, float(scale), float(floor)
        self._support.launch("worst_stretch", actual.length, *arguments, result.address)
        number, error = struct.unpack("If", self.read(result))
        return Stretch(error, number * STRETCH)

    def sketch(self, region: Region) -> Any:
        result = self._zeros(3 * PARTS)
        self._support.launch("sketch", region.length, *_typed(region), region.length, result.address)
        return self.read(result).view(float).reshape(3, PARTS)

    def _zeros(self, count: int) -> Region:
        region = self.allocate(count, _UINT64)
        self.fill(region, 0)
        return region
