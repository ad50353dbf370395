"""What a benchmark's output shows, for one setting of the controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from nbbench._benchmark.controller import Controller
from nbbench._model.axes import stored
from nbbench._model.errors import InputError
from nbbench._model.sizes import size_axes
from nbbench._model.space import Space
from nbbench._report.plots.card import message_card, to_png
from nbbench._report.plots.choice import default_kind, ranked_for_x
from nbbench._report.plots.plot import draw
from nbbench._report.tables.table import html_table
from nbbench._results.comparison import describe_change

_KINDS_WITH_OWN_METRIC = ("roofline", "samples")


@dataclass(frozen=True)
class Selection:
    """The axis values to show (None for all that are measured), and how to plot them."""

    axes: Mapping[str, Sequence[Any]] | None = None
    hidden: tuple[str, ...] = ()
    x: str | None = None
    metric: str = "time_s"
    kind: str | None = None


@dataclass(frozen=True)
class Rendering:
    """A selection's rows, as a picture, a table and a sentence on the last edit."""

    rows: pd.DataFrame
    variants: list[str] = field(default_factory=list)
    png: bytes = b""
    table: str = ""
    change: str = ""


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


def change_in(rows: pd.DataFrame, previous: pd.DataFrame | None) -> str:
    """Say what the last edit changed, if there was one."""
    return "" if previous is None or rows.empty else describe_change(previous, rows)


def render(
    controller: Controller,
    selection: Selection,
    previous: pd.DataFrame | None,
    known_variants: Sequence[str] = (),
) -> Rendering:
    """Draw `selection`. The variants seen before keep their colours."""
    rows = controller.measurements.frame() if selection.axes is None else controller.rows(selection.axes)
    variants = list(dict.fromkeys([*known_variants, *rows["variant"].unique()]))
    has_times = rows["time_s"].notna().any()
    return Rendering(
        rows,
        variants,
        png=_picture(controller, selection, rows, previous, variants) if has_times else b"",
        table=html_table(rows, variants=variants, hidden=selection.hidden, styled=False),
        change=change_in(rows, previous),
    )


def _picture(
    controller: Controller,
    selection: Selection,
    rows: pd.DataFrame,
    previous: pd.DataFrame | None,
    variants: list[str],
) -> bytes:
    x, kind, known_sizes = selection.x, selection.kind, controller.measurements.known_sizes()
    if selection.axes is not None:
        # Going by the states asked for keeps the plot's shape steady while rows arrive.
        axes = {
            axis.name: list(dict.fromkeys(map(stored, selection.axes.get(axis.name, axis.values))))
            for axis in controller.space.axes
        }
        sizes = size_axes(axes, known_sizes)
        kind = kind or default_kind(axes, sizes, x)
        x = x or next(iter(ranked_for_x(axes, sizes, kind)), None)
    try:
        figure = draw(
            rows,
            x,
            None if kind in _KINDS_WITH_OWN_METRIC else selection.metric,
            kind,
            previous=previous,
            samples=controller.measurements.samples() if kind == "samples" else None,
            devices=controller.measurements.details.devices,
            known_sizes=known_sizes,
            variants=variants,
            hidden=selection.hidden,
        )
    except InputError as error:
        figure = message_card(str(error))
    return to_png(figure)
