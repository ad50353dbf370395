"""Keep arrays that share memory in the notebook together, which a pickle would make into separate copies."""

import importlib
import operator
import sys
import types
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from nbbench._backends.seeding import loaded_torch
from nbbench._system.parcel import LARGE_BYTES
from nbbench._system.pickled import storage_in, typed_storage, view_in

# The exact answer can take very long for odd strides. Past this much work, two arrays count as overlapping.
_MOST_WORK = 10_000


class _Span(NamedTuple):
    """A NumPy or CuPy array, or a tensor's storage. `outline` has its addresses, and must never be read."""

    holder: Any
    outline: np.ndarray
    is_on_gpu: bool


class SharedMemory:
    """Sees the arrays of one pickle. If some overlap, a second pickle makes them views of one block."""

    def __init__(self) -> None:
        self._spans: dict[int, _Span] = {}
        # For each array that overlaps another: the block's bytes, and the address of the first.
        self._blocks: dict[int, tuple[Any, int]] | None = None

    def reduction_for(self, value: Any) -> tuple[Any, tuple[Any, ...]] | None:
        if (torch := loaded_torch()) and type(value) is torch.storage.TypedStorage:
            # Each tensor wraps its storage anew, which hides from the pickle that two have the same.
            return typed_storage, (value._untyped_storage, value.dtype)  # noqa: SLF001
        if self._blocks is None and (span := _span_of(value)):
            self._spans[id(value)] = span
        if not self._blocks or id(value) not in self._blocks:
            return _lone_storage(value) if torch and type(value) is torch.UntypedStorage else None
        (block, start), outline = self._blocks[id(value)], self._spans[id(value)].outline
        offset = outline.ctypes.data - start
        if hasattr(value, "strides"):
            return view_in, (block, offset, value.shape, value.dtype, value.strides)
        return storage_in, (block, offset, outline.nbytes)

    def has_found_overlaps(self) -> bool:
        """Tell, once, whether the value must be pickled again."""
        if self._blocks is not None:
            return False
        self._blocks = {}
        for group in _overlapping(list(self._spans.values())):
            self._blocks |= dict.fromkeys((id(span.holder) for span in group), _block_of(group))
        return bool(self._blocks)


def _lone_storage(storage: Any) -> Any:
    """PyTorch's own pickle copies the bytes several times, and can load a storage only if it has a type."""
    torch = loaded_torch()
    if len(storage) < LARGE_BYTES or storage.device.type not in ("cpu", "cuda"):
        return typed_storage(storage, torch.uint8).__reduce__()
    if storage.is_cuda:
        return operator.methodcaller("cuda", storage.device.index), (storage.cpu(),)
    return storage_in, (
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage).numpy(),
        0,
        len(storage),
    )


def _span_of(value: Any) -> _Span | None:
    torch, cupy = loaded_torch(), sys.modules.get("cupy")
    if type(value) is np.ndarray and value.size and not value.dtype.hasobject:
        return _Span(value, value, is_on_gpu=False)
    if cupy and type(value) is cupy.ndarray and value.size:
        return _Span(
            value, _outline(value.data.ptr, value.shape, value.itemsize, value.strides), is_on_gpu=True
        )
    if torch and type(value) is torch.UntypedStorage and value.device.type in ("cpu", "cuda") and len(value):
        return _Span(value, _outline(value.data_ptr(), (len(value),), 1, (1,)), value.device.type == "cuda")
    return None


def _outline(address: int, shape: tuple[int, ...], size: int, strides: tuple[int, ...]) -> np.ndarray:
    layout = {
        "data": (address, False),
        "shape": shape,
        "typestr": f"|V{size}",
        "strides": strides,
        "version": 3,
    }
    return np.asarray(types.SimpleNamespace(__array_interface__=layout))


def _overlapping(spans: list[_Span]) -> list[list[_Span]]:
    """Group the spans that share an element, directly or through others. Two columns share none."""
    done: list[list[_Span]] = []
    within_reach: list[list[_Span]] = []
    for span in sorted(spans, key=lambda span: byte_bounds(span.outline)):
        start, joined, apart = byte_bounds(span.outline)[0], [span], []
        for group in within_reach:
            if any(_share(span, other) for other in group):
                joined += group
            elif any(byte_bounds(other.outline)[1] > start for other in group):
                apart.append(group)
            else:
                done.append(group)
        within_reach = [*apart, joined]
    return [group for group in done + within_reach if len(group) > 1]


def _share(one: _Span, other: _Span) -> bool:
    try:
        return bool(np.shares_memory(one.outline, other.outline, max_work=_MOST_WORK))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _block_of(group: list[_Span]) -> tuple[Any, int]:
    """Return the bytes that a group covers, without copying them, and the address of the first."""
    starts, ends = zip(*(byte_bounds(span.outline) for span in group), strict=True)
    start, size = min(starts), max(ends) - min(starts)
    if not group[0].is_on_gpu:
        return _outline(start, (size,), 1, (1,)).view(np.uint8), start
    cupy = importlib.import_module("cupy")
    memory = cupy.cuda.UnownedMemory(start, size, group)
    return cupy.ndarray((size,), np.uint8, cupy.cuda.MemoryPointer(memory, 0)), start
