"""Which axes are sizes. A size sets how much work there is, where other axes set how it is done.

The fastest of several sizes is merely the smallest, so nothing picks a winner across them.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from nbbench._model.axes import Values, are_numbers, is_integer
from nbbench._model.program import KernelSource, python_name
from nbbench._model.space import Space

_SIZE_NAME = re.compile(r"[nmk]|(n|num)_\w+|\w*(elements|length|count|bytes)|size|len|rows|cols|width|height")
# No block, tile or unroll factor is this large.
_SMALLEST_SIZE = 8192
# Inputs that are padded to a multiple of a tile grow by less than this factor.
_MOST_PADDING = 1.5


class Workload(NamedTuple):
    """How much there is to do in one state."""

    inputs: int
    # The inputs' elements or the outputs', whichever are more. Fewer outputs may be partial results.
    elements: int
    # As ``throughput`` gives them. Its bytes are left out, since they may count partial results too.
    items: float | None
    flops: float | None

    def is_unlike(self, other: "Workload") -> bool:
        """Tell whether the two are plainly different tasks, whose times say nothing about each other."""
        return _differ_by_more_than_padding({self, other}) or self.is_stated_unlike(other)

    def is_stated_unlike(self, other: "Workload") -> bool:
        return any(a and b and a != b for a, b in [(self.items, other.items), (self.flops, other.flops)])


def declared_sizes(state: Values, kernels: Iterable[KernelSource]) -> list[str]:
    """Name the sizes that the source shows: ``n``, or else the integer axes that a kernel takes."""
    if "n" in state:
        return ["n"]
    taken = {python_name(parameter.name) for kernel in kernels for parameter in kernel.parameters}
    return [name for name, value in state.items() if name in taken and is_integer(value)]


def measured_sizes(
    space: Space,
    declared: Sequence[str],
    tuning_axes: Collection[str],
    workloads: Sequence[tuple[Values, Workload]],
) -> dict[str, bool]:
    """Tell whether each axis is a size, by whether it changes the workload.

    An axis is left out until the measured states show either.
    """
    known = dict.fromkeys(declared, True)
    for name in space.names:
        if name in known:
            continue
        # An axis moves with those that it is zipped to, unless they are sizes already.
        moving = [other for other in space.group(name) if not known.get(other)]
        comparable = _along(name, [other for other in space.names if other not in moving], workloads)
        if not comparable:
            continue
        if declared and name in tuning_axes:
            known[name] = any(map(_differ_by_more_than_padding, comparable))
        else:
            known[name] = any(len(line) > 1 for line in comparable)
    # Some axes never change alone, as under --where. They answer for the work that no known size explains.
    for name in sorted(space.names, key=lambda name: name in tuning_axes):
        sizes = [other for other in known if known[other]]
        if name not in known and any(len(line) > 1 for line in _along(name, sizes, workloads)):
            known[name] = True
    return known


def _along(
    name: str, held: Sequence[str], workloads: Sequence[tuple[Values, Workload]]
) -> list[set[Workload]]:
    """Collect the workloads of each set of states in which `name` varies while the `held` axes do not."""
    lines: dict[tuple[Any, ...], dict[Any, Workload]] = defaultdict(dict)
    for state, workload in workloads:
        lines[tuple(state[other] for other in held)][state[name]] = workload
    return [set(line.values()) for line in lines.values() if len(line) > 1]


def _differ_by_more_than_padding(workloads: set[Workload]) -> bool:
    inputs = [workload.inputs for workload in workloads]
    return max(inputs) > _MOST_PADDING * min(inputs)


def size_axes(axes: Mapping[str, Sequence[Any]], known: Mapping[str, bool]) -> list[str]:
    """Name the sizes among `axes`. Where nothing is `known`, as in a file, names and values decide."""
    return [name for name, values in axes.items() if known.get(name, _looks_like_size(name, values))]


def _looks_like_size(name: str, values: Sequence[Any]) -> bool:
    return are_numbers(values) and (bool(_SIZE_NAME.fullmatch(name.lower())) or max(values) >= _SMALLEST_SIZE)
