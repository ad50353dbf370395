"""One thing that an explanation has to say."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from nbbench._model.trace import Line, MemoryFault

# A fault comes before all else, since the time of a wrong kernel does not matter.
_FAULT_COST = 2.0
FEWER_REGISTERS = "fewer registers"


class Tried(NamedTuple):
    """A change that was compiled, checked, and timed in the same rounds as the present code."""

    # Its name, and how to make it.
    topic: str
    remedy: str
    kind: str
    kernel: str
    speedup: float
    has_helped: bool
    # What became of the result, as a clause.
    result: str


class Advice(NamedTuple):
    """`cost` orders the findings. It is a guess at the share of the time that mending this would save."""

    kind: str
    line: Line | None
    factor: float
    finding: str
    cost: float
    # What to do about it in CUDA, and the key by which another language or a trial replaces that.
    remedy: str = ""
    topic: str = ""

    @property
    def text(self) -> str:
        return f"{self.finding} {self.remedy}".rstrip()


def advice_from_faults(faults: Iterable[tuple[str, MemoryFault]]) -> list[tuple[str, Advice]]:
    """Give each kind of fault once for each kernel and line."""
    found: dict[tuple[str, str, Line | None], tuple[str, Advice]] = {}
    for kernel, (kind, severity, line, text, _) in faults:
        cost = _FAULT_COST + (severity != "doubt")
        found.setdefault((kernel, kind, line), (kernel, Advice(kind, line, math.nan, text, cost)))
    return list(found.values())
