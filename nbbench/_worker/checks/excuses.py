"""On sizes and values that the user did not choose, find the judgements that say nothing about a variant."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import ml_dtypes

from nbbench._model.ctype import DType, component, is_floating
from nbbench._model.job import Data, StateResult, VariantResult
from nbbench._model.options import USUAL
from nbbench._worker.arrays.views import is_array, view_of
from nbbench._worker.checks.expectation import Expectation
from nbbench._worker.checks.reference import Reference, as_real
from nbbench._worker.checks.trials import Trial
from nbbench._worker.plan import Plan, Variant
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
        error = result.judgement.error if expectations else variant.difference
        result.excuse = next(filter(None, (_flaw(plan, each) for each in expectations)), "")
        is_off = result.judgement.check in ("failed", "differs") and error and math.isfinite(error)
        if error and is_off and not result.excuse:
            if _is_small(plan, variant, error):
                result.excuse = _SMALL_ERROR
            elif expectations:
                errors[variant.name] = error
    references = [each.reference for each in plan.expectations]
    nudge = 0.0 if all(each.has_default_tolerance for each in references) else _NUDGE_WITH_A_TOLERANCE
    return [Nudged(Draw(nudge=nudge), references, errors)] if errors else []


def data_of(plan: Plan, variants: Sequence[Variant]) -> Data:
    random = [each for each in plan.buffers if each.origin in ("uniform", "normal")]
    results = [each.reference.values.dtype for each in plan.expectations] or [
        buffer.region.dtype for variant in variants for buffer in variant.changes
    ]
    return Data(
        has_random_inputs=bool(random),
        has_unit_floats=any(each.origin == "uniform" and _is_real(each.region.dtype) for each in random),
        has_integer_results=not all(map(_is_real, results)),
    )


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
    return "" if fits else _OUT_OF_RANGE


def _is_small(plan: Plan, variant: Variant, error: float) -> bool:
    expectations = plan.expectations_for(variant)
    if expectations and plan.options.inputs == USUAL:
        return variant.result.judgement.is_near_miss
    return error <= max([_CLEAR_ERROR, *(_MARGIN * (each.reference.rtol or 0) for each in expectations)])
