"""Checks after the set-up has run again with another seed: those of ``--trials``, and second inputs.

A variant may keep something from call to call: a cached answer, scratch space, a device variable. So on its
second inputs it first runs on decoys in the same arrays, and must then be right on the real contents.
"""

import math
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from nbbench._model.job import StateResult, VariantResult
from nbbench._model.judgement import Judgement, is_much_less_accurate
from nbbench._model.notes import Note
from nbbench._model.problem import Problem
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.arrays.contents import repeat_into, unlike_the_first
from nbbench._worker.arrays.views import ArrayView
from nbbench._worker.checks.judged_runs import judged_once, judged_run
from nbbench._worker.checks.peers import Peers
from nbbench._worker.checks.problems import problem_of
from nbbench._worker.checks.runs import changing, patience_for
from nbbench._worker.plan import Plan, Variant, attempting
from nbbench._worker.setup.scope import Draw

# Beyond any number of trials, and small enough for every library's generator.
_OWN_SEEDS = range(1 << 20, 1 << 30)
_KEEPS_SOMETHING = (
    "Right at first, but not after its inputs have changed. So it seems to use what an earlier run has left, "
    "and is timed without that work. Compute it in each call, or prepare it in the set-up, as an "
    "optimizer's first step does."
)
_REMEMBERS = (
    "Called again on the same inputs, it uses an array that its last call has left, and so is timed without "
    "that work. Compute it in each call."
)
_MOST_KEPT = 4
_SAME_INPUTS = Note(
    "same-inputs", "Changing its inputs could show nothing, so a result that it keeps would go unnoticed."
)


@dataclass
class Trial:
    """One of ``--trials``: all checks again, but for those after the samples."""

    draw: Draw

    @property
    def prefix(self) -> str:
        return f"In trial {self.draw.seed + 1}: "

    def variants(self, result: StateResult) -> list[str]:
        return [name for name, each in result.variants.items() if each.status == "ok"]

    def record_failed_set_up(self, result: StateResult, failure: VariantResult) -> None:
        if failure.status != "skipped":
            result.failure = VariantResult.failed(self.prefix + failure.message)

    def record(self, result: StateResult, name: str, again: VariantResult) -> None:
        """Keep the worse of a variant's judgements."""
        first = result.variants[name]
        if again.status == "error":
            result.variants[name] = VariantResult.failed(self.prefix + again.message)
        elif (first.judgement.check, again.judgement.check) == ("matches", "none"):
            first.judgement = again.judgement
        else:
            first.record(again.judgement.with_prefix(self.prefix))


@dataclass
class SecondInputs(Trial):
    # The variants that could keep something, each with the problem that it solved at first.
    suspects: Mapping[str, Problem] = field(default_factory=dict)
    # Those without an expectation, if they are to vote again.
    voters: Collection[str] = ()
    patience: float = math.inf

    @property
    def prefix(self) -> str:
        return (
            "With other values for the guessed numbers: " if self.draw.varies_guesses else "On other inputs: "
        )

    def variants(self, result: StateResult) -> list[str]:
        return [name for name in super().variants(result) if name in self.suspects or name in self.voters]

    def record_failed_set_up(self, result: StateResult, failure: VariantResult) -> None:
        """Only a user who has asked for trials needs a set-up that works with every seed."""
        for name in self.suspects:
            result.variants[name].notes.append(_SAME_INPUTS)

    def check(self, plan: Plan, variants: list[Variant], result: StateResult) -> None:
        """Run `variants`, which are of this trial's `plan`, and add what that shows to the first `result`."""
        suspects = [each for each in variants if each.name in self.suspects]
        patterns = {each: unlike_the_first(each) for each in _takers_of_decoys(plan, suspects)}
        inputs = [each for each, pattern in patterns.items() if pattern is not None and pattern.size]
        decoys = changing(plan, inputs, lambda each: repeat_into(each, patterns[each]))
        decoys.patience = self.patience

        def follows_decoys(variant: Variant) -> bool:
            if not plan.may_risk(variant, plan.hang_timeout, _SAME_INPUTS):
                return False
            with plan.risking(variant, _SAME_INPUTS), attempting(plan):
                found = judged_once(plan, variant, decoys)[0].judgement
                return found.check == "none" or found.has_gone_wrong(result.variants[variant.name].judgement)
            # It may have refused them only after it has kept something.
            return True

        is_telling = {each: follows_decoys(each) for each in suspects}
        peers = Peers(plan)
        for variant in variants:
            first, judgement = result.variants[variant.name], Judgement("failed")
            earlier = _own_arrays(plan, variant)
            with attempting(plan):
                run = judged_run(plan, variant)
                judgement, variant.changes = run.judgement, run.changes
                if variant.name in self.voters:
                    peers.add(variant, run)
            if judgement.check == "passed" and _needs_what_it_has_kept(plan, variant, earlier):
                first.record(Judgement("weak", _REMEMBERS))
            if variant in suspects and plan.expectations_for(variant):
                self._judge(plan, variant, first, judgement, is_telling[variant])
            if variant in suspects and variant is not variants[-1]:
                follows_decoys(variant)  # What it leaves must not cover for the next one.
        for variant, again in peers.judgements().items():
            if again.check == "differs":
                result.variants[variant.name].record(again.with_prefix(self.prefix))

    def _judge(
        self, plan: Plan, variant: Variant, first: VariantResult, again: Judgement, is_telling: bool
    ) -> None:
        # An error about as large as at first has only happened to cross the tolerance.
        is_chance = again.is_near_miss and not is_much_less_accurate(
            again.error or 0, first.judgement.error or 0
        )
        if again.has_gone_wrong(first.judgement) and not is_chance:
            before, now = self.suspects[variant.name], problem_of(plan, variant)
            # A stored reference has not followed the seed, and shows nothing.
            is_telling = before.values == now.values or not before.has_answers_of(now, in_any_order=False)
            if is_telling:
                first.record(Judgement("weak", f"{_KEEPS_SOMETHING} {again.message}".rstrip()))
        if not is_telling:
            first.notes.append(_SAME_INPUTS)


def later_trials(plan: Plan) -> list[Trial]:
    """List the trials that are to follow the first, whose `plan` this is."""
    trials = [Trial(Draw(seed, has_both_signs=True)) for seed in range(1, plan.options.trials)]
    ran = [each for each in plan.variants.values() if each.name in plan.result.variants]
    right = [each for each in ran if each.result.judgement.check in ("passed", "matches")]
    suspects = {each.name: problem_of(plan, each) for each in right if _can_keep(plan, each)}
    matching = {each.name for each in right if each.result.judgement.check == "matches"}
    # A reference would not follow other guesses.
    varies_guesses = bool(matching and plan.scope.guessed_numbers) and not plan.expectations
    if suspects or varies_guesses:
        voters = matching if varies_guesses or matching & suspects.keys() else set()
        trials.append(
            SecondInputs(
                Draw(_own_seed(plan), varies_guesses=varies_guesses), suspects, voters, patience_for(right)
            )
        )
    return trials


def _own_arrays(plan: Plan, variant: Variant) -> list[ArrayView]:
    return [] if variant.timed.is_kernel else plan.buffers.unknown_arrays(variant.given)


def _needs_what_it_has_kept(plan: Plan, variant: Variant, earlier: list[ArrayView]) -> bool:
    """Poison in turn each array that it has made for these inputs. A table from `earlier` may stay."""
    addresses = {each.address for each in earlier}
    for place in range(_MOST_KEPT):
        kept = [each for each in _own_arrays(plan, variant) if each.address not in addresses]
        if place >= len(kept) or not plan.may_risk(variant, plan.hang_timeout, _SAME_INPUTS):
            break
        with plan.risking(variant, _SAME_INPUTS), attempting(plan):
            plan.buffers.poison(kept[place].array)
            again = judged_run(plan, variant).judgement
            if again.check == "failed" and not again.is_near_miss:
                return True
    return False


def _takers_of_decoys(plan: Plan, suspects: list[Variant]) -> list[Buffer]:
    """To write to a large array of the notebook's would copy it, so it must be one that a suspect holds."""
    filled = [each for each in plan.buffers if suspects and not each.is_poisoned]
    spared = {each for each in filled if each.is_as_sent and not each.is_argument}
    for variant in suspects if spared else ():
        spared.difference_update(plan.buffers.held_by(variant.given))
    return [each for each in filled if each not in spared]


def _can_keep(plan: Plan, variant: Variant) -> bool:
    return variant.timed.runs_host_code or bool(plan.unrestored_variables)


def _own_seed(plan: Plan) -> int:
    """What another state has left in a module of the user's must not be right in this one."""
    return _OWN_SEEDS[zlib.crc32(ascii(dict(plan.scope.axes)).encode()) % len(_OWN_SEEDS)]
