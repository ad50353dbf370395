"""What a variant's kernels do with the arrays that they take."""

import math

from nbbench._backends.protocol import PARTS
from nbbench._model.judgement import Judgement
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.checks.reference import as_real
from nbbench._worker.checks.runs import Run
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.plan import Plan, Variant

_MANY_TIMES = 8
_UNGUARDED = "has no guard zones, so a write outside it may go unnoticed."
_GUARDED = "The set-up's arrays from empty, zeros, randn and asarray have them."


def note_on_writes(plan: Plan, variant: Variant, run: Run) -> None:
    """Say where a variant's first run writes too little, or could write too much unnoticed."""
    if run.judgement.check in ("none", "failed"):
        _note_small_grid(plan, variant)
    if variant.timed.is_kernel and not run.changes and (outputs := writable(plan, variant)):
        names = " or ".join(each.label for each in outputs)
        variant.result.note(
            "writes-nothing", f"It writes nothing to {names}, so its work may be compiled away."
        )
    _note_unguarded(plan, variant)
    # The cell's own launches have their note, and a baseline is mostly a library's.
    if run.returns_unguarded_array and not variant.launches and variant is not plan.declared_baseline:
        _say_unguarded(plan, "An array that a variant makes and returns")


def writable(plan: Plan, variant: Variant) -> list[Buffer]:
    """List the arrays that the variant's kernels take through a pointer that is not const."""
    pointers = [pointer for launch in variant.launches.values() for pointer in launch.pointers]
    return list(
        dict.fromkeys(filter(None, (plan.buffers.at(each.address) for each in pointers if not each.is_const)))
    )


def overwritten_unchecked(plan: Plan, variant: Variant) -> list[Buffer]:
    """List the arrays that a variant changes, that held data, and that no expectation is about."""
    written = [each for each in variant.changes if each.origin not in ("empty", "zeros", "variable")]
    targets = [each.target for each in plan.expectations_for(variant)]
    checked = plan.buffers.held_by(targets) if written else []
    return [each for each in written if each not in checked and plan.buffers.original_of(each) not in checked]


def _note_unguarded(plan: Plan, variant: Variant) -> None:
    for launch in variant.launches.values():
        for pointer in launch.pointers:
            buffer = plan.buffers.at(pointer.address)
            if not pointer.is_const and (
                buffer is None or (buffer.guard_word is None and buffer in variant.changes)
            ):
                name = (buffer and buffer.name) or f"An array that {launch.name} takes as {pointer.parameter}"
                _say_unguarded(plan, name)


def _say_unguarded(plan: Plan, name: str) -> None:
    """A problem's solution has no set-up in which to follow the advice."""
    advice = "" if plan.job.setup.assignment else f" {_GUARDED}"
    plan.note("unguarded", f"{name} {_UNGUARDED}{advice}")


def _note_small_grid(plan: Plan, variant: Variant) -> None:
    """Say so if the default grid seems to cover only the start of an array, as for a matrix of n rows."""
    has_default_grid = any(default.kind == "grid" for default in plan.scope.defaults)
    if not (variant.timed.is_kernel and has_default_grid) or variant.timed.is_launcher:
        return
    [launch] = variant.launches.values()
    threads = math.prod((*launch.geometry.grid, *launch.geometry.block))
    for buffer, parts in variant.changes.items():
        if parts <= PARTS // _MANY_TIMES and buffer.region.length >= threads * _MANY_TIMES:
            variant.result.note(
                "small-grid",
                f"It writes only a small part of {buffer.label}, which has {buffer.region.length:,} elements "
                f"for {threads:,} threads. If the default grid is too small, assign grid.",
            )


def prefilled_scratch(plan: Plan, variant: Variant) -> list[Buffer]:
    """List the outputs that the set-up has filled, and that a function's kernels may fill again alike."""
    if variant.timed.is_kernel:
        return []
    unchanged = [buffer for buffer in writable(plan, variant) if buffer not in variant.changes]
    return [
        each
        for each in unchanged
        if each.origin in ("empty", "zeros") and not each.is_poisoned and not is_zero(each)
    ]


def is_zero(buffer: Buffer) -> bool:
    summary = buffer.memory.summarise(as_real(buffer.region))
    return not (summary.largest or summary.overflowed)


def may_write_to_const(plan: Plan, variant: Variant) -> bool:
    """Tell whether an array that a kernel takes as const has changed. Other code may have done that."""
    read_only = (_read_only(plan, launch) for launch in variant.launches.values())
    return any(buffer in variant.changes for buffers in read_only for buffer in buffers)


class ConstWatcher:
    """Runs launches one by one, to see whether one of them writes through a const pointer."""

    def __init__(self, plan: Plan) -> None:
        self.judgement = Judgement()
        self._plan = plan

    def launch(self, launch: BoundLaunch) -> None:
        """Run `launch`, and compare its const arrays before and after."""
        buffers = _read_only(self._plan, launch)
        before = [buffer.present_checksums() for buffer in buffers]
        launch.run()
        for (buffer, parameter), checksums in zip(buffers.items(), before, strict=True):
            if buffer.present_checksums() != checksums:
                message = f"{launch.name} writes to {parameter}, which it takes as const."
                self.judgement = self.judgement.with_worst_of(Judgement("failed", message))


def _read_only(plan: Plan, launch: BoundLaunch) -> dict[Buffer, str]:
    """Return the buffers that a launch reaches through const pointers alone, with their parameters."""
    written = {plan.buffers.at(pointer.address) for pointer in launch.pointers if not pointer.is_const}
    found = {plan.buffers.at(pointer.address): pointer.parameter for pointer in launch.pointers}
    return {buffer: name for buffer, name in found.items() if buffer and buffer not in written}
