"""What a benchmark's output shows, for one setting of the controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from nbbench._benchmark.benchmark import Benchmark
from nbbench._model.axes import stored
from nbbench._model.errors import InputError
from nbbench._model.space import Space
from nbbench._report.plots.card import message_card, to_png
from nbbench._report.plots.choice import default_kind, ranked_for_x
from nbbench._report.plots.plot import draw
from nbbench._report.tables.table import html_table
from nbbench._results.comparison import describe_change

_KINDS_WITH_OWN_METRIC = ("roofline", "samples")


@dataclass(frozen=True)
class View:
    """The axis values to show (None for all that are measured), and how to plot them."""

    axes: Mapping[str, Sequence[Any]] | None = None
    hidden: tuple[str, ...] = ()
    x: str | None = None
    metric: str = "time_s"
    kind: str | None = None


@dataclass(frozen=True)
class Rendering:
    """A view's rows, as a picture, a table and a sentence on the last edit."""

    rows: pd.DataFrame
    variants: list[str] = field(default_factory=list)
    png: bytes = b""
    table: str = ""
    change: str = ""


def covering_space(bench: Benchmark) -> Space:
    """Return the declared axes, with the values that ``run`` has measured besides."""
    space, df = bench._space, bench.df
    changes: dict[str, list[Any]] = {}
    for group in dict.fromkeys(space.group(name) for name in space.names):
        declared = dict.fromkeys(zip(*(map(stored, space.axis(name).values) for name in group), strict=True))
        steps = declared | dict.fromkeys(zip(*(df[name].tolist() for name in group), strict=True))
        if len(steps) > len(declared):
            changes |= {name: [step[place] for step in steps] for place, name in enumerate(group)}
    return space.with_values(changes)


def change_in(rows: pd.DataFrame, previous: pd.DataFrame | None) -> str:
    """Say what the last edit changed, if there was one."""
    return "" if previous is None or rows.empty else describe_change(previous, rows)


def render(
    bench: Benchmark, view: View, previous: pd.DataFrame | None, known_variants: Sequence[str] = ()
) -> Rendering:
    """Draw `view`. The variants seen before keep their colours."""
    rows = bench.df if view.axes is None else bench._select(view.axes)
    variants = list(dict.fromkeys([*known_variants, *rows["variant"].unique()]))
    has_times = rows["time_s"].notna().any()
    return Rendering(
        rows,
        variants,
        png=_picture(bench, view, rows, previous, variants) if has_times else b"",
        table=html_table(rows, variants=variants, hidden=view.hidden, styled=False),
        change=change_in(rows, previous),
    )


def _picture(
    bench: Benchmark, view: View, rows: pd.DataFrame, previous: pd.DataFrame | None, variants: list[str]
) -> bytes:
    x, kind = view.x, view.kind
    if view.axes is not None:
        # Going by the states asked for keeps the plot's shape steady while rows arrive.
        axes = {
            axis.name: list(dict.fromkeys(map(stored, view.axes.get(axis.name, axis.values))))
            for axis in bench._space.axes
        }
        kind = kind or default_kind(axes, x)
        x = x or next(iter(ranked_for_x(axes, kind)), None)
    try:
        figure = draw(
            rows,
            x,
            None if kind in _KINDS_WITH_OWN_METRIC else view.metric,
            kind,
            previous=previous,
            samples=bench.samples if kind == "samples" else None,
            devices=bench._details.devices,
            variants=variants,
            hidden=view.hidden,
        )
    except InputError as error:
        figure = message_card(str(error))
    return to_png(figure)
