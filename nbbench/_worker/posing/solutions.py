"""A solution in Python or in CUDA, made ready to run on one case."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch

from nbbench._model.assignment import BUILD_LIMIT_S
from nbbench._model.errors import InputError
from nbbench._model.program import Parameter, python_name, timed_by_default
from nbbench._worker.launch.kernels import by_python_name, request_of
from nbbench._worker.plan import Plan
from nbbench._worker.posing.containment import Containment
from nbbench._worker.posing.extensions import take_over
from nbbench._worker.posing.formats import Arguments, Call, Format, KernelBench, tensors_in
from nbbench._worker.posing.loading import load_solution
from nbbench._worker.posing.priming import prime
from nbbench._worker.setup.file_reads import file_reads


class Ready(NamedTuple):
    """Without `outputs`, the call returns its results."""

    call: Callable[[], Any]
    outputs: list[torch.Tensor]


def ready(problem: Format, function: Call, arguments: Arguments) -> Ready:
    """The search for a variant's arrays looks into a partial, but not into a closure of nbbench's."""
    outputs = problem.outputs(arguments)
    return Ready(partial(_call, function, arguments, bool(outputs)), outputs)


def _call(function: Call, arguments: Arguments, has_outputs: bool) -> Any:
    with torch.no_grad():
        returned = function(*arguments)
    return None if has_outputs else returned


# A worker serves one solution. It is imported once for each value of the axes that it names.
_containment = Containment()
_modules: dict[str, Any] = {}


class Solution:
    def __init__(self, problem: Format, plan: Plan) -> None:
        self._problem, self._plan = problem, plan
        has_extensions = problem.assignment.has_extensions
        self.failed_builds = take_over(plan.backend.device.arch).failures if has_extensions else {}

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Return a context for its code in a set-up, which otherwise has no time limit."""
        plan, helpers = self._plan, self._problem.assignment.helpers
        plan.supervisor.running(None, plan.options.hang_timeout or BUILD_LIMIT_S)
        with _containment.watching(["reference", *(each.name for each in helpers)]), file_reads.as_import():
            yield
            plan.backend.synchronize()
        plan.supervisor.running(None, None)

    def ready(
        self,
        arguments: Arguments,
        expected: Any,
        new_output: Callable[[torch.Tensor], Any],
        is_primed: bool = False,
    ) -> Ready:
        """`new_output` makes an array like an expected one."""
        problem = self._problem
        if problem.assignment.solution is None:
            return self._in_cuda(arguments, tensors_in(expected), new_output)
        with self.watched():
            solver = problem.solver(self.entry())
            if is_primed and isinstance(problem, KernelBench):
                # One that keeps its answer is to be right at first, and show that on later inputs.
                others = problem.other_case(arguments)
                prime(solver, others if problem.seed else arguments, others)
        call, outputs = ready(problem, solver, arguments)
        return Ready(_containment.around(call), outputs)

    def entry(self) -> Any:
        assignment, name, plan = self._problem.assignment, self._problem.entry, self._plan
        assert assignment.solution
        words = set(re.findall(r"\w+", assignment.solution.text))
        axes = {name: value for name, value in self._problem.sizes.items() if name in words}
        kernels = by_python_name(plan.kernels)
        if (key := ascii(axes)) not in _modules:
            _modules[key] = load_solution(assignment, axes, kernels | axes)
        module = _modules[key]
        # A kernel belongs to one state.
        vars(module).update({each: kernel for each, kernel in kernels.items() if each != name})
        if not callable(entry := getattr(module, name, None)):
            raise InputError(f"A solution to a {assignment.format} problem must define {name}.")
        return entry

    def _in_cuda(
        self, arguments: Arguments, expected: list[torch.Tensor], new_output: Callable[[torch.Tensor], Any]
    ) -> Ready:
        problem, kernels = self._problem, self._plan.kernels
        sources = timed_by_default([request_of(kernels[name]).source for name in kernels])
        chosen = [each for each in sources if each.name == "solve"] or sources
        if len(chosen) != 1:
            raise InputError(
                "A solution in CUDA needs one launcher, or one kernel. Of several, call it solve."
            )
        [source], kernel = chosen, kernels[chosen[0].qualified_name]
        # Without a launcher, it gets a thread for each result.
        self._plan.scope.variables["n"] = max(each.numel() for each in expected)
        if outputs := problem.outputs(arguments):
            return Ready(partial(kernel, *arguments), outputs)
        pointers = [python_name(each.name) for each in source.parameters if "*" in each.text]
        weights = dict(getattr(problem.reference(), "named_parameters", dict)())
        by_name = _named_after_weights(pointers, weights)
        labelled = [("an input", each) for each in tensors_in(arguments)]
        labelled += [(name, each.detach()) for name, each in weights.items()]
        if not (outputs := problem.returned_arguments(arguments)):
            outputs = list(map(new_output, expected))
            labelled += [("an output", each) for each in outputs]
        if len(pointers) != len(labelled):
            wanted = ", ".join(f"{label} {list(each.shape)}" for label, each in labelled)
            raise InputError(f"{source.name} needs a pointer for each of these, in this order: {wanted}.")
        in_order = (pair for pair in labelled if pair[0] not in by_name.values())
        taken = {
            each: (by_name[each], weights[by_name[each]].detach()) if each in by_name else next(in_order)
            for each in pointers
        }
        if weights:
            words = (f"{pointer} is {label} {list(each.shape)}" for pointer, (label, each) in taken.items())
            self._plan.note("pointers", f"Pointers: {', '.join(words)}.")
        arrays = {pointer: each for pointer, (_, each) in taken.items()}
        return Ready(partial(kernel, **arrays, **_numbers(problem, source.parameters)), outputs)


def _named_after_weights(pointers: Sequence[str], weights: Mapping[str, Any]) -> dict[str, str]:
    """The weight conv.bias goes to a pointer conv_bias, or to one called bias if it has no rival."""
    found: dict[str, str] = {}
    for pointer in pointers:
        whole = [name for name in weights if name.replace(".", "_") == pointer]
        fitting = whole or [name for name in weights if name.endswith(f".{pointer}")]
        if len(fitting) == 1 and fitting[0] not in found.values():
            found[pointer] = fitting[0]
    return found


def _numbers(problem: Format, parameters: Sequence[Parameter]) -> Mapping[str, Any]:
    """Any other parameter takes the problem's size of its name."""
    known = {**vars(problem.module), **problem.latest_sizes}
    return {
        each.name: known[each.name] for each in parameters if isinstance(known.get(each.name), int | float)
    }
