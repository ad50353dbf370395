"""On sizes and values that the user did not choose, find the judgements that say nothing about a variant."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from nbbench._model.ctype import DType, component, is_floating
from nbbench._model.job import Data, StateResult, VariantResult
from nbbench._model.options import BEYOND_UNIT_RANGE, USUAL
from nbbench._worker.arrays.views import is_array, view_of
from nbbench._worker.checks.expectation import Expectation
from nbbench._worker.checks.judged_runs import judged_once
from nbbench._worker.checks.reference import Reference, as_real
from nbbench._worker.checks.trials import Trial
from nbbench._worker.plan import Plan, Variant, attempting
from nbbench._worker.setup.scope import Draw

# The user's tolerances suit the usual values. On others, only an error this large is clearly a bug.
_CLEAR_ERROR = 0.01
# Whoever sets a tolerance has less exact arithmetic in mind, such as TF32.
_NUDGE_WITH_A_TOLERANCE = 1e-3
_MARGIN = 2
# A reference that moves this far on the usual values follows a generator without a seed.
_UNRELATED = 0.5

_NOT_FINITE = "The reference is NaN or infinite."
_OUT_OF_RANGE = "The reference is too large or too small for the type."
_SMALL_ERROR = "The error is small enough for rounding to explain."
_TIED_INTEGERS = "Its integer results differ on ties, which may come in any order."
_INTEGERS_FROM_RAND = (
    "Its integer results differ on values outside [0, 1), which rand never gives. If those count, use randn."
)
_ILL_CONDITIONED = "A rounding error in the inputs moves the reference as far."


@dataclass
class Nudged(Trial):
    """Run the set-up on inputs that are off by a rounding error, and see how far the references move."""

    references: Sequence[Reference]
    errors: Mapping[str, float]

    def variants(self, result: StateResult) -> list[str]:
        return list(self.errors)

    def record_failed_set_up(self, result: StateResult, failure: VariantResult) -> None:
        """The failures stand."""

    def check(self, plan: Plan, variants: list[Variant], result: StateResult) -> None:
        moves = [
            first.judge(again.reference.values, again.reference.shape, "").error
            for first, again in zip(self.references, plan.expectations, strict=False)
        ]
        move = max((math.inf if each is None or math.isnan(each) else each for each in moves), default=0)
        for name, error in self.errors.items():
            if error <= _MARGIN * move and (move < _UNRELATED or plan.options.inputs != USUAL):
                result.variants[name].excuse = _ILL_CONDITIONED


def excuse(plan: Plan, variants: Sequence[Variant]) -> list[Trial]:
    """Give the excuses that are plain, and return the experiments that may find others."""
    errors = {}
    for variant in variants:
        result, expectations = variant.result, plan.expectations_for(variant)
        result.excuse = next(filter(None, (_flaw(plan, each) for each in expectations)), "")
        if result.excuse or result.judgement.check not in ("failed", "differs"):
            continue
        error = result.judgement.error if expectations else variant.difference
        result.excuse = _for_failure(plan, variant, error)
        if expectations and not result.excuse and error and math.isfinite(error):
            errors[variant.name] = error
    references = [each.reference for each in plan.expectations]
    nudge = 0.0 if all(each.has_default_tolerance for each in references) else _NUDGE_WITH_A_TOLERANCE
    return [Nudged(Draw(nudge=nudge), references, errors)] if errors else []


def data_of(plan: Plan) -> Data:
    random = [each for each in plan.buffers if each.origin in ("uniform", "normal")]
    has_unit_floats = any(each.origin == "uniform" and _is_real(each.region.dtype) for each in random)
    return Data(bool(random), has_unit_floats)


def _for_failure(plan: Plan, variant: Variant, error: float | None) -> str:
    inputs, expectations = plan.options.inputs, plan.expectations_for(variant)
    if error and _is_small(plan, variant, error):
        return _SMALL_ERROR
    types = [each.region.dtype for each in variant.changes]
    if expectations:
        # A reference of zeros gives an error no scale, so the inputs must.
        sizes = (
            np.abs(each.first_ends.astype(complex)).max(initial=0)
            for each in plan.buffers
            if each.has_data and not each.region.dtype.names
        )
        allowance = _CLEAR_ERROR * max(sizes, default=0)
        variant.cancellations |= {each: allowance for each in expectations if _is_zero(each.reference)}
        with attempting(plan):
            run, unmet = judged_once(plan, variant)
            if run.judgement.check != "failed" and any(_is_zero(each.reference) for each in expectations):
                return _SMALL_ERROR
            types = [each.values.dtype for each in unmet.values()] or types
    if types and not any(map(_is_real, types)):
        if inputs == "ties":
            return _TIED_INTEGERS
        if inputs in BEYOND_UNIT_RANGE and data_of(plan).has_unit_floats:
            return _INTEGERS_FROM_RAND
    return ""


def _is_zero(reference: Reference) -> bool:
    return _is_real(reference.values.dtype) and not reference.summary.largest


def _is_real(dtype: DType) -> bool:
    return is_floating(component(dtype))


def _flaw(plan: Plan, expectation: Expectation) -> str:
    values, summary = as_real(expectation.reference.values), expectation.reference.summary
    if not (values.length and is_floating(values.dtype)):
        return ""
    # A mask may rightly put minus infinity into the usual results.
    if summary.overflowed or (summary.finite < values.length and plan.options.inputs != USUAL):
        return _NOT_FINITE
    types = [view_of(expectation.target).dtype] if is_array(expectation.target) else []
    types = types or [each.region.dtype for each in plan.buffers]
    facts = [ml_dtypes.finfo(component(each)) for each in (values.dtype, *types) if _is_real(each)]
    typical = math.sqrt(summary.squares / max(summary.finite, 1))
    fits = all(
        typical >= float(each.smallest_normal) and summary.largest <= float(each.max) for each in facts
    )
    return "" if fits or not summary.largest else _OUT_OF_RANGE


def _is_small(plan: Plan, variant: Variant, error: float) -> bool:
    expectations = plan.expectations_for(variant)
    if expectations and plan.options.inputs == USUAL:
        return variant.result.judgement.is_near_miss
    return error <= max([_CLEAR_ERROR, *(_MARGIN * (each.reference.rtol or 0) for each in expectations)])
