"""A state's arrays: their guard zones, their first contents, and the way back to those."""

import math
import operator
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from nbbench._backends.cpu.memory import HostMemory
from nbbench._backends.protocol import ALL_ONES, Backend, Fingerprint, Memory, Region, Seeded
from nbbench._model.ctype import BYTE, DType, component, is_floating
from nbbench._model.errors import InputError
from nbbench._model.job import VariantFault
from nbbench._worker.arrays.buffer import Buffer, Origin
from nbbench._worker.arrays.generators import Generators
from nbbench._worker.arrays.reachable import ArraySearch, arrays_of
from nbbench._worker.arrays.uploads import Uploads
from nbbench._worker.arrays.views import ArrayView, dense_view, is_array, is_writable, view_of, weak_reference

# Below this, a copy costs less than finding out whether the contents can be made again.
_REGENERATED_BYTES = 16 << 20
_MOST_KNOWN_FILLS = 256
_known_fills: dict[tuple[Memory, int | Seeded, DType, int], tuple[int, ...]] = {}


class Buffers:
    """Makes and tracks the arrays of one state."""

    def __init__(self, backend: Backend, has_guards: bool = True) -> None:
        self._has_guards = has_guards
        self.memory = backend.memory
        self._on_gpu = backend.device.backend == "cuda"
        self._host: Memory = HostMemory() if self._on_gpu else backend.memory
        self._all: list[Buffer] = []
        # Packed arguments only point to their arrays, and read-only ones have no buffer to keep them.
        self._arguments: list[ArrayView] = []
        # The whole NumPy array behind each pointer that a function has passed, for as long as it lives.
        self.late_arguments: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self.uploads = Uploads(self.memory, self._upload)
        # Who last changed each buffer that does not have its first contents.
        self._writers: dict[Buffer, object] = {}
        # Copies of what device variables held before this state filled them, by address.
        self._unfilled_variables: dict[int, Region] = {}
        self.is_sealed = False
        # The variable, if any, that holds too much to look through for arrays.
        self.unsearched = ""
        # For each PyTorch tensor that gathers a gradient: its name, itself, and its first gradient.
        self._gradients: list[tuple[str, Any, Any]] = []
        # Known once it is sealed, if any host code is to run.
        self.generators: Generators | None = None
        # If set, this is given each new array from ``empty``.
        self.after_empty: Callable[[Buffer], None] | None = None

    def __iter__(self) -> Iterator[Buffer]:
        return iter(self._all)

    def create(
        self,
        shape: tuple[int, ...],
        dtype: DType,
        contents: int | Seeded | ArrayView | None,
        name: str = "",
        is_temporary: bool = False,
    ) -> Any:
        """Return a new array on the backend. With no `contents` it is poisoned."""
        # A finite float of every width, so that += shows, and different per array, so that a copy shows.
        guard_word = 0x3FE03F00 + len(self._all) % 255 + 1 if self._has_guards and not is_temporary else None
        region = self.memory.allocate(math.prod(shape), dtype, guard_word)
        buffer = Buffer(self.memory, region, shape, name, guard_word, is_poisoned=contents is None)
        buffer.origin = _origin(contents)
        if isinstance(contents, ArrayView):
            self._check_reachable(contents)
            self.memory.copy(region.address, contents.address, region.nbytes)
            buffer.source = weak_reference(contents.array)
        else:
            filling = poison_byte(dtype) if contents is None else contents
            self.memory.fill(
                region._replace(length=region.nbytes // component(dtype).itemsize, dtype=component(dtype)),
                filling,
            )
            is_large = self.memory.regenerates and region.nbytes >= _REGENERATED_BYTES and dtype.kind != "c"
            if (buffer.is_poisoned or is_large) and not is_temporary:
                buffer.filling, buffer.checksums = filling, _checksums_of_fill(buffer, filling)
        if not is_temporary:
            self._track(buffer)
        if buffer.is_poisoned and self.after_empty:
            self.after_empty(buffer)
        return self.memory.array(region, shape)

    def for_kernel(self, view: ArrayView, name: str) -> ArrayView:
        """Return `view` where a kernel can reach it, uploading a host array once."""
        self._check_reachable(view)
        if view.on_gpu or not self._on_gpu:
            if not self.is_sealed:
                self._adopt(view, name)
                self._arguments.append(view)
                if holder := self._holder(view):
                    holder.is_argument = True
            elif isinstance(array := view.array, np.ndarray):
                self.late_arguments[view.address] = (
                    array.base if isinstance(array.base, np.ndarray) else array
                )
            return view
        return self.uploads.twin_of(view, name)

    def region(self, data: Any, as_copy: bool = False) -> tuple[Region, tuple[int, ...]]:
        """Return an array's or a number's elements in the backend's memory, and its shape."""
        view = dense_view(data)
        self._check_reachable(view)
        if as_copy or view.on_gpu != self._on_gpu:
            region = self.memory.allocate(view.length, view.dtype)
            self.memory.copy(region.address, view.address, region.nbytes)
            return region, view.shape
        return Region(view.address, view.length, view.dtype, view.array), view.shape

    def fill_variable(self, address: int, size: int, source: Region) -> None:
        """Copy `source` to the start of a device variable of `size` bytes, for this state only."""
        if address not in self._unfilled_variables:
            earlier = self._unfilled_variables[address] = self.memory.allocate(size, BYTE)
            self.memory.copy(earlier.address, address, size)
        self.memory.copy(address, source.address, source.nbytes)

    def add_variable(self, region: Region, name: str) -> None:
        """Treat a device variable as one of the state's arrays."""
        if all(buffer.region.address != region.address for buffer in self._all):
            self._track(Buffer(self.memory, region, (region.length,), name, origin="variable"))

    def name_of(self, array: Any) -> str:
        """Return the variable or parameter that an array is known by, if any."""
        buffer = self.holder_of(array)
        return buffer.name if buffer else ""

    def holder_of(self, array: Any) -> Buffer | None:
        """Return the buffer that an array lies in, if it is one of the state's."""
        return self._holder(view_of(array)) if is_array(array) else None

    def original_of(self, buffer: Buffer) -> Buffer:
        """Return the buffer that this one is a copy of, as a host array's twin is, or else itself."""
        return (buffer.source and self.holder_of(buffer.source())) or buffer

    def held_by(self, function: Any) -> list[Buffer]:
        """List the buffers that a function can reach."""
        return list(filter(None, map(self._holder, arrays_of(function))))

    def memory_of(self, view: ArrayView) -> Memory:
        return self.memory if view.on_gpu else self._host

    def at(self, address: int) -> Buffer | None:
        return next((buffer for buffer in self._all if buffer.holds(address, address + 1)), None)

    def poison(self, array: Any) -> None:
        """Overwrite a result that is none of the state's arrays, so that no later run can inherit it."""
        view = view_of(array)
        low, high = view.bounds
        is_dense = high - low == view.length * view.dtype.itemsize
        overlaps = any(
            low < each.region.address + each.region.nbytes and each.region.address < high
            for each in self._all
        )
        if _can_be_restored(view) and is_dense and not overlaps:
            self.memory_of(view).fill(Region(low, high - low, BYTE, array), poison_byte(view.dtype))

    def seal(self, variables: Iterable[tuple[str, Any]], with_host_arrays: bool) -> None:
        """End the set-up: add the arrays that `variables` hold, and record all first contents."""
        search = ArraySearch()
        for name, view in search.arrays_in(variables):
            if view.on_gpu == self._on_gpu or (with_host_arrays and not view.on_gpu):
                self._adopt(view, name)
            if getattr(view.array, "requires_grad", False) and view.array.is_leaf:
                self._track_gradient(view.array, name)
        self.unsearched = search.unsearched
        self.generators = Generators(search.generators) if with_host_arrays else None
        self.uploads.push()
        self.is_sealed = True
        self._record(self._all)

    def unknown_arrays(self, function: Any) -> list[ArrayView]:
        """List the arrays that a function holds, but that were made after the set-up and are not restored."""
        return [view for view in arrays_of(function) if _can_be_restored(view) and not self._holder(view)]

    def changed_by(self, writer: object) -> dict[Buffer, int]:
        """Check the guard zones, and return how many parts of each buffer have changed, where any have."""
        changed = _changed_parts(self._all)
        self.note_writes(changed, writer)
        # Checks read the host's arrays.
        if self.uploads.pull({buffer.region.address for buffer in changed}):
            self.note_writes(_changed_parts([each for each in self._all if each.memory is self._host]), None)
        return changed

    def input_length(self, written: Collection[Buffer]) -> int:
        """Count the elements of the inputs. Those of outputs may depend on how the work is divided."""
        unwritten = [each for each in self._all if each not in written]
        inputs = [each for each in self._all if each.has_data or (each.is_argument and each in unwritten)]
        inputs = inputs or unwritten or self._all
        return sum(each.region.length for each in inputs)

    def check_guards(self) -> None:
        """Raise `VariantFault` if anything wrote next to an array."""
        _checked(_fingerprints([each for each in self._all if each.guard_word is not None], hashing=False))

    def was_written(self, buffer: Buffer) -> bool:
        """Tell whether a write to `buffer` has been noted since it was last restored."""
        return buffer in self._writers

    def note_writes(self, buffers: Iterable[Buffer], writer: object) -> None:
        """Remember that `writer` is about to change these buffers, or has."""
        self._writers.update(dict.fromkeys(buffers, writer))

    def restore(self, keep: Collection[Buffer] = (), if_written_by: object = None) -> None:
        """Undo the noted writes, except to the buffers in `keep` that `if_written_by` wrote last."""
        for buffer, writer in list(self._writers.items()):
            if not (writer is if_written_by and buffer in keep):
                buffer.restore()
                del self._writers[buffer]

    def restore_gradients(self) -> None:
        """Take away the gradients that runs have made. Those from the set-up are restored as arrays."""
        for _, tensor, gradient in self._gradients:
            if tensor.grad is not gradient:
                tensor.grad = gradient

    def new_gradients(self) -> dict[int, tuple[str, Any]]:
        """Return the dense ones that the last run has made, with their names, by their tensors' ids."""
        made = [
            (name, each) for name, each, first in self._gradients if first is None and each.grad is not None
        ]
        return {id(each): (f"{name}.grad", each.grad) for name, each in made if not each.grad.is_sparse}

    def restore_all(self) -> None:
        """Give every array its first contents back, whether or not a write was noted."""
        self.restore_gradients()
        for buffer in self._all:
            buffer.restore()

    def close(self) -> None:
        """Restore what outlives the state: other libraries' arrays, and device variables."""
        self.restore_gradients()
        for buffer in self._writers:
            if buffer.guard_word is None:
                buffer.restore()
        for address, earlier in self._unfilled_variables.items():
            self.memory.copy(address, earlier.address, earlier.nbytes)
        self._unfilled_variables.clear()
        self._all.clear()
        self._writers.clear()
        self._arguments.clear()
        self._gradients.clear()
        self.uploads.clear()

    def _upload(self, view: ArrayView, name: str) -> ArrayView:
        self._adopt(view, name)
        host = self._holder(view)
        if not (host and self.was_written(host)):
            return view_of(self.create(view.shape, view.dtype, view, name))
        # A check has given the array other contents, and those must not become the twin's first.
        present = host.copy()
        host.restore()
        twin = view_of(self.create(view.shape, view.dtype, view, name))
        host.memory.copy(host.region.address, present.address, present.nbytes)
        self.memory.copy(twin.address, view.address, view.length * view.dtype.itemsize)
        self.note_writes(filter(None, [self._holder(twin)]), None)
        return twin

    def _check_reachable(self, view: ArrayView) -> None:
        if view.on_gpu and not self._on_gpu:
            raise InputError("This array is on a GPU, but the backend is cpu. Use xp or the built-ins.")

    def _holder(self, view: ArrayView) -> Buffer | None:
        low, high = view.bounds
        return next((buffer for buffer in self._all if buffer.holds(low, high)), None)

    def _adopt(self, view: ArrayView, name: str) -> None:
        if holder := self._holder(view):
            holder.name = holder.name or name
        elif _can_be_restored(view):
            low, high = view.bounds
            dtype = BYTE if (high - low) % view.dtype.itemsize else view.dtype
            shape = view.shape if view.is_contiguous else ((high - low) // dtype.itemsize,)
            # A tensor may be given other memory, as by ``model.half()``, so it alone would not keep this.
            storage = view.array.untyped_storage() if hasattr(view.array, "untyped_storage") else None
            region = Region(low, math.prod(shape), dtype, (view.array, storage))
            self._track(Buffer(self.memory_of(view), region, shape, name))

    def _track_gradient(self, tensor: Any, name: str) -> None:
        self._gradients.append((name, tensor, tensor.grad))
        for _, view in ArraySearch().arrays_in([("", tensor.grad)]):
            self._adopt(view, f"{name}.grad")

    def _track(self, buffer: Buffer) -> None:
        self._all.append(buffer)
        if self.is_sealed:
            self._record([buffer])

    def _record(self, buffers: list[Buffer]) -> None:
        for buffer, found in _checked(_fingerprints(buffers)).items():
            buffer.first_ends = buffer.ends()
            if found.checksums != buffer.checksums:
                buffer.checksums, buffer.is_poisoned = found.checksums, False
                buffer.take_snapshot()


def _can_be_restored(view: ArrayView) -> bool:
    return bool(view.length) and not view.dtype.hasobject and is_writable(view)


def _origin(contents: int | Seeded | ArrayView | None) -> Origin:
    if contents is None:
        return "empty"
    if isinstance(contents, Seeded):
        return "normal" if contents.is_normal else "uniform"
    return "copy" if isinstance(contents, ArrayView) else "zeros"


def _checksums_of_fill(buffer: Buffer, filling: int | Seeded) -> tuple[int, ...]:
    """Hash a buffer that `filling` has just filled. Most states of a sweep fill theirs alike."""
    key = buffer.memory, filling, buffer.region.dtype, buffer.region.length
    if key not in _known_fills:
        if len(_known_fills) >= _MOST_KNOWN_FILLS:
            _known_fills.clear()
        _known_fills[key] = buffer.present_checksums()
    return _known_fills[key]


def _changed_parts(buffers: list[Buffer]) -> dict[Buffer, int]:
    """Return the buffers that no longer have their first contents, with the number of parts that differ."""
    found = _checked(_fingerprints(buffers))
    for buffer in buffers:
        buffer.latest_checksums = found[buffer].checksums
    return {
        buffer: sum(map(operator.ne, found[buffer].checksums, buffer.checksums))
        for buffer in buffers
        if found[buffer].checksums != buffer.checksums
    }


def poison_byte(dtype: DType) -> int:
    """Among integers, all ones is -1, which is too likely a result."""
    return ALL_ONES if is_floating(component(dtype)) else 0xCD


def _fingerprints(buffers: list[Buffer], hashing: bool = True) -> dict[Buffer, Fingerprint]:
    found: dict[Buffer, Fingerprint] = {}
    for memory in {buffer.memory for buffer in buffers}:
        own = [buffer for buffer in buffers if buffer.memory is memory]
        prints = memory.fingerprints([(buffer.region, buffer.guard_word) for buffer in own], hashing)
        found.update(zip(own, prints, strict=True))
    return found


def _checked(fingerprints: dict[Buffer, Fingerprint]) -> dict[Buffer, Fingerprint]:
    for buffer, found in fingerprints.items():
        if not (found.before_intact and found.after_intact):
            side = "before the start" if found.after_intact else "past the end"
            raise VariantFault(
                f"A write {side} of {buffer.label}, which has {buffer.region.length:,} elements."
            )
    return fingerprints
