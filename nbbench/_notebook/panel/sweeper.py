"""Sweeps that a panel's controls start, in the background. The latest request wins."""

import contextlib
from collections.abc import Callable, Mapping
from enum import Enum, auto
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from nbbench._benchmark.fuzz.campaign import FUZZING_BUDGET, Campaign
from nbbench._benchmark.sweep import STOP_PATIENCE_S, Sweep
from nbbench._model.tuning import budget_of
from nbbench._notebook.panel.background import BackgroundTask, threads_reach_the_page
from nbbench._notebook.panel.idle_interrupt import IdleInterrupt
from nbbench._notebook.progress import FuzzingBar, ProgressBar

if TYPE_CHECKING:
    from nbbench._notebook.panel.panel import Panel
    from nbbench._notebook.panel.search_panel import SearchPanel

_POLL_S = 0.03


class _Request(Enum):
    MEASURE = auto()
    MEASURE_AGAIN = auto()
    FUZZ = auto()
    STOP = auto()
    REDRAW = auto()
    CLOSE = auto()


class Sweeper:
    """A widget's callback only queues a request. A `BackgroundTask` serves the queue."""

    def __init__(self, panel: "Panel | SearchPanel", axes: Callable[[], Mapping[str, Any]]) -> None:
        self._panel = panel
        self._axes = axes
        self._requests: SimpleQueue[_Request] = SimpleQueue()
        self._task = BackgroundTask(self._serve, panel.fail)
        self._sweep: Sweep | None = None

    def measure(self) -> None:
        """Measure the chosen states that are missing, in place of any sweep under way."""
        self._put(_Request.MEASURE)

    def measure_again(self) -> None:
        """Measure all the chosen states."""
        self._put(_Request.MEASURE_AGAIN)

    def fuzz(self) -> None:
        self._put(_Request.FUZZ)

    def redraw(self) -> None:
        self._put(_Request.REDRAW)

    def stop(self) -> None:
        """End the sweep under way, and drop any that was asked for before now."""
        self._put(_Request.STOP)

    @property
    def is_busy(self) -> bool:
        """Whether anything that was asked for is still to be measured or drawn."""
        return self._task.is_busy

    def wait(self) -> None:
        """Return when all that was asked for is measured and drawn."""
        self._task.wait()

    def close(self) -> None:
        """Stop, and draw no more."""
        self._put(_Request.CLOSE)
        self.wait()
        if self._sweep:
            # Waiting lets the next sweep have the warm worker.
            self._sweep.wait(STOP_PATIENCE_S)

    def _put(self, request: _Request) -> None:
        self._requests.put(request)
        self._task.request()

    def _take_all(self) -> list[_Request]:
        return [self._requests.get() for _ in range(self._requests.qsize())]

    def _serve(self) -> None:
        requests = self._take_all()
        if not requests:
            return
        with contextlib.closing(IdleInterrupt()) as interrupt:
            while _Request.CLOSE not in requests:
                self._start_or_stop(requests)
                if self._sweep is None or self._sweep.wait(_POLL_S):
                    # A later request would draw anyway.
                    if self._requests.empty():
                        self._panel.finish()
                    if self._requests.empty():
                        self._panel.prepare_drawing()
                    return
                if _Request.REDRAW in requests:
                    self._panel.draw()
                self._panel.tick()
                if interrupt.heard_interrupt():
                    self.stop()
                requests = self._take_all()
        if self._sweep:
            self._sweep.stop()

    def _start_or_stop(self, requests: list[_Request]) -> None:
        orders = [request for request in requests if request is not _Request.REDRAW]
        if not orders:
            return
        if self._sweep:
            self._sweep.stop()
        if orders[-1] is _Request.STOP:
            return
        controller = self._panel.controller
        progress: ProgressBar
        if orders[-1] is _Request.FUZZ:
            progress = FuzzingBar(Campaign(controller, budget_of(FUZZING_BUDGET), in_background=True))
        else:
            again = orders[-1] is _Request.MEASURE_AGAIN
            progress = ProgressBar(controller.start(self._axes(), again=again, in_background=True))
        self._sweep = progress.sweep
        self._panel.begin(progress, is_blocking=not threads_reach_the_page())
