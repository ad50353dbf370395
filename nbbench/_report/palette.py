"""Colours and markers. Each variant keeps its own in every plot and table."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

PAPER = "#ffffff"
INK = "#1f2430"
MUTED = "#667085"
GRID = "#e9ecf1"
RULE = "#c5cbd6"
ALARM = "#c62828"
CAUTION = "#a15c00"

# Okabe and Ito's colour-blind-safe set, with Tol's wine and olive for its black and its pale yellow.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#882255", "#999933")
# Seven markers against eight colours: 56 series pass before a pair repeats.
_MARKERS = "osD^vPh"


class Look(NamedTuple):
    """How one series is drawn."""

    colour: str
    marker: str


def looks(names: Iterable[str], order: Sequence[str] = ()) -> dict[str, Look]:
    """Give each name its look. Those in `order` take theirs first, whether they are present or not."""
    present = dict.fromkeys(names)
    return {
        name: Look(_COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)])
        for index, name in enumerate(dict.fromkeys([*order, *present]))
        if name in present
    }
