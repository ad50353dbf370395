"""Find the arrays that the set-up's variables and functions hold, however indirectly."""

import contextlib
import gc
import sys
import types
from collections import ChainMap, deque
from collections.abc import Iterable, Iterator
from typing import Any, cast

from nbbench._model.errors import InputError
from nbbench._system.installation import is_in_library, is_in_package
from nbbench._worker.arrays.generators import is_generator
from nbbench._worker.arrays.views import ArrayView, is_array, view_of

# The user's own containers and objects are searched to any depth. A library's lead on to everything,
# so the search ends after this many of them, or this many objects behind them.
_MOST_LIBRARY_DEPTH = 6
_MOST_LIBRARY_OBJECTS = 5000
_MOST_OWN_OBJECTS = 100_000
LEAVES = (
    int,
    float,
    complex,
    str,
    bytes,
    type(None),
    type,
    types.ModuleType,
    types.CodeType,
    types.FrameType,
)
# Their objects hold none of the user's arrays.
_OPAQUE_PACKAGES = ("nbbench", "triton", "logging")


class ArraySearch:
    """One search. Afterwards `unsearched` names the variable where it gave up, if it did."""

    def __init__(self) -> None:
        self.unsearched = ""
        # The random generators that it has come across.
        self.generators: list[Any] = []
        self._seen: set[int] = set()
        self._own_objects = self._library_objects = 0

    def arrays_in(self, variables: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, ArrayView]]:
        """Yield each array with the name that it was reached by, the nearest first."""
        pending = deque((name, value, 0) for name, value in variables)
        while pending:
            name, value, library_depth = pending.popleft()
            if isinstance(value, LEAVES) or id(value) in self._seen:
                continue
            self._seen.add(id(value))
            if is_array(value):
                # Such as a sparse tensor, which has no single block of memory to restore.
                with contextlib.suppress(InputError, RuntimeError, BufferError):
                    yield name, view_of(value)
                continue
            if is_generator(value):
                self.generators.append(value)
            if library_depth or is_from_library(value):
                library_depth += 1
            if self._may_look_into(name, library_depth):
                pending += ((own or name, part, library_depth) for own, part in _parts(value))

    def _may_look_into(self, name: str, library_depth: int) -> bool:
        if library_depth:
            self._library_objects += 1
            return library_depth <= _MOST_LIBRARY_DEPTH and self._library_objects <= _MOST_LIBRARY_OBJECTS
        self._own_objects += 1
        if self._own_objects > _MOST_OWN_OBJECTS:
            self.unsearched = self.unsearched or name or "a variant"
        return not self.unsearched


def arrays_of(function: Any) -> Iterator[ArrayView]:
    """Yield the arrays that a variant's function can reach."""
    return (view for _, view in ArraySearch().arrays_in([("", function)]))


def is_from_library(value: Any) -> bool:
    """Tell whether a function, or the class of an object, was installed."""
    if isinstance(value, types.FunctionType):
        return is_in_library(value.__code__.co_filename)
    # Python's own classes, such as a deque, are plain containers of the user's objects.
    module = sys.modules.get(type(value).__module__)
    return is_in_package(getattr(module, "__file__", None) or "")


def _parts(value: Any) -> Iterable[tuple[str, Any]]:
    """List what `value` holds, with a name where the part has one of its own."""
    if isinstance(value, types.MethodType | types.BuiltinMethodType):
        return [("", value.__self__)]
    if str(getattr(value, "__module__", "")).startswith(_OPAQUE_PACKAGES):
        return []
    if isinstance(value, types.FunctionType):
        used = used_by(value)
        return [*used, *_used_in_own_modules(value, used)]
    attributes = dict(getattr(value, "__dict__", {}))
    # The collector knows the items of every container, and the slots of every class.
    held = gc.get_referents(value)
    if all(issubclass(kind, LEAVES) for kind in set(map(type, held))):
        return attributes.items()
    if isinstance(value, dict):  # Such as a PyTorch module's parameters.
        attributes |= {
            key: item for key, item in dict.items(value) if isinstance(key, str) and key.isidentifier()
        }
    return [*attributes.items(), *(("", item) for item in held)]


def used_by(function: types.FunctionType) -> list[tuple[str, Any]]:
    """List the closure's values, the globals and the defaults of a function, by name."""
    # A cell's Python part finds the notebook's variables among its built-ins.
    built_ins = cast("Any", function).__builtins__  # mypy knows this attribute only in some runs.
    code, variables = function.__code__, ChainMap(function.__globals__, built_ins)
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    captured = [(name, cell.cell_contents) for name, cell in cells if _is_filled(cell)]
    read = [(name, variables[name]) for name in _names_in(code) if name in variables]
    return [*captured, *read, ("", function.__defaults__), ("", function.__kwdefaults__)]


def _used_in_own_modules(function: types.FunctionType, used: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """List what a function names in the user's modules, as with ``helpers.run(x)``."""
    modules = [vars(value) for _, value in used if isinstance(value, types.ModuleType)]
    own = [each for each in modules if each.get("__file__") and not is_in_library(each["__file__"])]
    return [(name, each[name]) for each in own for name in _names_in(function.__code__) if name in each]


def _names_in(code: types.CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _is_filled(cell: types.CellType) -> bool:
    try:
        _ = cell.cell_contents
    except ValueError:
        return False
    return True
