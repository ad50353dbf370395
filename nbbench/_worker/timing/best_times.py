"""The best times so far in a sweep, which show the configurations that are not worth many samples."""

from collections.abc import Hashable

from nbbench._model.axes import Values
from nbbench._model.ctype import CType
from nbbench._model.job import Job, StateResult, TimeToBeat
from nbbench._model.sizes import Workload, declared_sizes


class BestTimes:
    """Keeps one for each variant, size and type. A search brings its own, so this keeps none for it."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._times: dict[Hashable, TimeToBeat] = {}

    def get(self, state: Values, workload: Workload | None, variant: str) -> TimeToBeat | None:
        """Return the variant's best time in an earlier state that had the same work to do."""
        return self._times.get(self._key(state, workload, variant))

    def learn(self, state: Values, result: StateResult) -> None:
        """Take in a state's times. Only those that have passed count, since a wrong one is often quick."""
        if self._job.is_search or result.failure:
            return
        for name, variant in result.variants.items():
            if variant.status == "ok" and variant.finding.check == "passed" and "time_s" in variant.figures:
                own = TimeToBeat(variant.figures["time_s"], variant.figures["clock_hz"])
                key = self._key(state, result.workload, name)
                self._times[key] = min(own, self._times.get(key, own))

    def _key(self, state: Values, workload: Workload | None, variant: str) -> Hashable:
        sizes = declared_sizes(state, self._job.program.kernels)
        task = [value for name, value in state.items() if name in sizes or isinstance(value, CType)]
        return variant, workload, *task
