"""One of a state's arrays, with the way back to its first contents."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nbbench._backends.protocol import EXACT, Memory, Region, Seeded
from nbbench._system.parcel import original_of

_SEVERAL = 3
_WIDEST_INTEGER = 8
_AT_AN_END = 32
# Where a buffer comes from: one of the built-ins, a device variable, or another library.
Origin = Literal["uniform", "normal", "copy", "zeros", "empty", "variable", "other"]


@dataclass(eq=False)
class Buffer:
    memory: Memory
    region: Region
    shape: tuple[int, ...]
    name: str = ""
    guard_word: int | None = None
    # What it was filled with, as long as that describes its first contents.
    filling: int | Seeded | None = None
    origin: Origin = "other"
    # Whether its first contents are still the poison that ``empty`` gave it.
    is_poisoned: bool = False
    is_argument: bool = False
    # Hashes of its first contents, and of those that `Buffers.changed_by` saw last.
    checksums: tuple[int, ...] = ()
    latest_checksums: tuple[int, ...] = ()
    snapshot: Region | None = None
    # Whether that is a parcel's memory, and no copy of its own.
    shares_snapshot: bool = False
    first_ends: Any = None
    # For a copy, a weak reference to the array that it was made from.
    source: Callable[[], Any] | None = None

    @property
    def has_data(self) -> bool:
        """Whether a built-in filled it with data, as opposed to zeros or poison."""
        return self.origin in ("uniform", "normal", "copy")

    @property
    def label(self) -> str:
        return self.name or "an array"

    @property
    def is_constant(self) -> bool:
        """Whether its several elements have one finite value. Ask only while it has its first contents."""
        ends, region = self.first_ends, self.region
        if (
            region.length < _SEVERAL
            or region.dtype.names
            or not (np.isfinite(ends) & (ends == ends[0])).all()
        ):
            return False
        if region.dtype.itemsize > _WIDEST_INTEGER:
            return True
        bits = region._replace(dtype=np.dtype(f"u{region.dtype.itemsize}"))
        return not self.memory.compare(bits, bits.part(0, 1), EXACT).mismatches

    def ends(self) -> Any:
        """Return its first few elements, and then its last few."""
        starts = 0, max(self.region.length - _AT_AN_END, 0)
        return np.concatenate([self.memory.read(self.region.part(each, _AT_AN_END)) for each in starts])

    def holds(self, low: int, high: int) -> bool:
        """Tell whether the addresses from `low` up to `high` lie in this buffer."""
        return self.region.address <= low and high <= self.region.address + self.region.nbytes

    def present_checksums(self) -> tuple[int, ...]:
        return self.memory.fingerprints([(self.region, None)])[0].checksums

    def copy(self) -> Region:
        copy = self.memory.allocate(self.region.length, self.region.dtype)
        self.memory.copy(copy.address, self.region.address, copy.nbytes)
        return copy

    @property
    def is_as_sent(self) -> bool:
        """Whether it is a large array of the notebook's that nothing has written, and so takes no memory."""
        return self.shares_snapshot and original_of(self.region.address, self.region.nbytes) is not None

    def take_snapshot(self) -> None:
        original = original_of(self.region.address, self.region.nbytes)
        self.shares_snapshot = original is not None
        if original:
            self.snapshot = self.region._replace(address=original.data.ctypes.data, owner=original.data)
        else:
            self.snapshot = self.copy()

    def restore(self) -> None:
        """Bring the first contents back."""
        if self.snapshot:
            if not self.is_as_sent:
                self.memory.copy(self.region.address, self.snapshot.address, self.region.nbytes)
        elif self.filling is not None:
            self.memory.fill(self.region, self.filling)

    def poison_again(self) -> None:
        """Make the poison of ``empty`` its first contents again."""
        self.snapshot, self.is_poisoned = None, True
        self.restore()
        self.checksums, self.first_ends = self.present_checksums(), self.ends()
