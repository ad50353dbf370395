"""Lambdas that are made in a loop all see its last value, and so would time one thing under several names."""

import inspect
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from nbbench._model.errors import InputError
from nbbench._worker.arrays.reachable import is_from_library, used_by

if TYPE_CHECKING:
    from nbbench._worker.plan import Variant


class _Declared(NamedTuple):
    name: str
    function: Any
    values: dict[str, Any]


class LateBinding:
    """Remembers what each variant's function would have seen when it was declared."""

    def __init__(self) -> None:
        self._declared: list[_Declared] = []

    def add(self, name: str, function: Callable[[], Any]) -> None:
        if inspect.isfunction(function):
            self._declared.append(_Declared(name, function, _outer_values(function)))

    def check(self) -> None:
        """After the set-up, refuse two variants that differed only in a variable which they share."""
        declared, self._declared = self._declared, []
        for first, second in itertools.combinations(declared, 2):
            if _are_twins(first.function, second.function):
                for variable in _differing(first.values, second.values):
                    raise InputError(
                        f"{first.name} and {second.name} would run the same code, since both read {variable} "
                        f"when they are called. Give each its own value: lambda {variable}={variable}: ..."
                    )


def note_twins(variants: "list[Variant]") -> None:
    """Point out the lambdas of one loop that run the same, in whichever way that came about."""
    functions = [each for each in variants if inspect.isfunction(each.given)]
    for place, later in enumerate(functions):
        if first := next((each for each in functions[:place] if _run_the_same(each, later)), None):
            later.result.note(
                "twin",
                f"It runs exactly what {first.name} does. If not meant, give each lambda its own values.",
            )


def _run_the_same(first: "Variant", second: "Variant") -> bool:
    if first.given is second.given or first.given.__code__ is not second.given.__code__:
        return False
    digests = [each.launched and each.launched.digest for each in (first, second)]
    if all(digests):
        return digests[0] == digests[1]
    # Equal defaults were given on purpose.
    return _are_twins(first.given, second.given) and not first.given.__defaults__


def _are_twins(first: Any, second: Any) -> bool:
    if first.__code__ is not second.__code__:
        return False
    return not (
        _differing(_defaults(first), _defaults(second))
        or _differing(_outer_values(first), _outer_values(second))
    )


def _defaults(function: Any) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}


def _outer_values(function: Any) -> dict[str, Any]:
    """List the variables that a function reads, also through the user's helpers."""
    found: dict[str, Any] = {}
    functions = [function]
    for each in functions:
        for name, value in used_by(each):
            if name:
                found.setdefault(name, value)
            if inspect.isfunction(value) and value not in functions and not is_from_library(value):
                functions.append(value)
    return found


def _differing(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    return [name for name in first if name in second and first[name] is not second[name]]
