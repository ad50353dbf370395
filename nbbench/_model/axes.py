"""An axis: a name and its checked values."""

import keyword
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from nbbench._model.columns import RESERVED_NAMES, SUMMARY_PREFIX
from nbbench._model.ctype import CType, ctype, find_ctype
from nbbench._model.errors import InputError
from nbbench._model.text import checked_text, shorten

MAX_STATES = 100_000
MAX_COMBINATIONS = 10_000_000
MAX_EXPONENT = 62
PAIRS_HINT = "Give each place an axis of its own, as in -a rows,cols=[(32,768),(8192,4096)]."

Value = bool | int | float | str | CType
Values = Mapping[str, Value]
StateKey = str


class PowersOfTwo(list[int]):
    """What `pow2` returns: a list that NVBench's JSON shows as exponents."""


def pow2(first: int, last: int, step: int = 1) -> list[int]:
    """Return the powers of two from ``2**first`` to ``2**last``, both included.

    >>> pow2(4, 8, 2)
    [16, 64, 256]
    """
    if not all(isinstance(each, numbers.Integral) for each in (first, last, step)):
        raise InputError(f"pow2 needs whole numbers, but got {first!r}, {last!r} and {step!r}.")
    if step <= 0 or last < first:
        raise InputError(f"pow2({first}, {last}, {step}) is empty: it needs first <= last and step > 0.")
    return powers_of_two(range(first, last + 1, step))


def powers_of_two(exponents: Iterable[Any]) -> PowersOfTwo:
    powers = PowersOfTwo()
    for exponent in exponents:
        if not is_integer(exponent) or not 0 <= exponent <= MAX_EXPONENT:
            raise InputError(f"A pow2 axis takes exponents from 0 to {MAX_EXPONENT}, but got {exponent!r}.")
        powers.append(1 << int(exponent))
    return powers


def is_integer(value: Any) -> bool:
    """Tell whether `value` is an integer other than a boolean."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def are_numbers(values: Sequence[Any]) -> bool:
    return len(values) > 0 and all(type(value) in (int, float) for value in values)


def stored(value: Value) -> bool | int | float | str:
    """Return `value` as a DataFrame and a file hold it."""
    return value.name if isinstance(value, CType) else value


def stored_values(state: Values) -> dict[str, Any]:
    """Return a state as its rows hold it."""
    return {name: stored(value) for name, value in state.items()}


def state_key(state: Values) -> StateKey:
    """Identify a state. That takes text, since 1, 1.0 and true are equal in Python, but not in C++."""
    return repr(sorted(stored_values(state).items()))


@dataclass(frozen=True)
class Axis:
    """A parameter to sweep. A macro axis also becomes a ``#define``."""

    name: str
    values: Sequence[Value]
    is_macro: bool = False
    is_pow2: bool = False

    @property
    def is_numeric(self) -> bool:
        return type(self.values[0]) in (int, float)

    def with_values(self, values: Any) -> "Axis":
        other = make_axis(self.name, values, self.is_macro).values
        kind = type(self.values[0])
        if kind is str:
            other = [str(value) for value in other]
        elif kind is CType:
            other = [ctype(value) for value in other]
        elif self.is_numeric and type(other[0]) in (int, float):
            floats = [float(stored(value)) for value in other]
            if kind is float:
                other = floats
            elif type(other[0]) is float and all(value.is_integer() for value in floats):
                other = [int(value) for value in floats]
        elif type(other[0]) is not kind:
            raise InputError(f"Axis {self.name} holds values like {self.values[0]!r}, but got {other[0]!r}.")
        return Axis(self.name, other, self.is_macro, self.is_pow2)


def make_axis(name: str, values: Any, is_macro: bool = False) -> Axis:
    _check_name(name)
    is_single = isinstance(values, str | bytes | type) or not isinstance(values, Iterable)
    if is_single or getattr(values, "shape", None) == ():
        values = [values]
    if isinstance(values, range):
        check_count(name, (values.stop - values.start) // values.step)
        checked: Sequence[Value] = values
    else:
        check_count(name, len(values) if isinstance(values, Sized) else 0)
        listed = values.tolist() if hasattr(values, "tolist") else list(islice(values, MAX_COMBINATIONS + 1))
        check_count(name, len(listed))
        checked = _of_one_kind(name, [_plain_value(name, value) for value in listed])
    if not checked:
        raise InputError(f"Axis {name} has no values.")
    return Axis(name, checked, is_macro, isinstance(values, PowersOfTwo))


def check_count(name: str, count: int) -> None:
    """Refuse an axis that is too long, before it is built."""
    if count > MAX_COMBINATIONS:
        raise InputError(
            f"Axis {name} has too many values: the limit is {MAX_STATES:,} states, "
            f"and {MAX_COMBINATIONS:,} combinations before --where."
        )


def _check_name(name: str) -> None:
    if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
        raise InputError(f"{name!r} cannot name an axis. Use letters, digits and underscores.")
    if keyword.iskeyword(name):
        raise InputError(f"{name} is a Python keyword. Name the axis {name}_.")
    if name in RESERVED_NAMES or name.startswith(SUMMARY_PREFIX):
        raise InputError(f"{name} is reserved for a column of the results, so it cannot name an axis.")


def _plain_value(name: str, value: Any) -> Value:
    if getattr(value, "shape", None) == () and hasattr(value, "item") and not isinstance(value, np.dtype):
        value = value.item()
    if isinstance(value, str):
        return checked_text(value, f"A value of axis {name}")
    if isinstance(value, bool | CType):
        return value
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if isinstance(value, type | np.dtype) or type(value).__name__ == "dtype":
        return ctype(value)
    hint = f" {PAIRS_HINT}" if isinstance(value, tuple | list) else ""
    raise InputError(
        f"Axis {name} takes 64-bit integers, finite floats, booleans, strings or types, "
        f"but got {shorten(repr(value))}.{hint}"
    )


def _of_one_kind(name: str, values: list[Any]) -> list[Any]:
    kinds = {type(value) for value in values}
    if kinds <= {str, CType}:
        types = [find_ctype(str(value)) for value in values]
        return types if all(types) else [str(value) for value in values]
    if kinds == {int, float}:
        return [float(value) for value in values]
    if len(kinds) > 1:
        other = next(value for value in values if type(value) is not type(values[0]))
        raise InputError(
            f"Axis {name} mixes kinds of value: {values[0]!r} and {other!r}. To make all text, quote them."
        )
    return values
