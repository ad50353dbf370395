"""On a GPU, a kernel gets a twin of each host array. Outside the timing, the two are kept alike."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from nbbench._backends.protocol import Memory
from nbbench._worker.arrays.views import ArrayView, is_writable, view_of


class _Pair(NamedTuple):
    host: ArrayView
    twin: ArrayView


class Uploads:
    """The host arrays that kernels have taken. `upload` makes a twin."""

    def __init__(self, memory: Memory, upload: Callable[[ArrayView, str], ArrayView]) -> None:
        self._memory = memory
        self._upload = upload
        self._pairs: dict[tuple[int, int], _Pair] = {}

    def twin_of(self, view: ArrayView, name: str) -> ArrayView:
        """Return `view` on the device. Views of one array share its twin."""
        whole = view
        if isinstance(view.array, np.ndarray) and isinstance(view.array.base, np.ndarray):
            base = view_of(view.array.base)
            whole = base if base.is_contiguous else view
        if whole.bounds not in self._pairs:
            self._pairs[whole.bounds] = _Pair(whole, self._upload(whole, name))
        twin = self._pairs[whole.bounds].twin
        return view._replace(
            address=twin.address + view.address - whole.address, on_gpu=True, array=twin.array
        )

    def push(self) -> None:
        """Copy the host arrays to their twins."""
        for (low, high), (host, twin) in self._pairs.items():
            self._memory.copy(twin.address, host.address, high - low)

    def pull(self, twins: Collection[int] | None = None) -> bool:
        """Copy the twins at these addresses, or all, to their host arrays. Tell whether there were any."""
        pairs = [pair for pair in self._pairs.values() if twins is None or pair.twin.address in twins]
        for host, twin in pairs:
            if is_writable(host):
                self._memory.copy(host.address, twin.address, host.length * host.dtype.itemsize)
        return bool(pairs)

    def clear(self) -> None:
        self._pairs.clear()
