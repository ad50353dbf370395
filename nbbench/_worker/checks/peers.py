"""Without an ``expect``, judge a state's variants by each other."""

import contextlib
from collections.abc import Hashable
from dataclasses import dataclass

from nbbench._model.agreement import OutputDigest, vote
from nbbench._model.ctype import is_floating
from nbbench._model.judgement import Judgement
from nbbench._worker.checks.outputs import Output, outputs_of
from nbbench._worker.checks.reference import Reference
from nbbench._worker.checks.runs import Run, run_once
from nbbench._worker.plan import Plan, Variant

# A model has hundreds of gradients of one length, and comparing all pairs would take long.
_MOST_FROM_ELSEWHERE = 16
_NO_MAJORITY = "Variants give different results, and no majority agrees. To check them, add expect(...)."
_BY_CHANCE = (
    "Variants give different results, but chance or the order of threads decides those. To check them, "
    "add expect(...), with key= if any order will do."
)


@dataclass(eq=False)
class _Kept:
    """One output of one variant. All that agree share the `values` of the first."""

    values: Reference
    label: str
    digest: OutputDigest
    # Set if it is within the tolerance, but no closer than a wrong answer would be.
    doubt: str = ""

    @property
    def parts_written(self) -> int:
        return self.digest.parts_written

    def agrees_with(self, other: "_Kept") -> bool:
        return self.values is other.values

    def is_part_of(self, other: "_Kept") -> bool:
        return self.digest.is_part_of(other.digest)


class Peers:
    """Takes each variant that has no expectation, just after the run that counts."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.are_several = sum(not plan.expectations_for(each) for each in plan.variants.values()) > 1
        self._outputs: dict[Variant, dict[Hashable, _Kept]] = {}
        self._distinct: list[Reference] = []
        self._found: dict[Variant, Judgement] = {}

    def add(self, variant: Variant, run: Run) -> None:
        if self.are_several:
            outputs = outputs_of(self._plan, variant, run)
            self._outputs[variant] = {each.place: self._kept(each) for each in outputs}

    def judgements(self) -> dict[Variant, Judgement]:
        """Tell which variants match and which differ. Ask once, after all have been added."""
        self._found = dict.fromkeys(self._outputs, Judgement())
        if writers := [variant for variant, outputs in self._outputs.items() if outputs]:
            # A function may keep its result where it cannot be seen.
            for idle in (each for each in self._outputs if each.timed.is_kernel and each not in writers):
                self._record(idle, "differs", f"It changes no array, unlike {writers[0].name}.")
        undecided = [
            each for outputs in self._by_result() if len(outputs) > 1 for each in self._judge(outputs)
        ]
        self._found |= {each: Judgement() for each in undecided if self._found[each].check == "matches"}
        if any(each.check == "matches" for each in self._found.values()):
            self._note_positive_inputs()
        return self._found

    def _record(self, variant: Variant, check: str, message: str = "") -> None:
        self._found[variant] = self._found[variant].with_worst_of(Judgement(check, message))

    def _kept(self, output: Output) -> _Kept:
        own, digest = output.copy_in(self._plan.buffers.memory), output.digest(with_sketch=False)
        in_its_place = [each[output.place].values for each in self._outputs.values() if output.place in each]
        as_long = [each for each in self._distinct if each.values.length == own.values.length]
        for other in dict.fromkeys([*in_its_place, *as_long[:_MOST_FROM_ELSEWHERE]]):
            if other.values.length != own.values.length:
                continue
            judgement = other.judge(own.values, own.shape, output.label)
            if judgement.check == "passed" and judgement.error:
                # The first of them may be the one that is plainly wrong.
                judgement = own.judge(other.values, other.shape, output.label)
            if judgement.check != "failed":
                return _Kept(other, output.label, digest, judgement.message)
        self._distinct.append(own)
        return _Kept(own, output.label, digest)

    def _by_result(self) -> list[dict[Variant, _Kept]]:
        """Collect the outputs for each result. A written array meets a returned one of its length."""
        results: dict[Hashable, dict[Variant, _Kept]] = {}
        for variant, outputs in self._outputs.items():
            for place, output in outputs.items():
                results.setdefault(place, {})[variant] = output
        for returned in [each for place, each in results.items() if isinstance(place, int)]:
            given = [each.values for each in returned.values()]
            for variant in (each for each, outputs in self._outputs.items() if 0 not in outputs):
                written = [
                    each for place, each in results.items() if variant in each and not isinstance(place, int)
                ]
                fitting = [
                    each for each in written if each[variant].values.values.length == given[0].values.length
                ]
                if fitting:
                    best = max(fitting, key=lambda each: each[variant].values in given)
                    returned[variant] = best.pop(variant)
        return list(results.values())

    def _judge(self, outputs: dict[Variant, _Kept]) -> list[Variant]:
        """Judge the variants by one result, and return those about which nothing can be said."""
        result = vote(outputs, self._plan.declared_baseline)
        for variant, whole in result.incomplete.items():
            message = f"It leaves part of {outputs[variant].label} unwritten or NaN, unlike {whole[0].name}."
            self._record(variant, "differs", message)
        if not result.winners and len(result.others) > 2:
            self._plan.note("no-majority", _NO_MAJORITY)
            return list(result.others)
        if len(result.winners) > 1:
            self._record_agreement({each: outputs[each] for each in result.winners})
        undecided = []
        for variant in result.others:
            # Of two that disagree, either may be the right one.
            rival = next(each for each in (*result.winners, *result.others, *outputs) if each is not variant)
            own, other = outputs[variant], outputs[rival]
            if self._is_left_to_chance(variant, rival, other.values.has_values_of(own.values.values)):
                self._plan.note("no-majority", _BY_CHANCE)
                undecided.append(variant)
            else:
                found = other.values.judge(own.values.values, own.values.shape, own.label)
                self._record(variant, "differs", f"Differs from {rival.name}: {found.message}")
                variant.difference = found.error
        return undecided

    def _record_agreement(self, outputs: dict[Variant, _Kept]) -> None:
        doubted = [variant for variant, each in outputs.items() if each.doubt]
        for variant in outputs:
            self._record(variant, "matches")
            # One whom all the others fail to confirm is in doubt too.
            if variant in doubted or len(doubted) == len(outputs) - 1:
                rival = next(each for each in outputs if each is not variant)
                doubt = outputs[variant].doubt or outputs[rival].doubt
                self._record(variant, "weak", f"Against {rival.name}: {doubt}")

    def _is_left_to_chance(self, variant: Variant, rival: Variant, has_same_values: bool) -> bool:
        if variant.draws_random_numbers or rival.draws_random_numbers:
            return True
        return has_same_values and not (self._repeats_itself(variant) and self._repeats_itself(rival))

    def _repeats_itself(self, variant: Variant) -> bool:
        plan, seen = self._plan, []
        for order in (None, plan.backend.reversed_threads(), None):
            with order or contextlib.nullcontext():
                outputs = outputs_of(plan, variant, run_once(plan, variant))
            seen.append([self._kept(each).values for each in outputs])
        return all(each == seen[0] for each in seen)

    def _note_positive_inputs(self) -> None:
        plan = self._plan
        origins = {each.origin for each in plan.buffers if is_floating(each.region.dtype)}
        if "uniform" in origins and "normal" not in origins and plan.options.trials == 1:
            plan.note(
                "positive-inputs",
                "The variants match on inputs in [0, 1). To try both signs, use randn, "
                "or --trials 2 where nbbench chose the inputs.",
            )
