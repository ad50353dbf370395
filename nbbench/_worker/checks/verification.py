"""A variant's checked runs: on fresh inputs, ungated, and untimed."""

import contextlib
from collections.abc import Callable, Coroutine, Generator, Iterator
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

from nbbench._backends.protocol import ALL_ONES, Poisoning
from nbbench._model.errors import InputError
from nbbench._model.judgement import Judgement
from nbbench._worker import output
from nbbench._worker.arrays.buffers import Buffer
from nbbench._worker.arrays.kept import note_kept_arrays, reaches_kept_array
from nbbench._worker.checks import pointers, second_poison
from nbbench._worker.checks.expectation import Judge
from nbbench._worker.checks.peers import Peers, Snapshot
from nbbench._worker.checks.repeats import reason_against_cold_time
from nbbench._worker.checks.second_poison import Alteration, SecondPoison
from nbbench._worker.checks.traced_run import TracedRun
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.launch.kernels import Kernel
from nbbench._worker.plan import Plan, Variant

# A function's first call may compile or autotune before it launches anything.
_FIRST_CALL_ALLOWANCE = 6
_CHECKING_S = 60
_RACE = "Likely a race: the output changes with the order of the threads."
_ONLY_AT_FIRST = "Right on its first run, but not on a later one."
_OWN_STATE = (
    "It keeps arrays that it made itself, as an optimizer does, and those cannot be restored. "
    "Call it once in the set-up, before you compute the reference."
)
_LEFT_OVER = (
    "Something may be left from an earlier run: a __device__ variable, which constant() would restore, "
    "a kept result, a counter in Python, or memory that is never written. It may also be a race."
)


class _Run(NamedTuple):
    judgement: Judgement
    changes: dict[Buffer, int]
    has_new_arrays: bool
    may_have_allocated: bool


class Verifier:
    """Checks a state's variants against its expectations, or else its kernels against each other."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._peers = Peers(plan)

    def verify(self, variant: Variant) -> None:
        """Run `variant`, and record the check and what it changes."""
        plan = self._plan
        is_traced = plan.backend.device.backend == "cpu" and not plan.options.profile
        traced = TracedRun(plan, variant)
        is_checked_function = not variant.timed.is_kernel and bool(plan.expectations_for(variant))
        variant.inherits_arrays = is_checked_function and reaches_kept_array(variant.given)
        if not plan.options.profile:
            plan.backend.poison_shared_memory()
        first = self._run(variant, traced.launch if is_traced else None)
        if is_checked_function:
            note_kept_arrays(variant.given, plan.buffers)
        variant.changes = first.changes
        variant.output_checksums = {buffer: buffer.latest_checksums for buffer in first.changes}
        variant.result.record(first.judgement)
        if not plan.expectations_for(variant):
            self._peers.add(variant)
        if first.judgement.check in ("none", "failed"):
            pointers.note_small_grid(plan, variant)
        pointers.note_unguarded(plan, variant)
        if plan.options.profile:
            return
        with output.muted():
            if variant.launches and plan.backend.reversed_threads():
                self._run_with_threads_reversed(variant, first)
            if variant.result.judgement.check in ("passed", "weak"):
                self._run_with_low_allocations(variant, first)
            if pointers.may_write_to_const(plan, variant):
                watcher = pointers.ConstWatcher(plan)
                self._run(variant, watcher.launch)
                variant.result.record(watcher.judgement)
            if variant.result.judgement.check == "passed":
                for buffer in pointers.prefilled_scratch(plan, variant):
                    self._run_without_contents_of(buffer, variant)
        traced.conclude()

    def compare_kernels(self) -> None:
        """Once all variants have run, judge those without an expectation by each other."""
        self._peers.conclude()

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

    def _run_with_low_allocations(self, variant: Variant, first: _Run) -> None:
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
        run_poisoned = partial(self._run, variant, altered=poison.refill, poison_byte=poison.byte)
        run = run_poisoned()
        if run.judgement.check != "failed":
            variant.result.record(run.judgement)
            return True
        usual, again = self._run(variant), run_poisoned()
        if usual.judgement.check != "failed" and again.judgement.check == "failed":
            variant.result.record(second_poison.judgement_for(self._plan, variant, poison, run.judgement))
        elif must_repeat:
            self._record_later_run(variant, usual if usual.judgement.check == "failed" else run)
        return False

    def _run_with_threads_reversed(self, variant: Variant, first: _Run) -> None:
        """Expose races, on a backend whose threads have an order."""
        result, snapshot = variant.result, Snapshot(first.changes)
        with self._plan.backend.reversed_threads() or contextlib.nullcontext():
            second = self._run(variant)
        variant.changes = second.changes | first.changes
        difference = snapshot.difference()
        if not difference and second.judgement.check == first.judgement.check:
            return
        # Only if the first order gives the first output again is the order to blame.
        third = self._run(variant)
        if snapshot.difference() or third.judgement.check != first.judgement.check:
            self._record_later_run(variant, third)
            self._record_later_run(variant, second)
        elif self._plan.expectations_for(variant):
            result.record(second.judgement)
            if result.status == "wrong":
                result.note("race", _RACE)
        else:
            result.note("race", f"{_RACE} {difference}")

    def _run_without_contents_of(self, scratch: Buffer, variant: Variant) -> None:
        """Making the reference may have left right values in an array that the variant fills only in part."""
        run = self._run(variant, altered=lambda: _cleared(self._plan, scratch))
        # An array that stays zero is one of its inputs.
        if run.judgement.check == "failed" and not pointers.is_zero(scratch):
            message = (
                f"It writes to {scratch.label}, but is right only with what the set-up left there. "
                "If that array is scratch space, give the reference one of its own."
            )
            variant.result.record(Judgement("weak", message))

    def _record_later_run(self, variant: Variant, run: _Run) -> None:
        judgement = run.judgement
        if judgement.check == "failed":
            if not run.has_new_arrays and self._plan.buffers.unknown_arrays(variant.given):
                # A second step of an optimizer is rightly not the first.
                judgement = Judgement("weak", f"{_ONLY_AT_FIRST} {_OWN_STATE}")
            else:
                judgement = judgement._replace(message=f"{_ONLY_AT_FIRST} {judgement.message} {_LEFT_OVER}")
        variant.result.record(judgement)

    def _run(
        self,
        variant: Variant,
        launch: Callable[[BoundLaunch], None] | None = None,
        altered: Alteration | None = None,
        poison_byte: int = ALL_ONES,
    ) -> _Run:
        """Restore all arrays, run `variant` and judge it.

        If given, `launch` runs each of its kernels, and `altered` changes the restored arrays.
        The memory that it allocates is filled with `poison_byte`.
        """
        plan, expectations = self._plan, self._plan.expectations_for(variant)
        self._announce_checking(variant)
        plan.buffers.restore()
        poisoning = Poisoning(may_have_allocated=False)
        with contextlib.ExitStack() as contexts:
            if altered:
                contexts.enter_context(altered())
            plan.reset(variant)
            judge = Judge(plan.buffers, expectations, plan.last_numbers, variant.given)
            plan.backend.synchronize()
            if variant.timed.is_launcher or (expectations and not variant.timed.is_kernel):
                poisoning = contexts.enter_context(plan.backend.poisoning_new_arrays(poison_byte))
            if plan.options.profile:
                contexts.enter_context(plan.backend.profiled(variant.name))
            returned = self._call(variant, launch)
        self._announce_checking(variant)
        if isinstance(returned, Kernel | Generator | Coroutine):
            raise InputError(
                f"The function only returned {returned!r}, and ran nothing. Call it: kernel[grid, block]()."
            )
        changes = plan.buffers.changed_by(variant)
        judgement = judge.judge(returned, changes, variant.timed.is_kernel) if expectations else Judgement()
        for array in judge.new_arrays:
            plan.buffers.poison(array)
        return _Run(judgement, changes, bool(judge.new_arrays), poisoning.may_have_allocated)

    def _call(self, variant: Variant, launch: Callable[[BoundLaunch], None] | None) -> Any:
        plan = self._plan

        def watch(bound: BoundLaunch) -> None:
            if bound.kernel.expression not in variant.launches:
                variant.launches[bound.kernel.expression] = bound
                plan.supervisor.running(variant.name, plan.hang_timeout)
            if launch:
                launch(bound)
            else:
                bound.run()

        start = perf_counter()
        if variant.timed.is_kernel:
            plan.supervisor.running(variant.name, plan.hang_timeout)
            [bound] = variant.launches.values()
            watch(bound)
            returned = None
        else:
            plan.supervisor.running(variant.name, plan.hang_timeout * _FIRST_CALL_ALLOWANCE)
            plan.launch_watcher = watch
            try:
                returned = variant.timed.run()
            finally:
                plan.launch_watcher = None
            plan.supervisor.running(variant.name, plan.hang_timeout)
        plan.backend.synchronize()
        variant.duration = perf_counter() - start
        return returned

    def _announce_checking(self, variant: Variant) -> None:
        """Checking is our work, and may compile or go through much data, so it is no hang."""
        plan = self._plan
        plan.supervisor.running(variant.name, plan.hang_timeout * _FIRST_CALL_ALLOWANCE + _CHECKING_S)


@contextlib.contextmanager
def _cleared(plan: Plan, buffer: Buffer) -> Iterator[None]:
    plan.buffers.note_writes([buffer], None)
    buffer.memory.fill(buffer.region, 0)
    yield


def note_unchecked(plan: Plan, variants: list[Variant]) -> None:
    """Beside checked variants, name those that no ``expect`` holds for, since they can win too."""
    unchecked = [variant.name for variant in variants if not plan.expectations_for(variant)]
    if plan.expectations and unchecked:
        plan.note("unchecked", f"No expect holds for {', '.join(unchecked)}.")
