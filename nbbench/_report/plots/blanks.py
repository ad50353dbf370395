"""Cards with empty panels. Making those is half the work of a plot, so one can be made while nobody waits."""

from collections import deque
from collections.abc import Sequence
from functools import cache

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from nbbench._report.palette import INK, RULE
from nbbench._report.plots.card import FONT_SIZE, WIDTH, Card

# A deque, since any thread may take the card.
_spare: deque[Card] = deque(maxlen=1)


def blank_card(height: float, panels: int) -> Card:
    """Return a card with so many panels, which have no places yet."""
    try:
        card = _spare.pop()
    except IndexError:
        card = Card(height)
    card.set_size_inches(WIDTH, height)
    for panel in card.axes[panels:]:
        panel.remove()
    while len(card.axes) < panels:
        _add_panel(card)
    return card


def prepare_card(tick_counts: Sequence[tuple[int, int]]) -> None:
    """Have a card ready for the next plot, with a panel for each pair of counts of x and y ticks."""
    if not _spare:
        _load_fonts_and_encoder()
        card = Card(1)
        for x_ticks, y_ticks in tick_counts:
            panel = _add_panel(card)
            panel.xaxis.get_major_ticks(x_ticks)
            panel.yaxis.get_major_ticks(y_ticks)
        _spare.append(card)


@cache
def _load_fonts_and_encoder() -> None:
    card = Card(0.3)
    card.write(0, 0, "0")
    card.write(0, 0, "0", weight="bold")
    card.picture()


def _add_panel(card: Card) -> Axes:
    panel = card.add_axes((0, 0, 1, 1))
    panel.patch.set_visible(False)
    for side, spine in panel.spines.items():
        spine.set_visible(side == "bottom")
    panel.spines["bottom"].set_color(RULE)
    panel.tick_params(
        bottom=False, left=False, gridOn=False, length=0, pad=5, labelsize=FONT_SIZE, labelcolor=INK
    )
    panel.set_autoscale_on(False)
    # Fixed positions spare matplotlib from measuring every tick label to place titles that are empty.
    panel.set_title("", y=1)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_minor_locator(NullLocator())
        axis.set_label_coords(0, 0)
    return panel
