"""One thing that an explanation has to say."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from nbbench._model.trace import Line, MemoryFault

# A fault comes before all else, since the time of a wrong kernel does not matter.
_FAULT_COST = 2.0


class Advice(NamedTuple):
    """`cost` orders the findings. It is a guess at the share of the time that mending this would save."""

    kind: str
    line: Line | None
    factor: float
    text: str
    cost: float


def advice_from_faults(faults: Iterable[tuple[str, MemoryFault]]) -> list[tuple[str, Advice]]:
    """Give each kind of fault once for each kernel and line."""
    found: dict[tuple[str, str, Line | None], tuple[str, Advice]] = {}
    for kernel, (kind, severity, line, text, _) in faults:
        cost = _FAULT_COST + (severity != "doubt")
        found.setdefault((kernel, kind, line), (kernel, Advice(kind, line, math.nan, text, cost)))
    return list(found.values())
