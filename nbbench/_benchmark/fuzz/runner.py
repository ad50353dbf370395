"""Run cases on a benchmark's device, each only once, for as long as the budget lasts."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from nbbench._benchmark.definition import new_job_id
from nbbench._benchmark.fuzz.outcomes import outcomes_of
from nbbench._engine.placement import Placement
from nbbench._engine.process import StopFlag
from nbbench._model.device import Device
from nbbench._model.fuzzing import Case, Findings, Outcome
from nbbench._model.job import Data, Job, StateResult, Stopped
from nbbench._model.purpose import Check
from nbbench._model.tuning import Budget


class Deadline(StopFlag):
    """A stop flag that is also set once its `parent` is, or its time has come."""

    def __init__(self, parent: StopFlag) -> None:
        self._parent = parent
        self.time = math.inf

    @property
    def is_set(self) -> bool:
        return self._parent.is_set or time.monotonic() > self.time

    @is_set.setter
    def is_set(self, _: bool) -> None:
        self.time = -math.inf


class Runner:
    """Adds to `findings`. Any call raises `Stopped` once the budget is spent."""

    def __init__(
        self, job: Job, placement: Placement, budget: Budget, stop: StopFlag, findings: Findings
    ) -> None:
        self.job = job
        self.deadline = Deadline(stop)
        self.device: Device = placement.devices[0]
        self.data: Data | None = None
        # Each of their crashes would cost a new worker.
        self.left_out: set[str] = set()
        # Likewise the kinds of values that crash a variant which is not to blame.
        self.fatal_inputs: set[str] = set()
        self.results: dict[object, StateResult] = {}
        self._placement, self._budget, self._findings = placement, budget, findings
        self._outcomes: dict[object, list[Outcome]] = {}

    def is_new(self, case: Case) -> bool:
        return case.key not in self._outcomes

    def outcomes(self, case: Case) -> list[Outcome]:
        self.run([case])
        return self._outcomes[case.key]

    def first_like(self, failure: Outcome, cases: Iterable[Case]) -> Outcome | None:
        """Try `cases` in order until one fails in the same way."""

        def like(case: Case) -> Outcome | None:
            return next(
                (each for each in self._outcomes.get(case.key, ()) if each.kind == failure.kind), None
            )

        cases = list(cases)
        known = next((place for place, case in enumerate(cases) if like(case)), len(cases))
        self.run(cases[:known], until=like)
        return next(filter(None, map(like, cases)), None)

    def run(self, cases: Sequence[Case], until: Callable[[Case], object] | None = None) -> None:
        """Stop early at a case for which `until` holds, or else at a crash."""
        new = list({case.key: case for case in cases if self.is_new(case)}.values())
        if not new:
            return
        if (room := self._budget.states - self._findings.cases) <= 0:
            raise Stopped
        new, has_enough = new[: int(min(room, len(new)))], False

        def indices() -> Iterator[int]:
            yield from (index for index in range(len(new)) if not has_enough)

        def take(index: int, device: Device, result: StateResult) -> None:
            nonlocal has_enough
            outcomes = self._record(new[index], device, result)
            has_enough |= bool(
                until(new[index]) if until else any(each.failure == "crash" for each in outcomes)
            )

        purpose = Check([case.inputs for case in new], frozenset(self.left_out))
        states = [case.state for case in new]
        job = replace(self.job, id=new_job_id(), states=states, purpose=purpose, delivers_in_turn=True)
        first, *others = self._placement.targets
        self._placement.sweep(job, {first: indices(), **dict.fromkeys(others, ())}, take, self.deadline)
        if room <= len(new) and not has_enough and any(map(self.is_new, cases)):
            raise Stopped

    def _record(self, case: Case, device: Device, result: StateResult) -> list[Outcome]:
        if not self.results:
            # The first case has paid for the worker's start, the imports and the compiler.
            self.deadline.time = time.monotonic() + self._budget.seconds
        self.device, self.data, self.results[case.key] = device, self.data or result.data, result
        outcomes = outcomes_of(case, result, self.data, result.declared_baseline)
        self._outcomes[case.key] = outcomes = [each for each in outcomes if each.variant not in self.left_out]
        if result.has_cost_a_worker and not any(each.failure for each in outcomes):
            self.fatal_inputs.add(case.inputs)
        self._findings.outcomes += outcomes
        self._findings.cases += 1
        return outcomes
