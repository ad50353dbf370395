"""One run of fuzzing: explore, shrink each new failure, and test the limit that the failures suggest."""

import contextlib
import itertools
import random
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from nbbench._benchmark.controller import Controller
from nbbench._benchmark.fuzz.accesses import look_at_accesses
from nbbench._benchmark.fuzz.limits import holds, limit_between
from nbbench._benchmark.fuzz.runner import Runner
from nbbench._benchmark.fuzz.subject import declared_states, sizes_of
from nbbench._benchmark.hooks import global_hooks
from nbbench._benchmark.sweep import Sweep
from nbbench._model.axes import state_key
from nbbench._model.fuzzing import Case, Findings, Limit, Outcome, Sized
from nbbench._model.job import Job, Stopped
from nbbench._model.options import INPUTS, USUAL, Options
from nbbench._model.tuning import Budget

FUZZING_BUDGET = "10s"
_BATCH = 16
_SHARE_UNUSUAL = 0.4
# So many draws without a new case mean that there is none.
_MOST_REPEATS = 500
# Once every variant has failed, more cases would only find the same again.
_ENOUGH_CASES = 100
_MOST_LIMITS_TRIED = 6
_LEAST_HANG_S, _MANY_TIMES = 2, 50


class Campaign:
    """Making one starts it, in turn with the benchmark's sweeps. Any thread may read its `findings`."""

    def __init__(self, controller: Controller, budget: Budget, in_background: bool = False) -> None:
        self._controller, self._budget = controller, budget
        definition = controller.definition
        revision = controller.present_revision(controller.space, in_background)
        self._job = definition.job(revision, [], [*global_hooks, *controller.hooks])
        self.findings = Findings(controller.name, revision.id, controller.space)
        self.sweep = Sweep(0, in_background)
        self._examined = 0
        self._failures: dict[object, Outcome] = {}
        controller.start_in_turn(self.sweep, self._run)

    @property
    def share_spent(self) -> float:
        return min(
            max(self.sweep.elapsed / self._budget.seconds, self.findings.cases / self._budget.states), 1
        )

    def _run(self) -> None:
        measurements, findings, started = self._controller.measurements, self.findings, time.monotonic()
        self._declared = declared_states(measurements)
        placement = self._controller.placement(self.sweep, self._job.program)
        job = replace(self._job, options=self._options())
        self._runner = Runner(job, placement, self._budget, self.sweep.stop_flag, findings)
        with ThreadPoolExecutor(1) as helper, contextlib.suppress(Stopped):
            self._begin()
            accesses = helper.submit(self._look_at_accesses, job)
            try:
                self._explore()
                accesses.result()
            except Stopped:
                raise
            except BaseException:
                self._runner.deadline.is_set = True
                raise
        self._conclude()
        findings.seconds, findings.was_stopped = time.monotonic() - started, self.sweep.stop_flag.is_set
        if findings.revision == measurements.revision.id:
            measurements.fuzzed = findings
        if findings.was_stopped:
            raise Stopped

    def _options(self) -> Options:
        """The usual wait for a hang would outlast the budget. But a function may compile as it runs."""
        options, entries = (
            replace(self._job.options, trials=1, profile=False),
            self._controller.measurements.entries(),
        )
        are_kernels = all(each.result.recipe and each.result.recipe.is_kernel for each in entries)
        if options.hang_timeout or not (entries and are_kernels):
            return options
        return replace(
            options, hang_timeout=_LEAST_HANG_S + _MANY_TIMES * max(each.row["time_s"] for each in entries)
        )

    def _begin(self) -> None:
        """Try the first declared state that runs, and learn from it what to vary."""
        runner, refusal = self._runner, None
        for state in self._declared[:_BATCH]:
            runner.run([Case(state)])
            result = runner.results[Case(state).key]
            if result.workload:
                break
            refusals = (each.refusal for each in (result.failure, *result.variants.values()) if each)
            refusal = refusal or next(filter(None, refusals), None)
        else:
            if refusal:
                raise refusal
        self._first = state
        self._sizes = sizes = sizes_of(self._controller.measurements, [state], runner)
        self.findings.sizes = list(sizes.largest)
        self._unusual = [
            each for each in INPUTS if each != USUAL and runner.data and runner.data.has_random_inputs
        ]
        self._bases = list({state_key({**each, **sizes.largest}): each for each in self._declared}.values())

    def _explore(self) -> None:
        first = [Case(self._first, inputs) for inputs in self._unusual]
        first += map(Case, self._sizes.odd_states(self._first))
        cases = itertools.chain(first, self._cases(self._sizes.states(self._bases, 0)))
        waiting: list[Case] = []
        while waiting := [*filter(self._runner.is_new, waiting)] or list(itertools.islice(cases, _BATCH)):
            self._runner.run(waiting)
            self._examine()
            if self._have_all_failed():
                break
        for variant in dict.fromkeys(each.variant for each in self._failures.values()):
            self._test_limit(variant)

    def _cases(self, states: Iterable[Sized]) -> Iterator[Case]:
        generator, repeats = random.Random(0), 0
        for state in states:
            unusual = [each for each in self._unusual if each not in self._runner.fatal_inputs]
            is_unusual = unusual and generator.random() < _SHARE_UNUSUAL
            case = Case(state, generator.choice(unusual) if is_unusual else USUAL)
            repeats = 0 if self._runner.is_new(case) else repeats + 1
            if repeats > _MOST_REPEATS:
                self.findings.notes.append("It has run out of new cases.")
                return
            if not repeats:
                yield case

    def _have_all_failed(self) -> bool:
        result, failed = (
            self._runner.results[Case(self._first).key],
            {each.variant for each in self._failures.values()},
        )
        variants = (result.variants.keys() - {result.declared_baseline}) or result.variants.keys()
        return failed >= variants and (
            self.findings.cases >= _ENOUGH_CASES or self._runner.left_out >= variants
        )

    def _examine(self) -> None:
        """Shrink each failure of a new kind. That may bring others to light."""
        outcomes = self.findings.outcomes
        while self._examined < len(outcomes):
            failure, self._examined = outcomes[self._examined], self._examined + 1
            is_new = failure.failure and failure.kind not in self._failures and not failure.seen_by
            if is_new and failure.variant not in self._runner.left_out and self._needs_its_values(failure):
                is_first = all(each.variant != failure.variant for each in self._failures.values())
                self._shrink(failure)
                if failure.failure == "crash" and self._is_fatal(failure):
                    self._runner.left_out.add(failure.variant)
                elif is_first:
                    self._test_limit(failure.variant)

    def _is_fatal(self, failure: Outcome) -> bool:
        return self._runner.results[failure.case.key].has_cost_a_worker

    def _needs_its_values(self, failure: Outcome) -> bool:
        """A size that fails anyway says nothing about other values."""
        if failure.case.inputs == USUAL:
            return True
        usual = self._runner.outcomes(Case(failure.case.state))
        return not any(each.failure for each in usual if each.variant == failure.variant)

    def _shrink(self, failure: Outcome) -> None:
        self._failures[failure.kind], has_shrunk = failure, True
        while has_shrunk:
            has_shrunk = False
            for name in self._sizes.largest:
                cases = [
                    Case(each, failure.case.inputs) for each in self._sizes.smaller(failure.case.state, name)
                ]
                while (smaller := self._runner.first_like(failure, cases)) and not self._needs_its_values(
                    smaller
                ):
                    cases = [each for each in cases if each.state[name] > smaller.case.state[name]]
                if smaller:
                    self._failures[failure.kind] = failure = smaller
                    has_shrunk = True

    def _test_limit(self, variant: str) -> None:
        """Keep a limit only if it holds for new cases, which were drawn to meet it."""
        self.findings.limits.pop(variant, None)
        for attempt in range(1, _MOST_LIMITS_TRIED) if variant not in self._runner.left_out else ():
            if not (limit := self._limit(variant)):
                return
            states = self._sizes.states(self._bases, attempt, partial(holds, limit))
            self._runner.run(list(map(Case, itertools.islice(states, 2 * _BATCH))))
            if self._limit(variant) == limit:
                self.findings.limits[variant] = limit
                return

    def _limit(self, variant: str) -> Limit | None:
        passed, failed = self._passed_and_failed(variant)
        known = set(map(state_key, failed))
        declared = [each for each in self._declared if state_key(each) not in known]
        return limit_between(passed, failed, declared, self._sizes) if failed else None

    def _passed_and_failed(self, variant: str) -> tuple[list[Sized], list[Sized]]:
        own = [
            each
            for each in self.findings.outcomes
            if (each.variant, each.case.inputs, each.seen_by) == (variant, USUAL, "")
            and each.check != "skipped"
        ]
        return [each.case.state for each in own if not each.failure], [
            each.case.state for each in own if each.failure
        ]

    def _look_at_accesses(self, job: Job) -> None:
        """The CPU backend traces every case by itself."""
        runner, result = self._runner, self._runner.results[Case(self._first).key]
        if runner.device.backend == "cpu" or self._controller.definition.cluster is not None:
            return
        own = [
            name for name, each in result.variants.items() if each.kernels or name != result.declared_baseline
        ]
        states: Sequence[Sized] = self._sizes.odd_states(self._first) or [self._first]
        try:
            for outcome in look_at_accesses(job, runner.device, states, own, runner.deadline):
                self.findings.outcomes.append(outcome)
        except Stopped:
            self.findings.notes.append("The search for reads out of bounds was cut short. Give it more time.")

    def _conclude(self) -> None:
        """Count the failures that there was no time to shrink, and drop the limits that no longer hold."""
        findings, failed = self.findings, [each for each in self.findings.outcomes if each.failure]
        on_usual_values = {(each.variant, each.case.key) for each in failed}
        for failure in failed:
            usual = Case(failure.case.state)
            is_known = not self._runner.is_new(usual) and (failure.variant, usual.key) not in on_usual_values
            has_no_other = all(each.variant != failure.variant for each in self._failures.values())
            if failure.case.inputs == USUAL or is_known or has_no_other:
                self._failures.setdefault(failure.kind, failure)
        findings.failures = list(self._failures.values())
        for variant, limit in list(findings.limits.items()):
            # Where the values decide, some limit fits by luck. Then other values fail within it.
            if any(
                each.variant == variant and not each.seen_by and holds(limit, each.case.state)
                for each in failed
            ):
                del findings.limits[variant]
