"""A job's compiled kernels: built in batches ahead of the states that need them."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from nbbench._backends.compiling.binary import Binary, CompiledKernel, Unit, from_cache
from nbbench._backends.compiling.parallel import compile_with_others
from nbbench._backends.protocol import Backend, Module
from nbbench._model.axes import Values
from nbbench._model.errors import CompileError, InputError, suggestion
from nbbench._model.installation import usable_cores
from nbbench._model.job import Job, StartOver
from nbbench._model.program import KernelSource, Macros
from nbbench._source.parameter_types import ParameterType, decode

_BATCH_SIZE = 32
_SMALLEST_UNIT = 4
_STATES_AHEAD = 1024


class LoadedKernel(NamedTuple):
    """A specialisation that is ready to launch."""

    expression: str
    compiled: CompiledKernel
    module: Module
    binary: Binary


@dataclass(eq=False)
class _Build:
    binary: Binary
    module: Module | None = None

    def has(self, unit: Unit) -> bool:
        return self.binary.kernels.keys() >= set(unit.kernels) and self.binary.variables.keys() >= set(
            unit.variables
        )


class Builds:
    """Finds or builds the module for each kernel that a state asks for."""

    def __init__(self, job: Job, backend: Backend) -> None:
        self._job = job
        self._backend = backend
        self.compiler = backend.compiler(job.options.arch)
        self._by_macros: dict[Macros, list[_Build]] = defaultdict(list)
        self._earlier: dict[str, _Build] = {}
        self._failures: dict[Unit, str] = {}
        self._batch_size = _BATCH_SIZE
        self._likely_variables = tuple(sorted(job.setup.facts.constants & job.program.device_variables))
        self._index = -1
        self._used = Unit()
        self._build_in_use: _Build | None = None

    def begin(self, index: int) -> None:
        """Start a state, or start it over."""
        if index != self._index:
            self._index, self._used = index, Unit(self._job.macros(self._job.states[index]))
        self._build_in_use = None

    def kernels(self) -> list[KernelSource]:
        """List the kernels that the preprocessor keeps in this state."""
        kernels = self._job.program.kernels
        if not any(kernel.marker for kernel in kernels):
            return list(kernels)
        image = self._build_for(Unit(self._used.macros)).binary.image
        return [kernel for kernel in kernels if not kernel.marker or kernel.marker.encode() in image]

    def kernel(self, source: KernelSource, arguments: Mapping[str, Any]) -> LoadedKernel:
        """Return the specialisation of `source` for these template arguments."""
        expression = source.expression(arguments)
        build = self._use(Unit(self._used.macros, (expression,)), {source: arguments})
        return self._loaded(build, expression)

    def earlier_kernel(self, key: str, expression: str) -> LoadedKernel | None:
        """Return a kernel of another revision, with variables of its own, if the cache still has it."""
        if key not in self._earlier:
            if (binary := from_cache(key)) is None:
                return None
            self._earlier[key] = _Build(binary)
        return self._loaded(self._earlier[key], expression)

    def variable(self, name: str) -> tuple[int, ParameterType]:
        """Return the address and the type of a ``__constant__`` or ``__device__`` variable."""
        known = self._job.program.device_variables
        if name.rpartition("::")[2] not in known:
            raise InputError(
                f"no __constant__ or __device__ variable has this name.{suggestion(name, known)}"
            )
        build = self._use(_variables_unit(self._used.macros, (name,)), {})
        address = self._module(build).variable(build.binary.variables[name])
        pointer_to_it = decode(build.binary.kernels[_type_probe(name)].parameter_codes[0])
        return address, replace(pointer_to_it, is_pointer=False)

    def close(self) -> None:
        """Unload every module."""
        for build in itertools.chain(self._earlier.values(), *self._by_macros.values()):
            if build.module:
                build.module.close()
        self._by_macros.clear()
        self._earlier.clear()

    def _loaded(self, build: _Build, expression: str) -> LoadedKernel:
        return LoadedKernel(expression, build.binary.kernels[expression], self._module(build), build.binary)

    def _module(self, build: _Build) -> Module:
        build.module = build.module or self._backend.load(build.binary)
        return build.module

    def _use(self, unit: Unit, examples: Mapping[KernelSource, Mapping[str, Any]]) -> _Build:
        if not self._job.program.device_variables:
            return self._build_for(unit, examples)
        # Each module has its own copy of the variables, so a state must keep to one.
        if self._build_in_use and self._build_in_use.has(unit):
            build = self._build_in_use
        else:
            build = self._build_for(_merged(self._used, unit), examples)
        self._used = _merged(self._used, unit)
        if self._build_in_use not in (None, build):
            raise StartOver
        self._build_in_use = build
        return build

    def _build_for(
        self, unit: Unit, examples: Mapping[KernelSource, Mapping[str, Any]] | None = None
    ) -> _Build:
        build = next((build for build in self._by_macros[unit.macros] if build.has(unit)), None)
        if build is None:
            if failure := self._failures.get(unit) or self._failures.get(Unit(unit.macros)):
                raise CompileError(failure)
            build = _Build(self._compile(unit, examples or {}))
            self._by_macros[unit.macros].append(build)
        return build

    def _compile(self, unit: Unit, examples: Mapping[KernelSource, Mapping[str, Any]]) -> Binary:
        own, *ahead = self._units_ahead(examples) or [unit]
        batch = _merged(unit, own)
        try:
            binary, others = compile_with_others(self.compiler, self._job.program, batch, ahead)
        except CompileError as error:
            self._batch_size //= 2
            self._failures[batch] = str(error)
            # The error may lie in the text itself, or in a specialisation that only a later state needs.
            for smaller in (Unit(unit.macros), unit):
                binary = self._compile_exactly(smaller)
            return binary
        for other, built in others.items():
            self._by_macros[other.macros].append(_Build(built))
        return binary

    def _compile_exactly(self, unit: Unit) -> Binary:
        if unit not in self._failures:
            try:
                return self.compiler.compile(self._job.program, unit)
            except CompileError as error:
                self._failures[unit] = str(error)
        raise CompileError(self._failures[unit])

    def _units_ahead(self, examples: Mapping[KernelSource, Mapping[str, Any]]) -> list[Unit]:
        """Guess what the coming states will ask for, in a unit per core at most, this state's first."""
        cores = usable_cores()
        # Headers cost a unit more than its kernels do, so only spare cores make small units pay.
        size = min(max(self._batch_size // cores, _SMALLEST_UNIT), self._batch_size)
        planned = {
            (macros, name)
            for macros, builds in self._by_macros.items()
            for b in builds
            for name in b.binary.kernels
        }
        units: list[Unit] = []
        for state in self._job.states[self._index : self._index + _STATES_AHEAD]:
            macros = self._job.macros(state)
            new = Unit(
                macros, tuple(n for n in self._expressions(state, examples) if (macros, n) not in planned)
            )
            roomy = [i for i, unit in enumerate(units) if unit.macros == macros and len(unit.kernels) < size]
            if roomy:
                units[roomy[0]] = _merged(units[roomy[0]], new)
            elif (new.kernels or not units) and len(units) < min(cores, self._batch_size):
                units.append(_merged(new, _variables_unit(macros, self._likely_variables)))
            planned.update((macros, name) for name in new.kernels)
        return units

    def _expressions(self, state: Values, examples: Mapping[KernelSource, Mapping[str, Any]]) -> list[str]:
        now, found = self._job.states[self._index], []
        for kernel in self._job.program.kernels:
            arguments: Mapping[str, Any] = state
            if kernel in examples:
                # An argument that equals its axis now is taken to follow it.
                arguments = {
                    name: state[name] if name in now and now[name] == value else value
                    for name, value in examples[kernel].items()
                }
            elif kernel.marker:
                continue
            with suppress(InputError):
                found.append(kernel.expression(arguments))
        return found


def _merged(first: Unit, second: Unit) -> Unit:
    kernels = tuple(dict.fromkeys(first.kernels + second.kernels))
    return Unit(first.macros, kernels, tuple(dict.fromkeys(first.variables + second.variables)))


def _type_probe(variable: str) -> str:
    """Name a kernel whose parameter points to the variable's type, so that the compiler reports that."""
    return f"nbbench::takes_pointer_to<decltype({variable})>"


def _variables_unit(macros: Macros, variables: tuple[str, ...]) -> Unit:
    return Unit(macros, tuple(map(_type_probe, variables)), variables)
