"""How much sampling a variant is worth, among the many states of a large sweep or a search."""

from nbbench._model.job import TimeToBeat
from nbbench._model.options import Options
from nbbench._worker.plan import Plan, Variant

# A few noisy kernels would take most of a large sweep's time. So beyond its fewest samples, a variant gets
# only its state's share of these seconds.
_PATIENCE_OF_A_SWEEP_S = 60.0
_LEAST_PATIENCE_S = 0.05
# More samples could not make a clear loser the best, so it gets only this part of that share.
_PART_FOR_A_LOSER = 0.2
# A search's best rows get more in the final.
_PATIENCE_IN_A_SEARCH_S = 0.1


def patience(plan: Plan, is_loser: bool) -> float:
    """Return the seconds after which a variant that has its fewest samples gets no more.

    A loser is far behind its own best time in the sweep.
    """
    options, job = plan.options, plan.job
    if not _is_left_to_us(options) or job.final:
        return options.budget
    if job.is_search:
        return _PATIENCE_IN_A_SEARCH_S
    share = max(_PATIENCE_OF_A_SWEEP_S / len(job.states), _LEAST_PATIENCE_S)
    if share >= options.budget:
        return options.budget
    return share * _PART_FOR_A_LOSER if is_loser else share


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
