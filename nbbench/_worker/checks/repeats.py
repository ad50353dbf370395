"""Find a variant that does less work when it runs again, which would make its time look too good."""

from dataclasses import replace

from nbbench._backends.protocol import Action
from nbbench._model.agreement import writes_less
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.plan import Plan, Variant

_PAIRS = 3
# A launch skips work if it takes under this share of its time, and saves more than noise could.
_MUCH_QUICKER = 0.6
_LEAST_SAVING_S = {"cuda": 2e-6, "cpu": 100e-6}


def reason_against_cold_time(plan: Plan, variant: Variant) -> str:
    """After the samples, say how they did less than the checked run, if they did.

    With a `reset` of its own, or with no expectation, a variant's results prove nothing here.
    """
    if variant.reset is not None and _is_quicker_after(variant.timed.prepare, plan, variant):
        return "It is much quicker after its reset than on fresh inputs."
    for buffer in _outputs(plan, variant):
        buffer.restore()
    plan.prepare(variant)
    return _left_unwritten(plan, variant)


def reason_against_hot_time(plan: Plan, variant: Variant, hot: float) -> str:
    """Just after the hot run, say why its time is not that of the checked work, if it is not."""
    if not variant.changes:
        return ""
    cold = variant.result.figures["time_s"]
    if _is_much_quicker(plan, hot, cold) and _is_quicker_after(None, plan, variant):
        return "It is much quicker when its arrays are not restored, so it seems to skip work then."
    outputs = _outputs(plan, variant)
    if len(outputs) == len(variant.changes):
        return ""
    for buffer in outputs:
        buffer.restore()
    if problem := _left_unwritten(plan, variant):
        return f"{problem} Back to back, nothing restores its other arrays."
    return ""


def has_slow_launches(plan: Plan, variant: Variant, hot: float, count: int) -> bool:
    """Tell whether the mean of `count` launches is far above the typical sample, and not only by chance."""
    cold = variant.result.figures["time_s"]
    if plan.backend.device.backend == "cpu" or not _is_much_quicker(plan, cold, hot):
        return False
    plan.prepare(variant)
    return _is_much_quicker(plan, cold, plan.backend.timer.hot(variant.timed, count))


def _outputs(plan: Plan, variant: Variant) -> list[Buffer]:
    """Pick the changed buffers that hold results. The others may be counters that steer the work."""
    targets = [plan.buffers.holder_of(each.target) for each in plan.expectations_for(variant)]
    outputs = [buffer for buffer in variant.changes if buffer.is_poisoned or buffer in targets]
    return outputs or sorted(variant.changes, key=lambda buffer: buffer.region.nbytes)[-1:]


def _left_unwritten(plan: Plan, variant: Variant) -> str:
    """Run once more, with the outputs as they were at first, and say so if clearly less is written."""
    variant.timed.run()
    plan.backend.synchronize()
    changes = plan.buffers.changed_by(variant)
    for buffer in _outputs(plan, variant):
        if writes_less(changes.get(buffer, 0), variant.changes[buffer]):
            share = "less" if buffer in changes else "nothing"
            return f"A later run writes {share} to {buffer.label}, unlike the first."
    return ""


def _is_quicker_after(prepare: Action | None, plan: Plan, variant: Variant) -> bool:
    """Time it on fresh inputs, and after `prepare` on what that run left. Both are cold, for fairness."""

    def restore_all() -> None:
        plan.restore()
        plan.reset(variant)
        plan.buffers.note_writes(variant.changes, variant)

    fresh, repeated = (replace(variant.timed, prepare=each, host_times=[]) for each in (restore_all, prepare))
    times = plan.backend.timer.cold([fresh, repeated] * _PAIRS, "write").times
    figures = variant.result.figures
    event_cost = max(figures["event_time_s"] - figures["time_s"], 0)
    return _is_much_quicker(plan, min(times[1::2]) - event_cost, min(times[::2]) - event_cost)


def _is_much_quicker(plan: Plan, time: float, usual: float) -> bool:
    least_saving = _LEAST_SAVING_S[plan.backend.device.backend] + plan.backend.timer.tick
    return time < _MUCH_QUICKER * usual and usual - time > least_saving
