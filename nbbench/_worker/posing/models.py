"""What one call of a new model cannot show: its use of constant weights, and what it keeps between calls."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from nbbench._model.judgement import Judgement
from nbbench._worker.posing.examining import Examiner, clear_difference
from nbbench._worker.posing.formats import Arguments, KernelBench, cloned, tensors_in
from nbbench._worker.posing.priming import tensors_held_by
from nbbench._worker.posing.solutions import Solution

# Less exact arithmetic stays below this share of the results.
_CLEAR_ERROR = 0.01
_MOST_NAMED = 3
# A constant's length and value. Two models' weights are matched by these, since their names may differ.
_Contents = tuple[int, float]


class ModelExaminer:
    def __init__(self, problem: KernelBench, solution: Solution, examiner: Examiner) -> None:
        self._problem, self._solution, self._examiner = problem, solution, examiner

    def doubts(self, arguments: Arguments) -> Judgement:
        is_python = self._problem.assignment.solution is not None
        doubt = (is_python and self._on_second_call(arguments)) or self._on_other_weights(arguments)
        return Judgement("weak", doubt) if doubt else Judgement()

    def _on_second_call(self, arguments: Arguments) -> str:
        """Nothing is restored in between, so a model with a state must carry it as the reference does."""
        problem, others = self._problem, self._problem.other_case(arguments)

        def second_result(entry: Any) -> Any:
            model = problem.constructed(entry)
            with torch.no_grad():
                model(*cloned(arguments))
                torch.manual_seed(problem.seed)
                return model(*cloned(others))

        expected = second_result(problem.module.Model)
        with self._solution.watched():
            results = second_result(self._solution.entry())
        miss = self._examiner.complaint(others, results, expected) and _miss(results, expected)
        cause = "Right in its first call, but not in a second on other inputs. It may keep something."
        return miss and f"{cause} {miss}"

    def _on_other_weights(self, arguments: Arguments) -> str:
        problem = self._problem
        held = ((name, _contents(each)) for name, each in tensors_held_by(problem.reference()))
        if not (constants := [(name, contents) for name, contents in held if contents]):
            return ""
        usual, problem.constructing = problem.constructing, _Varying({each for _, each in constants})
        try:
            expected = problem.expected(arguments)
            results, complaint = self._examiner.attempt(arguments, expected)
        finally:
            problem.constructing = usual
        miss = complaint and _miss(results, expected)
        names = ", ".join([*dict.fromkeys(name for name, _ in constants)][:_MOST_NAMED])
        return miss and f"Right with the problem's constant weights ({names}), but not with others. {miss}"


class _Varying(TorchFunctionMode):  # type: ignore[misc]
    """Gives constants other values as soon as they are made, since a model may go on to prepare them."""

    def __init__(self, chosen: set[_Contents]) -> None:
        super().__init__()
        self._chosen = chosen

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        made = func(*args, **(kwargs or {}))
        if self._may_read(made) and (contents := _contents(made)) and contents in self._chosen:
            length, value = contents
            generator = torch.Generator().manual_seed(length)
            # These keep the constant's sign and stay within it, as a variance must.
            eighths = torch.randint(2 if value else -8, 9, made.shape, generator=generator, device="cpu")
            made.detach().copy_(eighths * ((value or 1) / 8))
        return made

    def _may_read(self, made: Any) -> bool:
        """A constructor may compile, or capture a graph."""
        if torch.compiler.is_compiling() or not isinstance(made, torch.Tensor):
            return False
        is_capturing = made.is_cuda and torch.cuda.is_current_stream_capturing()
        return not is_capturing and any(made.numel() == length for length, _ in self._chosen)


def _miss(results: Any, expected: Any) -> str:
    is_usable = all(each.isfinite().all() for each in tensors_in(expected))
    return clear_difference(results, expected, _CLEAR_ERROR) if is_usable else ""


def _contents(tensor: torch.Tensor) -> _Contents | None:
    """Return nothing unless it is a constant of several floats, each in a place of its own."""
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    if not (is_plain and tensor.is_floating_point() and tensor.numel() > 1) or tensor.is_meta:
        return None
    values = tensor.detach()
    first = values[(0,) * values.dim()]
    is_constant = (
        0 not in values.stride() and first == values[(-1,) * values.dim()] and (values == first).all()
    )
    return (values.numel(), float(first)) if is_constant and first.isfinite() else None
