"""Inputs that cannot tell right code from wrong: constant arrays, and numbers that were guessed to be 1."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from nbbench._model.ctype import component, is_floating
from nbbench._model.judgement import Judgement
from nbbench._model.notes import Note
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.arrays.contents import repeat_into, varied
from nbbench._worker.checks import pointers
from nbbench._worker.checks.expectation import Expectation, results_of
from nbbench._worker.checks.judge import Judge
from nbbench._worker.checks.judged_runs import judged_once, run_left_out_baseline
from nbbench._worker.checks.peers import Peers
from nbbench._worker.checks.runs import Conditions, changing, patience_for, run_once
from nbbench._worker.launch.arguments import PackedArguments, pack
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.plan import Plan, Variant, attempting
from nbbench._worker.setup.scope import OTHER_GUESS

_MOST_NAMED = 3
_FAILS = Note("not-varied", "A run on other values in its constant inputs has failed.")


def judge_constant_inputs(plan: Plan, variants: Sequence[Variant]) -> None:
    """Hold each variant against the baseline on other values there, or else doubt its check."""
    baseline, right = plan.declared_baseline, [each for each in variants if each.result.status == "ok"]
    if baseline and baseline.name not in plan.variants and _has_constant_array(plan, right):
        run_left_out_baseline(plan, baseline)
    constants = {each: _constants(plan, each) for each in dict.fromkeys([*right, *filter(None, [baseline])])}
    if baseline and plan.job.setup.assignment:
        # Both are given all of a problem's inputs. What either holds alone is a weight, or of its own making.
        given = set.intersection(*(set(each.reach) for each in constants))
        constants = {key: [each for each in own if each in given] for key, own in constants.items()}
    if matching := [each for each in right if each.result.judgement.check == "matches"]:
        _vote_again(plan, matching, constants)
    for variant in right:
        if not plan.expectations_for(variant):
            _note_quick_inputs(plan, variant, constants[variant])
        # The baseline is what the others are held against, so it needs only to have company.
        elif not (variant is baseline and len(plan.variants) > 1):
            # A function that forgets an input does not even name it. Those that do the same task tell.
            others = [each for each in ([baseline] if baseline else right) if _shared(plan, variant, each)]
            hiding = [buffer for each in (variant, *others) for buffer in constants[each]]
            if hiding and (problem := _against_baseline(plan, variant, constants)) is not None:
                # This comes first, since it is also the cause of what else is weak.
                doubt = Judgement("weak", _message(hiding, problem))
                variant.result.judgement = doubt.with_worst_of(variant.result.judgement)


def judge_guessed_numbers(plan: Plan, variants: Sequence[Variant]) -> None:
    """A kernel may forget to multiply by 1. Doubt one that ignores a number which matters to another."""
    for name in sorted(plan.scope.guessed_numbers):
        passed = [each for each in variants if each.result.judgement.check == "passed"]
        taking = [each for each in passed if any(name in _floats(own) for own in each.launches.values())]
        ignoring = []
        for variant in taking if len(taking) > 1 else ():
            with attempting(plan):
                run, _ = judged_once(plan, variant, Conditions(partial(_launch_with_another, plan, name)))
                ignoring += [variant] * (run.judgement.check == "passed")
        for variant in ignoring if len(ignoring) < len(taking) else ():
            message = f"It ignores {name}, which nbbench has guessed to be 1. Give {name} another value."
            variant.result.record(Judgement("weak", message))


def _floats(launch: BoundLaunch) -> list[str]:
    return [name for name, kind, _ in launch.values if kind.is_floating and not kind.is_pointer]


def _launch_with_another(plan: Plan, name: str, bound: BoundLaunch) -> None:
    changes = name in _floats(bound)
    arguments = PackedArguments(
        [
            pack(OTHER_GUESS, kind, own, plan.buffers) if changes and own == name else data
            for own, kind, data in bound.values
        ]
    )
    bound.kernel.module.launcher(bound.kernel.compiled, bound.geometry, arguments.address)()


def _shared(plan: Plan, first: Variant, second: Variant) -> list[Expectation]:
    return [each for each in plan.expectations_for(first) if each in plan.expectations_for(second)]


def _has_constant_array(plan: Plan, variants: Sequence[Variant]) -> bool:
    plan.restore()
    written = {buffer for each in variants for buffer in each.changes}
    return any(each not in written and each.is_constant for each in plan.buffers if not each.is_poisoned)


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
    plan: Plan, variant: Variant, constants: Mapping[Variant, Sequence[Buffer]]
) -> str | None:
    """Return `None` if it agrees with the baseline on other values, and else what more there is to say."""
    baseline = plan.declared_baseline
    if baseline is None or baseline is variant or baseline.result.status != "ok":
        return ""
    shared, seeds = _shared(plan, variant, baseline), _seeds(plan, constants[variant], constants[baseline])
    if not (shared and seeds and plan.may_risk(variant, plan.hang_timeout, _FAILS)):
        return ""
    with plan.risking(variant, _FAILS), attempting(plan):
        conditions = _varying(plan, seeds, [variant, baseline])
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


def _vote_again(
    plan: Plan, matching: Sequence[Variant], constants: Mapping[Variant, Sequence[Buffer]]
) -> None:
    """Variants without an expectation must also agree on other values there."""
    first, *others = sorted(
        matching, key=lambda each: (each is not plan.declared_baseline, not constants[each])
    )
    hiding = [buffer for each in others for buffer in constants[each]]
    if not (seeds := _seeds(plan, hiding, constants[first])):
        return
    conditions, peers = _varying(plan, seeds, matching), Peers(plan)
    for variant in matching:
        if plan.may_risk(variant, plan.hang_timeout, _FAILS):
            with plan.risking(variant, _FAILS), attempting(plan):
                peers.add(variant, run_once(plan, variant, conditions))
    for variant, found in peers.judgements().items():
        if found.check == "differs":
            variant.result.record(
                found.with_prefix(f"{_are(list(seeds))} constant. With other values there: ")
            )


def _varying(plan: Plan, seeds: Mapping[Buffer, int], variants: Sequence[Variant]) -> Conditions:
    conditions = changing(plan, seeds, lambda each: repeat_into(each, varied(each, seeds[each])))
    return replace(conditions, patience=patience_for(variants))


def _seeds(plan: Plan, own: Sequence[Buffer], baselines: Sequence[Buffer]) -> dict[Buffer, int]:
    """Give each array its own seed. Equal ones that the sides have apart, as two models do, share one."""
    original = plan.buffers.original_of
    apart = {_contents(each) for each in own if original(each) not in map(original, baselines)}
    if not apart <= set(map(_contents, baselines)):
        return {}
    originals = list(map(original, baselines))
    return {
        each: 0 if _contents(each) in apart else originals.index(original(each)) + 1
        for each in (*own, *baselines)
    }


def _contents(constant: Buffer) -> tuple[int, complex]:
    return constant.region.length, constant.first_ends[0].item()


def _message(constants: Sequence[Buffer], problem: str) -> str:
    remedy = "Use random values there, as from randn or randint"
    return f"{_are(constants)} constant, so code that takes a wrong element, or none, would pass too. " + (
        f"{problem} {remedy}." if problem else f"{remedy}, or declare a baseline that reads the same."
    )


def _are(buffers: Sequence[Buffer]) -> str:
    names = list(dict.fromkeys(each.label for each in buffers))
    names[_MOST_NAMED:] = ["more"] * (len(names) > _MOST_NAMED)
    return f"{', '.join(names[:-1])} and {names[-1]} are" if len(names) > 1 else f"{names[0]} is"
