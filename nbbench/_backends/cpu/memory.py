"""The host's memory: all arrays of the CPU backend, and the NumPy arrays of host code on any."""

import contextlib
import ctypes
import mmap
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import psutil

from nbbench._backends.cpu import reductions
from nbbench._backends.protocol import (
    GUARD_BYTES,
    PARTS,
    Comparison,
    Fingerprint,
    Poisoning,
    Region,
    Rules,
    Seeded,
    Stretch,
    Summary,
    is_exact,
)
from nbbench._model.ctype import DType, epsilon
from nbbench._system.parcel import original_of

# Unreadable pages around an array turn a wild index into a crash instead of silent damage.
_FENCE_BYTES = 1 << 20
# No other allocation can lie this close to one of ours.
OWN_MARGIN_BYTES = _FENCE_BYTES + GUARD_BYTES
# malloc keeps a header between two blocks.
_MALLOC_MARGIN_BYTES = 8
_CHECKED_ALLOCATION_BYTES = 64 << 20
_M_PERTURB = -6
_KEPT_BELOW_BYTES, _KEPT_OF_A_SIZE = 1024, 7
_libc = ctypes.CDLL(None)


class _Pages(mmap.mmap):
    """The fences, the guard zones, and `array_bytes` between them."""

    array_bytes = 0


def allocation_of(array: Any) -> tuple[int, int, int] | None:
    """Return the address, the size and the margin of the memory that a NumPy array owns, if that is known."""
    if array.flags.owndata:
        return array.ctypes.data, array.nbytes, _MALLOC_MARGIN_BYTES
    if isinstance(pages := getattr(array.base, "obj", None), _Pages):
        return array.ctypes.data + OWN_MARGIN_BYTES, pages.array_bytes, OWN_MARGIN_BYTES
    return None


def _bytes_at(address: int, count: int) -> Any:
    return np.frombuffer(memoryview((ctypes.c_char * count).from_address(address)), np.uint8)


def _elements(region: Region) -> Any:
    return _bytes_at(region.address, region.nbytes).view(region.dtype)


def _guard_zones(region: Region) -> tuple[Any, Any]:
    starts = region.address - GUARD_BYTES, region.address + region.nbytes
    before, after = (_bytes_at(start, GUARD_BYTES).view(np.uint32) for start in starts)
    return before, after


class HostMemory:
    """Implements `Memory` with NumPy."""

    regenerates = False
    alignment = 16

    def allocate(self, length: int, dtype: DType, guard_word: int | None = None) -> Region:
        nbytes = length * dtype.itemsize
        # The system would promise the pages now, and kill some process when they are touched.
        if nbytes > _CHECKED_ALLOCATION_BYTES and nbytes > psutil.virtual_memory().available:
            raise MemoryError(f"Out of memory: {nbytes:,} bytes do not fit.")
        usable = -(-(nbytes + 2 * GUARD_BYTES) // mmap.PAGESIZE) * mmap.PAGESIZE
        mapping = _Pages(-1, usable + 2 * _FENCE_BYTES, flags=mmap.MAP_PRIVATE)
        mapping.array_bytes = nbytes
        pages = np.frombuffer(mapping, np.uint8)
        for fence in (pages.ctypes.data, pages.ctypes.data + _FENCE_BYTES + usable):
            _libc.mprotect(ctypes.c_void_p(fence), ctypes.c_size_t(_FENCE_BYTES), 0)
        owner = pages[_FENCE_BYTES + GUARD_BYTES :][:nbytes]
        region = Region(pages.ctypes.data + _FENCE_BYTES + GUARD_BYTES, length, dtype, owner)
        if guard_word is not None:
            for zone in _guard_zones(region):
                zone[:] = guard_word
        return region

    def array(self, region: Region, shape: tuple[int, ...]) -> Any:
        return region.owner.view(region.dtype).reshape(shape)

    def fill(self, region: Region, contents: int | Seeded) -> None:
        if not isinstance(contents, Seeded):
            ctypes.memset(region.address, contents, region.nbytes)
            return
        generator, elements = np.random.default_rng(contents.seed), _elements(region)
        if contents.high is not None:
            wide = np.uint64 if contents.high > 2**63 else np.int64
            elements[:] = generator.integers(contents.low, contents.high, region.length, wide)
        elif contents.is_normal:
            elements[:] = generator.standard_normal(region.length)
        elif region.dtype.itemsize > 2:
            generator.random(dtype=region.dtype, out=elements)
        else:  # Rounding to a short type could give 1.
            steps = round(2 / epsilon(region.dtype))
            elements[:] = generator.integers(0, steps, region.length, np.int16) / np.float32(steps)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        ctypes.memmove(target, source, nbytes)

    def fingerprints(
        self, regions: Sequence[tuple[Region, int | None]], hashing: bool = True
    ) -> list[Fingerprint]:
        found = []
        for region, word in regions:
            checksums = _checksums(region) if hashing else ()
            if word is None:
                found.append(Fingerprint(checksums, True, True))
            else:
                before, after = ((zone == word).all() for zone in _guard_zones(region))
                found.append(Fingerprint(checksums, before, after))
        return found

    def read(self, region: Region) -> Any:
        return _elements(region).copy()

    def summarise(self, region: Region) -> Summary:
        return reductions.summarise(_elements(region))

    def compare(self, actual: Region, expected: Region, rules: Rules) -> Comparison:
        wanted = np.broadcast_to(_elements(expected), actual.length)
        return reductions.compare(_elements(actual), wanted, rules, is_exact(actual, expected, rules))

    def worst_stretch(self, actual: Region, expected: Region, scale: float, floor: float) -> Stretch:
        wanted = np.broadcast_to(_elements(expected), actual.length)
        return reductions.worst_stretch(_elements(actual), wanted, scale, floor)

    def sketch(self, region: Region) -> Any:
        return reductions.sketch(_elements(region))


def _checksums(region: Region) -> tuple[int, ...]:
    original = original_of(region.address, region.nbytes)
    known: dict[str, tuple[int, ...]] = original.known if original else {}
    if "checksums" not in known:
        known["checksums"] = _hashed(memoryview(_bytes_at(region.address, region.nbytes)))
    return known["checksums"]


def _hashed(data: memoryview) -> tuple[int, ...]:
    size = -(-data.nbytes // PARTS)
    return tuple(zlib.crc32(data[part * size : (part + 1) * size]) for part in range(PARTS))


@contextlib.contextmanager
def poisoning_malloc(byte: int) -> Iterator[Poisoning]:
    """Have glibc fill what it hands out with `byte`. Other C libraries cannot."""
    _poison_numpys_small_blocks(byte)
    if not hasattr(_libc, "mallopt"):
        yield Poisoning(may_have_allocated=True)
        return
    # The fill is the complement of the low byte, and zero would turn it off.
    _libc.mallopt(_M_PERTURB, 0x100 | ~byte & 0xFF)
    try:
        yield Poisoning(may_have_allocated=True)
    finally:
        _libc.mallopt(_M_PERTURB, 0)


def _poison_numpys_small_blocks(byte: int) -> None:
    """NumPy keeps a few freed blocks of each small size, and hands those out without ``malloc``."""
    poison = np.full(_KEPT_BELOW_BYTES, byte, np.uint8)
    for size in range(1, _KEPT_BELOW_BYTES):
        part = poison[:size]
        blocks = [part.copy() for _ in range(_KEPT_OF_A_SIZE)]
        del blocks
