"""Which of two results is faster: between runs, between variants, and overall."""

import math
import warnings
from collections import Counter
from typing import Any

import pandas as pd

from nbbench._model.columns import LEADING_COLUMNS, axis_names
from nbbench._model.errors import InputError
from nbbench._model.statistics import DRIFT_BETWEEN_RUNS
from nbbench._model.text import counted
from nbbench._results.frame import (
    NVBENCH_REVISION,
    PROBLEM,
    check_results,
    figures_of,
    keys_of,
    to_column,
    union,
    values_of,
)
from nbbench._results.verdicts import (
    UNMATCHED,
    Outcome,
    judge,
    judge_itself,
    outcomes_of,
    reason_against_verdict,
    speedup_columns,
    words_on_mixed,
)

_Key = tuple[Any, ...]


def compare(reference: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Compare two runs, row by row.

    Rows match on benchmark, variant and axes. They also match on ``device`` if a side
    holds several card models, and on ``device_id`` if a side holds one state on several
    devices. If NVBench measured either side, raw event times are used on both.

    Parameters
    ----------
    reference, other : pandas.DataFrame
        One run each, from ``bench.df`` or `load`.

    Returns
    -------
    pandas.DataFrame
        The rows of `other`, then those that only `reference` has. Beside the columns
        matched on, ``speedup`` is the reference's time over the other's, ``speedup_low``
        and ``speedup_high`` are its 99.5% interval, and ``verdict`` is one of:

        - ``faster``, ``slower``: the change is certain, and above both 1% and 0.2 µs.
        - ``same``: the change is certainly below those bounds.
        - ``mixed``: not slower on the GPU, but bound by the host, and clearly slower
          in a loop.
        - ``unclear``: the data do not decide, a side was skipped, the reference
          failed, the quicker side's check is ``weak`` or ``differs``, or the times
          come from CPU emulation. Also, with a warning, if a side was disturbed or
          has under 5 samples, if only one side's time includes the host's share, or
          if one card model's clocks were over 3% apart.
        - ``failed``: the row of `other` is ``wrong``, ``error`` or ``timeout``.
        - ``unmatched``: only one side has the row.

    Raises
    ------
    InputError
        If the backends differ, or if a side holds a row twice, as ``bench.history`` does.

    Examples
    --------
    >>> nbbench.compare(nbbench.load("before.csv"), saxpy.df)  # doctest: +SKIP
    """
    compared, withheld = compare_with_reasons(reference, other)
    if withheld:
        warnings.warn(f"There is {withheld}.", stacklevel=2)
    return compared


def compare_with_reasons(reference: pd.DataFrame, other: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Return what `compare` does, and a clause on the verdicts that were withheld, if any were."""
    check_results(reference, "The reference")
    check_results(other, "The other run")
    backends = _distinct(reference, "backend") | _distinct(other, "backend")
    if len(backends) > 1:
        raise InputError(
            f"Cannot compare rows of different backends ({' and '.join(sorted(backends))}): "
            "emulated times say nothing about a GPU. Run both sides on one backend."
        )
    names = matching_columns(reference, other)
    raw = NVBENCH_REVISION in _distinct(reference, "revision") | _distinct(other, "revision")
    before = _outcomes_by_key(reference, names, raw, "The reference")
    after = _outcomes_by_key(other, names, raw, "The other run")
    judged = {key: judge(before.get(key), outcome, DRIFT_BETWEEN_RUNS) for key, outcome in after.items()}
    judged |= {key: UNMATCHED for key in before if key not in after}
    columns = {name: to_column(name, [key[place] for key in judged]) for place, name in enumerate(names)}
    pairs = [(before[key], after[key]) for key in after if key in before]
    return pd.DataFrame(columns | speedup_columns(list(judged.values()))), _withheld(pairs)


def mixed_rows(
    reference: pd.DataFrame, other: pd.DataFrame, compared: pd.DataFrame
) -> list[tuple[str, float]]:
    """Return for each ``mixed`` row of `compared` a sentence with both ratios, and its speed-up in a loop."""
    names = matching_columns(reference, other)
    before, after = (dict(zip(keys_of(df, names), outcomes_of(df), strict=True)) for df in (reference, other))
    return [
        (
            f"{_described(names, key)} is {words_on_mixed(before[key], after[key])}.",
            before[key].loop_time / after[key].loop_time,
        )
        for key in keys_of(compared[compared["verdict"] == "mixed"], names)
    ]


def lost_coverage(reference: pd.DataFrame, other: pd.DataFrame) -> list[str]:
    """Return a clause for each way in which `other` tests less than `reference`, such as "lacks 2 rows"."""
    names = matching_columns(reference, other)
    before, after = (
        dict(zip(keys_of(df, names), keys_of(df, ["status", "check"]), strict=True))
        for df in (reference, other)
    )
    pairs = [(before[key], after[key]) for key in before if key in after]
    counts = {
        "lacks {}": len(before) - len(pairs),
        "skips {} that the reference ran": sum(old[0] == "ok" and new[0] == "skipped" for old, new in pairs),
        "has no time for {}": _count_untimed(other),
        "has no expect for {} that passed in the reference": sum(
            old == ("ok", "passed") and new in (("ok", "none"), ("ok", "matches")) for old, new in pairs
        ),
    }
    losses = [words.format(counted(count, "row")) for words, count in counts.items() if count]
    if untimed := _count_untimed(reference):
        losses.append(f"is held against {counted(untimed, 'row')} without a time")
    return losses


def _count_untimed(df: pd.DataFrame) -> int:
    return int(((df["status"] == "ok") & ~(df["time_s"] >= 0)).sum())


def _withheld(pairs: list[tuple[Outcome, Outcome]]) -> str:
    """Say how many pairs of rows from two runs get no verdict because of how they were measured, and why."""
    reasons = list(filter(None, (reason_against_verdict(*pair, between_runs=True) for pair in pairs)))
    return f"no verdict on {counted(len(reasons), 'row')}, since {reasons[0]}" if reasons else ""


def against_baseline(df: pd.DataFrame, *, shared_rounds: bool = True) -> pd.DataFrame:
    """Judge each row against the baseline of its state and device, keeping the index and order of `df`."""
    outcomes = outcomes_of(df, raw=NVBENCH_REVISION in _distinct(df, "revision"))
    if not shared_rounds:
        outcomes = [
            each._replace(estimate=each.estimate._replace(paired_margin=math.nan)) for each in outcomes
        ]
    problems, judged = values_of(df, PROBLEM), []
    for place, (baseline, outcome) in enumerate(zip(baseline_places(df), outcomes, strict=True)):
        reference = outcomes[baseline] if problems[baseline] == problems[place] else None
        judged.append(judge_itself(outcome) if baseline == place else judge(reference, outcome))
    return df[matching_columns(df)].assign(**speedup_columns(judged))


def reasons_against_verdicts(df: pd.DataFrame) -> list[str]:
    """Say for each row what in the measurement keeps it from a verdict against its state's baseline."""
    outcomes = outcomes_of(df)
    return [
        "" if baseline == place else reason_against_verdict(outcomes[baseline], outcomes[place], False)
        for place, baseline in enumerate(baseline_places(df))
    ]


def baseline_errors(df: pd.DataFrame) -> list[float]:
    """Return for each row the ``check_error`` of its state's baseline."""
    errors = figures_of(df, "check_error")
    return [errors[place] for place in baseline_places(df)]


def baseline_places(df: pd.DataFrame) -> list[int]:
    states = keys_of(df, ["benchmark", *axis_names(df.columns), "device", "device_id", "run_started"])
    declared = values_of(df, "baseline")
    baselines: dict[_Key, int] = {}
    for place, state in enumerate(states):
        if state not in baselines or (declared[place] and not declared[baselines[state]]):
            baselines[state] = place
    return [baselines[state] for state in states]


def matching_columns(*sides: pd.DataFrame) -> list[str]:
    """Name the columns that tell rows apart."""
    state = [*LEADING_COLUMNS, *union(axis_names(side.columns) for side in sides)]
    names = list(state)
    if any(len(_distinct(side, "device")) > 1 for side in sides):
        names.append("device")
    # A cluster gives each state to whichever device is free, so an id alone tells nothing.
    if any(len(set(keys_of(side, [*state, "device_id"]))) > len(set(keys_of(side, state))) for side in sides):
        names.append("device_id")
    return names


def _outcomes_by_key(df: pd.DataFrame, names: list[str], raw: bool, role: str) -> dict[_Key, Outcome]:
    keys = keys_of(df, names)
    outcomes = dict(zip(keys, outcomes_of(df, raw), strict=True))
    if len(outcomes) < len(keys):
        key, count = Counter(keys).most_common(1)[0]
        raise InputError(
            f"{role} has {count} rows for {_described(names, key)}. Pass one run on each side; from a "
            "history, select it first, as in history[history.run_started == history.run_started.max()]. "
            "If that run measured a state twice, keep the last row with drop_duplicates."
        )
    return outcomes


def _described(names: list[str], key: _Key) -> str:
    return ", ".join(f"{name}={value}" for name, value in zip(names, key, strict=True) if value is not None)


def _distinct(df: pd.DataFrame, name: str) -> set[Any]:
    return set(values_of(df, name)) - {None, ""}
