"""From a frame of results to the plot that fits it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nbbench._model.axes import are_numbers
from nbbench._model.columns import COMPARISON_COLUMNS, Column, axis_names, column_for
from nbbench._model.device import EMULATION_WARNING, Device
from nbbench._model.errors import InputError, suggestion
from nbbench._model.sizes import size_axes
from nbbench._model.standing import FAILED_STATUSES, Standing
from nbbench._model.text import counted
from nbbench._report.labels import short_labels
from nbbench._report.plots.bars import draw_bars
from nbbench._report.plots.card import Card
from nbbench._report.plots.chart import Chart
from nbbench._report.plots.choice import KINDS, AxisValues, default_kind, ranked_for_x
from nbbench._report.plots.distribution import draw_distribution
from nbbench._report.plots.facets import DEVICE, Facets, arrange
from nbbench._report.plots.heatmap import draw_heatmap
from nbbench._report.plots.layout import Caption, message_card
from nbbench._report.plots.lines import draw_lines
from nbbench._report.plots.points import AGAINST
from nbbench._report.plots.revisions import by_revision
from nbbench._report.plots.roofline import draw_roofline
from nbbench._report.plots.timeline import draw_timeline
from nbbench._report.rows import (
    REVISION_NUMBER,
    axis_values,
    completed,
    device_labels,
    is_emulated,
    state_label,
)
from nbbench._results.comparison import against_baseline, baseline_places
from nbbench._results.frame import disturbances, keys_of, standings
from nbbench._results.timeline import TIMELINE_COLUMNS

_METRIC_OF_KIND = {
    "speedup": "speedup",
    "bandwidth": "bytes_per_s",
    "roofline": "flops_per_s",
    "samples": "time_s",
}
_LONGEST_NAME = 25
_TITLE_OF_KIND = {"roofline": "Roofline", "samples": "Samples"}
_THROUGHPUT_ARGUMENTS = {"bytes_per_s": "bytes", "flops_per_s": "flops", "items_per_s": "items"}


def plot(df: pd.DataFrame, x: str | None = None, y: str | None = None, kind: str | None = None) -> Figure:
    """Plot a frame of results.

    Variants become series and further axes become panels. Axes that do not fit are reduced to
    their fastest value, and the plot says so. Devices are never merged.

    Parameters
    ----------
    df : pandas.DataFrame
        Results, such as ``bench.df`` or what `load` returns.
    x : str, optional
        The axis to plot along. By default the size, else the axis with the most values.
    y : str, optional
        A numeric column, or ``"speedup"``. By default ``"time_s"``. For a heat map it may
        name the second axis instead.
    kind : {"line", "bar", "heatmap", "speedup", "bandwidth", "roofline", "revisions", "timeline"}, optional
        By default lines, a heat map for two tuning axes, or bars where no axis is numeric.
        ``"revisions"`` needs the rows of several, as `history` gives them, and
        ``"timeline"`` those of `Benchmark.timeline`.
        `Benchmark.plot` also has ``"samples"``.

    Returns
    -------
    matplotlib.figure.Figure
        A notebook shows it, and its ``savefig`` writes it. It is not registered with pyplot.

    Raises
    ------
    InputError
        If a name is unknown, or `df` lacks what this kind of plot needs.
    """
    return draw(df, x, y, kind)


def draw(
    df: pd.DataFrame,
    x: str | None = None,
    y: str | None = None,
    kind: str | None = None,
    *,
    previous: pd.DataFrame | None = None,
    samples: pd.DataFrame | None = None,
    devices: Sequence[Device] = (),
    known_sizes: Mapping[str, bool] | None = None,
    variants: Sequence[str] = (),
    hidden: Sequence[str] = (),
) -> Card:
    """Do what `plot` does, with what only a benchmark knows.

    `variants` fixes the order of colours. Those in `hidden` are not drawn, but can still be the baseline.
    """
    if kind == "timeline":
        if not set(TIMELINE_COLUMNS) <= set(getattr(df, "columns", ())):
            raise InputError(
                'This is no frame from timeline(). Pass one, or use bench.plot(kind="timeline").'
            )
        return draw_timeline(df, Caption("Timeline", "", [], is_emulated=False))
    if kind == "revisions":
        if x is not None:
            raise InputError(f"A revisions plot has its own x, so leave out x={x!r}.")
        everything, revision_notes = by_revision(completed(df), known_sizes or {})
        x, known_sizes = REVISION_NUMBER, {**(known_sizes or {}), REVISION_NUMBER: False}
    else:
        everything, revision_notes = _latest_revisions(completed(df))
    names = axis_names(everything.columns)
    second, y = (y, None) if y in names else (None, y)
    kind = kind or ("heatmap" if second else None)
    _check_names(names, x, second, kind)
    metric = _metric(everything, y, kind)
    if _shown(everything, hidden)["time_s"].isna().all():
        return message_card("No state has a time to plot.")
    rows, repeats = _points(everything, metric)
    _check_figures(rows, metric, kind)
    axes = axis_values(rows)
    sizes = size_axes(axes, known_sizes or {})
    kind = kind or default_kind(axes, sizes, x)
    shown = _shown_axes(axes, sizes, x, second, kind)
    facets = _facets(Facets(shown, metric, _order(everything, variants)), rows, axes, sizes, kind)
    notes = revision_notes + facets.notes() + _omissions(everything, metric, repeats)
    if (lacking := int((everything["status"] == "ok").sum() - repeats - (rows["status"] == "ok").sum())) > 0:
        cause = "a right baseline" if metric.name == "speedup" else f"a figure for {metric.name}"
        notes.append(f"Not shown: {counted(lacking, 'row')} without {cause}.")
    if lacking := sum(None in key for key in keys_of(rows, shown)):
        notes.append(f"Not shown: {counted(lacking, 'row')} without {' or '.join(shown)}.")
    if kind == "line" and shown and not are_numbers(axes[shown[0]]):
        notes.append(f"These are bars, since lines need numbers and {shown[0]} has none.")
    candidates = _shown(rows, hidden)
    rows = _shown(_reduced(rows, metric, facets), hidden)
    if len(rows) < len(candidates):
        notes += _suspects_left_out(candidates.drop(rows.index))
    if rows.empty:
        return message_card("No state has a figure to plot.")
    if kind in ("heatmap", "roofline", "samples"):
        previous = None
    chart = Chart(
        rows=rows,
        previous=_earlier(previous, rows, axes, metric, facets),
        sizes=sizes,
        metric=metric,
        facets=facets,
        title=_title(everything, metric, kind),
        subtitle=_subtitle(rows, axes, facets),
        notes=notes,
        devices=devices,
        variants=facets.order["variant"],
    )
    return _draw_kind(chart, kind, samples)


def _latest_revisions(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Keep each variant's last revision, since one line must not join the times of different code."""
    if rows["revision"].nunique() <= 1:
        return rows, []
    latest = rows.groupby(["benchmark", "variant"], dropna=False)["revision"].transform("last")
    is_earlier = rows["revision"].notna() & (rows["revision"] != latest)
    notes = [f"Not shown: {counted(int(is_earlier.sum()), 'row')} of earlier revisions."]
    return rows[~is_earlier], notes if is_earlier.any() else []


def _draw_kind(chart: Chart, kind: str, samples: pd.DataFrame | None) -> Card:
    if kind == "samples":
        if samples is None:
            raise InputError('A frame of results holds no samples. Use bench.plot(kind="samples").')
        return draw_distribution(chart, samples)
    if kind == "heatmap":
        return draw_heatmap(chart)
    if kind == "roofline":
        return draw_roofline(chart)
    shown = chart.facets.shown
    has_numeric_x = bool(shown) and are_numbers(chart.values(shown[0]))
    return draw_lines(chart) if has_numeric_x and kind != "bar" else draw_bars(chart)


def _check_names(axes: list[str], x: str | None, second: str | None, kind: str | None) -> None:
    if kind is not None and kind not in KINDS:
        known = [*KINDS, "timeline"]
        raise InputError(
            f"kind is one of {', '.join(known)}, but got {kind!r}.{suggestion(str(kind), known)}"
        )
    if x is not None and x not in axes:
        raise InputError(
            f"There is no axis {x} (axes: {', '.join(axes) or 'none'}).{suggestion(str(x), axes)}"
        )
    if second is not None and (kind != "heatmap" or second == x):
        raise InputError(f"y={second!r} is an axis, which only a heat map with another x can take as y.")


def _metric(rows: pd.DataFrame, y: str | None, kind: str | None) -> Column:
    fixed = _METRIC_OF_KIND.get(kind or "")
    if fixed and y not in (None, fixed):
        raise InputError(f"A {kind} plot has its own y, so leave out y={y!r}.")
    column = y or fixed or "time_s"
    numeric = [str(name) for name, dtype in rows.dtypes.items() if dtype.kind in "iuf"] + ["speedup"]
    if column not in numeric:
        raise InputError(
            f"y must be a numeric column such as time_s, but got {y!r}.{suggestion(str(y), numeric)}"
        )
    return column_for(column)


def _points(rows: pd.DataFrame, metric: Column) -> tuple[pd.DataFrame, int]:
    """Return the rows that have a figure, and how many were dropped as repeats of a later one."""
    keys = keys_of(rows, ["benchmark", "variant", *axis_names(rows.columns), "device", "device_id"])
    last_places = {key: place for place, key in enumerate(keys)}
    latest = _kept(rows, [last_places[key] == place for place, key in enumerate(keys)])
    if metric.name == "speedup" and "speedup" not in latest:
        latest = latest.join(against_baseline(latest)[list(COMPARISON_COLUMNS)])
    has_figure = np.isfinite(latest[metric.name].to_numpy(float, na_value=np.nan))
    return _kept(latest.assign(**{DEVICE: device_labels(latest)}), has_figure.tolist()), len(rows) - len(
        latest
    )


def _reduced(rows: pd.DataFrame, metric: Column, facets: Facets) -> pd.DataFrame:
    order = {variant: place for place, variant in enumerate(rows["variant"].unique())}
    rows = facets.reduce(rows)
    if metric.name != "speedup" or not facets.best_of:
        return rows
    # A variant at its best is held against the baseline at its best, wherever that lies.
    merged = [name for name in axis_names(rows.columns) if name not in (*facets.shown, *facets.panels)]
    rows = rows.sort_values("variant", key=lambda names: names.map(order), kind="stable")
    as_one_state = rows.assign(**dict.fromkeys(merged, 0))
    compared = against_baseline(as_one_state, shared_rounds=False)
    baselines = rows.iloc[baseline_places(as_one_state)].to_dict("records")
    against = [
        f"{row['variant']} at {state_label({name: row[name] for name in merged})}" for row in baselines
    ]
    return rows.assign(**{name: compared[name] for name in COMPARISON_COLUMNS}, **{AGAINST: against})


def _check_figures(rows: pd.DataFrame, metric: Column, kind: str | None) -> None:
    if kind == "roofline" and not (rows["bytes_per_s"] > 0).any():
        raise InputError("A roofline needs both: call throughput(bytes=..., flops=...) in the Python part.")
    if rows.empty:
        argument = _THROUGHPUT_ARGUMENTS.get(metric.name)
        remedy = f" Call throughput({argument}=...) in the Python part." if argument else ""
        if metric.name == "speedup":
            remedy = " Both a variant and its baseline must be right."
        raise InputError(f"No row has a figure for {metric.name}.{remedy}")


def _shown_axes(
    axes: AxisValues, sizes: Sequence[str], x: str | None, second: str | None, kind: str
) -> list[str]:
    """Choose the axes that go on the plot's own."""
    ranked = ranked_for_x(axes, sizes, kind)
    if kind == "samples":
        return []
    if kind != "heatmap":
        return [x] if x and axes[x] else ranked[:1]
    free = [name for name in dict.fromkeys([*ranked, *axes]) if name not in (x, second) and axes[name]]
    if len(free) < [x, second].count(None):
        raise InputError(f"A heat map needs two axes, but there are only these: {', '.join(axes) or 'none'}.")
    return [x or free.pop(0), second or free.pop(0)]


def _order(rows: pd.DataFrame, variants: Sequence[str]) -> dict[str, list[Any]]:
    return axis_values(rows) | {
        "benchmark": list(rows["benchmark"].unique()),
        "variant": list(dict.fromkeys([*variants, *rows["variant"].unique()])),
        DEVICE: list(dict.fromkeys(device_labels(rows))),
    }


def _facets(facets: Facets, rows: pd.DataFrame, axes: AxisValues, sizes: Sequence[str], kind: str) -> Facets:
    if kind != "samples":
        return arrange(facets, rows, sizes, has_series=kind != "heatmap")
    apart = [name for name in ("benchmark", DEVICE) if rows[name].nunique() > 1]
    return replace(facets, panels=apart + [name for name in axes if len(axes[name]) > 1])


def _earlier(
    previous: pd.DataFrame | None, rows: pd.DataFrame, axes: AxisValues, metric: Column, facets: Facets
) -> pd.DataFrame | None:
    """Return the earlier revision's points for the states that are drawn now."""
    if previous is None or previous.empty or axis_names(previous.columns) != axis_names(rows.columns):
        return None
    if metric.name not in (*previous.columns, "speedup"):
        return None
    earlier, _ = _points(completed(previous), metric)
    wanted = {"status": {"ok"}, **{name: set(values) for name, values in axes.items()}}
    earlier = _kept(
        earlier, [all(map(set.__contains__, wanted.values(), key)) for key in keys_of(earlier, wanted)]
    )
    if earlier.empty:
        return None
    keys = list(dict.fromkeys(["variant", facets.series, *facets.shown, *facets.panels, DEVICE]))
    earlier, drawn = _reduced(earlier, metric, facets), set(keys_of(rows, keys))
    earlier = _kept(earlier, [key in drawn for key in keys_of(earlier, keys)])
    return earlier if len(earlier) else None


def _kept(rows: pd.DataFrame, are_kept: Sequence[bool]) -> pd.DataFrame:
    """Select rows. Mostly all are kept, and then this spares pandas' copy."""
    return rows if all(are_kept) else rows[list(are_kept)]


def _shown(rows: pd.DataFrame, hidden: Sequence[str]) -> pd.DataFrame:
    return _kept(rows, [name not in hidden for name in rows["variant"].tolist()])


def _omissions(rows: pd.DataFrame, metric: Column, repeats: int) -> list[str]:
    failed = int(
        rows["status"].isin(FAILED_STATUSES if metric.name == "speedup" else ["error", "timeout"]).sum()
    )
    notes = [f"Not shown: {counted(failed, 'row')} that failed."] if failed else []
    if disturbed := sum(disturbances(rows)):
        notes.append(f"Another process disturbed {counted(disturbed, 'row')}, whose times may be too long.")
    return notes + (["Where a state was measured more than once, the last row is shown."] if repeats else [])


def _suspects_left_out(rows: pd.DataFrame) -> list[str]:
    """A line of the fastest right points must not hide that others are not right."""
    notes = []
    if wrong := int((rows["status"] == "wrong").sum()):
        notes.append(f"Not shown: {counted(wrong, 'row')} with a wrong result.")
    if doubtful := standings(rows).count(Standing.DOUBTFUL):
        notes.append(f"Not shown: {counted(doubtful, 'row')} whose check is weak or differs.")
    return notes


def _title(rows: pd.DataFrame, metric: Column, kind: str) -> str:
    subject = _TITLE_OF_KIND.get(kind, metric.label)
    if metric.name == "speedup":
        baselines = rows["variant"][rows["baseline"].eq(True)].unique().tolist() or [rows["variant"].iloc[0]]
        # Shortened among all the variants, it keeps what tells it from them.
        variants = list(dict.fromkeys([*baselines, *rows["variant"]]))
        subject += (
            f" over {short_labels(variants, _LONGEST_NAME)[0] if len(baselines) == 1 else 'the baseline'}"
        )
    names = rows["benchmark"].dropna().unique()
    return (
        f"{short_labels(names, _LONGEST_NAME)[0]}  ·  {subject}" if len(names) == 1 and names[0] else subject
    )


def _subtitle(rows: pd.DataFrame, axes: AxisValues, facets: Facets) -> str:
    fixed = {
        name: values[0] for name, values in axes.items() if len(values) == 1 and name not in facets.shown
    }
    parts = []
    if is_emulated(rows):
        parts.append(EMULATION_WARNING)
    elif DEVICE not in facets.panels:
        parts.append(rows[DEVICE].iloc[0])
    if rows["variant"].nunique() == 1 and facets.series != "variant":
        parts.append(rows["variant"].iloc[0])
    parts.append(state_label(fixed))
    return "  ·  ".join(part for part in parts if part and part != rows["benchmark"].iloc[0])
