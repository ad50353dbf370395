"""A figure that shows itself on a light or a dark page, and knows what lies under the pointer."""

import base64
import html
import itertools
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from nbbench._report.palette import INK, PAPER
from nbbench._report.plots.png import to_png

WIDTH = 7.2
FONT_SIZE = 8.5
# Users' names are never mathtext or TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_DPI = 155
_CSS_PIXELS_PER_INCH = 110
# In a narrow window, the text would shrink below 9 pixels. The plot scrolls instead.
_LEAST_CSS_PIXELS_PER_INCH = 77
_POINT_RADIUS = 0.05
_LEAST_POINT_RADIUS = 0.015
_MOST_SPOTS = 2000
_MOST_TEXTS_IN_SPOT = 6


class Spot(NamedTuple):
    """A box in a panel's own coordinates, or a point if it has no size, and the text for hovering over it."""

    text: str
    x: float
    y: float
    width: float = 0.0
    height: float = 0.0


class Picture(NamedTuple):
    """A rendered card: its pixels, and HTML that holds them together with the texts for hovering."""

    png: bytes
    html: str
    css_width: int
    # Each panel's numbers of x and y ticks, from which the next plot's can be guessed.
    tick_counts: list[tuple[int, int]]


class Card(Figure):
    """It needs no pyplot. In a notebook it has no background, and in a saved file a white one."""

    def __init__(self, height: float) -> None:
        super().__init__(figsize=(WIDTH, height), dpi=_DPI, facecolor=PAPER)
        self.set_layout_engine("none")
        self.spots: dict[Axes, list[Spot]] = {}
        # Then a dark page must not brighten it, which would merge the brightest colours.
        self.has_colour_scale = False

    def write(self, left: float, top: float, text: str, **style: Any) -> None:
        """Put `text` at a distance in inches from the top left corner."""
        if text:
            style = {"color": INK, "size": FONT_SIZE, **LITERAL, **style}
            self.text(left / WIDTH, 1 - top / self.get_figheight(), text, **style)

    def picture(self) -> Picture:
        """Render it. All styles stand in the elements, since an untrusted notebook keeps only those."""
        png, inches = to_png(self), self.get_figwidth()
        width, height = (round(side * _CSS_PIXELS_PER_INCH) for side in self.get_size_inches())
        image = (
            f'<img width="{width}" height="{height}" style="display:block;width:100%;height:auto;margin:0" '
            f'alt="Plot of the results" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        )
        size = f"max-width:{width}px;min-width:{round(inches * _LEAST_CSS_PIXELS_PER_INCH)}px"
        frame = f'<div style="position:relative;{size}">{image}{self._spots_html()}</div>'
        ticks = [(_tick_count(panel.xaxis), _tick_count(panel.yaxis)) for panel in self.spots]
        classes = "nb-plot nb-exact" if self.has_colour_scale else "nb-plot"
        return Picture(png, f'<div class="{classes}" style="overflow-x:auto">{frame}</div>', width, ticks)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return to_png(self), {"width": round(self.get_figwidth() * _CSS_PIXELS_PER_INCH)}

    def _repr_html_(self) -> str:
        return self.picture().html

    def _spots_html(self) -> str:
        if sum(map(len, self.spots.values())) > _MOST_SPOTS:
            return ""
        text_by_box = {box: text for panel in self.axes for box, text in self._boxes(panel)}
        return "".join(
            f'<span title="{html.escape(text)}" '
            f'style="position:absolute;left:{left}%;top:{top}%;width:{width}%;height:{height}%"></span>'
            for (left, top, width, height), text in text_by_box.items()
        )

    def _boxes(self, panel: Axes) -> list[tuple[tuple[float, ...], str]]:
        """Place the spots only now, since the user may have changed a panel's limits."""
        spots = self.spots.get(panel)
        if not spots:
            return []
        places = np.array([spot[1:] for spot in spots], dtype=float)
        corners = [panel.transData.transform(each) for each in (places[:, :2], places[:, :2] + places[:, 2:])]
        low, high = np.minimum(*corners), np.maximum(*corners)
        is_visible = ((high >= panel.bbox.min) & (low <= panel.bbox.max)).all(axis=1)
        is_point, texts = places[:, 2] == 0, [spot.text for spot in spots]
        radii, texts_of_points = _apart(low[is_point], list(itertools.compress(texts, is_point)), self.dpi)
        low[is_point] -= radii[:, None]
        high[is_point] += radii[:, None]
        for place, text in zip(np.flatnonzero(is_point), texts_of_points, strict=True):
            texts[place] = text
        low, high = (100 * each / self.bbox.size for each in (low, high))
        boxes = np.column_stack([low[:, 0], 100 - high[:, 1], high - low]).round(2).tolist()
        return [(tuple(box), text) for box, text, ok in zip(boxes, texts, is_visible, strict=True) if ok]


def _apart(centres: np.ndarray, texts: list[str], dpi: float) -> tuple[np.ndarray, list[str]]:
    """Give each point a radius that covers no other. Where that is too small, it tells of those too."""
    distances = np.abs(centres[:, None] - centres).max(axis=2)
    nearest = np.where(np.eye(len(centres), dtype=bool), np.inf, distances).min(axis=1, initial=np.inf)
    radii = np.clip(nearest / 2, _LEAST_POINT_RADIUS * dpi, _POINT_RADIUS * dpi)
    joined = list(texts)
    for place in np.flatnonzero(nearest < 2 * radii):
        overlapping = np.flatnonzero(distances[place] < 2 * radii[place])
        joined[place] = _joined(
            [texts[each] for each in sorted(overlapping, key=distances[place].__getitem__)]
        )
    return radii, joined


def _tick_count(axis: Axis) -> int:
    return len(axis.get_majorticklocs()) if axis.get_visible() else 0


def _joined(texts: list[str]) -> str:
    more = len(texts) - _MOST_TEXTS_IN_SPOT
    return "\n\n".join([*texts[:_MOST_TEXTS_IN_SPOT], f"and {more} more"] if more > 0 else texts)
