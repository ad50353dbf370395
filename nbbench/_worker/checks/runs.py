"""One run of a variant for a check: on restored inputs, ungated, and untimed."""

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from numbers import Number
from time import perf_counter
from typing import Any

import numpy as np

from nbbench._backends.protocol import ALL_ONES, GUARD_BYTES, SHARED_POISON, Poisoning, Region
from nbbench._model.ctype import BYTE
from nbbench._model.errors import InputError, LaunchFault
from nbbench._model.judgement import Judgement
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.arrays.views import is_array, view_of
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.launch.kernels import Kernel
from nbbench._worker.plan import Plan, Variant

# A function's first call may compile or autotune before it launches anything.
_FIRST_CALL_ALLOWANCE = 6
_CHECKING_S = 60
_LEAST_PATIENCE_S, _MANY_TIMES = 3, 10
# A longer list of numbers counts as one array.
_MOST_SEPARATE_NUMBERS = 16
# Gives the context for one run, in which some arrays have other contents than at first.
Alteration = Callable[[], AbstractContextManager[None]]


@dataclass
class Conditions:
    """How a run departs from the usual one."""

    # This is given each launch, and must run it.
    launch: Callable[[BoundLaunch], None] | None = None
    altered: Alteration | None = None
    # What the memory that it allocates is filled with.
    poison_byte: int = ALL_ONES
    # What the last run has left in shared memory would cover for a missing barrier, or a missing first value.
    shared_poison: int = SHARED_POISON
    is_profiled: bool = False
    # After so many seconds it is a hang, if that is sooner than usual.
    patience: float = math.inf


@dataclass
class Run:
    returned: Any = None
    changes: dict[Buffer, int] = field(default_factory=dict)
    # How many launches took each buffer.
    taken: Counter[Buffer] = field(default_factory=Counter)
    may_have_allocated: bool = False
    returns_unguarded_array: bool = False
    # These are for whoever judges it.
    judgement: Judgement = field(default_factory=Judgement)
    has_new_arrays: bool = False


def run_once(
    plan: Plan,
    variant: Variant,
    conditions: Conditions | None = None,
    just_before: Callable[[], None] | None = None,
) -> Run:
    """Restore all that runs change, and run `variant`."""
    conditions, run, poisoning = conditions or Conditions(), Run(), Poisoning(may_have_allocated=False)
    _announce_checking(plan, variant)
    plan.restore()
    with contextlib.ExitStack() as contexts:
        if conditions.altered:
            contexts.enter_context(conditions.altered())
        contexts.enter_context(_with_first_generators(plan, variant))
        plan.reset(variant)
        if just_before:
            just_before()
        contexts.enter_context(plan.backend.poisoned_shared_memory(conditions.shared_poison))
        plan.backend.synchronize()
        if variant.timed.runs_host_code:
            poisoning = contexts.enter_context(plan.backend.poisoning_new_arrays(conditions.poison_byte))
        if conditions.is_profiled:
            contexts.enter_context(plan.backend.profiled(variant.name))
        run.returned = _call(plan, variant, conditions, run.taken)
    _announce_checking(plan, variant)
    if isinstance(run.returned, Kernel | Generator | Coroutine):
        raise InputError(
            f"The function only returned {run.returned!r}, and ran nothing. Call it: kernel[grid, block]()."
        )
    run.changes, run.may_have_allocated = plan.buffers.changed_by(variant), poisoning.may_have_allocated
    if not variant.reach:
        variant.reach = _reach(plan, variant, run)
    for array in filter(is_array, returned_values(run.returned)):
        if not (plan.buffers.holder_of(array) or _is_guarded(plan, array, poisoning, conditions.poison_byte)):
            run.returns_unguarded_array = True
    return run


def returned_values(returned: Any) -> list[Any]:
    """List the numbers, and the arrays of numbers, in what a function has returned."""
    if isinstance(returned, Mapping):
        returned = list(returned.values())
    if isinstance(returned, tuple | list):
        if len(returned) > _MOST_SEPARATE_NUMBERS and all(isinstance(each, Number) for each in returned):
            return returned_values(np.array(returned))
        return [value for each in returned for value in returned_values(each)]
    if is_array(returned):
        # A sparse tensor, say, has no single block of memory.
        with contextlib.suppress(InputError, RuntimeError, BufferError):
            return [] if view_of(returned).dtype.kind in "OUSmM" else [returned]
    is_number = isinstance(returned, Number | np.bool_) and np.asarray(returned).dtype.kind != "O"
    return [returned] if is_number else []


def changing(plan: Plan, buffers: Iterable[Buffer], change: Callable[[Buffer], None]) -> Conditions:
    """Return the conditions for a run that starts after `change` has written to each of `buffers`."""

    @contextlib.contextmanager
    def altered() -> Iterator[None]:
        plan.buffers.note_writes(buffers, None)
        for buffer in buffers:
            change(buffer)
        yield

    return Conditions(altered=altered)


def patience_for(variants: Iterable[Variant]) -> float:
    """On made-up values a loop may never end, which must not cost as long a wait as a real hang."""
    return _LEAST_PATIENCE_S + _MANY_TIMES * max(each.longest_duration for each in variants)


@contextlib.contextmanager
def _with_first_generators(plan: Plan, variant: Variant) -> Iterator[None]:
    if variant.timed.is_kernel or not plan.buffers.generators:
        yield
        return
    with plan.buffers.generators.restored() as draws:
        yield
    variant.draws_random_numbers = draws.any


def _call(plan: Plan, variant: Variant, conditions: Conditions, taken: Counter[Buffer]) -> Any:
    def announce(times: int = 1) -> None:
        plan.announce(variant, min(times * plan.hang_timeout, conditions.patience))

    def watch(bound: BoundLaunch) -> None:
        plan.variables.record(bound.kernel.module)
        taken.update(filter(None, dict.fromkeys(plan.buffers.at(each.address) for each in bound.pointers)))
        if bound.kernel.expression not in variant.launches:
            variant.launches[bound.kernel.expression] = bound
            announce()
        if conditions.launch:
            conditions.launch(bound)
        else:
            bound.run()

    start = perf_counter()
    if variant.timed.is_kernel and variant.launches:
        announce()
        [bound] = variant.launches.values()
        watch(bound)
        returned = None
    else:
        announce(_FIRST_CALL_ALLOWANCE)
        plan.launch_watcher = watch
        try:
            returned = variant.timed.run()
        finally:
            plan.launch_watcher = None
        announce()
    plan.backend.synchronize()
    variant.duration = perf_counter() - start
    variant.longest_duration = max(variant.longest_duration, variant.duration)
    return returned


def _announce_checking(plan: Plan, variant: Variant) -> None:
    """Checking is our work, and may compile or go through much data, so it is no hang."""
    plan.announce(variant, plan.hang_timeout * _FIRST_CALL_ALLOWANCE + _CHECKING_S)


def _reach(plan: Plan, variant: Variant, run: Run) -> list[Buffer]:
    held = [] if variant.timed.is_kernel else plan.buffers.held_by(variant.given)
    variables = [each for each in plan.buffers if each.origin == "variable" and variant.launches]
    return list(dict.fromkeys([*run.taken, *held, *variables]))


def _is_guarded(plan: Plan, array: Any, poisoning: Poisoning, byte: int) -> bool:
    """Tell whether a guard zone follows a new array, and raise `LaunchFault` if that has been written."""
    address = view_of(array).address
    for start, size in reversed(poisoning.guarded.items()):
        if start <= address < start + size:
            if (plan.buffers.memory.read(Region(start + size, GUARD_BYTES, BYTE, None)) != byte).any():
                raise LaunchFault("A write past the end of the array that it returns.")
            return True
    return False
