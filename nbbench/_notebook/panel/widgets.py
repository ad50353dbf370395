"""Making widgets, and closing them all again."""

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets

from nbbench._model.errors import NbbenchError
from nbbench._report.labels import short_labels

_LONGEST_OPTION = 60
Widget = Any


class Widgets:
    """Owns one panel's widgets. ipywidgets keeps each alive, with its style, until it is closed."""

    def __init__(self) -> None:
        self._layout = ipywidgets.Layout()
        self._made: list[Widget] = [self._layout]

    def make(self, kind: str, classes: str = "", **traits: Any) -> Widget:
        """Return a new widget of the class named `kind`, with these CSS classes."""
        widget = getattr(ipywidgets, kind)(layout=self._layout, _dom_classes=classes.split(), **traits)
        self._made.append(widget)
        if hasattr(widget, "style"):
            self._made.append(widget.style)
        return widget

    def button(self, text: str, tooltip: str, action: Callable[[], None], classes: str = "") -> Widget:
        button = self.make("Button", classes, description=text, tooltip=tooltip)
        button.on_click(lambda _: action())
        return button

    def close(self, panel: Widget) -> None:
        """Close every widget, the outermost first, which is `panel`."""
        # A notebook that stores its widgets' state keeps the last state of closed ones too.
        panel.children = ()
        panel.remove_class("nbbench-panel")
        while self._made:
            self._made.pop().close()


class Chooser:
    """A drop-down list whose options can change without that counting as a choice."""

    def __init__(
        self, widgets: Widgets, label: str, options: Sequence[tuple[str, Any]], changed: Callable[[], None]
    ):
        self._options = list(options)
        self._changed = changed
        self._is_updating = False
        self.value = options[0][1]
        self.widget = widgets.make("Dropdown", description=label, options=[text for text, _ in options])
        self.widget.observe(self._on_index, "index")

    def offer(self, options: Sequence[tuple[str, Any]]) -> None:
        """Replace the options, keeping the choice if it is still among them."""
        if not options or list(options) == self._options:
            return
        values = [value for _, value in options]
        index = values.index(self.value) if self.value in values else 0
        self._options, self.value, self._is_updating = list(options), values[index], True
        try:
            self.widget.options = short_labels((text for text, _ in options), _LONGEST_OPTION)
            self.widget.index = index
        finally:
            self._is_updating = False

    def _on_index(self, change: Any) -> None:
        if not self._is_updating and change.new is not None:
            self.value = self._options[change.new][1]
            self._changed()


def error_text(error: BaseException) -> str:
    """Our own errors explain themselves. Any other needs its type."""
    return str(error) if isinstance(error, NbbenchError) else repr(error)


def view_of(widget: Widget) -> dict[str, Any]:
    """Return what displays a widget, with no text in its place."""
    view = {"model_id": widget.model_id, "version_major": 2, "version_minor": 0}
    return {"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}


def set_visible(widget: Widget, visible: bool) -> None:
    if visible:
        widget.remove_class("nb-hidden")
    else:
        widget.add_class("nb-hidden")
