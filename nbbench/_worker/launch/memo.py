"""Launches inside a function bind at each call. A repeated call reuses the packed arguments."""

import operator
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nbbench._model.ctype import CType
from nbbench._worker.arrays.views import is_array
from nbbench._worker.launch.binding import Binder, BoundLaunch, Request
from nbbench._worker.setup.scope import Scope

_MOST_REMEMBERED = 4096
_IMMUTABLE = (int, float, str, type(None), np.number, np.bool_, CType)


class _Changeable(Exception):
    """A value could change without becoming another object, so its launch is not remembered."""


class _Entry(NamedTuple):
    launch: BoundLaunch
    # Weak, or a function's temporary arrays would pile up. An id is only good while its array lives.
    arrays: list[weakref.ref[Any]]
    variables: list[Any]


class LaunchMemo:
    """Remembers bound launches, for as long as their arrays live and no variable is assigned."""

    def __init__(self, binder: Binder, scope: Scope) -> None:
        self._binder = binder
        self._scope = scope
        self._entries: dict[Any, _Entry] = {}

    def bind(self, request: Request, positional: Sequence[Any], keywords: Mapping[str, Any]) -> BoundLaunch:
        source, template_arguments, *geometry = request
        given = (*geometry, *template_arguments.items()), positional, tuple(keywords.items())
        arrays: list[weakref.ref[Any]] = []
        try:
            key = id(source), _token(given, arrays)
        except (_Changeable, TypeError):
            return self._binder.bind(request, positional, keywords)
        entry, variables = self._entries.get(key), list(self._scope.variables.values())
        if not (entry and _is_current(entry, variables)):
            if len(self._entries) > _MOST_REMEMBERED:
                self.clear()
            entry = _Entry(self._binder.bind(request, positional, keywords), arrays, variables)
            if not entry.launch.reads_changeable_value:
                self._entries[key] = entry
        return entry.launch

    def clear(self) -> None:
        self._entries.clear()


def _token(value: Any, arrays: list[weakref.ref[Any]]) -> Any:
    if isinstance(value, _IMMUTABLE):
        return type(value), value
    if isinstance(value, tuple | list):
        return tuple([_token(item, arrays) for item in value])
    if not is_array(value):
        raise _Changeable
    arrays.append(weakref.ref(value))
    return id(value)


def _is_current(entry: _Entry, variables: list[Any]) -> bool:
    same_variables = len(variables) == len(entry.variables) and all(
        map(operator.is_, variables, entry.variables)
    )
    return same_variables and all(array() is not None for array in entry.arrays)
