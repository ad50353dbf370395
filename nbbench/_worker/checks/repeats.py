"""Find a variant that does less work when it runs again, which would make its time look too good."""

from nbbench._backends.protocol import Timed
from nbbench._model.agreement import writes_less
from nbbench._worker.arrays.buffers import Buffer
from nbbench._worker.plan import Plan, Variant

_PAIRS = 3
# A launch skips work if it takes under this share of its time, and saves more than noise could.
_MUCH_QUICKER = 0.6
_LEAST_SAVING_S = {"cuda": 2e-6, "cpu": 100e-6}


def outputs_of(plan: Plan, variant: Variant) -> list[Buffer]:
    """Pick the changed buffers that hold results. The others may be counters that steer the work."""
    targets = [plan.buffers.holder_of(each.target) for each in plan.expectations_for(variant)]
    outputs = [buffer for buffer in variant.changes if buffer.is_poisoned or buffer in targets]
    return outputs or sorted(variant.changes, key=lambda buffer: buffer.region.nbytes)[-1:]


def left_unwritten(plan: Plan, variant: Variant) -> str:
    """Run once more, with the outputs as they were at first, and say so if clearly less is written."""
    variant.timed.run()
    plan.backend.synchronize()
    changes = plan.buffers.changed_by(variant)
    for buffer in outputs_of(plan, variant):
        if writes_less(changes.get(buffer, 0), variant.changes[buffer]):
            share = "less" if buffer in changes else "nothing"
            return f"A later run writes {share} to {buffer.label}, unlike the first."
    return ""


def reason_against_hot_time(plan: Plan, variant: Variant, cold: float, hot: float) -> str:
    """Just after the hot run, say why its time is not that of the checked work, if it is not."""
    if not variant.changes:
        return ""
    if _is_quicker_on_its_own_results(plan, variant, cold, hot):
        return "It is much quicker when its arrays are not restored, so it seems to skip work then."
    outputs = outputs_of(plan, variant)
    if len(outputs) == len(variant.changes):
        return ""
    for buffer in outputs:
        buffer.restore()
    if problem := left_unwritten(plan, variant):
        return f"{problem} Back to back, nothing restores its other arrays."
    return ""


def _is_quicker_on_its_own_results(plan: Plan, variant: Variant, cold: float, hot: float) -> bool:
    """Time cold samples with and without restoring, so that the cache plays no part."""
    least_saving = _LEAST_SAVING_S[plan.backend.device.backend]

    def is_much_quicker(time: float, usual: float) -> bool:
        return time < _MUCH_QUICKER * usual and usual - time > least_saving

    if not is_much_quicker(hot, cold):
        return False
    unrestored = Timed(variant.timed.run, is_kernel=variant.timed.is_kernel)
    times = plan.backend.timer.cold([variant.timed, unrestored] * _PAIRS, "write").times
    event_cost = max(variant.result.figures["event_time_s"] - cold, 0)
    return is_much_quicker(min(times[1::2]) - event_cost, min(times[::2]) - event_cost)
