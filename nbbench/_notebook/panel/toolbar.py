"""The line with the progress bar and the buttons, and the messages below it."""

from collections.abc import Callable, Iterable

from nbbench._notebook.panel.widgets import Widgets, set_visible
from nbbench._report.markup import tag

# A widget's callback waits while a cell runs, so this Stop asks JupyterLab itself for an interrupt.
_INTERRUPT = (
    '<button class="jupyter-button nb-stop nb-interrupt" title="Interrupt the kernel"'
    ' data-commandlinker-command="notebook:interrupt-kernel">Stop</button>'
    '<span class="nb-muted nb-interrupt-hint">Interrupt the kernel to stop.</span>'
)

Action = Callable[[], None]


class Toolbar:
    """Shows how the sweep stands, and offers what can be done about it."""

    def __init__(
        self,
        widgets: Widgets,
        *,
        stop: Action,
        resume: Action,
        again: Action | None = None,
        fuzz: Action | None = None,
        export: Action | None = None,
    ) -> None:
        self.progress = widgets.make("HTML", "nb-grow")
        self._interrupt = widgets.make("HTML", "nb-hidden", value=_INTERRUPT)
        self._stop = widgets.button("Stop", "Stop measuring, and keep the finished rows", stop, "nb-stop")
        self._resume = widgets.button("Resume", "Measure the states that are missing", resume, "nb-hidden")
        others = [
            ("Re-measure", "Measure the chosen states again", again),
            ("Fuzz", "Try to break it on other sizes and values", fuzz),
            ("Export CSV", "Write every measured row to a file", export),
        ]
        self._others = [widgets.button(text, tip, action) for text, tip, action in others if action]
        buttons = [self._interrupt, self._resume, self._stop, *self._others]
        self.widget = widgets.make("HBox", "nb-row", children=[self.progress, *buttons])
        self.messages = widgets.make("HTML", "nb-messages")

    def set_state(self, *, running: bool, blocking: bool = False, incomplete: bool = False) -> None:
        """Show the buttons that fit. `blocking` means that the kernel hears no widget meanwhile."""
        set_visible(self._interrupt, blocking)
        set_visible(self._stop, not blocking and not incomplete)
        set_visible(self._resume, incomplete)
        self._stop.disabled = not running
        for button in self._others:
            button.disabled = blocking

    def say(self, messages: Iterable[tuple[str, str]]) -> None:
        """Replace the messages with these pairs of a tone and a text."""
        self.messages.value = "".join(
            tag("pre", "nb-text nb-bad", text) if tone == "bad" else tag("div", f"nb-line nb-{tone}", text)
            for tone, text in messages
        )
