"""One thing that an explanation has to say."""

from typing import NamedTuple

from nbbench._model.trace import Line

# A fault comes before all else, since the time of a wrong kernel does not matter.
FAULT_COST = 2.0


class Advice(NamedTuple):
    """`cost` orders the findings. It is a guess at the share of the time that mending this would save."""

    kind: str
    line: Line | None
    factor: float
    text: str
    cost: float
