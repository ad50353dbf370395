"""What an edit did to one row: the verdict, what that rests on, and what else has changed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from nbbench._model.columns import COLUMNS, Row
from nbbench._model.geometry import extents_text
from nbbench._model.judgement import Judgement, error_factor, is_much_less_accurate
from nbbench._model.kernel_names import readable_names
from nbbench._model.recipe import Launch, Pairing, Recipe, Value, is_unchanged
from nbbench._model.record import Launched
from nbbench._model.standing import DOUBTFUL_CHECKS, FAILED_STATUSES, Standing, standing
from nbbench._model.statistics import DRIFT_BETWEEN_RUNS, Speedup
from nbbench._results.comparison import matching_columns
from nbbench._results.frame import with_columns
from nbbench._results.verdicts import Outcome, judge, reason_against_verdict, speedup_columns, words_on_mixed

_SAME = Speedup(1.0, 1.0, 1.0, "same")
# Where its arrays lie can move the time of scattered accesses by the first factor, but not by the second.
_BY_PLACEMENT, _UNEXPLAINED = 1.04, 1.15
# Less precise arithmetic moves an output by less than this share of its size.
_ANOTHER_ANSWER = 0.05
_OTHER_WORK = "the amount of work has changed"


class Side(NamedTuple):
    row: Row
    outcome: Outcome
    recipe: Recipe | None


class Change(NamedTuple):
    """One row against the previous revision."""

    row: Row
    speedup: Speedup
    # "paired", "unchanged" or "stored", or nothing unless both sides are ok.
    basis: str = ""
    # Why the basis is "stored", and why there is no verdict.
    why_stored: str = ""
    why_withheld: str = ""
    differences: Sequence[str] = ()
    # The row's check, or a doubtful one that the previous revision's output gives it.
    check: str = ""
    # The status of its counterpart, if it has one.
    previous_status: str = ""

    # Whether nothing casts doubt on the speed-up's figure.
    can_be_averaged: bool = False

    @property
    def is_mended(self) -> bool:
        """Whether it is right now, and was not."""
        return self.previous_status in FAILED_STATUSES and self.row["status"] == "ok"


def change_between(old: Side | None, new: Side, pairing: Pairing | None) -> Change:
    """Judge a row against its counterpart, if it has one. `pairing` is what the worker made of the two."""
    stored = judge(old and old.outcome, new.outcome, DRIFT_BETWEEN_RUNS)
    change = Change(new.row, stored, check=new.row["check"])
    if old is None:
        return change
    change = change._replace(previous_status=old.outcome.status)
    renaming = [f"it was {old.row['variant']}"] if old.row["variant"] != new.row["variant"] else []
    if not old.outcome.status == new.outcome.status == "ok":
        return change._replace(differences=renaming)
    if old.recipe and new.recipe and is_unchanged(old.recipe, new.recipe):
        return _unchanged(change._replace(differences=renaming), old.recipe, new.recipe)
    pairing = pairing or Pairing(
        "the previous code was not timed again"
        if old.recipe
        else "the journal does not say how it was launched"
    )
    differences = [*renaming, *_differences(old, new), *filter(None, [pairing.output.message])]
    return _changed(change._replace(differences=differences), old, new, pairing)


def changes_frame(df: pd.DataFrame, changes: Sequence[Change]) -> pd.DataFrame:
    """Return the frame of ``compare_previous``, from the rows and their changes."""
    texts = {
        "check": [each.check for each in changes],
        "message": list(map(_message, changes)),
        "basis": [each.basis for each in changes],
        "changes": [", ".join(each.differences) for each in changes],
    }
    columns = {name: pd.Series(each, dtype=str).array for name, each in texts.items()}
    return with_columns(
        df[matching_columns(df)], speedup_columns([each.speedup for each in changes]) | columns
    )


def _message(change: Change) -> str:
    sentences = [
        change.row["message"],
        change.why_stored and f"Compared with the stored row, since {change.why_stored}.",
        change.why_withheld and f"No verdict, since {change.why_withheld}.",
        "The previous revision failed here." if change.is_mended else "",
    ]
    return " ".join(filter(None, sentences))


def _unchanged(change: Change, old: Recipe, new: Recipe) -> Change:
    """Say "same", unless it was timed in another way, or a function's times belie that."""
    stored = change.speedup
    has_moved = stored.speedup_low > _UNEXPLAINED or stored.speedup_high < 1 / _UNEXPLAINED
    reason = _flush_change(old, new)
    if new.depends_on_python and has_moved:
        reason = reason or "its time has changed, but nothing that nbbench can see has"
    if reason and change.row["backend"] != "cpu":
        return change._replace(
            speedup=stored._replace(verdict="unclear"), basis="stored", why_withheld=reason
        )
    return change._replace(speedup=_SAME, basis="unchanged", can_be_averaged=True)


def _changed(change: Change, old: Side, new: Side, pairing: Pairing) -> Change:
    before, after, drift = old.outcome, new.outcome, DRIFT_BETWEEN_RUNS
    if pairing.estimate:
        # The previous code was timed in the new one's rounds, and so shares their disturbance.
        retimed = standing(old.row | {"disturbed": after.is_disturbed})
        before, drift = (
            before._replace(estimate=pairing.estimate, is_disturbed=after.is_disturbed, standing=retimed),
            0.0,
        )
        # The old loop time is from another run, and the Python around the kernels is the same.
        before = before._replace(
            timed_by=after.timed_by, loop_time=after.loop_time, host_time=after.host_time
        )
        change = change._replace(basis="paired")
    else:
        change = change._replace(basis="stored", why_stored=pairing.reason)
    speedup = judge(before, after, drift)
    reason = reason_against_verdict(before, after, bool(drift))
    if old.recipe and new.recipe:
        reason = reason or _reason_against_comparing(old.recipe, new.recipe, is_stored=bool(drift))
    if speedup.verdict == "faster":
        reason = reason or _reason_against_faster(old, new, pairing)
    is_small = 1 / _BY_PLACEMENT < speedup.speedup < _BY_PLACEMENT
    if drift and is_small and speedup.verdict in ("faster", "slower"):
        reason = reason or "other places in memory could explain so small a change"
    if pairing.output.check in DOUBTFUL_CHECKS and change.check != "passed":
        change = change._replace(check=Judgement(change.check).with_worst_of(pairing.output).check)
    if speedup.verdict == "unclear" and not reason and Standing.DOUBTFUL in (before.standing, after.standing):
        reason = "a check is weak or differs"
    if reason:
        speedup = speedup._replace(verdict="unclear")
    if speedup.verdict == "mixed":
        change = change._replace(differences=[*change.differences, words_on_mixed(before, after)])
    is_trusted = before.standing == standing(new.row | {"check": change.check}) == Standing.TRUSTED
    return change._replace(speedup=speedup, why_withheld=reason, can_be_averaged=is_trusted and not reason)


def _reason_against_faster(old: Side, new: Side, pairing: Pairing) -> str:
    """Say why the new code may be quicker only because it does less."""
    output, check = pairing.output, new.row["check"]
    if output.check in DOUBTFUL_CHECKS and check != "passed":
        return "the output has changed, and no expect has passed it"
    has_same_python = old.recipe and new.recipe and old.recipe.python == new.recipe.python
    if output.check == "differs" and not has_same_python and not 0 < (output.error or 0) < _ANOTHER_ANSWER:
        return "the output has changed, and so has the Python part that checks it"
    if not pairing.estimate and check == output.check == "none":
        return "it has no expect, and its output could not be compared with the previous one"
    return ""


def _reason_against_comparing(old: Recipe, new: Recipe, is_stored: bool) -> str:
    if old.problem and new.problem and old.problem.is_unlike(new.problem):
        return "the expected result has changed, so it solves another problem"
    if not is_stored:  # They ran on the same arrays, under the same options.
        return _OTHER_WORK if old.workload.is_stated_unlike(new.workload) else ""
    if reason := _flush_change(old, new):
        return reason
    if old.on_host_clock != new.on_host_clock:
        return "host= has changed"
    return _OTHER_WORK if old.workload.is_unlike(new.workload) else ""


def _flush_change(old: Recipe, new: Recipe) -> str:
    return f"--flush went from {old.flush} to {new.flush}" if old.flush != new.flush else ""


def _differences(old: Side, new: Side) -> list[str]:
    found = []
    for column in (column for column in COLUMNS.values() if column.is_resource):
        before, after = (side.row.get(column.name, math.nan) for side in (old, new))
        if math.isfinite(before + after):
            found += _arrow(column.label.lower(), _amount(before, column.unit), _amount(after, column.unit))
    if old.recipe and new.recipe:
        if len(old.recipe.launches) == len(new.recipe.launches) == 1:
            found += _of_launch(old.recipe.launches[0], new.recipe.launches[0])
        elif old.recipe.launched and new.recipe.launched:
            found += _of_calls(old.recipe.launched, new.recipe.launched)
        found += _of_values(old.recipe.variables, new.recipe.variables)
    if old.outcome.error and is_much_less_accurate(new.outcome.error, old.outcome.error):
        found.append(f"{error_factor(new.outcome.error, old.outcome.error)}x the error")
    return found + _arrow("check", old.row.get("check", ""), new.row["check"])


def _of_launch(old: Launch, new: Launch) -> list[str]:
    found = _arrow("template arguments", old.template_arguments or "none", new.template_arguments or "none")
    found += _arrow("grid", extents_text(old.geometry.grid), extents_text(new.geometry.grid))
    found += _arrow("block", extents_text(old.geometry.block), extents_text(new.geometry.block))
    return found + _of_values(old.arguments, new.arguments)


def _of_calls(old: Launched, new: Launched) -> list[str]:
    """Follow the kernel that takes the most time now. If it is new, it succeeds the one that did."""
    found = _arrow("launches", str(old.operations), str(new.operations))
    if not (old.shapes and new.shapes):
        return found
    after = new.shapes[0]
    before = next((each for each in old.shapes if each.name == after.name), old.shapes[0])
    found += _arrow("longest kernel", *readable_names([before.name, after.name]))
    found += _arrow("grid", extents_text(before.grid), extents_text(after.grid))
    return found + _arrow("block", extents_text(before.block), extents_text(after.block))


def _of_values(old: Sequence[Value], new: Sequence[Value]) -> list[str]:
    earlier, found = {value.name: value for value in old}, []
    for value in new:
        before = earlier.get(value.name, value)
        if before.shown and value.shown:
            found += _arrow(value.name, before.shown, value.shown)
        elif before.data != value.data and not (before.addresses or value.addresses):
            found.append(f"other values in {value.name}")
    return found


def _amount(value: float, unit: str) -> str:
    return f"{value:.0%}" if unit == "%" else f"{value:,.0f} {unit}".strip()


def _arrow(label: str, before: str, after: str) -> list[str]:
    return [] if before == after else [f"{label} {before} → {after}"]
