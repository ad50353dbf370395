"""Run a variant and judge it. Where a few numbers miss, an experiment shows whether their terms cancel."""

import contextlib
from dataclasses import replace
from functools import partial

import numpy as np

from nbbench._model.ctype import component, is_floating
from nbbench._model.notes import Note
from nbbench._worker import output
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.checks.expectation import Expectation, results_of
from nbbench._worker.checks.judge import Judge
from nbbench._worker.checks.reference import FEW, Reference, as_real
from nbbench._worker.checks.runs import Conditions, Run, changing, run_once
from nbbench._worker.plan import Plan, Variant, attempting

_QUARTERS = 4
_BASELINE_FAILS = Note("cause", "It fails in this state.")
# A tolerance this wide is a short type's. It allows for several roundings, but each term has only one.
_WIDE_RTOL, _ROUNDINGS_IN_IT = 1e-3, 4


def judged_run(plan: Plan, variant: Variant, conditions: Conditions | None = None) -> Run:
    """Run `variant`, and hold it against its expectations if it has any."""
    run, unmet = judged_once(plan, variant, conditions)
    few = {
        each: held for each, held in unmet.items() if _may_cancel(held) and each not in variant.cancellations
    }
    if not few:
        return run
    variant.cancellations |= dict.fromkeys(few, 0.0)
    # Other inputs may not suit it, and then it stays as it was judged.
    with contextlib.suppress(ArithmeticError, AssertionError, LookupError, ValueError):
        variant.cancellations |= _allowances(plan, variant, few)
    return judged_once(plan, variant, conditions and replace(conditions, is_profiled=False))[0]


def judged_once(
    plan: Plan, variant: Variant, conditions: Conditions | None = None
) -> tuple[Run, dict[Expectation, Reference]]:
    """Return the run, and the expectations that it has not passed."""
    if not plan.expectations_for(variant):
        return run_once(plan, variant, conditions), {}
    judge = Judge(plan, variant)
    run = run_once(plan, variant, conditions, judge.look_before)
    run.judgement, run.returned = judge.judge(run.returned, run.changes), None
    run.has_new_arrays = bool(judge.new_arrays)
    for array in judge.new_arrays:
        plan.buffers.poison(array)
    return run, judge.unmet


def run_left_out_baseline(plan: Plan, baseline: Variant) -> None:
    """Give it its first run where a check needs it, though a search times it in another state."""
    if not baseline.duration and plan.may_risk(baseline, plan.hang_timeout, _BASELINE_FAILS):
        with output.muted(), plan.risking(baseline, _BASELINE_FAILS), attempting(plan):
            baseline.changes = judged_run(plan, baseline).changes


def _may_cancel(reference: Reference) -> bool:
    """Among many values, the largest gives the others a scale."""
    values = reference.values
    return (
        reference.has_default_tolerance and is_floating(component(values.dtype)) and 0 < values.length <= FEW
    )


def _allowances(plan: Plan, variant: Variant, few: dict[Expectation, Reference]) -> dict[Expectation, float]:
    """A sum's error follows its terms, however small it turns out. So see how far other terms move it."""
    inputs = [
        each for each in variant.reach if is_floating(component(each.region.dtype)) and not each.is_poisoned
    ]
    moves: dict[Expectation, list[float]] = {each: [] for each in few}
    for quarter in range(_QUARTERS):
        run = run_once(plan, variant, changing(plan, inputs, partial(_replace_quarter, quarter)))
        results = results_of(plan.buffers, plan.expectations_for(variant), run.returned)
        for each, reference in few.items():
            regions = plan.buffers.region(results[each].keyed)[0], reference.values
            got, wanted = (reference.memory.read(as_real(region)).astype(float) for region in regions)
            moves[each].append(float(np.abs(got - wanted).max()))
    allowances = {}
    for each, reference in few.items():
        rtol = reference.default_rtol(component(reference.values.dtype))
        share = rtol / _ROUNDINGS_IN_IT if rtol > _WIDE_RTOL else rtol
        # Half of the terms change in each run, and one wild result must not count.
        allowances[each] = float(np.nan_to_num(share * 2 * np.median(moves[each]), posinf=0))
    return allowances


def _replace_quarter(quarter: int, buffer: Buffer) -> None:
    length = buffer.region.length // _QUARTERS
    target, source = (
        buffer.region.part(each % _QUARTERS * length, length) for each in (quarter, quarter + 1)
    )
    buffer.memory.copy(target.address, source.address, target.nbytes)
