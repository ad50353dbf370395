"""Sweeps that a panel's controls start, in the background. The latest request wins."""

import contextlib
from collections import deque
from typing import TYPE_CHECKING

from nbbench._benchmark.run import Run
from nbbench._notebook.panel.background import Errand
from nbbench._notebook.panel.idle_interrupt import Sentinel

if TYPE_CHECKING:
    from nbbench._notebook.panel.panel import Panel

_POLL_S = 0.03
# Waiting lets the next sweep have the warm worker. Only a user's hook can take this long.
_CLOSE_PATIENCE_S = 5.0


class Explorer:
    """Its public methods return at once, as a widget's callback must. One thread then does the work."""

    def __init__(self, panel: "Panel") -> None:
        self._panel = panel
        self._errand = Errand(self._work, panel.fail)
        # At most one sweep waits: whether it is to measure finished states again.
        self._waiting: deque[bool] = deque(maxlen=1)
        self._run: Run | None = None
        self._is_stopped = self._is_closed = self._needs_drawing = False

    def measure(self, again: bool = False) -> None:
        """Measure the chosen states that are missing, in place of any sweep under way."""
        self._is_stopped = False
        self._waiting.append(again)
        self._errand.request()

    def measure_again(self) -> None:
        """Measure all the chosen states."""
        self.measure(again=True)

    def redraw(self) -> None:
        """Draw the same rows another way."""
        self._needs_drawing = True
        self._errand.request()

    def stop(self) -> None:
        """End the sweep under way, and drop one that waits."""
        self._is_stopped = True
        if self._run is not None:
            self._run.stop()

    def wait(self) -> None:
        """Return when all that was asked for is measured and drawn."""
        self._errand.wait()

    def close(self) -> None:
        """Stop, and draw no more."""
        self._is_closed = True
        self.stop()
        self.wait()
        if self._run is not None:
            self._run.wait(_CLOSE_PATIENCE_S)

    def _work(self) -> None:
        if self._waiting or (self._run and not self._run.finished):
            with contextlib.closing(Sentinel()) as sentinel:
                while self._step(sentinel):
                    pass
        if self._needs_drawing and not self._is_closed:
            self._needs_drawing = False
            self._panel.finish()

    def _step(self, sentinel: Sentinel) -> bool:
        """Follow the sweep for a moment. Return whether there is more to follow."""
        panel = self._panel
        if self._waiting:
            again = self._waiting.pop()
            self._run = panel.bench._start(panel.controls.view().axes or {}, [panel.news], again)
            self._needs_drawing = False
            panel.begin(self._run)
        assert self._run is not None
        if sentinel.heard_interrupt() or self._is_stopped:
            self.stop()
        if self._run.wait(_POLL_S):
            self._needs_drawing = True
            return bool(self._waiting)
        if not self._waiting and not self._is_closed:
            if self._needs_drawing:
                self._needs_drawing = False
                panel.draw()
            panel.tick()
        return not self._is_closed
