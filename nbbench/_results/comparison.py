"""Which of two results is faster: between runs, between variants, and overall."""

import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import geometric_mean
from typing import Any, NamedTuple

import pandas as pd

from nbbench._model.errors import InputError, suggestion
from nbbench._model.findings import error_factor, is_much_less_accurate
from nbbench._model.schema import DOUBTFUL_CHECKS, FAILED_STATUSES, LEADING_COLUMNS, axis_names
from nbbench._model.sizes import size_axes
from nbbench._model.statistics import DRIFT_BETWEEN_RUNS, MOST_CLOCK_CHANGE, Estimate, Speedup, speedup
from nbbench._model.text import counted
from nbbench._results.frame import (
    NVBENCH_REVISION,
    check_errors,
    check_results,
    disturbances,
    host_work,
    keys_of,
    to_column,
    union,
    values_of,
)

_Key = tuple[Any, ...]

_FAILED = Speedup(math.nan, math.nan, math.nan, "failed")
_UNCLEAR = Speedup(math.nan, math.nan, math.nan, "unclear")
_UNMATCHED = Speedup(math.nan, math.nan, math.nan, "unmatched")


class _Outcome(NamedTuple):
    """What a verdict needs to know of a row."""

    status: str
    estimate: Estimate
    is_emulated: bool
    is_doubtful: bool
    error: float
    is_disturbed: bool
    device: str | None
    clock_hz: float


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
        - ``unclear``: the data do not decide, a side was skipped, the reference
          failed, the quicker side's check is ``weak`` or ``differs``, or the times
          come from CPU emulation. Also, with a warning, if a side was disturbed, or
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
    names = _matching_columns(reference, other)
    raw = NVBENCH_REVISION in _distinct(reference, "revision") | _distinct(other, "revision")
    before = _outcomes_by_key(reference, names, raw, "The reference")
    after = _outcomes_by_key(other, names, raw, "The other run")
    judged = {key: _judge(before.get(key), outcome, DRIFT_BETWEEN_RUNS) for key, outcome in after.items()}
    judged |= {key: _UNMATCHED for key in before if key not in after}
    columns = {
        name: to_column(name, [key[place] for key in judged], names) for place, name in enumerate(names)
    }
    pairs = [(before[key], after[key]) for key in after if key in before]
    return pd.DataFrame(columns | _speedup_columns(list(judged.values()))), _withheld(pairs)


def against_baseline(df: pd.DataFrame) -> pd.DataFrame:
    """Judge each row against the baseline of its state and device, keeping the index and order of `df`."""
    outcomes = _outcomes(df, raw=NVBENCH_REVISION in _distinct(df, "revision"))
    judged = [
        _judge_itself(outcome) if baseline == place else _judge(outcomes[baseline], outcome)
        for place, (baseline, outcome) in enumerate(zip(_baseline_places(df), outcomes, strict=True))
    ]
    return df[_matching_columns(df)].assign(**_speedup_columns(judged))


def baseline_errors(df: pd.DataFrame) -> list[float]:
    """Return for each row the ``check_error`` of its state's baseline."""
    errors = check_errors(df)
    return [errors[place] for place in _baseline_places(df)]


def _baseline_places(df: pd.DataFrame) -> list[int]:
    states = keys_of(df, ["benchmark", *axis_names(df.columns), "device", "device_id", "run_started"])
    declared = values_of(df, "baseline")
    baselines: dict[_Key, int] = {}
    for place, state in enumerate(states):
        if state not in baselines or (declared[place] and not declared[baselines[state]]):
            baselines[state] = place
    return [baselines[state] for state in states]


def best(df: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Return the fastest ``ok`` row for each value of `by`, each benchmark and each card model.

    A row whose check is doubtful is taken only where no other is left. Disturbed rows give a warning.
    """
    names = [by] if isinstance(by, str) else list(by)
    for name in names:
        if name not in df.columns:
            raise InputError(f"There is no column {name} to group by.{suggestion(str(name), df.columns)}")
    groups = keys_of(df, ["benchmark", "device", *names])
    outcomes = _outcomes(df)
    ranks = [(outcome.is_doubtful, outcome.estimate.time) for outcome in outcomes]
    fastest: dict[_Key, int] = {}
    for place, (group, outcome) in enumerate(zip(groups, outcomes, strict=True)):
        is_candidate = outcome.status == "ok" and not math.isnan(outcome.estimate.time)
        if is_candidate and (group not in fastest or ranks[place] < ranks[fastest[group]]):
            fastest[group] = place
    if disturbed := sum(outcome.is_disturbed for outcome in outcomes):
        warnings.warn(
            f"Another process disturbed {counted(disturbed, 'row')}, so the best may be another. "
            "When the GPU is free, run() measures them again.",
            stacklevel=3,
        )
    return df.iloc[list(fastest.values())]


def describe_change(previous: pd.DataFrame, current: pd.DataFrame) -> str:
    """Say in one sentence what an edit changed, or return "" if the runs have no row in common."""
    names = union([_matching_columns(previous, current), ["device", "backend"]])
    before = dict(zip(keys_of(previous, names), _outcomes(previous), strict=True))
    after = dict(zip(keys_of(current, names), _outcomes(current), strict=True))
    common = [key for key in after if key in before and "skipped" not in (before[key][0], after[key][0])]
    if not common:
        return ""
    earlier = "run" if _distinct(previous, "revision") == _distinct(current, "revision") else "revision"
    if after[common[0]].is_emulated:
        return f"CPU emulation gives no verdict on speed against the previous {earlier}"
    changes: dict[str, list[Speedup]] = defaultdict(list)
    for key in common:
        change = _judge(before[key], after[key], DRIFT_BETWEEN_RUNS)
        is_mended = before[key].status in FAILED_STATUSES and after[key].status == "ok"
        changes[key[names.index("variant")]].append(change._replace(verdict="fixed") if is_mended else change)
    axes = {name: list(_distinct(current, name)) for name in axis_names(current.columns)}
    varying = {name: values for name, values in axes.items() if len(values) > 1}
    is_one_size = len(varying) == len(size_axes(varying, {})) == 1
    noun = "size" if is_one_size and len(_distinct(current, "device_id")) <= 1 else "state"
    sentence = _sentence(changes, noun, f"the previous {earlier}")
    pairs = {key: (before[key], after[key]) for key in common if after[key].status == "ok"}
    clauses = [sentence, *_lost_accuracy(pairs, names.index("variant")), _withheld(list(pairs.values()))]
    return "; ".join(filter(None, clauses))


def _withheld(pairs: list[tuple[_Outcome, _Outcome]]) -> str:
    """Say how many pairs of rows from two runs get no verdict because of the card's state, and why."""
    timed = [(before, after) for before, after in pairs if before.status == after.status == "ok"]
    reasons = list(filter(None, (_reason_against_verdict(*pair, between_runs=True) for pair in timed)))
    return f"no verdict on {counted(len(reasons), 'row')}, since {reasons[0]}" if reasons else ""


def _reason_against_verdict(reference: _Outcome, other: _Outcome, between_runs: bool) -> str:
    if reference.is_disturbed or other.is_disturbed:
        return "another process was using the GPU"
    # Two card models rightly differ in their clocks, and the variants of one state share their rounds.
    if between_runs and reference.device == other.device:
        lower, higher = sorted([reference.clock_hz, other.clock_hz])
        if higher > lower * (1 + MOST_CLOCK_CHANGE):
            before, after = reference.clock_hz / 1e6, other.clock_hz / 1e6
            return f"the GPU's clock went from {before:,.0f} to {after:,.0f} MHz"
    return ""


def _lost_accuracy(pairs: dict[_Key, tuple[_Outcome, _Outcome]], variant_place: int) -> list[str]:
    """Return a clause for each variant whose error has grown a lot, for the first state where it has."""
    clauses: dict[str, str] = {}
    for key, (before, after) in pairs.items():
        if before.error and is_much_less_accurate(after.error, before.error):
            variant = key[variant_place]
            clauses.setdefault(
                variant, f"{variant} now has {error_factor(after.error, before.error)}x the error"
            )
    return list(clauses.values())


def _sentence(changes: dict[str, list[Speedup]], noun: str, earlier: str) -> str:
    steady = [name for name, own in changes.items() if all(c.verdict in ("same", "unclear") for c in own)]
    clauses: list[str] = []
    for variant, own in changes.items():
        if variant not in steady:
            is_named = any(earlier in clause for clause in clauses)
            clauses.append(f"{variant}: {_tally(own, noun, '' if is_named else f' than {earlier}')}")
    if steady:
        is_certain = all(change.verdict == "same" for variant in steady for change in changes[variant])
        subject = ", ".join(steady) if len(steady) <= 3 else counted(len(steady), "variant")
        ending = "" if any(earlier in clause for clause in clauses) else f" from {earlier}"
        clauses.append(f"{subject}: {'no change' if is_certain else 'no clear change'}{ending}")
    return "; ".join(clauses)


def _tally(changes: list[Speedup], noun: str, than: str) -> str:
    """Word one variant's verdicts, such as "1.31x faster on 5 of 6 sizes, same on 1"."""
    counts = Counter(change.verdict for change in changes)
    parts: list[str] = []
    for verdict in filter(counts.get, ("faster", "slower", "failed", "fixed", "same", "unclear")):
        words = verdict
        if verdict in ("faster", "slower"):
            ratio = geometric_mean(change.speedup for change in changes if change.verdict == verdict)
            words, than = f"{max(ratio, 1 / ratio):.2f}x {verdict}{than}", ""
        if len(changes) > 1:
            words += f" on {counts[verdict]:,}" + ("" if parts else f" of {counted(len(changes), noun)}")
        parts.append(words)
    return ", ".join(parts)


def _judge(reference: _Outcome | None, other: _Outcome, drift: float = 0.0) -> Speedup:
    if other.status in FAILED_STATUSES:
        return _FAILED
    if reference is None:
        return _UNMATCHED
    if reference.status != "ok" or other.status != "ok":
        return _UNCLEAR
    result = speedup(reference.estimate, other.estimate, drift)
    # A doubtful row wins on neither side. Between two of them, a slow-down is still worth knowing.
    if other.is_doubtful:
        has_doubtful_winner = result.verdict == "faster"
    else:
        has_doubtful_winner = result.verdict == "slower" and reference.is_doubtful
    if other.is_emulated or has_doubtful_winner or _reason_against_verdict(reference, other, bool(drift)):
        return result._replace(verdict="unclear")
    return result


def _judge_itself(baseline: _Outcome) -> Speedup:
    if baseline.status != "ok":
        return _judge(baseline, baseline)
    return Speedup(1.0, 1.0, 1.0, "unclear" if baseline.is_emulated or baseline.is_disturbed else "same")


def _speedup_columns(judged: list[Speedup]) -> dict[str, Any]:
    return {
        name: pd.Series([each[place] for each in judged], dtype=kind).array
        for place, (name, kind) in enumerate(Speedup.__annotations__.items())
    }


def _matching_columns(*sides: pd.DataFrame) -> list[str]:
    state = [*LEADING_COLUMNS, *union(axis_names(side.columns) for side in sides)]
    names = list(state)
    if any(len(_distinct(side, "device")) > 1 for side in sides):
        names.append("device")
    # A cluster gives each state to whichever device is free, so an id alone tells nothing.
    if any(len(set(keys_of(side, [*state, "device_id"]))) > len(set(keys_of(side, state))) for side in sides):
        names.append("device_id")
    return names


def _outcomes_by_key(df: pd.DataFrame, names: list[str], raw: bool, role: str) -> dict[_Key, _Outcome]:
    keys = keys_of(df, names)
    outcomes = dict(zip(keys, _outcomes(df, raw), strict=True))
    if len(outcomes) < len(keys):
        key, count = Counter(keys).most_common(1)[0]
        row = ", ".join(
            f"{name}={value}" for name, value in zip(names, key, strict=True) if value is not None
        )
        raise InputError(
            f"{role} has {count} rows for {row}. Pass one run on each side; from a history, "
            "select it first, as in history[history.run_started == history.run_started.max()]. "
            "If that run measured a state twice, keep the last row with drop_duplicates."
        )
    return outcomes


def _outcomes(df: pd.DataFrame, raw: bool = False) -> list[_Outcome]:
    def figures(name: str) -> list[float]:
        return [math.nan if value is None else value for value in values_of(df, name)]

    times = figures("time_s")
    margins = [high - time for high, time in zip(figures("time_high_s"), times, strict=True)]
    counts = [int(count or 0) for count in values_of(df, "samples")]
    estimates = map(Estimate, figures("event_time_s") if raw else times, margins, counts, host_work(df))
    emulated = [backend == "cpu" for backend in values_of(df, "backend")]
    doubtful = [check in DOUBTFUL_CHECKS for check in values_of(df, "check")]
    of_result = values_of(df, "status"), estimates, emulated, doubtful, check_errors(df)
    of_card = disturbances(df), values_of(df, "device"), figures("clock_hz")
    return list(map(_Outcome, *of_result, *of_card))


def _distinct(df: pd.DataFrame, name: str) -> set[Any]:
    return set(values_of(df, name)) - {None, ""}
