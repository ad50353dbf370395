"""The tabs below the plot: the table, logs, generated code and earlier sources."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from nbbench._benchmark.controller import Controller
from nbbench._model.errors import NbbenchError
from nbbench._notebook.panel.background import BackgroundTask
from nbbench._notebook.panel.widgets import Chooser, Widgets, set_visible
from nbbench._notebook.static import text_html
from nbbench._notebook.view import Rendering
from nbbench._report.markup import tag
from nbbench._report.rows import state_label

_TITLES = ("Table", "Compiler log", "Output", "PTX", "SASS", "Source")
_MOST_STATES = 200


class Tabs:
    """Fills each tab but the table only while it is open, since disassembling takes about a second."""

    def __init__(self, widgets: Widgets, controller: Controller) -> None:
        self._controller = controller
        self._rows = pd.DataFrame()
        self._task = BackgroundTask(self._fill, self._show_error)
        self._kernel = Chooser(widgets, "Kernel", [("", None)], self._task.request)
        self._state = Chooser(widgets, "State", [("", {})], self._task.request)
        self._revision = Chooser(widgets, "Revision", [("current", None)], self._task.request)
        self._table = widgets.make("HTML")
        self._text = widgets.make("HTML")
        self._choosers = [self._kernel, self._state, self._revision]
        choices = widgets.make("HBox", "nb-row", children=[each.widget for each in self._choosers])
        # Only one tab is open at a time, so all but the table are views of the same widgets.
        page = widgets.make("VBox", children=[choices, self._text])
        self.widget = widgets.make("Tab", children=[self._table, *[page] * (len(_TITLES) - 1)])
        for index, title in enumerate(_TITLES):
            self.widget.set_title(index, title)
        self.widget.observe(self._on_open, "selected_index")

    def show(self, rendering: Rendering, *, is_final: bool) -> None:
        """Update the table, and after a sweep the open tab too."""
        self._rows = rendering.rows
        self._table.value = rendering.table
        if is_final and self.widget.selected_index:
            self._task.request()

    def _on_open(self, change: Any) -> None:
        self._offer([])
        self._text.value = _remark("Loading…")
        if change.new:
            self._task.request()

    def _fill(self) -> None:
        bench, details = self._controller.benchmark, self._controller.measurements.details
        title = _TITLES[self.widget.selected_index or 0]
        pages: dict[str, Callable[[], str]] = {
            "Table": str,
            "Compiler log": lambda: text_html(details.log) or _remark("The compiler said nothing."),
            "Output": lambda: text_html(details.output) or _remark("Nothing was printed."),
            "PTX": lambda: self._code(bench.ptx),
            "SASS": lambda: self._code(bench.sass),
            "Source": self._source,
        }
        html = pages[title]()
        if not self._task.is_requested:
            self._text.value = html

    def _code(self, generate: Callable[..., str]) -> str:
        names = self._controller.space.names
        states = (
            self._rows[names].drop_duplicates().head(_MOST_STATES).to_dict("records")
            if len(self._rows)
            else []
        )
        self._state.offer([(state_label({name: state[name] for name in names}), state) for state in states])
        self._kernel.offer(
            [(kernel.name, kernel.name) for kernel in self._controller.measurements.revision.program.kernels]
        )
        choosers = []
        if self._kernel.value:
            choosers.append(self._kernel)
        if len(states) > 1:
            choosers.append(self._state)
        self._offer(choosers)
        return text_html(generate(self._kernel.value, **self._state.value), "nb-code")

    def _source(self) -> str:
        labels: dict[str, str] = {}
        for run in self._controller.runs():
            labels.setdefault(run.revision, f"{run.revision}, run {run.started[:19].replace('T', ' ')} UTC")
        labels.pop(self._controller.measurements.revision.id, None)
        self._revision.offer([("current", None), *((label, revision) for revision, label in labels.items())])
        self._offer([self._revision])
        return text_html(self._controller.benchmark.source(self._revision.value), "nb-code")

    def _offer(self, choosers: list[Chooser]) -> None:
        for chooser in self._choosers:
            set_visible(chooser.widget, chooser in choosers)

    def _show_error(self, error: Exception) -> None:
        self._text.value = text_html(str(error) if isinstance(error, NbbenchError) else repr(error))


def _remark(text: str) -> str:
    return tag("div", "nb-line nb-muted", text)
