"""Controls that pick some of a list of values: a range slider, and a row of toggles."""

from collections.abc import Callable, Sequence
from typing import Any

from nbbench._notebook.panel.widgets import Widget, Widgets, set_visible
from nbbench._report.labels import short_labels
from nbbench._report.markup import tag

_LONGEST_LABEL = 36


class Range:
    def __init__(
        self,
        widgets: Widgets,
        label: str,
        stops: Sequence[str],
        start: tuple[int, int],
        changed: Callable[[], None],
    ) -> None:
        self.widget = widgets.make(
            "SelectionRangeSlider",
            description=label,
            options=[(text, index) for index, text in enumerate(stops)],
            index=start,
            continuous_update=False,
        )
        self.widget.observe(lambda _: changed(), "index")

    @property
    def chosen(self) -> Sequence[int]:
        """The positions of the stops between the handles."""
        low, high = sorted(self.widget.index)
        return range(low, high + 1)

    def enable(self, enabled: bool) -> None:
        self.widget.disabled = not enabled


class Toggles:
    """A button for each value, of which at least one stays on."""

    def __init__(
        self, widgets: Widgets, label: str, names: Sequence[str], changed: Callable[[], None]
    ) -> None:
        self._widgets = widgets
        self._changed = changed
        self._is_enabled = True
        self._buttons: list[Widget] = []
        self._label = widgets.make("HTML", value=tag("span", "nb-label", label))
        self.widget = widgets.make("HBox", "nb-row")
        self.extend(names)

    @property
    def chosen(self) -> Sequence[int]:
        """The positions of the values that are on."""
        return [index for index, button in enumerate(self._buttons) if button.value]

    def extend(self, names: Sequence[str]) -> None:
        """Add buttons for those of `names` that lie past the present ones."""
        for _ in names[len(self._buttons) :]:
            button = self._widgets.make("ToggleButton", value=True, disabled=not self._is_enabled)
            button.observe(self._on_toggle, "value")
            self._buttons.append(button)
        for button, name, label in zip(
            self._buttons, names, short_labels(names, _LONGEST_LABEL), strict=True
        ):
            button.description, button.tooltip = label, name
        self.widget.children = (self._label, *self._buttons)
        set_visible(self.widget, len(self._buttons) > 1)

    def enable(self, enabled: bool) -> None:
        self._is_enabled = enabled
        for button in self._buttons:
            button.disabled = not enabled

    def _on_toggle(self, change: Any) -> None:
        if self.chosen:
            self._changed()
        else:
            change.owner.value = True
