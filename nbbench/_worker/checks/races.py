"""Run a variant with its threads in another order: reversed on the CPU, and with late warps on a GPU."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from nbbench._backends.protocol import LATE_WARPS, Module
from nbbench._model.effort import OUTRUN
from nbbench._model.judgement import Judgement
from nbbench._model.notes import Note
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.checks.judged_runs import judged_run
from nbbench._worker.checks.reference import Reference
from nbbench._worker.checks.runs import Conditions
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.plan import Plan, Variant, attempting

_WARP = 32
_UNTRIED = Note(
    "no-late-warps", "It could not be run with late warps, so a missing barrier may go unnoticed."
)
_REMEDY = "Put a __syncthreads() between a write to shared memory and other warps' use of it, both ways."


class Snapshot:
    """Copies of some buffers, to compare their later contents with."""

    def __init__(self, buffers: Iterable[Buffer]) -> None:
        self._copies = {each: Reference.copy_of(each) for each in buffers}

    def difference(self, in_any_order: bool = False) -> str:
        """Describe how a buffer now differs from its copy, if one does."""
        for buffer, copy in self._copies.items():
            judgement = copy.judge(buffer.region, buffer.shape, buffer.label)
            if judgement.check == "failed" and not (in_any_order and copy.has_values_of(buffer.region)):
                return judgement.message
        return ""


def check_with_late_warps(plan: Plan, variants: Sequence[Variant]) -> None:
    """A kernel that uses shared memory must also be right when some warps of each block lag."""
    for variant in variants if plan.backend.reversed_threads() is None else ():
        result, warps = variant.result, max(map(_warps_that_share, variant.launches.values()), default=0)
        # In a search, such a row can win only by way of a final, which measures it again.
        has_lost = plan.job.batch and result.figures.get("stop_reason") == OUTRUN
        if warps > 1 and result.status == "ok" and not has_lost and plan.may_risk(variant, None, _UNTRIED):
            found = None
            with plan.risking(variant, _UNTRIED), attempting(plan):
                found = _race(plan, variant, warps)
            if found is None:
                result.notes.append(_UNTRIED)
            else:
                result.record(found)


def _warps_that_share(launch: BoundLaunch) -> int:
    return math.ceil(math.prod(launch.geometry.block) / _WARP) if launch.uses_shared_memory else 0


def _patterns(warps: int) -> list[int]:
    """Return the fewest masks by which any warp is once late while any other is not.

    Each warp is late in half of the runs, and no two in the same half. So no half holds another.
    """
    runs = next(count for count in itertools.count(2) if math.comb(count, count // 2) >= warps)
    halves = list(itertools.combinations(range(runs), runs // 2))[:warps]
    return [sum(1 << warp for warp, half in enumerate(halves) if run in half) for run in range(runs)]


def _race(plan: Plan, variant: Variant, warps: int) -> Judgement | None:
    """Return `None` if its result changes even with no warp late."""
    sharing = [each for each in variant.launches.values() if _warps_that_share(each) > 1]
    twins = {each.kernel.module: plan.builds.late_twin(each.kernel) for each in sharing}
    is_checked = bool(plan.expectations_for(variant))
    usual = Snapshot(() if is_checked else judged_run(plan, variant).changes)

    def outcome(late_warps: int = 0) -> Judgement:
        launch = partial(_launch_late, plan, twins, late_warps) if late_warps else None
        run = judged_run(plan, variant, Conditions(launch))
        # Atomics may rightly hand out places in another order.
        difference = usual.difference(in_any_order=True)
        return Judgement("differs", difference) if difference else run.judgement

    first = variant.result.judgement
    late = next((found for found in map(outcome, _patterns(warps)) if found.has_gone_wrong(first)), None)
    if late is None:
        return Judgement()
    # A race may show without a delay too, but then not in each run.
    if all(outcome().has_gone_wrong(first) for _ in range(3)):
        return None
    message = f"A race: its result changes when some warps run late. {late.message} {_REMEDY}"
    return Judgement("weak" if late.is_near_miss else late.check, message, late.error)


def _launch_late(plan: Plan, twins: dict[Module, Module | None], late_warps: int, bound: BoundLaunch) -> None:
    twin = twins.get(bound.kernel.module)
    if twin is None or _warps_that_share(bound) < 2:
        bound.run()
        return
    mask = np.array([late_warps], np.uint32)
    plan.backend.memory.copy(twin.variable(LATE_WARPS), mask.ctypes.data, mask.nbytes)
    with _with_variables_of(plan, bound.kernel.module, twin):
        twin.launcher(bound.kernel.compiled, bound.geometry, bound.arguments.address)()


@contextlib.contextmanager
def _with_variables_of(plan: Plan, module: Module, twin: Module) -> Iterator[None]:
    """The twin has its own copy of each device variable. The launch may be on another stream."""
    program, memory = plan.job.program, plan.backend.memory
    names = program.device_variables | program.static_locals
    twins = twin.variables(names)
    # A library's variables cannot be found, which ends the attempt.
    own_variables = module.variables(names)
    pairs = [(own_variables[symbol], other) for symbol, other in twins.items() if symbol != LATE_WARPS]
    plan.backend.synchronize()
    for own, other in pairs:
        memory.copy(other.address, own.address, own.nbytes)
    plan.backend.synchronize()
    yield
    plan.backend.synchronize()
    for own, other in pairs:
        memory.copy(own.address, other.address, own.nbytes)
    plan.backend.synchronize()
