"""Run a solution on cases that are not timed, and judge it by the problem's own rule."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from nbbench._backends.protocol import Backend
from nbbench._model.job import VariantFault
from nbbench._model.judgement import Judgement
from nbbench._model.text import shorten
from nbbench._source.assignments import size_names
from nbbench._worker.arrays.buffers import Buffers
from nbbench._worker.arrays.views import as_tensor, dense_view
from nbbench._worker.posing.formats import Arguments, Format, Tolerance, cloned, tensors_in
from nbbench._worker.posing.solutions import Solution

_LONGEST_COMPLAINT = 300
# On values that the problem does not use, only an error of this share of the results counts.
_CLEAR_ERROR = 0.05
# A comparison needs several times the memory of what it compares, so large results go in parts.
_PART = 1 << 25

# A problem's tests are the same at every size, so these go by the other axes.
_on_own_tests: dict[str, Judgement] = {}


class Examiner:
    def __init__(self, problem: Format, solution: Solution, backend: Backend) -> None:
        self._problem, self._solution, self._backend = problem, solution, backend
        # For each result of the timed case, an error that the problem's checker has accepted, or 0.
        self.errors: list[float] = []

    def on_own_tests(self) -> Judgement:
        sizes = size_names(self._problem.assignment)
        key = ascii({name: value for name, value in self._problem.sizes.items() if name not in sizes})
        if key not in _on_own_tests:
            found = Judgement()
            for words, arguments in self._problem.test_cases():
                _, complaint = self.attempt(arguments, self._problem.expected(arguments))
                if complaint:
                    found = Judgement("failed", f"In the problem's test {words}: {complaint}")
                    break
            _on_own_tests[key] = found
        return _on_own_tests[key]

    def on_timed_case(self, arguments: Arguments, expected: Any) -> Judgement:
        results, complaint = self.attempt(arguments, expected)
        if complaint:
            return Judgement("failed", complaint)
        pairs = zip(tensors_in(results), tensors_in(expected), strict=False)
        self.errors = [
            max(largest(own.double() - right.double()) for _, own, right in _in_parts(got, wanted))
            for got, wanted in pairs
            if got.shape == wanted.shape and not self._problem.tolerance(wanted)
        ]
        return Judgement()

    def signed(self, arguments: Arguments) -> tuple[Arguments, Any] | None:
        """Give both signs to the inputs that have one, if the reference bears that. Add its results."""
        arguments = cloned(arguments)
        outputs = list(map(id, self._problem.outputs(arguments)))
        floats = (each for each in tensors_in(arguments) if each.is_floating_point() and each.numel() > 1)
        unsigned = [each for each in floats if id(each) not in outputs and 0 <= each.min() < each.max()]
        for each in unsigned:
            each.sub_(each.max() / 2).mul_(2)
        try:
            expected = self._problem.expected(arguments) if unsigned else None
        except (RuntimeError, ValueError, AssertionError):
            return None
        is_finite = unsigned and all(each.isfinite().all() for each in tensors_in(expected))
        return (arguments, expected) if is_finite else None

    def on_other_values(self, arguments: Arguments, expected: Any) -> Judgement:
        """The problem does not ask for these, so they can only cast doubt."""
        results, complaint = self.attempt(arguments, expected)
        if not (complaint and (miss := clear_difference(results, expected, _CLEAR_ERROR))):
            return Judgement()
        return Judgement("weak", f"Right on the problem's inputs, but not on values of both signs. {miss}")

    def attempt(self, arguments: Arguments, expected: Any) -> tuple[Any, str]:
        """Return the solution's results, and what is wrong with them, if anything."""
        buffers = Buffers(self._backend)

        def guarded_copy(tensor: torch.Tensor) -> Any:
            view = dense_view(tensor)
            return as_tensor(buffers.create(view.shape, view.dtype, view, "an array"))

        own = self._problem.with_guards(cloned(arguments), guarded_copy)
        call, outputs = self._solution.ready(own, expected, lambda like: guarded_copy(torch.zeros_like(like)))
        torch.manual_seed(self._problem.seed)
        with self._solution.watched():
            returned = call()
        results = (outputs[0] if isinstance(expected, torch.Tensor) else outputs) if outputs else returned
        try:
            buffers.check_guards()
        except VariantFault as fault:
            return results, str(fault)
        return results, self.complaint(arguments, results, expected)

    def complaint(self, arguments: Arguments, results: Any, expected: Any) -> str:
        problem, wanted = self._problem, tensors_in(expected)
        if len(tensors_in(results)) != len(wanted):
            return f"It gives {len(tensors_in(results))} tensors, and the reference {len(wanted)}."
        if wanted and problem.tolerance(wanted[0]):
            return _difference(results, expected, problem.tolerance)
        return shorten(" ".join(problem.complaint(cloned(arguments), results).split()), _LONGEST_COMPLAINT)


def largest(values: torch.Tensor) -> float:
    parts = values.flatten().split(_PART) if values.numel() else ()
    return max((float(each.double().abs().nan_to_num_(0, 0).max()) for each in parts), default=0.0)


def clear_difference(results: Any, expected: Any, share: float) -> str:
    """Describe an error of over this `share` of the largest result, if there is one."""
    return _difference(results, expected, lambda each: Tolerance(0, share * largest(each)))


def _difference(results: Any, expected: Any, tolerance: Callable[[torch.Tensor], Tolerance | None]) -> str:
    for got, wanted in zip(tensors_in(results), tensors_in(expected), strict=False):
        rtol, atol = tolerance(wanted) or (0, 0)
        for where, own, right in _in_parts(got, wanted):
            try:
                torch.testing.assert_close(own, right, rtol=rtol, atol=atol, equal_nan=True)
            except AssertionError as error:
                words = "; ".join(filter(None, str(error).splitlines()[:4])).replace("!;", ".")
                return where + shorten(words, _LONGEST_COMPLAINT)
    return ""


def _in_parts(got: torch.Tensor, wanted: torch.Tensor) -> Iterator[tuple[str, torch.Tensor, torch.Tensor]]:
    """Each pair comes with words on where it lies."""
    if wanted.numel() <= _PART or got.shape != wanted.shape:
        yield "", got, wanted
        return
    parts = (each.flatten().split(_PART) for each in (got, wanted))
    for place, (own, right) in enumerate(zip(*parts, strict=True)):
        yield f"In its {own.numel():,} values from number {place * _PART:,} on: ", own, right
