"""What a row's kernel really got, which the Python part may have made something else than an axis says."""

import math
import re
from typing import NamedTuple

from nbbench._model.axes import Value
from nbbench._model.program import KernelSource, Parameter, Program, cpp_literal, python_name
from nbbench._model.recipe import Launch

# A number is rounded to its parameter's type, which may be as coarse as bfloat16.
_MOST_ROUNDING = 2**-8


class Received(NamedTuple):
    """An argument or a part of the launch's shape, with the C++ type to declare it with."""

    type_name: str
    text: str
    # Where `text` is a shape: its extents, and their product.
    extents: tuple[int, ...] = ()

    def holds(self, value: Value) -> bool:
        """Tell whether it is the axis's `value`."""
        if self.extents:
            return value in self.extents
        if isinstance(value, int | float) and re.fullmatch(r"-?\d+\.\d+(e[-+]\d+)?|-?\d+e[-+]\d+", self.text):
            return math.isclose(float(self.text), value, rel_tol=_MOST_ROUNDING)
        as_numbers = {"true": "1", "false": "0"}
        own, other = self.text.lower(), cpp_literal(value).lower().removesuffix(".0")
        return as_numbers.get(own, own) == as_numbers.get(other, other)


def received_by(launch: Launch, program: Program) -> dict[str, Received]:
    if not (source := _source_of(launch, program)):
        return {}
    arguments = _template_arguments(source, launch) | _scalars(source, launch)
    if source.is_launcher:
        return arguments
    grid, block, shared, *_ = launch.geometry
    return {"grid": _shape(grid), "block": _shape(block), "shared": Received("auto", str(shared))} | arguments


def as_cpp(launch: Launch, program: Program) -> str:
    """Return a launch as C++ would write it, or nothing if its kernel is not known."""
    if not (source := _source_of(launch, program)):
        return ""
    if source.is_launcher:
        return launch.expression
    grid, block, shared, is_cooperative, cluster = launch.geometry
    shape = [_shape(grid).text, _shape(block).text, *([str(shared)] if shared else [])]
    call = f"{launch.expression}<<<{', '.join(shape)}>>>" + (", cooperative" if is_cooperative else "")
    return f"{call}, in clusters of {_shape(cluster).text}" if cluster else call


def _source_of(launch: Launch, program: Program) -> KernelSource | None:
    sources = [each for each in program.kernels if each.qualified_name == launch.expression.partition("<")[0]]
    return sources[0] if len(sources) == 1 else None  # Among several, an #if chooses.


def _shape(extents: tuple[int, int, int]) -> Received:
    text = str(extents[0]) if math.prod(extents[1:]) == 1 else f"dim3{tuple(extents)}"
    return Received("auto", text, (*extents, math.prod(extents)))


def _template_arguments(source: KernelSource, launch: Launch) -> dict[str, Received]:
    listed = launch.template_arguments
    if not listed or set(listed) & set("<("):  # Its commas may then lie inside an argument.
        return {}
    pairs = zip(source.template_parameters or (), listed.split(", "), strict=False)
    return {parameter.name: Received(_type_of(parameter), text) for parameter, text in pairs}


def _scalars(source: KernelSource, launch: Launch) -> dict[str, Received]:
    shown = {python_name(each.name): each.shown for each in launch.arguments}
    named = {python_name(parameter.name): parameter for parameter in source.parameters}
    return {name: Received(_type_of(each), shown[name]) for name, each in named.items() if shown.get(name)}


def _type_of(parameter: Parameter) -> str:
    before_name = re.split(rf"\b{parameter.name}\b", parameter.text)[0]
    words = [word for word in before_name.split() if word not in ("const", "__grid_constant__")]
    return " ".join(words).rstrip("& ")
