"""When to draw while a sweep runs."""

import contextlib
import time
from collections.abc import Iterator

from nbbench._notebook.progress import ProgressBar

# A sweep that ends within this time is drawn only once.
_FIRST_DRAWING_S = 0.7
# Drawing holds the GIL that the sweep needs, so it rests this many times as long as it works.
_REST_FACTOR = 5


class Pace:
    """Follows one sweep, whose progress is to be shown every `interval` seconds."""

    def __init__(self, progress: ProgressBar, interval: float) -> None:
        self.progress = progress
        self._interval = interval
        self._states_drawn = 0
        self._next_progress = 0.0
        self._next_drawing = time.monotonic() + _FIRST_DRAWING_S

    def is_progress_due(self) -> bool:
        if self.progress.sweep.finished or time.monotonic() < self._next_progress:
            return False
        self._next_progress = time.monotonic() + self._interval
        return True

    def is_drawing_due(self) -> bool:
        left = self.progress.seconds_left
        if left is not None and left < _FIRST_DRAWING_S / 2:
            return False
        return time.monotonic() >= self._next_drawing and self.progress.sweep.done > self._states_drawn

    @contextlib.contextmanager
    def drawing(self) -> Iterator[None]:
        """Note that the rows so far are drawn within, and how long that takes."""
        started, self._states_drawn = time.monotonic(), self.progress.sweep.done
        yield
        ended = time.monotonic()
        self._next_drawing = ended + _REST_FACTOR * (ended - started)
