"""Try the advice that takes no rewriting: compile it, check it, and time it beside the present code."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from nbbench._benchmark.definition import new_job_id
from nbbench._benchmark.measurements import Entry
from nbbench._benchmark.waiting import wait_for
from nbbench._engine.pool import pool
from nbbench._engine.process import StopFlag
from nbbench._engine.recovery import Recovery
from nbbench._explaining.advice import FEWER_REGISTERS, Tried
from nbbench._model.device import Device
from nbbench._model.effort import Effort
from nbbench._model.job import Job, StateResult, Task, VariantResult
from nbbench._model.kernel_names import bare_name
from nbbench._model.occupancy import occupancy_of, registers_for_another_block
from nbbench._model.program import Program
from nbbench._model.purpose import Measure
from nbbench._model.statistics import Estimate, speedup
from nbbench._source.launch_bounds import bounds_of, with_bounds

# A smaller gain is not worth a reader's attention.
_LEAST_SPEEDUP = 1.03
_EFFORT = Effort(seconds=0.1)
_FLAGS = {
    "--use_fast_math": (
        "fast maths",
        "Add -X --use_fast_math, if less exact functions and division will do.",
    ),
    "--restrict": (
        "__restrict__",
        "If the arrays never overlap, mark each pointer __restrict__, or add -X --restrict.",
    ),
}


class _Advised(NamedTuple):
    remedy: str
    kind: str
    kernel: str = ""


class _Change(NamedTuple):
    topic: str
    program: Program
    by_variant: Mapping[str, _Advised]


def try_advice(job: Job, device: Device, entries: Sequence[Entry]) -> dict[str, list[Tried]]:
    """`job` has the one state of `entries`, which are right."""
    entries = [each for each in entries if each.result.recipe and each.result.recipe.launches]
    by_name = {each.row["variant"]: each for each in entries}
    found: dict[str, list[Tried]] = {name: [] for name in by_name}
    for change in _changes(job.program, device, by_name) if entries else ():
        result = _measured(job, device, change, by_name)
        for name, advised in change.by_variant.items():
            if (own := result.variants.get(name)) and (
                tried := _outcome(change.topic, advised, by_name[name], own)
            ):
                found[name].append(tried)
    return found


def _changes(program: Program, device: Device, entries: Mapping[str, Entry]) -> Iterator[_Change]:
    for flag, (topic, remedy) in _FLAGS.items():
        if not any(each.lstrip("-") == flag.lstrip("-") for each in program.flags):
            flagged = replace(program, flags=(*program.flags, flag))
            yield _Change(topic, flagged, dict.fromkeys(entries, _Advised(remedy, "compiler")))
    # With several kernels, a gain could be any one's.
    launches = {
        name: each.result.resources[0] for name, each in entries.items() if len(each.result.resources) == 1
    }
    for name, launch in launches.items():
        kernel, occupancy = bare_name(launch.kernel), occupancy_of(launch, device.arch)
        old = bounds_of(program, kernel)
        threads = " ".join(old["threads"].split()) if old else math.prod(launch.block)
        ways = []
        has_blocks_waiting = occupancy and math.prod(launch.grid) > occupancy.blocks * device.multiprocessors
        if (
            occupancy
            and has_blocks_waiting
            and (registers := registers_for_another_block(launch, device.arch))
        ):
            reason = f"With {registers} registers, not {launch.registers:.0f}, one more block would fit."
            ways.append((FEWER_REGISTERS, "occupancy", reason, f"{threads}, {occupancy.blocks + 1}"))
        if launch.spill_bytes and old and old["rest"]:
            ways.append(("more registers", "spill", "Its bounds make it spill registers.", f"{threads}, 1"))
        for topic, kind, reason, arguments in ways:
            bounds = f"__launch_bounds__({arguments})"
            if (changed := with_bounds(program, kernel, bounds)) != program:
                yield _Change(
                    topic, changed, {name: _Advised(f"{reason} Write {bounds}.", kind, launch.kernel)}
                )


def _measured(job: Job, device: Device, change: _Change, entries: Mapping[str, Entry]) -> StateResult:
    """The present code takes the place of a previous revision."""
    recipes = {name: entries[name].result.recipe for name in change.by_variant}
    outcome = next(iter(entries.values())).outcome
    options = replace(job.options, no_batch=True, no_previous=False, sustain=None, trials=1)
    purpose = Measure(_EFFORT, {(0, device.name): recipes})
    job = replace(job, id=new_job_id(), program=change.program, options=options, purpose=purpose)
    others = frozenset(outcome.variants) - recipes.keys() - {outcome.declared_baseline}

    def measure(stop: StopFlag) -> StateResult:
        try:
            return Recovery(job, device, stop).measure(Task(job.id, 0, others))
        finally:
            pool.close_job(job.id)

    return wait_for(measure, lambda: f"trying {change.topic}", None)


def _outcome(topic: str, advised: _Advised, before: Entry, after: VariantResult) -> Tried | None:
    """Return nothing if the two could not be timed side by side, or not fairly."""
    pairing, figures = after.pairing, after.figures
    in_vain = Tried(topic, *advised, speedup=1.0, has_helped=False, result="")
    is_as_right = after.judgement.check in ("passed", before.result.judgement.check)
    if after.status != "ok" or not is_as_right or pairing is None:
        return in_vain
    if pairing.estimate is None or figures["disturbed"]:
        return None
    if after.judgement.check == "passed":
        result = "still passes"
    elif pairing.output.check == "matches":
        result = "gives the same results, within the tolerance"
    else:
        return in_vain
    margin = figures["time_high_s"] - figures["time_s"]
    gain = speedup(
        pairing.estimate, Estimate(figures["time_s"], margin, figures["samples"], figures["paired_margin_s"])
    )
    has_helped = gain.verdict == "faster" and gain.speedup >= _LEAST_SPEEDUP
    return in_vain._replace(speedup=gain.speedup, has_helped=has_helped, result=result)
