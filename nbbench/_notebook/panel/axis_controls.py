"""The control for one axis, or for a zipped group of them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from nbbench._model.axes import Axis
from nbbench._model.space import Space
from nbbench._notebook.panel.selectors import Range, Toggles
from nbbench._notebook.panel.stops import extended
from nbbench._notebook.panel.widgets import Widgets
from nbbench._report.units import value_label, value_labels

_MOST_STOPS = 200
_MOST_TOGGLES = 16


class AxisControl(NamedTuple):
    """A selector, and the function that reads axis values from it."""

    selector: Range | Toggles
    values: Callable[[], dict[str, list[Any]]]


def axis_control(
    widgets: Widgets, space: Space, names: Sequence[str], changed: Callable[[], None]
) -> AxisControl:
    """Return a slider for numbers, and toggles for a few strings or types."""
    group = [space.axis(name) for name in names]
    if len(group) == 1 and group[0].is_numeric:
        return _numeric_control(widgets, group[0], changed)
    steps = space.steps(names)
    labels = [", ".join(map(value_label, step)) for step in steps]
    selector: Range | Toggles
    if len(steps) > _MOST_TOGGLES or (len(steps) > 1 and all(axis.is_numeric for axis in group)):
        labels = [f"({label})" if len(group) > 1 else label for label in labels]
        selector = Range(widgets, ", ".join(names), labels, (0, len(steps) - 1), changed)
    else:
        selector = Toggles(widgets, ", ".join(names), labels, changed)

    def values() -> dict[str, list[Any]]:
        chosen = [steps[index] for index in selector.chosen]
        return {name: [step[place] for step in chosen] for place, name in enumerate(names)}

    return AxisControl(selector, values)


def _numeric_control(widgets: Widgets, axis: Axis, changed: Callable[[], None]) -> AxisControl:
    declared: list[Any] = sorted(set(axis.values))
    every = extended(axis.name, declared)
    # A long axis gets fewer stops, and the values between two stops go with them.
    thinned = set(declared[:: len(declared) // _MOST_STOPS + 1])
    stops = [value for value in every if value in thinned or not declared[0] < value < declared[-1]]
    start = stops.index(declared[0]), stops.index(declared[-1])
    slider = Range(widgets, axis.name, value_labels(stops), start, changed)

    def values() -> dict[str, list[Any]]:
        chosen = slider.chosen
        return {
            axis.name: every[bisect_left(every, stops[chosen[0]]) : bisect_right(every, stops[chosen[-1]])]
        }

    return AxisControl(slider, values)
