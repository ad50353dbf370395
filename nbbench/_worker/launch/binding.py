"""Bind a launch: find a value for every parameter, and a grid and a block."""

import math
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from nbbench._backends.protocol import Action
from nbbench._model.axes import is_integer
from nbbench._model.ctype import ctype
from nbbench._model.errors import InputError, LaunchError, suggestion
from nbbench._model.geometry import Geometry
from nbbench._model.program import KernelSource, Parameter, python_name
from nbbench._source.parameter_types import ParameterType, decode
from nbbench._worker.arrays.buffers import Buffers
from nbbench._worker.arrays.views import is_array, view_of
from nbbench._worker.building.builds import Builds, LoadedKernel
from nbbench._worker.launch.arguments import PackedArguments, pack
from nbbench._worker.launch.geometry import checked_geometry, dimensions
from nbbench._worker.setup.scope import DEFAULT_SIZE, MISSING, Scope

DEFAULT_BLOCK = 256
_BLOCK_SIZE_NAME = re.compile(
    r"(?i)block_?(size|dim|threads)(_?x)?|(num|n)?_?threads(_?per_?block)?|tpb|block"
)


class Request(NamedTuple):
    """A launch as the user wrote it. What is left out binds by name."""

    source: KernelSource
    template_arguments: Mapping[str, Any] = MappingProxyType({})
    # The grid, the block and the shared bytes, as far as they are given.
    shape: tuple[Any, ...] = ()
    cooperative: bool = False
    cluster: Any = None


class Pointer(NamedTuple):
    parameter: str
    address: int
    is_const: bool


class BoundLaunch(NamedTuple):
    """A launch with its arguments checked and packed. Calling `run` does nothing else."""

    run: Action
    source: KernelSource
    kernel: LoadedKernel
    geometry: Geometry
    arguments: PackedArguments
    # Each parameter's name and type, and the bytes that it gets.
    values: list[tuple[str, ParameterType, bytes]]
    pointers: list[Pointer]
    # Whether it copied a struct, an array or a list by value, which may since have changed in place.
    reads_changeable_value: bool

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def uses_shared_memory(self) -> bool:
        return self.kernel.compiled.shared_bytes > 0 or self.geometry.shared > 0

    @property
    def scalars(self) -> bytes:
        """The bytes of the arguments that go by value."""
        return b"".join(data for _, kind, data in self.values if not kind.is_pointer)


class _Parameter(NamedTuple):
    name: str
    declared: Parameter
    kind: ParameterType


class Binder:
    def __init__(self, scope: Scope, builds: Builds, buffers: Buffers) -> None:
        self._scope = scope
        self._builds = builds
        self._buffers = buffers

    def bind(self, request: Request, positional: Sequence[Any], keywords: Mapping[str, Any]) -> BoundLaunch:
        """Compile, bind and pack. Raise `InputError`, `CompileError` or `LaunchError`."""
        source = request.source
        kernel = self._builds.kernel(source, self._template_arguments(request, positional, keywords))
        parameters = _parameters(source, kernel, len(positional))
        values = self._given_values(source, parameters, positional, keywords)
        size = _Size(self._scope, parameters, values)
        packed = []
        for position, (each, value) in enumerate(zip(parameters, values, strict=True)):
            try:
                if value is MISSING:
                    value = self._default(source, parameters, position, size, bool(positional))
                packed.append(pack(value, each.kind, each.name, self._buffers))
            except InputError as error:
                raise InputError(f"{source.name}, parameter {each.name} ({source.place}): {error}") from None
        geometry, arguments = self._geometry(request, size), PackedArguments(packed)
        run = kernel.module.launcher(kernel.compiled, geometry, arguments.address)
        by_value = [value for each, value in zip(parameters, values, strict=True) if not each.kind.is_pointer]
        is_changeable = any(isinstance(value, list | np.void) or is_array(value) for value in by_value)
        is_changeable |= any(each.kind.is_tensor_map for each in parameters)
        named, pointers = [], []
        for each, data in zip(parameters, packed, strict=True):
            named.append((each.name, each.kind, data))
            if each.kind.is_pointer and (address := int.from_bytes(data, sys.byteorder)):
                pointers.append(Pointer(each.name, address, each.declared.points_to_const))
        return BoundLaunch(run, source, kernel, geometry, arguments, named, pointers, is_changeable)

    def _template_arguments(
        self, request: Request, positional: Sequence[Any], keywords: Mapping[str, Any]
    ) -> dict[str, Any]:
        arguments = {}
        for parameter in request.source.template_parameters or ():
            value = request.template_arguments.get(python_name(parameter.name), MISSING)
            if value is MISSING:
                value = self._scope.lookup(parameter.name)
            if value is MISSING and parameter.is_type:
                value = self._deduced(parameter.name, request.source, positional, keywords)
            if value is not MISSING:
                arguments[parameter.name] = value
        return arguments

    def _deduced(
        self, name: str, source: KernelSource, positional: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Any:
        """Deduce a type from the array that a ``T*`` parameter gets, as C++ does."""
        for position, parameter in enumerate(source.parameters):
            if re.match(rf"(const )?{re.escape(name)}( const)? ?\*", parameter.text):
                value = self._given(position, parameter.name, positional, keywords)
                if is_array(value):
                    with suppress(InputError):
                        return ctype(view_of(value).dtype)
        return MISSING

    def _given(self, position: int, name: str, positional: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        if position < len(positional):
            return positional[position]
        return keywords[python_name(name)] if python_name(name) in keywords else self._scope.lookup(name)

    def _given_values(
        self,
        source: KernelSource,
        parameters: list[_Parameter],
        positional: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> list[Any]:
        if len(positional) > len(parameters):
            raise InputError(
                f"{source.signature} takes {len(parameters)} arguments, but got {len(positional)}."
            )
        names = [python_name(each.name) for each in parameters]
        for name in keywords:
            if name in names[: len(positional)]:
                raise InputError(f"{source.signature} got {name} both by position and by keyword.")
            if name not in names:
                raise InputError(f"{source.signature} has no parameter {name}.{suggestion(name, names)}")
        return [
            self._given(position, each.name, positional, keywords) for position, each in enumerate(parameters)
        ]

    def _default(
        self, source: KernelSource, parameters: list[_Parameter], position: int, size: "_Size", is_call: bool
    ) -> Any:
        name, declared, kind = parameters[position]
        if kind.is_stream:
            return None
        if declared.default is not None:
            return _literal(declared.default)
        # One who lists arguments by position has forgotten this one, and wants no guess.
        if not is_call:
            if kind.is_pointer and kind.dtype is not None:
                self._scope.note_default(name, f"random {kind.dtype}")
                return self._scope.default_array(name, kind, size.value())
            if kind.is_floating:
                floats = sorted(
                    each.name for each in parameters if each.kind.is_floating and not each.kind.is_pointer
                )
                return self._scope.default_number(name, floats.index(name) if name in floats else 0)
            if kind.is_integer and sum(each.kind.is_integer for each in parameters) == 1:
                self._scope.note_default(name, "the size")
                return size.value()
        raise InputError(
            f"nothing binds it in {source.signature}. Pass it, add -a {python_name(name)}=..., "
            "or assign it in the Python part."
            + suggestion(python_name(name), [*self._scope.axes, *self._scope.variables])
        )

    def _geometry(self, request: Request, size: "_Size") -> Geometry:
        source = request.source
        if source.is_launcher:
            if request.shape or request.cooperative or request.cluster:
                raise InputError(
                    f"{source.name} is a host function, and chooses its own grids. Give it none."
                )
            return Geometry((1, 1, 1), (1, 1, 1))
        by_name = map(self._scope.lookup, ("grid", "block", "shared")[len(request.shape) :])
        grid, block, shared = *request.shape, *by_name
        if question := _question(source, grid, block, shared):
            raise InputError(f"{source.name} ({source.place}) {question}")
        if block is MISSING:
            block = DEFAULT_BLOCK
            self._scope.note_default("block", DEFAULT_BLOCK)
        try:
            if grid is MISSING:
                threads = dimensions("block", block)
                if math.prod(threads) != threads[0]:
                    raise InputError("its block has more than one dimension")
                grid = -(-size.value() // threads[0])
                self._scope.note_default("grid", "cdiv(size, block)")
            cooperative = request.cooperative or source.uses_grid_sync
            return checked_geometry(
                grid, block, 0 if shared is MISSING else shared, cooperative, request.cluster
            )
        except InputError as error:
            raise InputError(f"{source.name} ({source.place}) needs a grid: {error}. Assign grid.") from None
        except LaunchError as error:
            raise LaunchError(f"{source.name}: {error}") from None


class _Size:
    """The size that defaults use, worked out only if one does."""

    def __init__(self, scope: Scope, parameters: list[_Parameter], values: list[Any]) -> None:
        self._scope = scope
        self._given = list(zip(parameters, values, strict=True))

    def value(self) -> int:
        size = self._scope.size()
        integers = [value for each, value in self._given if each.kind.is_integer]
        if size is MISSING and len(integers) == 1:
            size = integers[0]
        if size is MISSING:
            if len(integers) > 1 or any(
                each.kind.is_pointer and is_array(value) for each, value in self._given
            ):
                raise InputError("the size is not known. Add -a n=..., or assign n in the Python part")
            size = DEFAULT_SIZE
            self._scope.note_default("size", "2^20")
        if not (is_integer(size) or (isinstance(size, float) and size.is_integer())) or size < 0:
            raise InputError(f"the size must be a whole number of 0 or more, but it is {size!r}")
        return int(size)


def _parameters(source: KernelSource, kernel: LoadedKernel, positional: int) -> list[_Parameter]:
    kinds = [decode(code) for code in kernel.compiled.parameter_codes]
    declared: Sequence[Parameter] = source.parameters
    if len(declared) != len(kinds):
        if positional != len(kinds):
            raise InputError(
                f"{source.name} ({source.place}) has {len(kinds)} parameters, but a macro hides their names. "
                f"Pass all by position: {source.name}[grid, block](...)."
            )
        declared = [Parameter("", "")] * len(kinds)
    pairs = enumerate(zip(declared, kinds, strict=True), 1)
    return [_Parameter(each.name or f"#{number}", each, kind) for number, (each, kind) in pairs]


def _literal(default: str) -> Any:
    """Read a C++ default argument."""
    words = {"true": True, "false": False, "nullptr": None, "NULL": None}
    if default in words:
        return words[default]
    with suppress(ValueError):
        return int(default.rstrip("uUlL"), 8 if re.match(r"-?0\d", default) else 0)
    with suppress(ValueError):
        return float(default.rstrip("fF"))
    raise InputError(f"its default, {default}, is not a plain number. Give it a value.")


def _question(source: KernelSource, grid: Any, block: Any, shared: Any) -> str:
    """Ask, where a default would give plausible nonsense."""
    if source.uses_y_or_z and block is MISSING:
        return (
            "uses .y or .z indices, so assign block and grid in the Python part, "
            "such as block, grid = (16, 16), (cdiv(width, 16), cdiv(height, 16))."
        )
    if source.uses_y_or_z and grid is MISSING:
        x, y, z = dimensions("block", block)
        extents = (x, y, z) if z > 1 else (x, y)
        counts = (
            f"cdiv({size}, {each})" for size, each in zip(("width", "height", "depth"), extents, strict=False)
        )
        return (
            f"uses .y or .z indices, and has a block but no grid. Assign grid = {', '.join(counts)} "
            "in the Python part, with your own sizes. The first goes with .x."
        )
    if source.uses_dynamic_shared and shared is MISSING:
        return "uses extern __shared__, so assign its bytes to shared, or write [grid, block, shared]."
    for parameter in source.template_parameters or ():
        if block is MISSING and not parameter.is_type and _BLOCK_SIZE_NAME.fullmatch(parameter.name):
            return f"has the template parameter {parameter.name}, so assign block = {parameter.name} or so."
    return ""
