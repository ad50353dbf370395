"""Which of a benchmark's rows are held against which, going by what only its measurements know."""

import warnings
from collections.abc import Sequence

import pandas as pd

from nbbench._benchmark.measurements import Entry, Measurements
from nbbench._benchmark.problems import NO_WINNER
from nbbench._results import comparison, ranking
from nbbench._results.verdicts import UNMATCHED, speedup_columns


def rankable(measurements: Measurements, entries: Sequence[Entry]) -> list[int]:
    """List the places of the entries that can be ranked, with a warning if that is not all."""
    are_mixed = measurements.in_mixed_searches(entries)
    if any(are_mixed):
        warnings.warn(NO_WINNER, stacklevel=3)
    return [place for place, is_mixed in enumerate(are_mixed) if not is_mixed]


def against_baseline(measurements: Measurements, df: pd.DataFrame, entries: Sequence[Entry]) -> pd.DataFrame:
    """Judge each row of `df`, which is made of `entries`, against its state's baseline or its search's."""
    if not measurements.tuning:
        return comparison.against_baseline(df)
    inputs = [entry.outcome.baseline_inputs for entry in entries]
    judged = ranking.against_searches_baseline(df, measurements.task_axes(), inputs)
    are_mixed = measurements.in_mixed_searches(entries)
    judged = [UNMATCHED if is_mixed else each for each, is_mixed in zip(judged, are_mixed, strict=True)]
    return df[comparison.matching_columns(df)].assign(**speedup_columns(judged))
