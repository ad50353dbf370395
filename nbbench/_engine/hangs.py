"""What a sweep remembers of its variants from one state to the next."""

from collections import Counter

from nbbench._model.job import Job, StateResult, Task, VariantResult

_MOST_TIMEOUTS = 2


class Hangs:
    """Makes each state's task, and completes its result."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._timeouts: Counter[str] = Counter()
        self._setup_timeouts = 0
        self._previous_fault = ""
        self.without_hot_time: set[str] = set()

    @property
    def gave_up(self) -> bool:
        """Whether the set-up itself hangs, so that no state is worth a try."""
        return self._setup_timeouts >= _MOST_TIMEOUTS

    def task(self, index: int) -> Task:
        """Return the task for a state, without the variants that keep hanging."""
        hanging = frozenset(name for name, count in self._timeouts.items() if count >= _MOST_TIMEOUTS)
        return Task(self._job.id, index, hanging, previous_fault=self._previous_fault)

    def complete(self, task: Task, result: StateResult | None) -> StateResult:
        """Mark the excluded variants as skipped, and count the hangs. `result` is `None` after giving up."""
        skipped = VariantResult("skipped", [f"It timed out in {_MOST_TIMEOUTS} earlier states."])
        result = result or StateResult(failure=skipped)
        self._previous_fault = self._previous_fault or result.previous_fault
        if self._job.is_search:  # There, a hang says nothing about the next configuration.
            return result
        if result.failure:
            if result.failure.status == "timeout":
                self._setup_timeouts += 1
            return result
        result.variants |= dict.fromkeys(task.excluded & result.variants.keys(), skipped)
        self._timeouts.update(name for name, each in result.variants.items() if each.status == "timeout")
        return result
