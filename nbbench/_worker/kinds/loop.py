"""The loop time: the wall time of a call in a plain Python loop, with the host's share."""

import itertools
import math
from collections.abc import Iterator
from time import perf_counter

from nbbench._model.columns import Row
from nbbench._model.host_share import both_ratios, is_host_bound, loses_in_a_loop
from nbbench._model.notes import Note
from nbbench._model.statistics import is_as_quick
from nbbench._worker.checks.repeats import reason_against_hot_time
from nbbench._worker.kinds.hot import may_repeat
from nbbench._worker.launch.kernels import binding_time
from nbbench._worker.plan import Plan, Variant

ORDER = 35

_BATCH_S, _LATER_BATCH_S = 0.001, 0.002
_MOST_CALLS, _MOST_LATER_CALLS = 100, 400
# The host's work on one call overlaps the GPU's on the last, which only several calls show.
_FEWEST_CALLS = 4
# A stall must not make a variant seem bound by the host, so the quickest of some batches counts then.
_MOST_BATCHES, _MOST_LONG_BATCHES = 4, 2
# A bare kernel's call costs the host as much as any other's, so it takes less to see it.
_SHARE_FOR_A_KERNEL = 0.25
# The host's pace changes with its load, so a small gap must show this often in a row.
_MOST_ROUNDS = 4
_LONG_CALL_S = 0.005
_FAILS = Note("no-loop-time", "No loop time, since it fails when run back to back with nothing restored.")


def measure(plan: Plan, variants: list[Variant]) -> Iterator[tuple[Variant, Row]]:
    due = variants
    for _ in range(_MOST_ROUNDS):
        for variant in due:
            limit = plan.hang_timeout + 1 + 10 * variant.duration
            if _is_wanted(plan, variant) and plan.may_risk(variant, limit, _FAILS):
                yield variant, {"loop_time_s": _loop_time(plan, variant)}
                plan.buffers.check_guards()
        due = _in_doubt(variants)
    _note_mixed(plan, variants)


def _is_wanted(plan: Plan, variant: Variant) -> bool:
    """What speaks against a hot time also speaks against this."""
    return may_repeat(plan, variant) and all(each.kind != "no-hot-time" for each in variant.result.notes)


def _in_doubt(variants: list[Variant]) -> list[Variant]:
    """List those between which there is a gap that a change in the host's pace could have made."""
    times = _both_times(variants)
    pairs = (
        (name, rival)
        for (name, (time, loop)), (rival, (_, rivals_loop)) in itertools.permutations(times.items(), 2)
        if loses_in_a_loop(time, loop, rivals_loop, between_runs=False)
        and not loses_in_a_loop(time, loop, rivals_loop, between_runs=True)
    )
    names = set(itertools.chain.from_iterable(pairs))
    return [each for each in variants if each.name in names]


def _loop_time(plan: Plan, variant: Variant) -> float:
    result, is_on_gpu = variant.result, plan.backend.device.backend != "cpu"
    cold, hot = result.figures["time_s"], result.figures.get("hot_time_s", math.nan)
    guess, on_device = max(cold, result.figures["host_time_s"]), hot if hot > 0 else cold
    fewest = _FEWEST_CALLS if variant.timed.runs_host_code and is_on_gpu else 1
    share = 1 if variant.timed.runs_host_code else _SHARE_FOR_A_KERNEL
    calls = max(math.ceil(share * min(_BATCH_S / guess, _MOST_CALLS)), fewest)
    plan.prepare(variant)
    if not all(buffer.is_poisoned for buffer in variant.changes):
        variant.timed.run()  # In a loop, a call finds its inputs as the last one left them.
    time = math.inf
    for _ in range(_MOST_BATCHES if share == 1 and guess < _LONG_CALL_S else _MOST_LONG_BATCHES):
        time = min(time, _per_call(plan, variant, calls, on_device))
        if not is_host_bound(on_device, time):
            break
        # A batch's start and end cost up to 0.1 ms, which a longer one makes up for.
        calls = max(math.ceil(share * min(_LATER_BATCH_S / time, _MOST_LATER_CALLS)), fewest)
    is_in_doubt = result.status == "ok" and variant.reset is None and not hot > 0
    return math.nan if is_in_doubt and reason_against_hot_time(plan, variant, time) else time


def _per_call(plan: Plan, variant: Variant, calls: int, on_device: float) -> float:
    """Our own work on binding is taken off, as far as the device would not have hidden it anyway."""
    run = variant.timed.run
    plan.backend.synchronize()
    binding_time.seconds, start = 0.0, perf_counter()
    for _ in range(calls):
        run()
    plan.backend.synchronize()
    time = (perf_counter() - start) / calls
    return max(time - binding_time.seconds / calls, min(time, on_device))


def _both_times(variants: list[Variant]) -> dict[str, tuple[float, float]]:
    return {
        each.name: (each.result.figures["time_s"], each.result.figures["loop_time_s"])
        for each in variants
        if each.result.status == "ok"
        and each.result.figures.get("timed_by") != "host"
        and "loop_time_s" in each.result.figures
    }


def _note_mixed(plan: Plan, variants: list[Variant]) -> None:
    """Work on the host must not win by being hidden."""
    timed = _both_times(variants)
    if (baseline := plan.result.baseline) not in timed:
        return
    its_time, its_loop = timed[baseline]
    for name, (time, loop) in timed.items():
        if is_as_quick(time, its_time) and loses_in_a_loop(time, loop, its_loop, between_runs=False):
            ratios = both_ratios(its_time / time, its_loop / loop)
            plan.variants[name].result.note("mixed", f"Against {baseline}, it is {ratios}.")
