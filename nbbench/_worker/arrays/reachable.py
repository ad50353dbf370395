"""Find the arrays that the set-up's variables and functions hold, however indirectly."""

import contextlib
import functools
import itertools
import types
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from nbbench._model.errors import InputError
from nbbench._worker.arrays.views import ArrayView, is_array, view_of

_MOST_DEPTH = 6
_MOST_ITEMS = 1000
_MOST_OBJECTS = 5000
_LEAVES = (int, float, str, bytes, type(None), type, types.ModuleType)
# Their objects lead on to everything, and hold none of the user's arrays.
_OPAQUE_PACKAGES = ("nbbench", "triton", "logging")


def reachable_arrays(variables: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, ArrayView]]:
    """Yield each array with the name that it was reached by, the nearest first."""
    pending = deque((name, value, 0) for name, value in variables)
    seen: set[int] = set()
    while pending and len(seen) < _MOST_OBJECTS:
        name, value, depth = pending.popleft()
        if isinstance(value, _LEAVES) or id(value) in seen:
            continue
        seen.add(id(value))
        if is_array(value):
            # Such as a sparse tensor, which has no single block of memory to restore.
            with contextlib.suppress(InputError, RuntimeError, BufferError):
                yield name, view_of(value)
        elif depth < _MOST_DEPTH:
            pending += (
                (own or name, part, depth + 1) for own, part in itertools.islice(_parts(value), _MOST_ITEMS)
            )


def _parts(value: Any) -> Iterable[tuple[str, Any]]:
    """List what `value` holds, with a name where the part has one of its own."""
    if isinstance(value, dict):
        return (("", item) for item in value.values())
    if isinstance(value, list | tuple):
        return (("", item) for item in value)
    if isinstance(value, functools.partial):
        return [("", value.func), ("", value.args), ("", value.keywords)]
    if isinstance(value, types.MethodType | types.BuiltinMethodType):
        return [("", value.__self__)]
    if str(getattr(value, "__module__", "")).startswith(_OPAQUE_PACKAGES):
        return []
    if isinstance(value, types.FunctionType):
        code = value.__code__
        cells = zip(code.co_freevars, value.__closure__ or (), strict=True)
        captured = [(name, cell.cell_contents) for name, cell in cells if _is_filled(cell)]
        read = [(name, value.__globals__[name]) for name in _names_in(code) if name in value.__globals__]
        return [*captured, *read, ("", value.__defaults__), ("", value.__kwdefaults__)]
    return dict(getattr(value, "__dict__", {})).items()


def _names_in(code: types.CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _is_filled(cell: types.CellType) -> bool:
    try:
        _ = cell.cell_contents
    except ValueError:
        return False
    return True
