"""How each format makes a case, calls a solution on it, and says whether the result is right."""

import copy
import inspect
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from nbbench._model.assignment import Assignment
from nbbench._model.errors import InputError

Arguments = list[Any]
Call = Callable[..., Any]
# Every type can hold it, and few results equal it.
_LEFTOVER = 96


class Tolerance(NamedTuple):
    rtol: float
    atol: float


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(value) if isinstance(each, torch.Tensor)]


def cloned(arguments: Arguments) -> Arguments:
    return list(tree_map_only(torch.Tensor, lambda each: each.detach().clone(), arguments))


class _WithoutLeftovers(TorchFunctionMode):  # type: ignore[misc]
    """Fills what ``empty`` and its like return. Used memory may hold a right answer, or hide a read of it."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        made = func(*args, **(kwargs or {}))
        if "empty" in getattr(func, "__name__", "").split("_") and isinstance(made, torch.Tensor):
            made.detach().fill_(_LEFTOVER)
        return made


class Format:
    """A problem at one size. The same `seed` gives the same inputs and weights."""

    # What a solution in Python must define.
    entry: str
    # Whether a solution may rely on limits that the problem's text gives its values.
    states_limits = False

    def __init__(
        self,
        assignment: Assignment,
        module: types.ModuleType,
        sizes: Mapping[str, Any],
        device: str,
        seed: int,
    ) -> None:
        self.assignment, self.module = assignment, module
        self.sizes, self.device, self.seed = sizes, device, seed
        # Those of the case that was made last.
        self.latest_sizes = sizes
        self._holders: list[int] = []

    def timed_case(self) -> Arguments:
        raise NotImplementedError

    def test_cases(self) -> Iterator[tuple[str, Arguments]]:
        """Yield the problem's own, each with words that name it."""
        yield from ()

    def reference(self) -> Call:
        raise NotImplementedError

    def expected(self, arguments: Arguments) -> Any:
        """Run the reference, and leave `arguments` as they are. Learn where it puts its results."""
        return self._results_of(self.reference(), cloned(arguments))

    def _results_of(self, reference: Call, arguments: Arguments) -> Any:
        torch.manual_seed(self.seed)
        with torch.no_grad():
            returned = reference(*arguments)
        places = {id(each): place for place, each in enumerate(tensors_in(arguments))}
        self._holders = [places.get(id(each), -1) for each in tensors_in(returned)]
        return self.outputs(arguments) or returned

    def solver(self, entry: Any) -> Call:
        """Make what a solution has defined into a function of a case's arguments."""
        solver: Call = entry
        return solver

    def outputs(self, arguments: Arguments) -> list[torch.Tensor]:
        """List the arguments that hold the results, unless those are returned."""
        return []

    def returned_arguments(self, arguments: Arguments) -> list[torch.Tensor]:
        """List the tensors in `arguments` that the reference fills and returns, if it returns no other."""
        return [] if -1 in self._holders else [tensors_in(arguments)[place] for place in self._holders]

    def with_guards(self, arguments: Arguments, guarded_copy: Callable[[torch.Tensor], Any]) -> Arguments:
        """Replace those that a solution may write, unless a copy would have other strides."""
        chosen = tensors_in(arguments) if self.outputs(arguments) else self.returned_arguments(arguments)
        copies = {id(each): guarded_copy(each) for each in chosen if each.is_contiguous()}
        return list(tree_map_only(torch.Tensor, lambda each: copies.get(id(each), each), arguments))

    def tolerance(self, expected: torch.Tensor) -> Tolerance | None:
        """Return nothing if the problem has a checker instead."""
        return None

    def complaint(self, arguments: Arguments, result: Any) -> str:
        """Ask that checker."""
        return ""


class KernelBench(Format):
    entry = "ModelNew"
    # The attributes in which the reference carries a tensor from call to call, as a recurrent one does.
    _carried: Sequence[str] = ()
    # The context in which each constructor runs.
    constructing: AbstractContextManager[Any] = nullcontext()

    def timed_case(self) -> Arguments:
        return self._inputs(self.seed)

    def other_case(self, arguments: Arguments) -> Arguments:
        """Return inputs with other values than `arguments`, even if the problem ignores the seed."""
        others = self._inputs(self.seed + 1)
        for other, own in zip(tensors_in(others), tensors_in(arguments), strict=False):
            if other.is_floating_point() and other.equal(own):
                other.data = other.detach() / 2
        return others

    def reference(self) -> Call:
        return self.solver(self.module.Model)

    def expected(self, arguments: Arguments) -> Any:
        model = self.reference()
        before = {name: value for holder in _holders_in(model) for name, value in holder.items()}
        results = self._results_of(model, cloned(arguments))
        tensors = (name for name, value in before.items() if isinstance(value, torch.Tensor))
        self._carried = [
            name for name in tensors if getattr(model, name, None) is not before[name]
        ] or self._carried
        return results

    def constructed(self, entry: Any) -> Any:
        torch.manual_seed(self.seed)
        arguments = copy.deepcopy(self.module.get_init_inputs())
        # Only this makes the two models' weights agree.
        torch.manual_seed(self.seed)
        with self.constructing:
            model = entry(*arguments)
        return model.to(self.device)

    def solver(self, entry: Any) -> Call:
        """Each call starts with the first value of what is carried."""
        model = self.constructed(entry)
        for holder in _holders_in(model):
            own = (name for name in self._carried if isinstance(holder.get(name), torch.Tensor))
            if first := {name: holder[name].to(self.device) for name in own}:
                holder.update(first)
                model.register_forward_pre_hook(lambda *_, holder=holder, first=first: holder.update(first))
        solver: Call = model
        return solver

    def tolerance(self, expected: torch.Tensor) -> Tolerance:
        limit = 1e-2 if expected.element_size() < 4 else 1e-4
        return Tolerance(limit, limit)

    def _inputs(self, seed: int) -> Arguments:
        torch.manual_seed(seed)
        with torch.device(self.device):
            inputs = self.module.get_inputs()
        return list(tree_map_only(torch.Tensor, lambda each: each.to(self.device), list(inputs)))


def _holders_in(model: Any) -> list[dict[str, Any]]:
    return [vars(model), vars(model).get("_buffers", {})]


class GpuMode(Format):
    entry = "custom_kernel"

    def timed_case(self) -> Arguments:
        listed = self.assignment.benchmarks
        alike = (
            each
            for each in listed
            if all(each[name] == self.sizes[name] for name in each.keys() & self.sizes)
        )
        own = next(alike, listed[0])
        return self._case({name: self.sizes.get(name, value) for name, value in own.items()})

    def test_cases(self) -> Iterator[tuple[str, Arguments]]:
        for each in self.assignment.tests:
            yield "with " + ", ".join(f"{name} = {value}" for name, value in each.items()), self._case(each)

    def reference(self) -> Call:
        reference: Call = self.module.ref_kernel
        return reference

    def complaint(self, arguments: Arguments, result: Any) -> str:
        answer = self.module.check_implementation(*arguments, result)
        is_right, text = answer if isinstance(answer, tuple) else (not answer, answer)
        return "" if is_right else str(text) or "The problem's checker refuses it."

    def _case(self, arguments: Mapping[str, Any]) -> Arguments:
        torch.manual_seed(self.seed)
        self.latest_sizes = arguments
        seed = {"seed": arguments["seed"] + self.seed} if "seed" in arguments else {}
        with _WithoutLeftovers():
            return [self.module.generate_input(**{**arguments, **seed})]


class LeetGpu(Format):
    entry, states_limits = "solve", True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        challenge = self.module.Challenge
        takes_device = "device" in inspect.signature(challenge).parameters
        self._challenge = challenge(device=self.device) if takes_device else challenge()
        self._challenge.device = self.device
        self._signature = self._challenge.get_solve_signature()

    def timed_case(self) -> Arguments:
        torch.manual_seed(self.seed)
        with _WithoutLeftovers():
            return self._case(self._challenge.generate_performance_test())

    def test_cases(self) -> Iterator[tuple[str, Arguments]]:
        torch.manual_seed(self.seed)
        with _WithoutLeftovers():
            tests = list(self._challenge.generate_functional_test())
        for number, each in enumerate(tests, 1):
            numbers = (f"{name} = {value}" for name, value in each.items() if isinstance(value, int | float))
            yield ", ".join([f"number {number}", *numbers]), self._case(each)

    def reference(self) -> Call:
        reference: Call = self._challenge.reference_impl
        return reference

    def outputs(self, arguments: Arguments) -> list[torch.Tensor]:
        kinds: Sequence[Any] = list(self._signature.values())
        if not all(isinstance(each, tuple) for each in kinds):
            raise InputError("This challenge does not mark its arguments as in or out. Take a newer version.")
        return [value for value, (_, use) in zip(arguments, kinds, strict=True) if use != "in"]

    def tolerance(self, expected: torch.Tensor) -> Tolerance:
        return Tolerance(self._challenge.rtol, self._challenge.atol)

    def _case(self, by_name: Mapping[str, Any]) -> Arguments:
        return [self._made(by_name[name]) for name in self._signature]

    def _made(self, value: Any) -> Any:
        """A large tensor may be only described, by an object whose class says how to fill it."""
        if isinstance(value, torch.Tensor) or not hasattr(value, "shape"):
            return value
        kind, dtype = type(value).__name__, value.dtype
        tensor = torch.zeros(
            value.shape, dtype=getattr(torch, str(dtype).removeprefix("torch.")), device=self.device
        )
        match kind:
            case "RandTensor":
                return tensor.uniform_(value.low, value.high)
            case "RandnTensor":
                return tensor.normal_(value.mean, value.std)
            case "RandIntTensor":
                return tensor.random_(value.low, value.high)
            case "FullTensor":
                return tensor.fill_(value.value)
            case "OutTensor":
                return tensor
        raise InputError(f"This challenge describes a tensor as a {kind}, which nbbench does not know.")


FORMATS: dict[str, type[Format]] = {"KernelBench": KernelBench, "GPU MODE": GpuMode, "LeetGPU": LeetGpu}
