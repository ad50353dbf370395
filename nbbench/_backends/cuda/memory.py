"""A GPU's memory. Filling and checking use nbbench's own kernels, since CuPy's compile for seconds."""

from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime

from nbbench._backends.cuda.support import Support
from nbbench._backends.protocol import GUARD_BYTES, Fingerprint, Mismatch, Region, Seeded
from nbbench._model.ctype import BFLOAT16, DType, is_floating

_UINT64: DType = np.dtype(np.uint64)


def _type_code(dtype: DType) -> int:
    return ord("B" if dtype == BFLOAT16 else dtype.kind) * 256 + dtype.itemsize


class DeviceMemory:
    """Implements `Memory` on one stream, from CuPy's pool."""

    regenerates = True

    def __init__(self, support: Support, stream: int) -> None:
        self._support = support
        self._stream = stream

    def allocate(self, length: int, dtype: DType, guard_word: int | None = None) -> Region:
        """Allocate, between guard zones if there is a word for them."""
        nbytes, zone = length * dtype.itemsize, 0 if guard_word is None else GUARD_BYTES
        try:
            pointer = cupy.cuda.alloc(max(nbytes + 2 * zone, 1)) + zone
        except (MemoryError, OverflowError):
            raise MemoryError(f"Out of memory: {nbytes:,} more bytes do not fit on the GPU.") from None
        if guard_word is not None:
            self._support.launch("fill_guards", zone, pointer.ptr, nbytes, zone, guard_word)
        return Region(pointer.ptr, length, dtype, pointer)

    def array(self, region: Region, shape: tuple[int, ...]) -> Any:
        """Return a CuPy view."""
        return cupy.ndarray(shape, region.dtype, region.owner)

    def fill(self, region: Region, contents: int | Seeded) -> None:
        """Set every byte, or draw every element."""
        if not isinstance(contents, Seeded):
            runtime.memsetAsync(region.address, contents, region.nbytes, self._stream)
            return
        seed, low, high = contents
        draw = (True, 0, 0) if high is None else (False, low, high - 1 - low)
        code = _type_code(region.dtype)
        self._support.launch("fill_random", region.length, region.address, region.length, code, seed, *draw)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        """Copy in stream order. With ordinary host memory on one side, it returns when that side is free."""
        runtime.memcpyAsync(target, source, nbytes, runtime.memcpyDefault, self._stream)

    def fingerprints(
        self, regions: Sequence[tuple[Region, int | None]], hashing: bool = True
    ) -> list[Fingerprint]:
        """Hash regions and check their guard zones, with one wait for all."""
        results = self._zeros(3 * len(regions))
        for index, (region, word) in enumerate(regions):
            zone = 0 if word is None else GUARD_BYTES
            threads = max(zone, region.nbytes // 16) if hashing else zone
            arguments = region.address, region.nbytes, hashing, zone, word or 0, results.address + 24 * index
            self._support.launch("fingerprint", threads, *arguments)
        rows = self._read(results).reshape(-1, 3).tolist()
        return [Fingerprint(checksum, not before, not after) for checksum, before, after in rows]

    def compare(self, actual: Region, expected: Region, rtol: float, atol: float | None) -> Mismatch | None:
        """Compare on the device, and fetch only the first mismatch."""
        result = self._zeros(3)
        got, wanted = ((region.address, _type_code(region.dtype)) for region in (actual, expected))
        if atol is None and rtol:
            self._support.launch("find_largest", expected.length, *wanted, expected.length, result.address)
        step = int(expected.length > 1)
        is_exact = not (is_floating(actual.dtype) or is_floating(expected.dtype) or rtol or atol)
        tolerances = is_exact, float(rtol), float(atol or 0)
        self._support.launch(
            "compare", actual.length, *got, *wanted, actual.length, step, *tolerances, result.address
        )
        total, first_inverted, _ = self._read(result)
        if not total:
            return None
        first = int(~first_inverted)
        return Mismatch(
            int(total), first, self._element(actual, first), self._element(expected, first * step)
        )

    def _zeros(self, count: int) -> Region:
        region = self.allocate(count, _UINT64)
        self.fill(region, 0)
        return region

    def _read(self, region: Region) -> Any:
        values = np.empty(region.length, region.dtype)
        self.copy(values.ctypes.data, region.address, region.nbytes)
        runtime.streamSynchronize(self._stream)
        return values

    def _element(self, region: Region, index: int) -> Any:
        return self._read(region._replace(address=region.address + index * region.dtype.itemsize, length=1))[
            0
        ]
