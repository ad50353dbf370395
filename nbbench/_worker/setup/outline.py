"""Notice that a state has changed one of the user's objects or modules, as ``model.eval()`` does."""

import gc
import logging
import operator
import sys
import types
from typing import Any

from nbbench._system.installation import is_in_library
from nbbench._worker.arrays.reachable import LEAVES, is_from_library, used_by
from nbbench._worker.arrays.views import is_array


class Outline:
    """Which objects a value holds, and where its arrays lie. The arrays' contents are no part of it."""

    def __init__(self, root: Any) -> None:
        self._holders: list[tuple[Any, list[Any]]] = []
        self._arrays: list[tuple[Any, tuple[Any, ...]]] = []
        self._classes: list[tuple[type, set[str]]] = []
        waiting, seen = [root], set()
        while waiting:
            value = waiting.pop()
            if id(value) in seen or (value is not root and _is_leaf(value)):
                continue
            seen.add(id(value))
            if isinstance(value, type) and value.__module__ == "__main__":
                self._classes.append((value, set(_attributes(value))))
            if is_array(value):
                self._arrays.append((value, _layout(value)))
            else:
                self._holders.append((value, _held_by(value)))
                waiting += self._holders[-1][1]

    def has_changed(self) -> bool:
        for holder, before in self._holders:
            now = _held_by(holder)
            if len(now) != len(before) or any(map(operator.is_not, now, before)):
                return True
        return any(_layout(array) != before for array, before in self._arrays)

    def remove_new_class_attributes(self) -> None:
        """Unpickling gives the same class again, and resets only the attributes that it had."""
        for own, names in self._classes:
            for name in _attributes(own).keys() - names:
                type.__delattr__(own, name)


def _is_leaf(value: Any) -> bool:
    if not isinstance(value, type):
        # A logger leads to all others, which change all the time.
        return isinstance(value, (*LEAVES, logging.Logger))
    file = getattr(sys.modules.get(value.__module__), "__file__", None)
    is_own = file and not is_in_library(file) and not value.__module__.startswith("nbbench")
    return not (is_own or value.__module__ == "__main__")


def _attributes(own: type | types.ModuleType) -> dict[str, Any]:
    """Leave out Python's own, some of which it adds only when they are first needed."""
    return {name: value for name, value in vars(own).items() if not name.startswith("__")}


def _held_by(value: Any) -> list[Any]:
    if isinstance(value, type):
        return list(_attributes(value).values())
    if isinstance(value, types.ModuleType):  # A package gains an attribute for each part that is imported.
        return [each for each in _attributes(value).values() if not isinstance(each, types.ModuleType)]
    if isinstance(value, types.FunctionType):
        return [] if is_from_library(value) else [part for _, part in used_by(value)]
    # Python makes this dictionary when it is first asked for, which must not look like a change.
    getattr(value, "__dict__", None)
    return gc.get_referents(value)


def _layout(array: Any) -> tuple[Any, ...]:
    """Return what can change in place. Only a PyTorch tensor can be given other memory."""
    try:
        memory = (array.data_ptr(), array.requires_grad) if hasattr(array, "data_ptr") else ()
        return array.dtype, array.shape, memory
    except (AttributeError, RuntimeError):  # Such as a sparse or a nested tensor.
        return ()
