"""The grammar of ``-a`` and ``-D``."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from nbbench._model.axes import PAIRS_HINT, Axis, check_count, make_axis, powers_of_two
from nbbench._model.errors import InputError, suggestion
from nbbench._model.text import shorten

_SPEC = re.compile(
    r"\s*(?P<names>(?:,\s+|[^\s\[=])+)\s*(?:\[(?P<flag>[^\]]*)\])?\s*=\s*(?P<values>.*?)\s*", re.DOTALL
)
_ITEM = re.compile(r"""\s*("[^"]*"|'[^']*'|[^,"'\[\]]*?)\s*(?:,|\Z)""")
_TUPLE = re.compile(r"""\s*[(\[]((?:"[^"]*"|'[^']*'|[^()\[\]"'])*)[)\]]\s*(?:,|\Z)""")
_POWER = re.compile(r"(\d+)\s*(?:\^|\*\*)\s*(\d+)|1\s*<<\s*(\d+)")
_DECIMAL = re.compile(r"[+-]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?")
_LONGEST_NUMBER = 100
_MOST_STEPS = 1_000_000


def parse_axes(spec: str, variables: Mapping[str, Any], is_macro: bool = False) -> tuple[Axis, ...]:
    """Read ``n[pow2]=[4:10]``, or axes that step together, as in ``m,n=[(1,2),(3,4)]``.

    ``$name`` is looked up in `variables`.
    """
    try:
        if is_macro and spec.isidentifier():
            spec += "=1"
        match = _SPEC.fullmatch(spec)
        if not match:
            raise InputError("It needs the form name=values, such as n=[1,2,3].")
        if match["flag"] is not None and match["flag"].strip() != "pow2":
            raise InputError(f"The only flag is [pow2], but got [{match['flag']}].")
        names = re.split(r",\s*", match["names"].removeprefix("(").removesuffix(")"))
        if len(names) > 1:
            columns = _columns(names, match["values"], variables)
        else:
            columns = [_values(names[0], match["values"], variables)]
        axes = [make_axis(name, values, is_macro) for name, values in zip(names, columns, strict=True)]
        if match["flag"]:
            axes = [make_axis(axis.name, powers_of_two(axis.values), is_macro) for axis in axes]
        return tuple(axes)
    except InputError as error:
        raise InputError(f"{'-D' if is_macro else '-a'} {shorten(spec)}: {error}") from None


def variable(name: str, variables: Mapping[str, Any]) -> Any:
    """Return the notebook variable that ``$name`` or ``name`` refers to."""
    name = name.removeprefix("$").strip("{}")
    if name not in variables:
        raise InputError(f"There is no variable {name}.{suggestion(name, variables)}")
    return variables[name]


def _columns(names: list[str], text: str, variables: Mapping[str, Any]) -> list[Any]:
    """Return the values of each name, from a list of tuples."""
    tuples = variable(text, variables) if text.startswith("$") else _tuples(text)
    rows = list(itertools.islice(tuples, _MOST_STEPS + 1)) if isinstance(tuples, Iterable) else []
    if len(rows) > _MOST_STEPS:
        raise InputError(f"There are too many steps: the limit is {_MOST_STEPS:,}.")
    if not rows or any(isinstance(row, str) or np.ndim(row) != 1 or len(row) != len(names) for row in rows):
        example = ",".join(map(str, range(1, len(names) + 1)))
        raise InputError(f"Each step needs {len(names)} values: {','.join(names)}=[({example}), ...].")
    return [list(column) for column in zip(*rows, strict=True)]


def _tuples(text: str) -> list[list[Any]]:
    """Read ``[(1,2),(3,4)]`` or ``(1,2)``. Anything else gives no tuples."""
    inner = text[1:-1].strip() if text.startswith("[") and text.endswith("]") else text
    if _TUPLE.sub("", inner):
        return []
    return [_items(match[1].strip()) for match in _TUPLE.finditer(inner)]


def _values(name: str, text: str, variables: Mapping[str, Any]) -> Any:
    if text.startswith("$"):
        return variable(text, variables)
    if re.match(r"\[?\s*\([^()]*,|\[\s*\[", text):
        raise InputError(f"A value cannot be a tuple. {PAIRS_HINT}")
    if not text.startswith("["):
        items = _items(text)
        if len(items) > 1 or _is_range(text):
            raise InputError(f"Several values need brackets: {name}=[{shorten(text)}].")
        return items
    if not text.endswith("]"):
        raise InputError("The closing ] is missing.")
    inner = text[1:-1].strip()
    return _range(name, inner) if _is_range(inner) else _items(inner)


def _is_range(text: str) -> bool:
    return ":" in text and bool(re.match(r"[-+.\d:]", text))


def _items(text: str) -> list[Any]:
    if grouped := re.search(r"(?<![\w.])[1-9]\d{0,2}(,0\d\d)+(?![\w.])", text):
        raise InputError(f"Commas separate values, so write {grouped[0]} as {grouped[0].replace(',', '_')}.")
    items, position = [], 0
    while position < len(text):
        match = _ITEM.match(text, position)
        if not match:
            raise InputError(f"A quote or a bracket is out of place in {shorten(text[position:])}.")
        if not match[1]:
            raise InputError("A value is missing before a comma.")
        if match[1][0] not in "\"'" and any(match[1].count(a) > match[1].count(b) for a, b in ("()", "{}")):
            raise InputError(f"A bracket is open in {shorten(match[1])}. Quote a value that holds a comma.")
        items.append(_item(match[1]))
        position = match.end()
    return items


def _item(text: str) -> Any:
    if text[0] in "\"'":
        return text[1:-1]
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"[-+]?[\d.][\d.\s*/+-]*[\s*/+-][\d.]+", text) and _number(text) is None:
        raise InputError(f"{text} is not a number. Separate values with commas, or quote it if it is text.")
    number = _number(text)
    if number is None:
        return text
    return int(number) if _is_whole(text, number) else float(number)


def _number(text: str) -> Fraction | None:
    if len(text) > _LONGEST_NUMBER:
        return None
    if re.fullmatch(r"0[xX][\da-fA-F]+", text):
        return Fraction(int(text, 16))
    if power := _POWER.fullmatch(text):
        base, exponent = int(power[1] or 2), int(power[2] or power[3])
        number = Fraction(base ** min(exponent, 1100))
    elif _DECIMAL.fullmatch(text):
        number = Fraction(text)
    else:
        return None
    if abs(number) > 1e300:
        raise InputError(f"{text} is too large.")
    return number


def _is_whole(text: str, number: Fraction) -> bool:
    """``1e6`` and ``1.5e6`` are integers, and ``1.0`` is a float."""
    has_exponent = "e" in text.lower()
    return number.denominator == 1 and (abs(number) < 2**63 if has_exponent else "." not in text)


def _range(name: str, text: str) -> range | list[float]:
    parts = [part.strip() for part in text.split(":")]
    numbers = [number for part in parts if (number := _number(part)) is not None]
    if len(parts) > 3 or len(numbers) != len(parts):
        raise InputError("A range needs the form [start:stop] or [start:stop:step], with numbers.")
    start, stop, step = (*numbers, Fraction(1))[:3]
    if step == 0:
        raise InputError("The step is 0.")
    count = (stop - start) // step + 1
    if count < 1:
        raise InputError(f"The range is empty: steps of {float(step):g} lead away from {parts[1]}.")
    check_count(name, count)
    if all(map(_is_whole, parts, numbers)):
        if max(abs(start), abs(stop)) >= 2**63:
            raise InputError("The values do not fit 64 bits.")
        return range(int(start), int(start + count * step), int(step))
    # Whole multiples of a common unit, so that 0.1 + 0.2 gives 0.3.
    scale = math.lcm(start.denominator, step.denominator)
    first, stride = int(start * scale), int(step * scale)
    return [(first + index * stride) / scale for index in range(count)]
