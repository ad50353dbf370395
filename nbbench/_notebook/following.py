"""Keep a static output up to date while a sweep runs."""

from nbbench._benchmark.controller import Controller
from nbbench._benchmark.sweep import Sweep
from nbbench._notebook.pace import Pace
from nbbench._notebook.progress import ProgressBar
from nbbench._notebook.static import StaticOutput, unfinished
from nbbench._notebook.view import everything

PROGRESS_INTERVAL_S = 0.5


class StaticFollower:
    def __init__(self, controller: Controller, output: StaticOutput, sweep: Sweep) -> None:
        self.sweep = sweep
        self._controller = controller
        self._output = output
        self._pace = Pace(ProgressBar(sweep), PROGRESS_INTERVAL_S)

    def tick(self) -> None:
        """Bring the progress bar up to date, and now and then the plot and the table."""
        if self._pace.is_progress_due():
            if self._pace.is_drawing_due():
                self.draw()
            self._output.show_progress(self._pace.progress.html(), self._pace.progress.words())

    def draw(self) -> None:
        with self._pace.drawing():
            rendering = everything(self._controller)
            self._output.show(rendering, unfinished(rendering))
