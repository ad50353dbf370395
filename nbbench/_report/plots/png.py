"""From a figure to pixels, quickly enough to follow a slider."""

import io
import math
import threading
import warnings
import zlib
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from PIL import Image

# In pixels. A glyph may reach a little past the box of its text.
_PADDING = 6
_renderer_lock = threading.Lock()


def to_png(figure: Figure) -> bytes:
    """Render `figure` without its background."""
    # A name in a script that the font lacks would warn from the drawing thread, into some other cell.
    warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from", module=__name__)
    size, file = (round(figure.bbox.width), int(figure.bbox.height)), io.BytesIO()
    with _renderer_lock:
        renderer, had_background = _renderer(*size, figure.dpi), figure.get_frameon()
        renderer.clear()
        figure.set_frameon(False)
        try:
            figure.draw(renderer)
        finally:
            figure.set_frameon(had_background)
        # Compressing is a large part of the time, and runs of equal pixels are most of what it can gain.
        Image.frombuffer("RGBA", size, renderer.buffer_rgba()).save(file, "png", compress_type=zlib.Z_RLE)
    return file.getvalue()


class _Renderer(RendererAgg):
    """Pastes a text that it has drawn before. Text is the slowest part of a plot, and seldom changes."""

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if angle or ismath:
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)  # type: ignore[no-untyped-call]
            return
        pixels, descent = _text_image(s, prop.copy(), tuple(gc.get_rgb()), self.dpi)
        # Here y counts down from the top, but for an image it counts up.
        self.draw_image(gc, round(x) - _PADDING, round(self.height - y) - descent - _PADDING, pixels)


@lru_cache(maxsize=2)
def _renderer(width: int, height: int, dpi: float) -> Any:
    """Keep a renderer, since matplotlib remembers the sizes of texts only for as long as that lives."""
    return _Renderer(width, height, dpi)  # type: ignore[no-untyped-call]


@lru_cache(maxsize=256)
def _text_image(text: str, font: Any, colour: tuple[float, ...], dpi: float) -> tuple[Any, int]:
    """Return the pixels of a text, from the bottom up, and how far it reaches below its baseline."""
    make: Any = RendererAgg
    width, height, descent = map(math.ceil, make(1, 1, dpi).get_text_width_height_descent(text, font, False))
    renderer = make(width + 2 * _PADDING, height + 2 * _PADDING, dpi)
    context = renderer.new_gc()
    context.set_foreground(colour)
    renderer.draw_text(context, _PADDING, _PADDING + height - descent, text, font, 0)
    return np.array(renderer.buffer_rgba())[::-1].copy(), descent
