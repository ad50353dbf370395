"""The checks of one variant, before its samples and after them."""

import contextlib
from functools import partial

from nbbench._model.judgement import Judgement
from nbbench._worker import output
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.checks import pointers, second_poison
from nbbench._worker.checks.inputs import judge_constant_inputs, judge_guessed_numbers
from nbbench._worker.checks.judged_runs import judged_run, run_left_out_baseline
from nbbench._worker.checks.outputs import state_digest
from nbbench._worker.checks.peers import Peers
from nbbench._worker.checks.races import Snapshot
from nbbench._worker.checks.repeats import reason_against_cold_time
from nbbench._worker.checks.runs import Conditions, Run, changing
from nbbench._worker.checks.second_poison import SecondPoison
from nbbench._worker.checks.traced_run import TracedRun
from nbbench._worker.plan import Plan, Variant, attempting

_MOST_INPUTS_TRIED = 3
_RACE = "Likely a race: the output changes with the order of the threads."
_UNWRITTEN_SHARED = (
    "It reads shared memory before that is written. Shared memory does not start as zeros: "
    "give it its first values, and put a __syncthreads() between the writes and the reads."
)
_ONLY_AT_FIRST = "Right on its first run, but not on a later one."
_OWN_STATE = (
    "It keeps arrays that it made itself, as an optimizer does, and those cannot be restored. "
    "Call it once in the set-up, before you compute the reference."
)
_LEFT_OVER = (
    "Something may be left from an earlier run: a __device__ variable, which constant() would restore, "
    "a kept result, a counter in Python, or memory that is never written. It may also be a race."
)
_DRAWS = (
    "It draws random numbers, which must be those of the reference. For that, the generator must be seeded "
    "just before the reference is computed, and again after it, as with torch.manual_seed(0)."
)


class Verifier:
    """Checks a state's variants against their expectations, or else against each other."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._peers = Peers(plan)

    def in_order(self, variants: list[Variant]) -> list[Variant]:
        """Where the type of a returned value is asked for, the baseline says which. So it runs first."""
        plan, baseline = self._plan, self._plan.declared_baseline
        if baseline is None or all(each.target is not None for each in plan.expectations):
            return variants
        if baseline.name not in plan.variants:
            run_left_out_baseline(plan, baseline)
        return sorted(variants, key=lambda each: each is not baseline)

    def verify(self, variant: Variant) -> None:
        """Run `variant`, and record the check and what it changes."""
        plan, traced = self._plan, TracedRun(self._plan, variant)
        with plan.variables.as_the_set_up_left_them():
            first = self._first_run(variant, traced)
            variant.changes = first.changes
            variant.output_checksums = {buffer: buffer.latest_checksums for buffer in first.changes}
            variant.result.record(first.judgement)
            if not plan.expectations_for(variant):
                self._peers.add(variant, first)
                variant.result.digest = state_digest(plan, variant, first)
            first.returned = None
            if first.judgement.check == "failed" and variant.draws_random_numbers:
                variant.result.note("random", _DRAWS)
            pointers.note_on_writes(plan, variant, first)
            if not plan.options.profile:
                with output.muted():
                    self._experiment(variant, first)
                traced.conclude()

    def conclude(self, variants: list[Variant]) -> None:
        """Once all have run, judge them by each other where that is needed."""
        with output.muted():
            for variant, judgement in self._peers.judgements().items():
                if variant in variants:
                    variant.result.record(judgement)
            judge_constant_inputs(self._plan, variants)
            judge_guessed_numbers(self._plan, variants)

    def verify_again(self, variant: Variant) -> None:
        """After the samples, make sure that the variant still does what was checked."""
        plan = self._plan
        is_checked = bool(plan.expectations_for(variant))
        if not (is_checked and variant.reset is None) and variant.changes:
            plan.supervisor.running(variant.name, plan.hang_timeout + 10 * variant.duration)
            if problem := reason_against_cold_time(plan, variant):
                check = "weak" if is_checked else "differs"
                remedy = (
                    _LEFT_OVER if variant.reset is None else "Check that reset restores all that it needs."
                )
                variant.result.record(Judgement(check, f"{problem} So less work was timed. {remedy}"))
        if is_checked:
            self._run_last(variant)

    def _first_run(self, variant: Variant, traced: TracedRun) -> Run:
        plan = self._plan
        if plan.options.profile:
            return judged_run(plan, variant, Conditions(is_profiled=True))
        run = judged_run(
            plan, variant, Conditions(traced.launch if plan.backend.reversed_threads() else None)
        )
        may_mislead = run.judgement.check == "failed" or (
            run.judgement.check == "none" and self._peers.are_several
        )
        if variant.timed.is_kernel or not may_mislead:
            return run
        # A first call may tune itself on the real arrays. Second inputs show if the next one relies on it.
        with output.muted():
            return judged_run(plan, variant)

    def _experiment(self, variant: Variant, first: Run) -> None:
        plan, result = self._plan, variant.result
        if result.judgement.check == "failed" and self._follows_shared_poison(variant, first):
            result.note("unwritten-shared", _UNWRITTEN_SHARED)
        elif variant.launches and plan.backend.reversed_threads():
            self._run_with_threads_reversed(variant, first)
        if result.judgement.check in ("passed", "weak"):
            self._run_with_low_allocations(variant, first)
        if pointers.may_write_to_const(plan, variant):
            watcher = pointers.ConstWatcher(plan)
            judged_run(plan, variant, Conditions(watcher.launch))
            result.record(watcher.judgement)
        if result.judgement.check != "passed":
            return
        for scratch in pointers.prefilled_scratch(plan, variant):
            # Making the reference may have left right values there. An array that stays zero is an input.
            if self._needs_contents_of(scratch, variant) and not pointers.is_zero(scratch):
                message = (
                    f"It writes to {scratch.label}, but is right only with what the set-up left there. "
                    "If that array is scratch space, give the reference one of its own."
                )
                result.record(Judgement("weak", message))
        written = pointers.overwritten_unchecked(plan, variant)[:_MOST_INPUTS_TRIED]
        if inputs := [each for each in written if self._needs_contents_of(each, variant)]:
            names = ", ".join(each.name for each in inputs if each.name)
            words = f"its input {names}" if names else "an input"
            result.note("overwrites-input", f"It overwrites {words}, which no expect covers.")

    def _follows_shared_poison(self, variant: Variant, first: Run) -> bool:
        if not second_poison.may_use_shared_memory(variant):
            return False
        snapshot = Snapshot(first.changes)
        with attempting(self._plan):
            judged_run(self._plan, variant, Conditions(shared_poison=0))
            if snapshot.difference(in_any_order=True):
                judged_run(self._plan, variant)
                return not snapshot.difference(in_any_order=True)
        return False

    def _needs_contents_of(self, buffer: Buffer, variant: Variant) -> bool:
        cleared = changing(self._plan, [buffer], lambda each: each.memory.fill(each.region, 0))
        with attempting(self._plan):
            return judged_run(self._plan, variant, cleared).judgement.check == "failed"
        return True

    def _run_with_low_allocations(self, variant: Variant, first: Run) -> None:
        """The first results are poisoned by now, so this also shows a kept or a recycled one."""
        calls_launcher = any(each.source.is_launcher for each in variant.launches.values())
        if first.has_new_arrays or first.may_have_allocated or calls_launcher:
            for poison in second_poison.for_allocations(self._plan, variant):
                if not self._passes_with(poison, variant, first.has_new_arrays or variant.reset is None):
                    return

    def _run_last(self, variant: Variant) -> None:
        """Check it once more, and spare a run by giving its new arrays their second poison for that."""
        outputs = second_poison.poisoned_outputs(self._plan, variant)
        # With a reset of its own, a later run proves nothing but what the second poison shows.
        must_repeat = variant.reset is None
        if must_repeat or outputs or variant.timed.runs_host_code:
            for poison in second_poison.for_last_runs(self._plan, outputs):
                if not self._passes_with(poison, variant, must_repeat):
                    return

    def _passes_with(self, poison: SecondPoison, variant: Variant, must_repeat: bool) -> bool:
        """Check a later run. The poison is to blame only for a failure that comes and goes with it."""
        run_poisoned = partial(
            judged_run, self._plan, variant, Conditions(None, poison.refill, poison.byte, poison.shared)
        )
        run = run_poisoned()
        if run.judgement.check != "failed":
            variant.result.record(run.judgement)
            return True
        usual, again = judged_run(self._plan, variant), run_poisoned()
        if usual.judgement.check != "failed" and again.judgement.check == "failed":
            variant.result.record(second_poison.judgement_for(self._plan, variant, poison, run.judgement))
        elif must_repeat:
            self._record_later_run(variant, usual if usual.judgement.check == "failed" else run)
        return False

    def _run_with_threads_reversed(self, variant: Variant, first: Run) -> None:
        """Expose races, on a backend whose threads have an order."""
        result, snapshot = variant.result, Snapshot(first.changes)
        with self._plan.backend.reversed_threads() or contextlib.nullcontext():
            second = judged_run(self._plan, variant)
        variant.changes = second.changes | first.changes
        difference = snapshot.difference()
        # Atomics may rightly hand out places in another order.
        has_same_values = not (difference and snapshot.difference(in_any_order=True))
        if not difference and second.judgement.check == first.judgement.check:
            return
        # Only if the first order gives the first output again is the order to blame.
        third = judged_run(self._plan, variant)
        if snapshot.difference() or third.judgement.check != first.judgement.check:
            self._record_later_run(variant, third)
            self._record_later_run(variant, second)
        elif self._plan.expectations_for(variant):
            result.record(second.judgement)
            # Another order of the same wrong values is not what makes them wrong.
            if result.status == "wrong" and not (has_same_values and first.judgement.check == "failed"):
                result.note("race", _RACE)
        elif not has_same_values:
            result.note("race", f"{_RACE} {difference}")

    def _record_later_run(self, variant: Variant, run: Run) -> None:
        judgement = run.judgement
        if judgement.check == "failed":
            if not run.has_new_arrays and self._plan.buffers.unknown_arrays(variant.given):
                # A second step of an optimizer is rightly not the first.
                judgement = Judgement("weak", f"{_ONLY_AT_FIRST} {_OWN_STATE}")
            else:
                judgement = judgement._replace(message=f"{_ONLY_AT_FIRST} {judgement.message} {_LEFT_OVER}")
        variant.result.record(judgement)


def note_unchecked(plan: Plan, variants: list[Variant]) -> None:
    """Beside checked variants, name those that no ``expect`` holds for, since they can win too."""
    unchecked = [variant.name for variant in variants if not plan.expectations_for(variant)]
    if plan.expectations and unchecked:
        plan.note("unchecked", f"No expect holds for {', '.join(unchecked)}.")
