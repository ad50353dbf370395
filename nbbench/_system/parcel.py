"""A pickle whose large arrays are copied once, into memory that every worker of this machine maps."""

import contextlib
import ctypes
import linecache
import mmap
import os
import pickle
import weakref
from collections.abc import Sequence
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

LARGE_BYTES = 16 << 20
# The bits of an entry in /proc/self/pagemap.
_OF_A_FILE, _SWAPPED, _PRESENT = 61, 62, 63

Sources = dict[str, list[str]]


class Parcel:
    """`buffers` are the pickle's out-of-band ones, and `sources` the texts of its functions' files.

    It can itself be pickled for another machine. A connection to a worker sends only where the buffers lie.
    """

    def __init__(self, data: bytes, sources: Sources, buffers: Sequence[Any] = ()) -> None:
        self.data = data
        self._sources = sources
        self._paths = [self._stored(each) for each in buffers]

    def load(self) -> Any:
        """Unpickle, and keep functions' source where tracebacks and Triton look for it."""
        for name, lines in self._sources.items():
            linecache.cache[name] = (0, None, lines, name)
        return pickle.loads(self.data, buffers=map(_Mapping.of, self._paths))

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.data, self._sources, [path.read_bytes() for path in self._paths])

    def _stored(self, buffer: Any) -> Path:
        descriptor = os.memfd_create("nbbench")
        weakref.finalize(self, os.close, descriptor)
        with os.fdopen(descriptor, "wb", closefd=False) as file:
            file.write(buffer)
        return Path(f"/proc/{os.getpid()}/fd/{descriptor}")


ForkingPickler.register(Parcel, lambda parcel: (object.__new__, (Parcel,), vars(parcel)))


class LargeBuffers(list[memoryview]):
    """Collects the buffers of one pickle that are worth sharing."""

    def stays_in_band(self, buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < LARGE_BYTES or not hasattr(os, "memfd_create"):
            return True
        self.append(buffer.raw())
        return False


class Original(NamedTuple):
    """Read-only bytes that never change, and a place for what has been worked out from them."""

    data: Any
    known: dict[str, Any]


class _Mapping(mmap.mmap):
    """A buffer in a worker. The system copies a page only if that is written."""

    address: int
    original: Any
    known: dict[tuple[int, int], dict[str, Any]]

    @classmethod
    def of(cls, path: Path) -> "_Mapping":
        with path.open("rb") as file:
            mapping = cls(file.fileno(), 0, access=mmap.ACCESS_COPY)
            mapping.original = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        mapping.address, mapping.known = ctypes.addressof(ctypes.c_char.from_buffer(mapping)), {}
        _mappings[mapping.address] = mapping
        return mapping


_mappings: weakref.WeakValueDictionary[int, _Mapping] = weakref.WeakValueDictionary()


def original_of(address: int, nbytes: int) -> Original | None:
    """Return what a parcel has brought to these addresses, if the system knows that they are unwritten."""
    for mapping in _mappings.values():
        if 0 <= (start := address - mapping.address) <= len(mapping) - nbytes and _is_unwritten(
            address, nbytes
        ):
            known = mapping.known.setdefault((start, nbytes), {})
            return Original(mapping.original[start : start + nbytes], known)
    return None


def _is_unwritten(address: int, nbytes: int) -> bool:
    first, end = address // mmap.PAGESIZE, -(-(address + nbytes) // mmap.PAGESIZE)
    with contextlib.suppress(OSError), Path("/proc/self/pagemap").open("rb", buffering=0) as table:
        pages = np.frombuffer(os.pread(table.fileno(), 8 * (end - first), 8 * first), np.uint64)
        is_own_copy = (pages >> _PRESENT | pages >> _SWAPPED) & ~(pages >> _OF_A_FILE) & 1
        return len(pages) == end - first and not is_own_copy.any()
    return False
