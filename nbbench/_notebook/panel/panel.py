"""The live output of a benchmark: its widgets, and what is drawn in them when."""

import time

import pandas as pd
from IPython.display import display

from nbbench._benchmark.controller import Controller
from nbbench._benchmark.sweep import Sweep
from nbbench._model.errors import NbbenchError
from nbbench._model.space import Space
from nbbench._model.text import counted
from nbbench._notebook.panel.controls import Controls
from nbbench._notebook.panel.export import Export
from nbbench._notebook.panel.sweeper import Sweeper
from nbbench._notebook.panel.tabs import Tabs
from nbbench._notebook.panel.toolbar import Toolbar
from nbbench._notebook.panel.widgets import Widgets, set_visible
from nbbench._notebook.progress import ProgressBar
from nbbench._notebook.static import StaticOutput, change_html, header_html, notes_html, text_html
from nbbench._notebook.style import OUTPUT_STYLE, WIDGET_STYLE, hide_static_output
from nbbench._notebook.view import Rendering, render
from nbbench._report.markup import tag

_PROGRESS_INTERVAL_S = 0.1
# A sweep that ends within this time is drawn only once.
_FIRST_DRAWING_S = 0.7
# Drawing holds the GIL that the sweep needs, so it rests this many times as long as it works.
_REST_FACTOR = 5
_EXCERPT_LINES = 8
_EXCERPT_CHARACTERS = 2000


class Panel:
    """Shows one benchmark. The cell's thread drives it while the cell runs, and its sweeper afterwards."""

    def __init__(self, controller: Controller, space: Space) -> None:
        self.controller = controller
        self._widgets = widgets = Widgets()
        self._static = StaticOutput(controller, follows_widget=True)
        self._export = Export(controller.benchmark)
        self._progress: ProgressBar | None = None
        self._states_drawn = 0
        self._previous_by_revision: dict[str, pd.DataFrame | None] = {}
        self._next_progress = self._next_drawing = 0.0

        self.sweeper = sweeper = Sweeper(self)
        self.controls = Controls(widgets, space, sweeper.measure, sweeper.redraw)
        self._toolbar = Toolbar(
            widgets,
            stop=sweeper.stop,
            resume=sweeper.measure,
            again=sweeper.measure_again,
            export=self._write_csv,
        )
        style = OUTPUT_STYLE + WIDGET_STYLE + hide_static_output(self._static.marker)
        self._header = widgets.make("HTML")
        self._change = widgets.make("HTML")
        self._plot = widgets.make("Image", "nb-plot nb-hidden", format="png")
        self._printed = widgets.make("HTML")
        self._tabs = Tabs(widgets, controller)
        children = [
            widgets.make("HTML", value=f"<style>{style}</style>"),
            self._header,
            self.controls.widget,
            self._toolbar.widget,
            self._toolbar.messages,
            self._change,
            self._plot,
            self._printed,
            self._tabs.widget,
        ]
        self.widget = widgets.make("VBox", "nbbench nbbench-panel", children=children)

    def open(self) -> None:
        """Put the widgets in the current cell, then the output that stands in for them in a saved file."""
        view = {"model_id": self.widget.model_id, "version_major": 2, "version_minor": 0}
        display({"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}, raw=True)
        self._static.open()

    def close(self) -> None:
        """Stop measuring and free the widgets. The static output takes their place."""
        self.sweeper.close()
        self._widgets.close()

    def begin(self, sweep: Sweep) -> None:
        """Start to follow `sweep`."""
        self._progress, self._states_drawn = ProgressBar(sweep), 0
        blocking = not sweep.in_background
        self._next_progress, self._next_drawing = 0.0, time.monotonic() + _FIRST_DRAWING_S
        self.controls.enable(not blocking)
        self._toolbar.set_state(running=True, blocking=blocking)
        self._toolbar.say([])

    def tick(self) -> None:
        """Bring the progress bar up to date, and now and then the plot and the table."""
        progress, now = self._progress, time.monotonic()
        if progress is None or progress.sweep.finished or now < self._next_progress:
            return
        self._next_progress = now + _PROGRESS_INTERVAL_S
        self._header.value = header_html(self.controller) + notes_html(self.controller)
        self._toolbar.progress.value = progress.html()
        left = progress.seconds_left
        is_about_to_end = left is not None and left < _FIRST_DRAWING_S / 2
        if now >= self._next_drawing and progress.sweep.done > self._states_drawn and not is_about_to_end:
            self.draw()

    def draw(self, *, is_final: bool = False) -> Rendering:
        """Draw what the controls ask for."""
        started = time.monotonic()
        if self._progress:
            self._states_drawn = self._progress.sweep.done
        rendering = render(
            self.controller, self.controls.selection(), self._previous(), self.controls.variants
        )
        if rendering.png:
            self._plot.value = rendering.png
        set_visible(self._plot, bool(rendering.png))
        self._header.value = header_html(self.controller) + notes_html(self.controller)
        self._change.value = change_html(rendering.change)
        self._printed.value = _excerpt(self.controller.measurements.details.output)
        self._tabs.show(rendering, is_final=is_final)
        self.controls.offer(rendering)
        ended = time.monotonic()
        self._next_drawing = ended + _REST_FACTOR * (ended - started)
        return rendering

    def finish(self) -> None:
        """Draw for the last time until something changes, and free the controls."""
        rendering = self.draw(is_final=True)
        self._static.show(rendering)
        self.controls.enable(True)
        if self._progress is None:
            self._show_without_sweep(rendering)
            return
        sweep = self._progress.sweep
        # The cell itself reports how its own sweep ended.
        if sweep.in_background:
            messages = [("warn", warning) for warning in sweep.warnings]
            if sweep.error:
                messages.insert(0, ("bad", str(sweep.error)))
            self._toolbar.say(messages)
        self._toolbar.set_state(running=False, incomplete=sweep.done < sweep.total)
        self._toolbar.progress.value = self._progress.html()

    def fail(self, error: Exception) -> None:
        """Show why a control's request came to nothing."""
        self._toolbar.say([("bad", str(error) if isinstance(error, NbbenchError) else repr(error))])
        self._toolbar.set_state(running=False)

    def _previous(self) -> pd.DataFrame | None:
        """Read the journal once for each revision, not for each drawing."""
        revision = self.controller.measurements.revision.id
        if revision not in self._previous_by_revision:
            self._previous_by_revision = {revision: self.controller.previous_rows()}
        return self._previous_by_revision[revision]

    def _show_without_sweep(self, rendering: Rendering) -> None:
        space = self.controller.space
        total = len(space.with_values(self.controls.selection().axes or {}).states())
        done = len(rendering.rows.drop_duplicates(["benchmark", *space.names]))
        self._toolbar.set_state(running=False, incomplete=done < total)
        self._toolbar.progress.value = tag(
            "div", "nb-progress", f"{done:,} of {counted(total, 'state')} measured"
        )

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
