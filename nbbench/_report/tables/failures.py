"""Rows that are not ok, grouped by cause."""

import re
from typing import NamedTuple

import pandas as pd

from nbbench._model.columns import axis_names
from nbbench._model.standing import Standing
from nbbench._model.text import counted, shorten
from nbbench._report.labels import short_labels
from nbbench._report.rows import state_label
from nbbench._results.frame import standings

_MOST_CAUSES = 8
_LONGEST_MESSAGE = 1200
_NUMBER = re.compile(r"(?<![A-Za-z_\d])(?<!line )-?\d[\d,]*(\.\d+)?(e[-+]?\d+)?")


class Failure(NamedTuple):
    """One cause: its status, the rows that it hit, and the first of their messages."""

    status: str
    where: str
    message: str


def failures(rows: pd.DataFrame) -> list[Failure]:
    """Group each variant's rows whose messages differ only in their figures. Skipped rows come last."""
    return _by_cause(rows, rows[rows["status"] != "ok"])


def doubts(rows: pd.DataFrame) -> list[Failure]:
    """Likewise for the rows that are ok, but have a doubtful check or some other message."""
    is_doubtful = pd.Series(standings(rows), rows.index, int) == Standing.DOUBTFUL
    noted = rows[is_doubtful | ((rows["status"] == "ok") & (rows["message"] != ""))]
    return _by_cause(rows, noted.assign(status=noted["check"].where(is_doubtful, "note")))


def _by_cause(rows: pd.DataFrame, failed: pd.DataFrame) -> list[Failure]:
    if failed.empty:
        return []
    causes = failed["message"].map({text: _NUMBER.sub("#", str(text)) for text in failed["message"].unique()})
    # Two variants share a cause only if they say just the same.
    first_messages = failed.groupby(["status", "variant", causes], sort=False)["message"].transform("first")
    groups = [group for _, group in failed.groupby([failed["status"], first_messages], sort=False)]
    groups.sort(key=lambda group: group["status"].iloc[0] in ("skipped", "note"))
    variants = list(rows["variant"].unique())
    names = dict(zip(variants, short_labels(variants, 48), strict=True))
    found = [_describe(group, names) for group in groups[:_MOST_CAUSES]]
    if rest := groups[_MOST_CAUSES:]:
        where = f"{counted(sum(map(len, rest)), 'row')} with {counted(len(rest), 'other cause')}"
        found.append(Failure("more", where, "The DataFrame's message column has them all."))
    return found


def _describe(group: pd.DataFrame, names: dict[str, str]) -> Failure:
    variants = shorten(", ".join(names[variant] for variant in group["variant"].unique()), 200)
    state = state_label({name: group[name].iloc[0] for name in axis_names(group.columns)})
    count = counted(len(group), "row") if len(group) > 1 else ""
    at = f"{'first ' if count else ''}at {state}" if state else ""
    where = ", ".join(filter(None, [variants, count, at]))
    return Failure(group["status"].iloc[0], where, shorten(str(group["message"].iloc[0]), _LONGEST_MESSAGE))
