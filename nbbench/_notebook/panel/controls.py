"""The controls that decide which states are shown, and how."""

from collections.abc import Callable

from nbbench._model.columns import SPEEDUP
from nbbench._model.space import Space
from nbbench._notebook.panel.axis_controls import axis_control
from nbbench._notebook.panel.selectors import Range, Toggles
from nbbench._notebook.panel.widgets import Chooser, Widgets, set_visible
from nbbench._notebook.view import Rendering, Selection
from nbbench._report.metrics import measured_metrics

_AUTOMATIC = ("Auto", None)


class Controls:
    """Calls `measure` when other states are chosen, and `redraw` when only the picture changes."""

    def __init__(
        self, widgets: Widgets, space: Space, measure: Callable[[], None], redraw: Callable[[], None]
    ):
        self._names = space.names
        self._axes = [axis_control(widgets, space, group, measure) for group in space.groups]
        self.variants: list[str] = []
        self._variants = Toggles(widgets, "Variants", [], redraw)
        self._kind = Chooser(widgets, "Plot", [_AUTOMATIC], redraw)
        self._metric = Chooser(widgets, "Metric", [("Time", "time_s")], redraw)
        self._x = Chooser(widgets, "x axis", [_AUTOMATIC, *((name, name) for name in space.names)], redraw)
        set_visible(self._x.widget, len(space.names) > 1)

        selectors = sorted(
            (axis.selector for axis in self._axes), key=lambda each: not isinstance(each, Range)
        )
        choosers = widgets.make(
            "HBox", "nb-row", children=[self._metric.widget, self._kind.widget, self._x.widget]
        )
        children = [*(selector.widget for selector in selectors), self._variants.widget, choosers]
        self.widget = widgets.make("HBox", "nb-controls", children=children)

    def selection(self) -> Selection:
        shown = self._variants.chosen
        return Selection(
            axes={name: values for axis in self._axes for name, values in axis.values().items()},
            hidden=tuple(name for index, name in enumerate(self.variants) if index not in shown),
            x=self._x.value,
            metric=self._metric.value,
            kind=self._kind.value,
        )

    def offer(self, rendering: Rendering) -> None:
        """Offer the variants, metrics and kinds of plot that the rows allow."""
        if not rendering.picture:
            return
        self._variants.extend(rendering.variants)
        self.variants = rendering.variants
        metrics = measured_metrics(rendering.rows)
        if len(self.variants) > 1:
            metrics.insert(1, SPEEDUP)
        self._metric.offer([(metric.label, metric.name) for metric in metrics])
        previous = rendering.measurements.previous
        kinds = {
            ("Lines", "line"): bool(self._names),
            ("Bars", "bar"): True,
            ("Heat map", "heatmap"): len(self._names) > 1,
            ("Roofline", "roofline"): {"bytes_per_s", "flops_per_s"} <= {each.name for each in metrics},
            ("Samples", "samples"): True,
            ("Timeline", "timeline"): True,
            ("Revisions", "revisions"): bool(previous and not previous.is_same_revision),
        }
        self._kind.offer([_AUTOMATIC, *(option for option, fits in kinds.items() if fits)])

    def enable(self, enabled: bool) -> None:
        for selector in (*(axis.selector for axis in self._axes), self._variants):
            selector.enable(enabled)
        for chooser in (self._kind, self._metric, self._x):
            chooser.widget.disabled = not enabled
