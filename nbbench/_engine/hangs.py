"""What a sweep remembers of its variants from one state to the next."""

from collections import Counter

from nbbench._model.job import Job, StateResult, Task, VariantResult
from nbbench._model.notes import Note
from nbbench._model.purpose import Check

_MOST_HANGS = 2


class Hangs:
    """Makes each state's task, and completes its result."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._hangs: Counter[str] = Counter()
        self._setup_hangs = 0
        self._previous_fault = ""
        self._omitted: frozenset[tuple[str, Note]] = frozenset()

    @property
    def gave_up(self) -> bool:
        """Whether the set-up itself hangs, so that no state is worth a try."""
        return self._setup_hangs >= _MOST_HANGS

    def task(self, index: int) -> Task:
        """Return the task for a state, without the variants that keep hanging."""
        hanging = frozenset(name for name, count in self._hangs.items() if count >= _MOST_HANGS)
        if isinstance(self._job.purpose, Check):
            hanging |= self._job.purpose.left_out
        return Task(self._job.id, index, hanging, self._omitted, self._previous_fault)

    def complete(self, task: Task, result: StateResult | None) -> StateResult:
        """Mark the excluded variants as skipped, and count the hangs. `result` is `None` after giving up."""
        skipped = VariantResult.failed(f"It timed out in {_MOST_HANGS} earlier states.", "skipped")
        result = result or StateResult(failure=skipped)
        self._previous_fault = self._previous_fault or result.previous_fault
        self._omitted |= result.omitted
        if self._job.batch:  # In a search, a hang says nothing about the next configuration.
            return result
        if result.failure:
            if result.failure.status == "timeout":
                self._setup_hangs += 1
            return result
        result.variants |= dict.fromkeys(task.excluded & result.variants.keys(), skipped)
        self._hangs.update(name for name, each in result.variants.items() if each.status == "timeout")
        return result
