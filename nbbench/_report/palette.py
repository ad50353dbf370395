"""Colours and markers. Each variant keeps its own in every plot and table."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

PAPER = "#ffffff"
# The kernel cannot know the page's theme. So plots have no background, and these read on white and on black.
INK = "#6f7887"
GRID = "#808896"
RULE = "#80889680"
ALARM = "#e5484d"
CAUTION = "#b86e00"

# Okabe and Ito's colour-blind-safe set, with Tol's purple and olive for its black and its pale yellow.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#aa4499", "#999933")
# Seven markers against eight colours: 56 series pass before a pair repeats.
_MARKERS = "osD^vPh"


class Look(NamedTuple):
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
