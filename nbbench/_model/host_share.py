"""When the host, and not the GPU, sets the pace of a loop."""

# A few microseconds of launch cost decide nothing.
_LEAST_LOSS_S = 8e-6
_WITHIN_A_STATE = 1.25
_AT_THE_GPUS_PACE = 1.05
# The same Python has been seen to run half as fast again in another process.
_BETWEEN_RUNS = 1.6


def is_host_bound(time: float, loop_time: float) -> bool:
    return _is_clearly_above(loop_time, time, _WITHIN_A_STATE)


def least_loop_time(time: float, loop_time: float) -> float:
    """Take off what may be noise, since a loop's time has no interval."""
    if is_host_bound(time, loop_time):
        return max(min(loop_time / _WITHIN_A_STATE, loop_time - _LEAST_LOSS_S), time)
    return loop_time / _AT_THE_GPUS_PACE


def loses_in_a_loop(time: float, loop_time: float, rivals_loop_time: float, between_runs: bool) -> bool:
    """Tell whether a row is bound by the host, and therefore clearly slower in a loop than its rival."""
    factor = _BETWEEN_RUNS if between_runs else _WITHIN_A_STATE
    return is_host_bound(time, loop_time) and _is_clearly_above(loop_time, rivals_loop_time, factor)


def both_ratios(speedup: float, loop_speedup: float) -> str:
    in_a_loop = f"{1 / loop_speedup:.2f}x slower in a loop"
    return f"{speedup:.2f}x as quick on the GPU, but bound by the host and {in_a_loop}"


def _is_clearly_above(time: float, other: float, factor: float) -> bool:
    return time > max(other * factor, other + _LEAST_LOSS_S)
