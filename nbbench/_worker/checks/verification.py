"""A variant's first run: on fresh inputs, ungated, and checked."""

import contextlib
from collections.abc import Coroutine, Generator
from time import perf_counter
from typing import Any

import numpy as np

from nbbench._model.errors import InputError
from nbbench._worker import output
from nbbench._worker.arrays.buffers import Buffer
from nbbench._worker.arrays.views import is_array
from nbbench._worker.checks.expectation import Expectation
from nbbench._worker.launch.kernels import Kernel
from nbbench._worker.plan import Plan, Variant

# A function's first call may compile or autotune before it launches anything.
_FIRST_CALL_ALLOWANCE = 6
_CHECKING_S = 60

Outputs = dict[Buffer, Expectation]


class Verifier:
    """Checks a state's variants against its expectations, or else its kernels against the first."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._compares_kernels = sum(variant.timed.is_kernel for variant in plan.variants.values()) > 1
        self._reference: tuple[Variant, Outputs] | None = None

    def verify(self, variant: Variant) -> None:
        """Run `variant` once, and record the check and what it changes."""
        plan, result = self._plan, variant.result
        returned = self._run(variant)
        if isinstance(returned, Kernel | Generator | Coroutine):
            raise InputError(
                f"The function only returned {returned!r}, and ran nothing. Call it: kernel[grid, block]()."
            )
        variant.changes = plan.buffers.changed_by(variant)
        problem = self._unmet_expectation(returned)
        if not plan.expectations and variant.timed.is_kernel and self._compares_kernels:
            self._compare_with_first(variant)
        if variant.launches and not plan.options.profile:
            problem = self._with_threads_reversed(variant, problem)
        if plan.expectations:
            result.check = "failed" if problem else "passed"
        if problem:
            result.status = "wrong"
            result.messages.insert(0, problem)

    def _run(self, variant: Variant) -> Any:
        plan = self._plan
        plan.supervisor.running(
            variant.name, plan.hang_timeout * (1 if variant.timed.is_kernel else _FIRST_CALL_ALLOWANCE)
        )
        plan.buffers.restore()
        plan.reset(variant)
        plan.backend.synchronize()
        plan.observed, start = variant, perf_counter()
        try:
            with plan.backend.profiled(variant.name) if plan.options.profile else contextlib.nullcontext():
                returned = variant.timed.run()
        finally:
            plan.observed = None
        if not variant.timed.is_kernel:
            plan.supervisor.running(variant.name, plan.hang_timeout)
        plan.backend.synchronize()
        variant.duration = perf_counter() - start
        # Checking is our work, and may compile or go through much data.
        plan.supervisor.running(variant.name, plan.hang_timeout * _FIRST_CALL_ALLOWANCE + _CHECKING_S)
        return returned

    def _unmet_expectation(self, returned: Any) -> str:
        buffers = self._plan.buffers
        for index, expectation in enumerate(self._plan.expectations):
            is_number = isinstance(returned, np.generic | float | int) and expectation.value.length == 1
            if index == 0 and (
                is_array(returned) or (is_number and expectation.fits(()) and _is_single(expectation))
            ):
                actual, name = returned, buffers.name_of(returned) or "the returned value"
            else:
                target = expectation.target
                actual = target if is_array(target) else target()
                name = buffers.name_of(actual) or "the result"
            if problem := expectation.difference(buffers.memory, *buffers.region(actual), name):
                return problem
        return ""

    def _compare_with_first(self, variant: Variant) -> None:
        if self._reference is None:
            self._reference = variant, _outputs(variant.changes)
            return
        first, outputs = self._reference
        shared = [buffer for buffer in outputs if buffer in variant.changes]
        if variant.changes and not outputs:
            variant.result.check = "differs"
            variant.result.messages.append(f"Differs from {first.name}, which changes no array.")
            first.result.messages[:] = [f"It changes no array, unlike {variant.name}."]
        # Kernels that each write arrays of their own have nothing to compare.
        elif outputs and (shared or not variant.changes):
            problem = _difference({buffer: outputs[buffer] for buffer in shared or outputs})
            variant.result.check = "differs" if problem else "matches"
            if problem:
                variant.result.messages.append(f"Differs from {first.name}: {problem}")
            elif first.result.check == "none":
                first.result.check = "matches"

    def _with_threads_reversed(self, variant: Variant, problem: str) -> str:
        """Run again in the opposite thread order, where the backend has one, to expose races."""
        if (reversal := self._plan.backend.reversed_threads()) is None:
            return problem
        outputs = _outputs(variant.changes)
        with reversal, output.muted():
            returned = self._run(variant)
        variant.changes = list(dict.fromkeys(variant.changes + self._plan.buffers.changed_by(variant)))
        race = "Likely a race: the output changes with the order of the threads."
        if self._plan.expectations:
            problem = problem or self._unmet_expectation(returned)
            return f"{problem} {race}" if problem and _difference(outputs) else problem
        if difference := _difference(outputs):
            variant.result.messages.append(f"{race} {difference}")
        return problem


def _is_single(expectation: Expectation) -> bool:
    """Tell whether a number can stand in for the target, which ``expect(big, 0)`` rules out."""
    return not is_array(expectation.target) or np.prod(tuple(expectation.target.shape)) == 1


def _outputs(buffers: list[Buffer]) -> Outputs:
    return {buffer: Expectation(None, buffer.copy(), buffer.shape) for buffer in buffers}


def _difference(outputs: Outputs) -> str:
    problems = (
        earlier.difference(buffer.memory, buffer.region, buffer.shape, buffer.name or "an array")
        for buffer, earlier in outputs.items()
    )
    return next(filter(None, problems), "")
