"""The model's records as JSON objects, and back by their fields' annotations."""

import base64
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

_types_of: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


class Damaged(Exception):
    """A line does not hold what was written."""


def write_fields(record: Any, names: Collection[str]) -> dict[str, Any]:
    """Return some of a record's fields as JSON can hold them."""
    return {name: _encoded(getattr(record, name)) for name in names}


def read_fields(kind: type, data: Any, names: Collection[str]) -> dict[str, Any]:
    """Undo `write_fields`. Earlier releases wrote a record as the list of its fields."""
    data = dict(zip(names, data, strict=False)) if isinstance(data, list) else _checked(dict, data)
    # A named tuple may since have gained fields at its end, with defaults.
    gained = getattr(kind, "_field_defaults", ()) if list(data) == list(names)[: len(data)] else ()
    if missing := [name for name in names if name not in data and name not in gained]:
        raise Damaged(f"{missing[0]} is missing")
    return {name: decoded(_types_of(kind)[name], data[name]) for name in names if name in data}


def decoded(kind: Any, data: Any) -> Any:
    """Make a value of the type `kind`, or raise `Damaged`."""
    if type(data) is kind or kind is Any:
        return data
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return None if data is None else decoded(arguments[0], data)
    if origin in (dict, Mapping):
        return {name: decoded(arguments[1], each) for name, each in _checked(dict, data).items()}
    if origin:
        items = _checked(list, data)
        kinds = arguments if origin is tuple and ... not in arguments else arguments[:1] * len(items)
        if len(kinds) != len(items):
            raise Damaged(f"{items!r:.40} has the wrong length")
        return origin(map(decoded, kinds, items))
    if _is_record(kind):
        return kind(**read_fields(kind, data, _types_of(kind)))
    if kind is np.ndarray:
        return _array(data)
    if kind is float:
        return math.nan if data is None else _checked(int | float, data)
    return _checked(kind, data)


def _encoded(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return None if value != value else value
    if isinstance(value, np.ndarray):
        return [base64.b64encode(line.astype("<f8")).decode() for line in value]
    if isinstance(value, Mapping):
        return {name: _encoded(each) for name, each in value.items()}
    if _is_record(type(value)):
        return write_fields(value, _types_of(type(value)))
    if isinstance(value, tuple | list | set):
        return list(map(_encoded, sorted(value) if isinstance(value, set) else value))
    return value.item() if isinstance(value, np.generic) else value


def _array(lines: Any) -> np.ndarray:
    """Lines of doubles may hold infinities, which JSON's numbers cannot."""
    try:
        return np.stack([np.frombuffer(base64.b64decode(line), "<f8") for line in decoded(list[str], lines)])
    except ValueError as error:
        raise Damaged(error) from None


def _is_record(kind: Any) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_fields")


def _checked(kind: Any, data: Any) -> Any:
    if not isinstance(data, kind):
        raise Damaged(f"{data!r:.40} is out of place")
    return data
