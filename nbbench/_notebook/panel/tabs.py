"""The tabs below the plot: the table, logs, generated code, earlier sources and the explanation."""

from typing import Any

from nbbench._backends.compiling import listings
from nbbench._benchmark.controller import Controller
from nbbench._benchmark.explain.choice import explain_entries
from nbbench._benchmark.explain.function_code import function_listing, has_other_code
from nbbench._benchmark.explain.listing import listing
from nbbench._benchmark.measurements import Entry
from nbbench._model.errors import NbbenchError
from nbbench._notebook.panel.background import BackgroundTask
from nbbench._notebook.panel.subject import Subject, SubjectChoosers
from nbbench._notebook.panel.widgets import Chooser, Widgets, error_text, set_visible
from nbbench._notebook.static import text_html
from nbbench._notebook.view import Rendering
from nbbench._report.markup import tag

_TITLES = ("Table", "Compiler log", "Output", "PTX", "SASS", "Source", "Why")
_GENERATORS = {"Compiler log": listings.log, "PTX": listings.ptx, "SASS": listings.sass}


class Tabs:
    """Fills each tab but the table only while it is open, since disassembling takes about a second."""

    def __init__(self, widgets: Widgets, controller: Controller) -> None:
        self._controller = controller
        self._rendering: Rendering | None = None
        self._explained: tuple[Entry, str] | None = None
        self._task = BackgroundTask(self._fill, self._show_error)
        self._subject = SubjectChoosers(widgets, controller.space, self._task.request)
        self._revision = Chooser(widgets, "Revision", [("current", None)], self._task.request)
        self._table = widgets.make("HTML")
        self._text = widgets.make("HTML")
        # Only one tab is open at a time, so all but the table are views of the same widgets.
        page = widgets.make("VBox", children=[self._subject.widget, self._revision.widget, self._text])
        self.widget = widgets.make("Tab", children=[self._table, *[page] * (len(_TITLES) - 1)])
        for index, title in enumerate(_TITLES):
            self.widget.set_title(index, title)
        self.widget.observe(self._on_open, "selected_index")

    def show(self, rendering: Rendering) -> None:
        self._rendering = rendering
        self._table.value = rendering.table
        if self.widget.selected_index:
            self._task.request()

    @property
    def _title(self) -> str:
        return _TITLES[self.widget.selected_index or 0]

    def _on_open(self, change: Any) -> None:
        set_visible(self._subject.widget, self._title != "Source")
        set_visible(self._revision.widget, self._title == "Source")
        self._text.value = _remark("Loading…")
        if change.new:
            self._task.request()

    def _fill(self) -> None:
        title, rendering = self._title, self._rendering
        if title == "Table":
            return
        if title == "Source":
            html = self._source()
        elif rendering is None or (subject := self._subject.choose(rendering)) is None:
            html = _remark("There is nothing to show for the chosen states.")
        elif title == "Output":
            html = _output(rendering, subject)
        elif title == "Why":
            html = self._why(rendering, subject)
        else:
            html = self._listing(title, rendering, subject)
        if not self._task.is_requested:
            self._text.value = html

    def _listing(self, title: str, rendering: Rendering, subject: Subject) -> str:
        generate, name = _GENERATORS[title], subject.kernel or "the longest kernel"
        entries = rendering.measurements.entries([subject.state])
        own = [each for each in entries if each.row["variant"] == subject.variant]
        functions = list(filter(has_other_code, own))
        if subject.kernel is None and own and own[0].row["status"] == "error":
            return tag("div", "nb-line nb-subject", f"Error of {subject.label}") + text_html(
                own[0].row["message"]
            )
        if subject.kernel is None and (generate is listings.log or not functions):
            return _remark(f"{subject.label} launched no kernel of this source.")
        if not name.partition("<")[0].endswith(subject.variant):
            name += f", as launched by {subject.variant}"
        try:
            if subject.kernel is None:
                text = function_listing(self._controller, generate, functions[0])
            else:
                text = listing(self._controller, generate, subject.state, subject.kernel)
        except NbbenchError as error:
            text = str(error)
        heading = tag("div", "nb-line nb-subject", f"{title} of {name}{subject.place}")
        return heading + (text_html(text, "nb-code") or _remark("The compiler said nothing."))

    def _why(self, rendering: Rendering, subject: Subject) -> str:
        entries = rendering.measurements.entries([subject.state])
        own = [entry for entry in entries if entry.row["variant"] == subject.variant][:1]
        if not own or own[0].row["status"] == "skipped":
            return _remark(f"{subject.label} has not run.")
        # A sweep redraws the tab again and again, and a trace is too slow for that.
        if not self._explained or self._explained[0] is not own[0]:
            self._explained = own[0], explain_entries(self._controller, own)._repr_html_()
        return self._explained[1]

    def _source(self) -> str:
        labels: dict[str, str] = {}
        for run in self._controller.runs():
            labels.setdefault(run.revision, f"{run.revision}, run {run.started[:19].replace('T', ' ')} UTC")
        labels.pop(self._controller.measurements.revision.id, None)
        self._revision.offer([("current", None), *((label, revision) for revision, label in labels.items())])
        return text_html(self._controller.benchmark.source(self._revision.value), "nb-code")

    def _show_error(self, error: Exception) -> None:
        self._text.value = text_html(error_text(error))


def _output(rendering: Rendering, subject: Subject) -> str:
    printed = rendering.measurements.printed.of(subject.state)
    parts = []
    if "" in printed:
        parts += [
            tag("div", "nb-line nb-subject", f"Output of the set-up{subject.place}"),
            text_html(printed[""]),
        ]
    parts.append(tag("div", "nb-line nb-subject", f"Output of {subject.label}"))
    if subject.variant in printed:
        parts.append(text_html(printed[subject.variant]))
    elif rendering.measurements.has_run(subject.state):
        parts.append(_remark("It printed nothing."))
    else:
        parts.append(_remark("This state has not run since the cell did. Re-measure runs it."))
    if others := [name for name in printed if name not in ("", subject.variant)]:
        parts.append(_remark(f"In this state, there is also output of {', '.join(others)}."))
    return "".join(parts)


def _remark(text: str) -> str:
    return tag("div", "nb-line nb-muted", text)
