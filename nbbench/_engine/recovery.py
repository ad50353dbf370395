"""Measure one state whatever its variants do, and find out which of them is at fault."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from nbbench._engine.pool import pool
from nbbench._engine.process import StopFlag, WorkerFailure
from nbbench._engine.transcript import Transcript
from nbbench._model.device import Device
from nbbench._model.job import Job, Outdated, StateResult, Task, VariantResult
from nbbench._model.purpose import Measure
from nbbench._model.text import shorten

_LONGEST_FAULT = 120


@dataclass
class Recovery:
    job: Job
    device: Device
    stop: StopFlag
    # This is called whenever the worker has been set to work.
    meanwhile: Callable[[], None] | None = None
    _output: dict[str, str] = field(default_factory=dict)
    _has_lost_worker: bool = False

    def measure(self, task: Task) -> StateResult:
        """Return a result for every variant that `task` does not exclude."""
        result = self._measure(task, {})
        result.output, result.has_cost_a_worker = self._output, self._has_lost_worker
        return result

    def _measure(self, task: Task, failed: Mapping[str, VariantResult]) -> StateResult:
        transcript = Transcript()
        try:
            result = self._attempt(replace(task, excluded=task.excluded | failed.keys()), transcript)
        except Outdated:
            return self._measure(task, failed)
        except WorkerFailure as failure:
            outcome = VariantResult.failed(str(failure), failure.status)
            outcome.has_crashed = not failure.is_assertion
            return self._recover(task, failed, transcript, outcome)
        result.omitted = task.omitted
        result.variants |= {name: failure for name, failure in failed.items() if name in result.variants}
        return result

    def _attempt(self, task: Task, transcript: Transcript) -> StateResult:
        try:
            with pool.worker_for(self.job, self.device, self.stop) as worker:
                try:
                    result: StateResult = worker.ask(task, self.stop, transcript, self.meanwhile)
                except WorkerFailure:
                    self._has_lost_worker |= not worker.is_alive
                    raise
                return result
        finally:
            # A repeated attempt prints the same again.
            for name, text in transcript.output.items():
                self._output[name] = max(text, self._output.get(name, ""), key=len)

    def _recover(
        self, task: Task, failed: Mapping[str, VariantResult], transcript: Transcript, failure: VariantResult
    ) -> StateResult:
        if transcript.declared is None:
            return StateResult(failure=failure)
        names, baseline = transcript.declared
        (culprit, _, instead, _), purpose = transcript.running, self.job.purpose
        has_replays = isinstance(purpose, Measure) and purpose.replays_code(task.index, self.device)
        if has_replays and culprit not in names and not task.previous_fault:
            # The replayed code may be to blame, and must cost no variant its row.
            fault = shorten(failure.message.partition("\n")[0].rstrip("."), _LONGEST_FAULT)
            result = self._measure(replace(task, previous_fault=fault), failed)
            return replace(result, previous_fault=fault)
        if culprit and instead and (culprit, instead) not in task.omitted:
            return self._measure(replace(task, omitted=task.omitted | {(culprit, instead)}), failed)
        suspects = [name for name in names if name not in task.excluded and name not in failed]
        if culprit is not None and culprit in suspects:
            suspects.remove(culprit)
            known, are_done = {culprit: failure}, not suspects
        elif len(suspects) <= 1:
            known, are_done = dict.fromkeys(suspects, failure), True
        else:
            known, are_done = self._each_alone(task, names, suspects, failure)
        results = {**failed, **known}
        if not are_done:
            return self._measure(task, results)
        return StateResult({name: results.get(name, VariantResult()) for name in names}, baseline)

    def _each_alone(
        self, task: Task, names: list[str], suspects: list[str], failure: VariantResult
    ) -> tuple[dict[str, VariantResult], bool]:
        """Return the results to keep, and whether none is left to measure together again."""
        alone = {name: self._alone(task, name, names) for name in suspects}
        for each in alone.values():
            each.figures.pop("paired_margin_s", None)
        culprits = {name: each for name, each in alone.items() if each.status in ("error", "timeout")}
        if not culprits:
            for each in alone.values():
                each.note("timed-alone", f"Timed alone, after a shared round failed: {failure.message}")
        return (culprits, False) if culprits and len(alone) - len(culprits) > 1 else (alone, True)

    def _alone(self, task: Task, name: str, names: list[str]) -> VariantResult:
        result = self._measure(replace(task, excluded=frozenset(names) - {name}), {})
        return (
            result.failure or result.variants.get(name) or VariantResult.failed("It was not declared again.")
        )
