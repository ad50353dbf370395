"""What a benchmark's output shows, for one setting of the controls."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from nbbench._benchmark.controller import Controller
from nbbench._benchmark.explain.choice import of_best_state
from nbbench._benchmark.reports import edit_of
from nbbench._benchmark.search.summary import progress_plot, tuning_parts
from nbbench._benchmark.timelines import timeline_plot
from nbbench._model.axes import stored
from nbbench._model.errors import InputError
from nbbench._model.sizes import size_axes
from nbbench._model.space import Space
from nbbench._model.text import counted
from nbbench._model.tuning import Tuning
from nbbench._report.edits import Edit
from nbbench._report.plots.card import Card, Picture
from nbbench._report.plots.choice import default_kind, ranked_for_x
from nbbench._report.plots.layout import message_card
from nbbench._report.plots.plot import draw
from nbbench._report.summary.document import Part, to_html, to_text
from nbbench._report.tables.table import html_table, text_table
from nbbench._results.frame import keys_of

_KINDS_WITH_OWN_METRIC = ("roofline", "samples")


@dataclass(frozen=True)
class Selection:
    """The axis values to show (None for all that are measured), and how to plot them."""

    axes: Mapping[str, Sequence[Any]] | None = None
    hidden: tuple[str, ...] = ()
    x: str | None = None
    metric: str = "time_s"
    kind: str | None = None


class Rendering:
    """A selection's rows, as a picture, a table and a few sentences. Each is made when first asked for.

    The `known_variants`, which were seen before, keep their colours.
    """

    def __init__(
        self,
        controller: Controller,
        selection: Selection,
        known_variants: Sequence[str] = (),
    ) -> None:
        self.measurements = measurements = controller.measurements
        self.selection = selection
        self._benchmark = controller.benchmark
        self._space = controller.space.with_values(selection.axes or {})
        self.states = measurements.states_of(self._space)
        # Counted first, so that rows which arrive meanwhile cannot make a part look like the whole.
        self.missing = measurements.count_missing(self.states)
        self._entries = measurements.entries(None if selection.axes is None else self.states)
        self.rows = measurements.frame_of(self._entries)
        self.variants = list(dict.fromkeys([*known_variants, *self.rows["variant"].unique()]))

    @cached_property
    def picture(self) -> Picture | None:
        if not self.rows["time_s"].notna().any():
            return None
        try:
            return self._card().picture()
        except InputError as error:
            return message_card(str(error)).picture()

    @cached_property
    def table(self) -> str:
        hidden, edits = self.selection.hidden, self.edit.speedups
        return html_table(self._table_rows, variants=self.variants, hidden=hidden, edits=edits, styled=False)

    @property
    def text(self) -> str:
        return text_table(self._table_rows, hidden=self.selection.hidden, edits=self.edit.speedups)

    @cached_property
    def edit(self) -> Edit:
        """What the last edit changed, if there was one."""
        measurements = self.measurements
        return edit_of(
            measurements, measurements.changes(self._entries, self.rows) if measurements.previous else []
        )

    @cached_property
    def printed(self) -> str:
        """What the chosen states and variants printed."""
        states = None if self.selection.axes is None else self.states
        return self.measurements.printed.text(states, self.selection.hidden)

    @property
    def count(self) -> str:
        """Words such as "2 of 3 states measured"."""
        return f"{len(self.states) - self.missing:,} of {counted(len(self.states), 'state')} measured"

    @property
    def exclusions(self) -> str:
        """A sentence on the chosen states that ``--where`` excludes, if there are any."""
        chosen = math.prod(len(self._space.steps(group)) for group in self._space.groups)
        if chosen == len(self.states):
            return ""
        return f"--where excludes {chosen - len(self.states):,} of the {counted(chosen, 'chosen state')}."

    @cached_property
    def _table_rows(self) -> pd.DataFrame:
        return self.measurements.table_of(self._entries, self.rows)

    def _card(self) -> Card:
        selection, measurements = self.selection, self.measurements
        x, kind, known_sizes = selection.x, selection.kind, measurements.known_sizes()
        if kind == "revisions":
            return self._revisions_card()
        if kind == "timeline":
            shown = [entry for entry in self._entries if entry.row["variant"] not in selection.hidden]
            return timeline_plot(measurements, of_best_state(measurements, shown))
        if selection.axes is not None:
            # Going by the states asked for keeps the plot's shape steady while rows arrive.
            axes = {axis.name: list(dict.fromkeys(map(stored, axis.values))) for axis in self._space.axes}
            sizes = size_axes(axes, known_sizes)
            kind = kind or default_kind(axes, sizes, x)
            x = x or next(iter(ranked_for_x(axes, sizes, kind)), None)
        previous = measurements.previous
        return draw(
            self.rows,
            x,
            None if kind in _KINDS_WITH_OWN_METRIC else selection.metric,
            kind,
            previous=previous.frame if previous and not previous.is_same_revision else None,
            samples=measurements.samples() if kind == "samples" else None,
            devices=measurements.details.devices,
            known_sizes=known_sizes,
            variants=self.variants,
            hidden=selection.hidden,
        )

    def _revisions_card(self) -> Card:
        history, names = self._benchmark.history, self._space.names
        chosen, latest = set(keys_of(self.rows, ["backend", *names])), self.measurements.revision.id
        # The plot goes by the latest revision's states, and counts the revisions that lack them.
        keys = keys_of(history, ["revision", "backend", *names])
        return draw(
            history[[key[0] != latest or key[1:] in chosen for key in keys]],
            y=self.selection.metric,
            kind="revisions",
            known_sizes=self.measurements.known_sizes(),
            variants=self.variants,
            hidden=self.selection.hidden,
        )


class SearchRendering(Rendering):
    """The course and the best rows of a benchmark's searches."""

    def __init__(self, controller: Controller, tuning: Tuning) -> None:
        super().__init__(controller, Selection())
        self._tuning = tuning
        self.missing = self.measurements.untried

    @cached_property
    def table(self) -> str:
        return to_html(self._parts)

    @property
    def text(self) -> str:
        return to_text(self._parts)

    @property
    def count(self) -> str:
        """Words such as "24 states tried"."""
        return f"{counted(len(self.states), 'state')} tried"

    @property
    def exclusions(self) -> str:
        """Nothing, since a search does not count what ``--where`` excludes."""
        return ""

    @cached_property
    def _parts(self) -> list[Part]:
        return tuning_parts(self.measurements, self._tuning)

    def _card(self) -> Card:
        return progress_plot(self.measurements, self._tuning)


def everything(controller: Controller) -> Rendering:
    tuning = controller.definition.tuning
    return SearchRendering(controller, tuning) if tuning else Rendering(controller, Selection())


def covering_space(controller: Controller) -> Space:
    """Return the declared axes, with the values that ``run`` has measured besides."""
    space, df = controller.space, controller.measurements.frame()
    changes: dict[str, list[Any]] = {}
    for group in space.groups:
        declared = dict.fromkeys(tuple(map(stored, step)) for step in space.steps(group))
        steps = declared | dict.fromkeys(zip(*(df[name].tolist() for name in group), strict=True))
        if len(steps) > len(declared):
            changes |= {name: [step[place] for step in steps] for place, name in enumerate(group)}
    return space.with_values(changes)
