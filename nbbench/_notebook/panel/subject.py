"""The one state and kernel that the tabs are about, among those that the controls have chosen."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from nbbench._benchmark.explain.listing import first_specialisation
from nbbench._model.axes import Values
from nbbench._model.errors import InputError
from nbbench._model.space import Space
from nbbench._notebook.panel.widgets import Chooser, Widgets, set_visible
from nbbench._notebook.view import Rendering
from nbbench._report.rows import state_label
from nbbench._report.units import value_label


class Subject(NamedTuple):
    """A state, a variant, and the C++ name of one kernel that it launches, if it launches any."""

    state: Values
    variant: str
    kernel: str | None

    @property
    def place(self) -> str:
        """Words such as " at n = 1024"."""
        return f" at {state_label(self.state)}" if self.state else ""

    @property
    def label(self) -> str:
        """The variant and the state."""
        return self.variant + self.place


class SubjectChoosers:
    """A list for the kernel, and one for each axis, since one list could not hold thousands of states."""

    def __init__(self, widgets: Widgets, space: Space, changed: Callable[[], None]) -> None:
        self._kernel = Chooser(widgets, "Kernel", [("", None)], changed)
        self._axes = {
            group: Chooser(widgets, ", ".join(group), [("", None)], changed) for group in space.groups
        }
        children = [chooser.widget for chooser in (self._kernel, *self._axes.values())]
        self.widget = widgets.make("HBox", "nb-row nb-subjects", children=children)

    def choose(self, rendering: Rendering) -> Subject | None:
        """Offer what `rendering` shows, and return the choice."""
        states = rendering.states
        for group, chooser in self._axes.items():
            steps = [tuple(state[name] for name in group) for state in states]
            chooser.offer([(", ".join(map(value_label, step)), step) for step in dict.fromkeys(steps)])
            set_visible(chooser.widget, bool(steps))
            states = [state for state, step in zip(states, steps, strict=True) if step == chooser.value]
        subjects = _subjects(rendering, states[0]) if states else {}
        self._kernel.offer([(label, key) for key, (label, _) in subjects.items()])
        set_visible(self._kernel.widget, bool(subjects))
        return subjects[self._kernel.value][1] if subjects else None


def _subjects(rendering: Rendering, state: Values) -> dict[tuple[str, int], tuple[str, Subject]]:
    """Label one state's kernels. Their keys hold no template arguments, so a choice outlasts the state."""
    measurements = rendering.measurements
    results = {entry.row["variant"]: entry.result for entry in measurements.entries([state])}
    names = results or [kernel.qualified_name for kernel in measurements.revision.program.kernels]
    found = {}
    for variant in (name for name in names if name not in rendering.selection.hidden):
        kernels: list[str | None] = list(results[variant].kernels) if results else []
        if not kernels and (not results or results[variant].status not in ("ok", "wrong")):
            # It has not run, so only its name can tell.
            with contextlib.suppress(InputError):
                kernels = [first_specialisation(measurements, variant, state)[1]]
        for place, kernel in enumerate(kernels or [None]):
            label = f"{variant}: {kernel}" if len(kernels) > 1 else variant
            found[variant, place] = label, Subject(state, variant, kernel)
    return found
