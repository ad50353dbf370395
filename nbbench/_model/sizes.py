"""Which axes are sizes. A size sets how much work there is, where other axes set how it is done.

The fastest of several sizes is merely the smallest, so nothing picks a winner across them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nbbench._model.axes import Values, are_numbers, is_integer
from nbbench._model.program import KernelSource, python_name
from nbbench._model.space import Space

_SIZE_NAME = re.compile(r"[nmk]|(n|num)_\w+|\w*(elements|length|count|bytes)|size|len|rows|cols|width|height")
# No block, tile or unroll factor is this large.
_SMALLEST_SIZE = 8192


def declared_sizes(state: Values, kernels: Iterable[KernelSource]) -> list[str]:
    """Name the sizes that the source shows: ``n``, or else the integer axes that a kernel takes."""
    if "n" in state:
        return ["n"]
    taken = {python_name(parameter.name) for kernel in kernels for parameter in kernel.parameters}
    return [name for name, value in state.items() if name in taken and is_integer(value)]


def measured_sizes(
    space: Space, declared: Sequence[str], input_lengths: Sequence[tuple[Values, int]]
) -> dict[str, bool]:
    """Tell whether each axis is a size, by whether it changes the number of input elements.

    An axis is left out until two of its values have been measured with all else equal.
    """
    known = dict.fromkeys(declared, True)
    for name in space.names:
        if name in known:
            continue
        # An axis moves with those that it is zipped to, unless they are sizes already.
        moving = [other for other in space.group(name) if not known.get(other)]
        lengths_by_rest: dict[tuple[Any, ...], dict[Any, int]] = defaultdict(dict)
        for state, length in input_lengths:
            rest = tuple(value for other, value in state.items() if other not in moving)
            lengths_by_rest[rest][state[name]] = length
        comparable = [lengths for lengths in lengths_by_rest.values() if len(lengths) > 1]
        if comparable:
            known[name] = any(len(set(lengths.values())) > 1 for lengths in comparable)
    return known


def size_axes(axes: Mapping[str, Sequence[Any]], known: Mapping[str, bool]) -> list[str]:
    """Name the sizes among `axes`. Where nothing is `known`, as in a file, names and values decide."""
    return [name for name, values in axes.items() if known.get(name, _looks_like_size(name, values))]


def _looks_like_size(name: str, values: Sequence[Any]) -> bool:
    return are_numbers(values) and (bool(_SIZE_NAME.fullmatch(name.lower())) or max(values) >= _SMALLEST_SIZE)
