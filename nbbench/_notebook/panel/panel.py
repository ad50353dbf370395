"""The live output of a benchmark: its widgets, and what is drawn in them when."""

import contextlib
import time

from IPython.display import display

from nbbench._benchmark.controller import Controller
from nbbench._model.errors import NbbenchError
from nbbench._model.fuzzing import Findings
from nbbench._model.space import Space
from nbbench._notebook.pace import Pace
from nbbench._notebook.panel.controls import Controls
from nbbench._notebook.panel.export import Export
from nbbench._notebook.panel.sweeper import Sweeper
from nbbench._notebook.panel.tabs import Tabs
from nbbench._notebook.panel.toolbar import Toolbar
from nbbench._notebook.panel.widgets import Widgets, error_text, view_of
from nbbench._notebook.progress import FuzzingBar, ProgressBar
from nbbench._notebook.static import StaticOutput, edit_html, header_html, notes_html, text_html, unfinished
from nbbench._notebook.style import OUTPUT_STYLE, WIDGET_STYLE, hide_static_output
from nbbench._notebook.view import Rendering, covering_space
from nbbench._report.fuzzing import parts_of
from nbbench._report.markup import tag
from nbbench._report.plots.blanks import prepare_card
from nbbench._report.summary.document import to_html

_PROGRESS_INTERVAL_S = 0.1
_SENDING_S = 0.003
_USUAL_TICK_COUNTS = 9, 6
_EXCERPT_LINES = 8
_EXCERPT_CHARACTERS = 2000
_BEYOND_CONTROLS = "Some rows have other axis values than these controls started with. show() includes them."
_UNSAVED = (
    "Saving the notebook will miss what this panel shows now, since the page has been reloaded. "
    "To keep it, run the benchmark's show() in a cell."
)


class Panel:
    """Shows one benchmark. The cell's thread drives it while the cell runs, and its sweeper afterwards."""

    def __init__(self, controller: Controller, space: Space) -> None:
        self.controller = controller
        self._space = space
        self._widgets = widgets = Widgets()
        self.static = StaticOutput(controller, follows_widget=True)
        self._export = Export(controller.benchmark)
        self._pace: Pace | None = None
        self._rendering: Rendering | None = None
        self._version_drawn = 0
        self._findings: Findings | None = None

        self.sweeper = sweeper = Sweeper(self, axes=lambda: self.controls.selection().axes or {})
        self.controls = Controls(widgets, space, sweeper.measure, sweeper.redraw)
        self._toolbar = Toolbar(
            widgets,
            stop=sweeper.stop,
            resume=sweeper.measure,
            again=sweeper.measure_again,
            fuzz=sweeper.fuzz,
            export=self._write_csv,
        )
        style = OUTPUT_STYLE + WIDGET_STYLE + hide_static_output(self.static.marker)
        self._header = widgets.make("HTML")
        self._change = widgets.make("HTML")
        self._fuzzed = widgets.make("HTML")
        self._plot = widgets.make("HTML")
        self._unsaved = widgets.make("HTML")
        self._printed = widgets.make("HTML")
        self._tabs = Tabs(widgets, controller)
        children = [
            widgets.make("HTML", value=f"<style>{style}</style>"),
            self._header,
            self.controls.widget,
            self._toolbar.widget,
            self._toolbar.messages,
            self._unsaved,
            self._change,
            self._fuzzed,
            self._plot,
            self._printed,
            self._tabs.widget,
        ]
        self.widget = widgets.make("VBox", "nbbench nbbench-panel", children=children)

    def open(self) -> None:
        """Put the widgets in the current cell, then the output that stands in for them in a saved file."""
        display(view_of(self.widget), raw=True)
        self.static.open(f"{self.controller.name}: no rows yet.")

    def close(self) -> None:
        """Stop measuring and free the widgets. The static output takes their place."""
        self.sweeper.close()
        self._widgets.close(self.widget)

    def begin(self, progress: ProgressBar, *, is_blocking: bool) -> None:
        """Start to follow a sweep. One that `is_blocking` keeps the kernel from hearing the widgets."""
        self._pace = Pace(progress, _PROGRESS_INTERVAL_S)
        self.controls.enable(progress.sweep.in_background)
        self._toolbar.set_state(running=True, blocking=is_blocking)
        self._toolbar.say([])

    def tick(self) -> None:
        """Bring the progress bar up to date, and now and then the plot and the table."""
        if (pace := self._pace) and pace.is_progress_due():
            self._show_header()
            self._toolbar.progress.value = pace.progress.html()
            if pace.is_drawing_due():
                self.draw()

    def draw(self) -> Rendering:
        """Draw what the controls ask for, here and in the output that a saved notebook keeps."""
        with self._pace.drawing() if self._pace else contextlib.nullcontext():
            self._version_drawn = self.controller.measurements.version
            self._rendering = rendering = Rendering(
                self.controller, self.controls.selection(), self.controls.variants
            )
            self._plot.value = rendering.picture.html if rendering.picture else ""
            # The kernel's own thread needs the GIL to send the plot, and would get it only now and then.
            time.sleep(_SENDING_S)
            self._show_header()
            self._change.value = edit_html(rendering.edit)
            self._fuzzed.value = self.static.fuzzing = self._fuzzing_html(rendering)
            self._printed.value = _excerpt(rendering.printed)
            self._tabs.show(rendering)
            self.controls.offer(rendering)
            self.static.show(rendering, unfinished(rendering))
            self._unsaved.value = tag(
                "div", f"nb-line nb-warn nb-unsaved {self.static.latest_marker}", _UNSAVED
            )
        return rendering

    def finish(self) -> None:
        """Draw for the last time until something changes, and free the controls."""
        rendering = self.draw()
        self.controls.enable(True)
        self._toolbar.set_state(running=False, incomplete=rendering.missing > 0)
        if self._pace is None or not rendering.states:
            self._toolbar.progress.value = tag(
                "div", "nb-progress", rendering.count if rendering.states else "Nothing to measure"
            )
            return
        sweep = self._pace.progress.sweep
        # The cell itself reports how its own sweep ended.
        if sweep.in_background:
            messages = [("warn", warning) for warning in sweep.warnings]
            # A refusal stands in the table.
            if sweep.error and not rendering.measurements.refusal():
                messages.insert(0, ("bad", str(sweep.error)))
            self._toolbar.say(messages)
        self._toolbar.progress.value = self._pace.progress.html()

    def prepare_drawing(self) -> None:
        """Do a part of the next drawing now, guessing that it will be like the last."""
        picture = self._rendering.picture if self._rendering else None
        prepare_card(picture.tick_counts if picture else [_USUAL_TICK_COUNTS])

    def catch_up(self) -> None:
        """Draw again if a sweep that is not this panel's has changed the rows."""
        drawn, measurements = self._rendering, self.controller.measurements
        if drawn is None or self.sweeper.is_busy:
            return
        if (drawn.measurements, self._version_drawn) != (measurements, measurements.version):
            self._pace = None
            is_beyond = covering_space(self.controller) != self._space
            self._toolbar.say([("muted", _BEYOND_CONTROLS)] if is_beyond else [])
            self.sweeper.redraw()
            self.sweeper.wait()

    def fail(self, error: Exception) -> None:
        """Show why a control's request came to nothing."""
        self._toolbar.say([("bad", error_text(error))])
        self._toolbar.set_state(running=False)

    def _show_header(self) -> None:
        self._header.value = header_html(self.controller) + notes_html(self.controller, self._rendering)

    def _fuzzing_html(self, rendering: Rendering) -> str:
        """Show what the button has found, for as long as it holds. ``fuzz()`` has an output of its own."""
        if self._pace and isinstance(self._pace.progress, FuzzingBar):
            self._findings = self._pace.progress.campaign.findings
        findings = rendering.measurements.fuzzed
        return to_html(parts_of(findings)) if findings and findings is self._findings else ""

    def _write_csv(self) -> None:
        try:
            self._toolbar.say([("good", self._export.write())])
        except (NbbenchError, OSError) as error:
            self._toolbar.say([("bad", str(error))])


def _excerpt(output: str) -> str:
    start = "\n".join(output[:_EXCERPT_CHARACTERS].split("\n")[:_EXCERPT_LINES])
    return text_html(
        start if start.rstrip() == output.rstrip() else f"{start}\n… the Output tab has the rest"
    )
