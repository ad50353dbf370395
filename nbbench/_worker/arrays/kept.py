"""Remember the arrays that functions make and keep, such as a cache's. They may outlive a state, or a job."""

from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from nbbench._worker.arrays.buffers import Buffers
from nbbench._worker.arrays.reachable import arrays_of

_kept: WeakValueDictionary[int, Any] = WeakValueDictionary()


def note_kept_arrays(function: Any, buffers: Buffers) -> None:
    """Note what `function` holds after a run, beside the state's own arrays."""
    for view in buffers.unknown_arrays(function):
        with suppress(TypeError):  # Not every library's arrays can be referred to weakly.
            _kept[id(view.array)] = view.array


def reaches_kept_array(function: Any) -> bool:
    """Tell whether `function` can read an array that an earlier run has made."""
    return bool(_kept) and any(id(view.array) in _kept for view in arrays_of(function))
