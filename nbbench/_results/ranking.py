"""The best rows of each search, against the winner and against the baseline."""

import itertools
import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbbench._model.columns import axis_names
from nbbench._model.errors import InputError, suggestion
from nbbench._model.host_share import loses_in_a_loop
from nbbench._model.statistics import (
    DRIFT_BETWEEN_RUNS,
    FEWEST_FOR_INTERVAL,
    Estimate,
    Speedup,
    clock_handicap,
    far_behind,
    speedup,
)
from nbbench._model.text import counted
from nbbench._model.tuning import Rank, Tuning
from nbbench._results.frame import PROBLEM, disturbances, keys_of, to_rows, with_columns
from nbbench._results.verdicts import UNMATCHED, Outcome, judge, loses_by_host, outcomes_of

# How rows rank outside a search.
BY_TIME = Tuning(())


class Placing(NamedTuple):
    """A row's place in the frame, its objective over the winner's, and whether it may be as good."""

    place: int
    ratio_to_best: float
    is_tied: bool
    # Whether it was timed in the same rounds as the winner, in a search's final.
    met_best: bool


class Ranking(NamedTuple):
    """The places of one search's rows on one card model, those that can win, best first, and its baseline."""

    places: list[int]
    placings: list[Placing]
    baseline: int | None


def rankings(
    df: pd.DataFrame, by: Sequence[str], tuning: Tuning, finals: Sequence[str] = ()
) -> list[Ranking]:
    """Rank the rows for each value of `by`. `finals` names, for each row, the final that timed it."""
    rows, outcomes, found = to_rows(df), outcomes_of(df), []
    finals, states = finals or [""] * len(rows), keys_of(df, [*axis_names(df.columns), "device_id"])
    for places in _groups(df, by):
        ranks = {place: rank for place in places if (rank := tuning.rank(rows[place]))}
        ordered = sorted(ranks, key=ranks.__getitem__)
        if tuning.axes:
            ordered = _on_one_card(ordered, rows, tuning)
        hidden = _bound_by_host(ordered, ranks, outcomes, states) if tuning.follows_the_cold_time else set()
        ordered.sort(key=lambda place: (ranks[place].tier, place in hidden))
        placings = []
        for place in ordered:
            (tier, cost, _), (best_tier, best, _) = ranks[place], ranks[ordered[0]]
            is_tied = cost == best
            ratio = _ratio(rows[place][tuning.objective], rows[ordered[0]][tuning.objective])
            met_best = bool(finals[place]) and finals[place] == finals[ordered[0]]
            if tuning.follows_the_cold_time and not is_tied:
                # The two may do different work, so a rate's gap is judged as a gap in time.
                gap = 1 / ratio if tuning.is_maximised and ratio else ratio
                is_tied = _may_be_as_quick(outcomes[ordered[0]], outcomes[place], gap, met_best)
            placings.append(
                Placing(place, ratio, is_tied and tier == best_tier and place not in hidden, met_best)
            )
        found.append(Ranking(places, placings, _baseline(places, rows)))
    return found


def against_searches_baseline(df: pd.DataFrame, by: Sequence[str], inputs: Sequence[str]) -> list[Speedup]:
    """Judge each row against the baseline that was timed once for its value of `by`, in another state.

    `inputs` has for each row a hash of what the baseline would have got in its state, where that is known.
    """
    rows, outcomes, judged = to_rows(df), outcomes_of(df), [UNMATCHED] * len(df)
    for places in _groups(df, by):
        baseline = _baseline(places, rows)
        for place in places:
            reference = None
            if baseline is not None and len({inputs[place], inputs[baseline]} - {""}) <= 1:
                reference = outcomes[baseline]
            judged[place] = judge(reference, outcomes[place], DRIFT_BETWEEN_RUNS)
    return judged


def best(df: pd.DataFrame, by: Sequence[str], tuning: Tuning = BY_TIME) -> pd.DataFrame:
    """Return the best row for each value of `by`, on each card model."""
    for name in by:
        if name not in df.columns:
            raise InputError(f"There is no column {name} to group by.{suggestion(str(name), df.columns)}")
    _warn_of_doubts(df, tuning)
    return _public(df).iloc[[each.placings[0].place for each in rankings(df, by, tuning) if each.placings]]


def top(
    df: pd.DataFrame,
    by: Sequence[str],
    tuning: Tuning,
    count: int,
    speedups: Sequence[float],
    finals: Sequence[str],
) -> pd.DataFrame:
    """Return the `count` best rows for each value of `by`. The sequences go with the rows of `df`."""
    _warn_of_doubts(df, tuning)
    placings = [each for ranking in rankings(df, by, tuning, finals) for each in ranking.placings[:count]]
    added = {
        "ratio_to_best": np.array([each.ratio_to_best for each in placings], float),
        "tied": np.array([each.is_tied for each in placings], bool),
        "speedup": np.array([speedups[each.place] for each in placings], float),
    }
    return with_columns(_public(df).iloc[[each.place for each in placings]].reset_index(drop=True), added)


def unranked(rows: Sequence[dict[str, Any]], tuning: Tuning) -> str:
    """Say how many right rows cannot win for want of a figure, if any."""
    right = [row for row in rows if row["status"] == "ok" and not row["baseline"]]
    if not tuning.axes or not (lacking := sum(tuning.cost(row) is None for row in right)):
        return ""
    return f"{tuning.objective} is missing in {counted(lacking, 'right row')}, which therefore cannot win."


def _public(df: pd.DataFrame) -> pd.DataFrame:
    return df.drop(columns=PROBLEM, errors="ignore")


def _warn_of_doubts(df: pd.DataFrame, tuning: Tuning) -> None:
    if disturbed := sum(disturbances(df)):
        warnings.warn(
            f"Another process disturbed {counted(disturbed, 'row')}, so the best may be another. "
            "When the GPU is free, run() measures them again.",
            stacklevel=4,
        )
    if doubt := unranked(to_rows(df), tuning):
        warnings.warn(doubt, stacklevel=4)


def _ratio(figure: float, best: float) -> float:
    if figure == best:
        return 1.0
    return figure / best if best > 0 and figure >= 0 else math.nan


def _groups(df: pd.DataFrame, by: Sequence[str]) -> list[list[int]]:
    groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for place, key in enumerate(keys_of(df, ["device", PROBLEM, *by])):
        groups[key].append(place)
    return list(groups.values())


def _bound_by_host(
    ordered: list[int], ranks: dict[int, Rank], outcomes: Sequence[Outcome], states: Sequence[object]
) -> set[int]:
    """Find the rows that are ``mixed`` against a rival behind them."""
    found = set()
    for _, tier in itertools.groupby(ordered, lambda place: ranks[place].tier):
        looped = [place for place in tier if math.isfinite(outcomes[place].loop_time)]
        least = min((outcomes[place].loop_time for place in looped), default=math.nan)
        for number, place in enumerate(looped):
            own = outcomes[place]
            if loses_in_a_loop(own.estimate.time, own.loop_time, least, between_runs=False) and any(
                loses_by_host(outcomes[rival], own, states[rival] != states[place])
                for rival in looped[number + 1 :]
            ):
                found.add(place)
    return found


def _on_one_card(ordered: list[int], rows: Sequence[dict[str, Any]], tuning: Tuning) -> list[int]:
    """Of several cards of one model, keep for each configuration the one where it did best."""
    cards: dict[tuple[Any, ...], int] = {}
    kept = []
    for place in ordered:
        row = rows[place]
        configuration = tuple(row[name] for name in ("variant", *tuning.axes))
        if cards.setdefault(configuration, row["device_id"]) == row["device_id"]:
            kept.append(place)
    return kept


def _baseline(places: list[int], rows: Sequence[dict[str, Any]]) -> int | None:
    """Prefer one that worked, since a search tries its baseline again until it does."""
    baselines = [place for place in places if rows[place]["baseline"]]
    return min(baselines, key=lambda place: rows[place]["status"] != "ok", default=None)


def _may_be_as_quick(best: Outcome, other: Outcome, gap: float, share_rounds: bool) -> bool:
    """Outside a final, two states share neither rounds nor arrays, and so compare as two runs do."""
    if other.is_disturbed or not gap:
        return other.is_disturbed
    if not share_rounds:
        gap /= clock_handicap(other.clock_hz, best.clock_hz)
    own, scale = other.estimate, gap * best.estimate.time / other.estimate.time
    own = Estimate(own.time * scale, own.margin * scale, own.samples, own.paired_margin * scale)
    if min(own.samples, best.estimate.samples) < FEWEST_FOR_INTERVAL:
        return own.time < far_behind(best.estimate.time)
    return speedup(best.estimate, own, 0.0 if share_rounds else DRIFT_BETWEEN_RUNS).verdict != "slower"
