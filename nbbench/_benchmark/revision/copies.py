"""Notice that a notebook variable no longer has the value that a cell copied."""

import contextlib
import numbers
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

_MOST_PLAIN_ITEMS = 100


class Copies:
    """Remembers a cell's variables without keeping their data alive.

    A change inside an array or another large object goes unnoticed.
    """

    def __init__(self, notebook: Mapping[str, Any], names: Iterable[str]) -> None:
        self._notebook = notebook
        self._tests = {name: _test_for(notebook[name]) for name in names}

    def outdated(self) -> list[str]:
        """Name the variables that have been given another value."""
        notebook = self._notebook
        return [
            name for name, is_same in self._tests.items() if name in notebook and not is_same(notebook[name])
        ]


def _test_for(copied: Any) -> Callable[[Any], bool]:
    if _is_plain(copied):
        text = repr(copied)
        return lambda value: _is_plain(value) and repr(value) == text
    with contextlib.suppress(TypeError):
        reference = weakref.ref(copied)
        return lambda value: value is reference()
    address = id(copied)
    return lambda value: id(value) == address


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return len(value) <= _MOST_PLAIN_ITEMS and _is_plain(list(value.values()))
    if isinstance(value, tuple | list):
        return len(value) <= _MOST_PLAIN_ITEMS and all(
            isinstance(item, numbers.Number | str | None) for item in value
        )
    return isinstance(value, numbers.Number | str | None)
