"""Constant inputs, which hide wrong indices and ignored arrays, and on which a GPU runs quicker."""

from collections.abc import Sequence
from dataclasses import replace

from nbbench._model.ctype import component, is_floating
from nbbench._model.judgement import Judgement
from nbbench._model.notes import Note
from nbbench._worker.arrays.buffers import Buffer
from nbbench._worker.arrays.contents import repeat_into, varied
from nbbench._worker.checks import pointers
from nbbench._worker.checks.expectation import results_of
from nbbench._worker.checks.judge import Judge
from nbbench._worker.checks.runs import changing, run_once
from nbbench._worker.plan import Plan, Variant, attempting

_MOST_NAMED = 3
_FAILS = Note("not-varied", "It or the baseline fails on other values there.")


def judge_constant_inputs(plan: Plan, variants: Sequence[Variant]) -> None:
    """Hold each variant that has some against the baseline on other values, or else doubt its check."""
    baseline = plan.declared_baseline
    for variant in (each for each in variants if each.result.status == "ok"):
        constants = _constants(plan, variant)
        if not plan.expectations_for(variant):
            _note_quick_inputs(plan, variant, constants)
        # The baseline is what the others are held against, so it needs only to have company.
        elif constants and not (variant is baseline and len(plan.variants) > 1):
            problem = _against_baseline(plan, variant, baseline, constants)
            if problem is not None:
                # This comes first, since it is also the cause of what else is weak.
                doubt = Judgement("weak", _message(constants, problem))
                variant.result.judgement = doubt.with_worst_of(variant.result.judgement)


def _constants(plan: Plan, variant: Variant) -> list[Buffer]:
    targets = [plan.buffers.holder_of(each.target) for each in plan.expectations_for(variant)]
    unchanged = [each for each in variant.reach if each not in variant.changes and each not in targets]
    plan.buffers.restore(keep=variant.changes, if_written_by=variant)
    writable = pointers.writable(plan, variant)

    def may_be_lock(buffer: Buffer) -> bool:
        """A kernel leaves a lock or a counter as it found it."""
        is_zero_integer = not is_floating(component(buffer.region.dtype)) and not buffer.first_ends[0]
        return is_zero_integer and (buffer in writable or buffer.origin == "variable")

    return [each for each in unchanged if not each.is_poisoned and each.is_constant and not may_be_lock(each)]


def _note_quick_inputs(plan: Plan, variant: Variant, constants: Sequence[Buffer]) -> None:
    outputs = {*variant.changes, *pointers.writable(plan, variant)}
    unfilled = [each for each in variant.reach if each.is_poisoned and each not in outputs]
    for buffers, words in ((unfilled, "never filled"), (constants, "constant")):
        if buffers:
            variant.result.note(
                "constant-input",
                f"{_are(buffers)} {words}. Code often runs quicker on such data, so use randn.",
            )


def _against_baseline(
    plan: Plan, variant: Variant, baseline: Variant | None, constants: Sequence[Buffer]
) -> str | None:
    """Return `None` if it agrees with the baseline on other values, and else what more there is to say."""
    if baseline is None or baseline is variant or baseline.result.status != "ok":
        return ""
    shared = [each for each in plan.expectations_for(variant) if each in plan.expectations_for(baseline)]
    if not shared or not plan.may_risk(variant, plan.hang_timeout, _FAILS):
        return ""
    with plan.risking(variant, _FAILS), attempting(plan):
        if baseline.name not in plan.variants or baseline.name in plan.task.excluded:
            baseline.changes = run_once(plan, baseline).changes
        if not (seeds := _seeds(plan, constants, _constants(plan, baseline))):
            return ""
        conditions = changing(plan, seeds, lambda each: repeat_into(each, varied(each, seeds[each])))
        returned = run_once(plan, baseline, conditions).returned
        references = {}
        for each, result in results_of(plan.buffers, plan.expectations_for(baseline), returned).items():
            values, shape = plan.buffers.region(result.keyed, as_copy=True)
            references[each] = replace(each.reference, values=values, shape=shape)
        returned = run_once(plan, variant, conditions).returned
        results = results_of(plan.buffers, plan.expectations_for(variant), returned)
        for each in shared:
            found = Judge(plan, variant).compared(each, results[each], references[each])
            if found.check != "passed" and not found.is_near_miss:
                return f"With other values there, against {baseline.name}: {found.message}"
        return None
    return _FAILS.text


def _seeds(plan: Plan, own: Sequence[Buffer], baselines: Sequence[Buffer]) -> dict[Buffer, int]:
    """Give each array that both sides read a seed of its own. Others, as two models' weights, share one."""

    def original(buffer: Buffer) -> Buffer:
        return (buffer.source and plan.buffers.holder_of(buffer.source())) or buffer

    def contents(buffer: Buffer) -> tuple[int, complex]:
        return buffer.region.length, buffer.first_ends[0].item()

    shared = [each for each in map(original, own) if each in map(original, baselines)]
    apart = {contents(each) for each in own if original(each) not in shared}
    if not apart <= set(map(contents, baselines)):
        return {}
    seeds = {each: 0 for each in (*own, *baselines) if contents(each) in apart}
    return {
        each: shared.index(original(each)) + 1 for each in (*own, *baselines) if original(each) in shared
    } | seeds


def _message(constants: Sequence[Buffer], problem: str) -> str:
    remedy = "Use random values there, as from randn or randint"
    return f"{_are(constants)} constant, so code that takes a wrong element, or none, would pass too. " + (
        f"{problem} {remedy}." if problem else f"{remedy}, or declare a baseline that reads the same."
    )


def _are(buffers: Sequence[Buffer]) -> str:
    names = list(dict.fromkeys(each.label for each in buffers))
    names[_MOST_NAMED:] = ["more"] * (len(names) > _MOST_NAMED)
    return f"{', '.join(names[:-1])} and {names[-1]} are" if len(names) > 1 else f"{names[0]} is"
