"""The share of solutions that are right and more than p times as quick, against p."""

from collections.abc import Mapping, Sequence

from nbbench._report.palette import looks
from nbbench._report.plots.card import Card
from nbbench._report.plots.layout import Caption, new_card
from nbbench._report.plots.legend import REFERENCE_LINE, Style
from nbbench._report.plots.scales import value_scale


def draw(factors: Sequence[float], shares: Mapping[str, Sequence[float]]) -> Card:
    """Each of `shares` has a value for each factor."""
    styles: dict[str, Style] = {
        name: {"color": look.colour, "lw": 1.8} for name, look in looks(list(shares), list(shares)).items()
    }
    caption = Caption(
        "Right, and more than p times as quick", "Share of all solutions", [], is_emulated=False
    )
    card, [panel] = new_card(caption, [""], x_label="p", legend=list(styles.items()))
    value_scale(factors, "×", log=True).apply(panel, "x", grid=False)
    value_scale([0, 1], "%", log=False).apply(panel, "y")
    panel.axvline(1, **REFERENCE_LINE)
    for name, own in shares.items():
        panel.plot(factors, own, drawstyle="steps-post", **styles[name])
    return card
