"""How much sampling a variant is worth, among the many states of a large sweep or a search."""

from collections.abc import Hashable

from nbbench._model.axes import Values, stored
from nbbench._model.ctype import CType
from nbbench._model.job import Job, StateResult, TimeToBeat
from nbbench._model.options import Options
from nbbench._model.sizes import Workload, tuning_axes
from nbbench._worker.plan import Plan, Variant

_LARGE_SWEEP = 100
# A few noisy kernels would take most of a large sweep's time. So beyond its fewest samples, a variant gets
# only its state's share of these seconds.
_PATIENCE_OF_A_SWEEP_S = 100.0
_LEAST_PATIENCE_S = 0.05
# A search's best rows get more in the final.
_PATIENCE_IN_A_SEARCH_S = 0.1


class BestTimes:
    """A large sweep's best time so far, for each variant and task. Configurations compete within those."""

    def __init__(self, job: Job) -> None:
        self._is_large_sweep = len(job.states) > _LARGE_SWEEP and not job.is_search
        self._tuning_axes = tuning_axes(job.macro_axes, job.program.kernels)
        self._times: dict[Hashable, TimeToBeat] = {}

    def tell(self, plan: Plan, variants: list[Variant]) -> None:
        """Give the variants of a state their `best_so_far`, unless the user has asked for more samples."""
        if self._is_large_sweep and _is_left_to_us(plan.options):
            task = self._task(plan.scope.axes, plan.workload())
            for variant in variants:
                variant.best_so_far = self._times.get((task, variant.name))

    def learn(self, state: Values, result: StateResult) -> None:
        """Take in the times of a state, once all its checks are done."""
        if not (self._is_large_sweep and result.workload) or result.failure:
            return
        task = self._task(state, result.workload)
        for name, each in result.variants.items():
            if each.status == "ok" and "time_s" in each.figures:
                own = TimeToBeat(each.figures["time_s"], each.figures["clock_hz"])
                self._times[task, name] = min(own, self._times.get((task, name), own))

    def _task(self, state: Values, workload: Workload) -> Hashable:
        fixed = [
            stored(value)
            for name, value in state.items()
            if name not in self._tuning_axes or isinstance(value, CType)
        ]
        return workload, *fixed


def patience(plan: Plan) -> float:
    """Return the seconds after which a variant that has its fewest samples gets no more."""
    options, job = plan.options, plan.job
    if not _is_left_to_us(options) or job.final:
        return options.budget
    if job.is_search:
        return _PATIENCE_IN_A_SEARCH_S
    return min(max(_PATIENCE_OF_A_SWEEP_S / len(job.states), _LEAST_PATIENCE_S), options.budget)


def time_to_beat(variant: Variant, plan: Plan) -> TimeToBeat | None:
    """Far behind this, a search drops a variant, unless the user has asked for its samples."""
    options = plan.options
    is_default = (options.stopping_criterion, options.min_samples) == ("interval", Options.min_samples)
    if variant.name == plan.baseline or options.least_time or not is_default:
        return None
    return plan.job.times_to_beat.get(plan.backend.device.name)


def _is_left_to_us(options: Options) -> bool:
    is_default = (options.stopping_criterion, options.max_noise) == ("interval", Options.max_noise)
    return is_default and options.timeout is None and not options.least_time
