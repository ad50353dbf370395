"""Sum up a variant's inputs and references, so that rows of other states can be told to solve the same."""

import math

from nbbench._model.problem import Answer, Problem
from nbbench._worker.checks.reference import FEW, Reference, as_real
from nbbench._worker.plan import Plan, Variant


def problem_of(plan: Plan, variant: Variant) -> Problem:
    """Another library's array that a variant writes may have started as garbage, so it is no input."""
    expectations = plan.expectations_for(variant)
    outputs = {*variant.changes, *(plan.buffers.holder_of(each.target) for each in expectations)}
    inputs = [each for each in variant.reach if each.has_data or not (each in outputs or each.is_poisoned)]
    # Python salts the hash of text in each process, but not that of numbers.
    shapes = sorted((each.region.dtype.itemsize, each.shape) for each in inputs)
    values = sorted(each.checksums for each in inputs)
    return Problem(
        hash(tuple(shapes)), hash(tuple(values)), tuple(_answer(each.reference) for each in expectations)
    )


def note_other_problems(plan: Plan, variants: list[Variant]) -> None:
    """Say why variants with references of their own get no speed-up."""
    baseline = plan.variants.get(plan.result.baseline)
    if baseline and any(each.variants for each in plan.expectations):
        own = problem_of(plan, baseline)
        if others := [each.name for each in variants if not problem_of(plan, each).has_answers_of(own)]:
            plan.note(
                "other-problem",
                f"Not compared with {baseline.name}, for another reference: {', '.join(others)}.",
            )


def _answer(reference: Reference) -> Answer:
    values, summary = as_real(reference.values), reference.summary
    start = reference.memory.read(values.part(0, FEW)).astype(float).tolist()
    figures = [summary.total, math.sqrt(summary.squares), *start]
    total, norm, *start = (each if math.isfinite(each) else 0.0 for each in figures)
    return Answer(
        values.length,
        total,
        norm,
        tuple(start),
        max(reference.rtol or 0, reference.default_rtol(values.dtype)),
    )
