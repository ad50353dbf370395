"""One call of each variant as bars along time: which kernel takes the time, and where the GPU waits."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from nbbench._model.geometry import extents_text
from nbbench._model.text import counted
from nbbench._report.labels import short_labels
from nbbench._report.palette import GRID, INK, looks
from nbbench._report.plots.card import FONT_SIZE, LITERAL, Card, Spot
from nbbench._report.plots.layout import Caption, message_card, new_card
from nbbench._report.plots.legend import Legend
from nbbench._report.plots.scales import category_scale, value_scale
from nbbench._report.plots.text import MAX_LABEL, text_width
from nbbench._report.units import quantity

_MOST_COLOURS = 8
_LONGEST_NAME = 60
_MOST_LANES_OF_A_VARIANT = 8
# Beyond so many, only the longest operations can be hovered over.
_MOST_SPOTS = 1000
_LANE_INCHES = 0.5
_BAR = 0.44


def draw_timeline(rows: pd.DataFrame, caption: Caption) -> Card:
    """Draw a frame from ``Benchmark.timeline``, with a lane for each variant and stream."""
    if rows.empty:
        return message_card("No variant launches anything.")
    rows = rows.assign(stream=rows["stream"].clip(upper=_MOST_LANES_OF_A_VARIANT - 1))
    totals = rows.groupby("name")["time_s"].agg(["sum", "count"]).sort_values("sum", ascending=False)
    colours = {name: look.colour for name, look in looks(totals.index[:_MOST_COLOURS]).items()}
    lanes = dict(iter(rows.groupby(["variant", "stream"], sort=False)))
    labels = _labels(list(lanes))
    card, [panel] = new_card(
        caption._replace(notes=[*caption.notes, "One call of each. Between the bars, the GPU waits."]),
        [""],
        legend=_legend(totals, colours),
        left=0.25 + max(map(text_width, labels)),
        panel_height=_LANE_INCHES * len(lanes),
    )
    category_scale(labels).apply(panel, "y", grid=False)
    value_scale(rows["start_s"] + rows["time_s"], "s", log=False).apply(panel, "x")
    shortest_with_spot = rows["time_s"].nlargest(_MOST_SPOTS).min()
    for place, ((variant, stream), own) in enumerate(lanes.items()):
        top = place - _BAR / 4
        fills = [colours.get(name, GRID) for name in own["name"]]
        # The edge keeps a short kernel in sight.
        spans = own[["start_s", "time_s"]].to_numpy().tolist()
        panel.broken_barh(spans, (top, _BAR), facecolors=fills, edgecolors=fills, lw=0.4)
        if stream == 0:
            summary = _summary(rows[rows["variant"] == variant])
            panel.text(0, top - 0.07, f" {summary}", color=INK, size=FONT_SIZE - 0.5, **LITERAL)
        card.spots[panel] += (
            Spot(_described(row), row["start_s"], top, row["time_s"], _BAR)
            for row in own[own["time_s"] >= shortest_with_spot].to_dict("records")
        )
    return card


def _labels(lanes: list[Any]) -> list[str]:
    names = short_labels([variant for variant, _ in lanes], MAX_LABEL)
    return [
        f"{name}, stream {stream}" if stream else name for name, (_, stream) in zip(names, lanes, strict=True)
    ]


def _legend(totals: pd.DataFrame, colours: Mapping[str, str]) -> Legend:
    def entry(label: str, own: pd.DataFrame, colour: str) -> tuple[str, dict[str, Any]]:
        count = int(own["count"].sum())
        figures = quantity(own["sum"].sum(), "s") + (f" in {count:,} runs" if count > 1 else "")
        return f"{label}: {figures}", {"color": colour, "lw": 6, "solid_capstyle": "butt"}

    labels, rest = short_labels(colours, _LONGEST_NAME), totals.iloc[len(colours) :]
    entries = [
        entry(label, totals.loc[[name]], colours[name]) for label, name in zip(labels, colours, strict=True)
    ]
    return entries + ([entry(f"{len(rest):,} more", rest, GRID)] if len(rest) else [])


def _summary(own: pd.DataFrame) -> str:
    length, idle = (own["start_s"] + own["time_s"]).max(), own["gap_s"].sum()
    text = f"{counted(len(own), 'operation')} in {quantity(length, 's')}"
    return f"{text}, idle for {idle / length:.0%} of it" if idle else text


def _described(row: Mapping[Hashable, Any]) -> str:
    lines = [row["name"], f"{quantity(row['time_s'], 's')}, from {quantity(row['start_s'], 's')}"]
    if row["gap_s"]:
        lines.append(f"after a gap of {quantity(row['gap_s'], 's')}")
    if isinstance(row["grid"], tuple):
        lines.append(f"grid {extents_text(row['grid'])}, block {extents_text(row['block'])}")
    return "\n".join(lines)
