"""The buttons that stop and resume a search. All else stands in its static output."""

from IPython.display import display

from nbbench._benchmark.controller import Controller
from nbbench._notebook.following import StaticFollower
from nbbench._notebook.panel.sweeper import Sweeper
from nbbench._notebook.panel.toolbar import Toolbar
from nbbench._notebook.panel.widgets import Widgets, error_text, view_of
from nbbench._notebook.progress import ProgressBar
from nbbench._notebook.static import StaticOutput
from nbbench._notebook.style import OUTPUT_STYLE, WIDGET_STYLE


class SearchPanel:
    """It closes once the search is complete."""

    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self.static = StaticOutput(controller, follows_widget=True)
        self._follower: StaticFollower | None = None
        self._widgets = widgets = Widgets()
        self._sweeper = Sweeper(self, axes=dict)
        self._toolbar = Toolbar(widgets, stop=self._sweeper.stop, resume=self._sweeper.measure)
        style = widgets.make("HTML", value=f"<style>{OUTPUT_STYLE}{WIDGET_STYLE}</style>")
        children = [style, self._toolbar.widget, self._toolbar.messages]
        self._widget = widgets.make("VBox", "nbbench nbbench-panel nb-bare", children=children)

    def open(self) -> None:
        display(view_of(self._widget), raw=True)
        self.static.open()

    def close(self) -> None:
        self._sweeper.close()
        self._widgets.close(self._widget)

    def begin(self, progress: ProgressBar, *, is_blocking: bool) -> None:
        self._follower = StaticFollower(self.controller, self.static, progress.sweep)
        self._toolbar.set_state(running=True, blocking=is_blocking)

    def tick(self) -> None:
        if self._follower:
            self._follower.tick()

    def draw(self) -> None:
        if self._follower:
            self._follower.draw()

    def finish(self) -> None:
        assert self._follower
        self.draw()
        sweep = self._follower.sweep
        if sweep.error and sweep.in_background:
            self.fail(sweep.error)
        elif sweep.interrupted:
            self._toolbar.set_state(running=False, incomplete=True)
        else:
            self._widgets.close(self._widget)

    def prepare_drawing(self) -> None:
        """Do nothing, since no control waits for the next drawing."""

    def catch_up(self) -> None:
        """Do nothing: after ``run()`` in another cell, Resume only draws."""

    def fail(self, error: BaseException) -> None:
        self._toolbar.say([("bad", error_text(error))])
        self._toolbar.set_state(running=False, incomplete=True)
