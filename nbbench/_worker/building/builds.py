"""A job's compiled kernels: found, or built on demand."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from nbbench._backends.compiling.binary import Binary, CompiledKernel, Unit
from nbbench._backends.compiling.cache import from_cache
from nbbench._backends.cpu.module import CpuModule
from nbbench._backends.cpu.tracing.library import TracedLibrary
from nbbench._backends.cuda.late_warps import ready_made_twin
from nbbench._backends.protocol import Backend, Module
from nbbench._model.errors import BackendError, CompileError, InputError, suggestion
from nbbench._model.job import Job, StartOver
from nbbench._model.program import KernelSource, Macros, Program
from nbbench._source.digests import file_digest
from nbbench._source.parameter_types import ParameterType, decode
from nbbench._worker.building.lookahead import Lookahead
from nbbench._worker.building.orders import Order, Outcomes, merged, type_probe, variables_unit
from nbbench._worker.building.slips import fails_in_every_state


class LoadedKernel(NamedTuple):
    expression: str
    compiled: CompiledKernel
    module: Module
    binary: Binary


@dataclass(eq=False)
class _Build:
    binary: Binary
    # Unknown for another job's build.
    unit: Unit | None = None
    module: Module | None = None
    traced: TracedLibrary | None = None
    late: Module | None = None

    def has(self, unit: Unit) -> bool:
        return self.binary.kernels.keys() >= set(unit.kernels) and self.binary.variables.keys() >= set(
            unit.variables
        )


class Builds:
    """Finds or builds the module for each kernel that a state asks for."""

    def __init__(self, job: Job, backend: Backend) -> None:
        self._job = job
        self._backend = backend
        self.compiler = backend.compiler(job.program, job.options.arch)
        self._by_macros: dict[Macros, list[_Build]] = defaultdict(list)
        self._earlier: dict[tuple[str, str], _Build] = {}
        self._failures: dict[Unit, str] = {}
        self._lookahead = Lookahead(job, self.compiler)
        self._is_hopeless: bool | None = None
        self._index = -1
        self._used = Unit()
        self._build_in_use: _Build | None = None
        self._with_modules: list[_Build] = []
        self._modules_keep_writes = _modules_keep_writes(job.program)

    def prepare(self, index: int) -> None:
        """Move on to a state, and wait for the kernels that it will probably ask for."""
        if index == self._index:
            return
        self._index, self._used = index, Unit(self._job.macros(self._job.states[index]))
        self._lookahead.forecast.begin(index)
        with suppress(BackendError):  # A missing compiler matters only if the state does ask.
            for outcomes in self._lookahead.for_state(index):
                self._keep(outcomes)

    def load_ahead(self) -> None:
        """Load the next state's cubin, if it is ready. To load a library would run the user's code."""
        following = self._index + 1
        has_cubins = self._backend.device.backend == "cuda" and not self._job.program.has_host_code
        if has_cubins and following < len(self._job.states):
            for outcomes in self._lookahead.ready_for_state(following):
                for build in self._keep(outcomes):
                    with suppress(CompileError):  # The state will meet it again.
                        self._module(build)

    def begin(self) -> None:
        """Start the state's set-up, or start it over. Its kernels find nothing that others have written."""
        self._build_in_use = None
        if self._modules_keep_writes:
            self._backend.synchronize()
            self._unload()

    def is_hopeless(self) -> bool:
        """Tell whether this state's text has an error that every other state's has too."""
        message = self._failures.get(Unit(self._used.macros))
        if message and self._is_hopeless is None:
            self._is_hopeless = fails_in_every_state(self._job, self.compiler, message)
        return bool(self._is_hopeless)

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
        self._lookahead.forecast.learn(source, arguments)
        build = self._use(Unit(self._used.macros, (expression,)))
        return self._loaded(build, expression)

    def earlier_kernel(self, key: str, expression: str, owner: str) -> LoadedKernel | None:
        """Return a kernel of another job if its code is still there. Each `owner` has its own variables."""
        if (key, owner) not in self._earlier:
            if (binary := from_cache(key)) is None:
                return None
            if any(file_digest(Path(path)) != digest for path, digest in binary.linked.items()):
                return None
            self._earlier[key, owner] = _Build(binary)
        return self._loaded(self._earlier[key, owner], expression)

    def traced(self, kernel: LoadedKernel) -> TracedLibrary:
        """Return the traced twin of a CPU kernel's module. Raise `BackendError` if there can be none."""
        build = self._build_of(kernel)
        assert build.unit
        assert isinstance(build.module, CpuModule)
        build.traced = build.traced or TracedLibrary(
            self._job.program, build.unit, build.binary, self._job.options.arch
        )
        build.traced.follow(build.module)
        return build.traced

    def late_twin(self, kernel: LoadedKernel) -> Module | None:
        """Return the twin of a GPU kernel's module in which warps can lag, or raise `CompileError`."""
        build = self._build_of(kernel)
        if not build.late and (twin := ready_made_twin(self._job.program, build.binary)):
            with suppress(CompileError):
                build.late = self._backend.load(twin)
        build.late = build.late or self._backend.with_late_warps(build.binary)
        return build.late

    def variable(self, name: str) -> tuple[int, ParameterType]:
        """Return the address and the type of a ``__constant__`` or ``__device__`` variable."""
        known = self._job.program.device_variables
        if name.rpartition("::")[2] not in known:
            raise InputError(
                f"no __constant__ or __device__ variable has this name.{suggestion(name, known)}"
            )
        build = self._use(variables_unit(Unit(self._used.macros, (), (name,))))
        address = self._module(build).variable(build.binary.variables[name])
        pointer_to_it = decode(build.binary.kernels[type_probe(name)].parameter_codes[0])
        return address, replace(pointer_to_it, is_pointer=False)

    def close(self) -> None:
        self._lookahead.close()
        self._unload()
        for build in itertools.chain(*self._by_macros.values()):
            if build.traced:
                build.traced.module.close()
            if build.late:
                build.late.close()
        self._by_macros.clear()
        self._earlier.clear()

    def _build_of(self, kernel: LoadedKernel) -> _Build:
        return next(each for each in self._by_macros[self._used.macros] if each.module is kernel.module)

    def _loaded(self, build: _Build, expression: str) -> LoadedKernel:
        return LoadedKernel(expression, build.binary.kernels[expression], self._module(build), build.binary)

    def _module(self, build: _Build) -> Module:
        if not build.module:
            build.module = self._backend.load(build.binary)
            self._with_modules.append(build)
        return build.module

    def _unload(self) -> None:
        for build in self._with_modules:
            assert build.module
            build.module.close()
            build.module = None
        self._with_modules.clear()

    def _use(self, unit: Unit) -> _Build:
        if not self._job.program.device_variables:
            return self._build_for(unit)
        # Each module has its own copy of the variables, so a state must keep to one.
        if self._build_in_use and self._build_in_use.has(unit):
            build = self._build_in_use
        else:
            build = self._build_for(merged(self._used, unit))
        self._used = merged(self._used, unit)
        if self._build_in_use not in (None, build):
            raise StartOver
        self._build_in_use = build
        return build

    def _build_for(self, unit: Unit) -> _Build:
        if self._outcome(unit) is None:
            self._keep(self._lookahead.for_unit(unit))
        if self._outcome(unit) is None:  # It was in the company of something that failed.
            self._keep({unit: Order(self.compiler, self._job.program, unit).attempt()})
        outcome = self._outcome(unit)
        if isinstance(outcome, _Build):
            return outcome
        raise CompileError(outcome)

    def _outcome(self, unit: Unit) -> _Build | str | None:
        build = next((build for build in self._by_macros[unit.macros] if build.has(unit)), None)
        return build or self._failures.get(Unit(unit.macros)) or self._failures.get(unit)

    def _keep(self, outcomes: Outcomes) -> list[_Build]:
        """Return the new builds."""
        builds = []
        for unit, outcome in outcomes.items():
            if isinstance(outcome, Binary):
                builds.append(_Build(outcome, unit))
                self._by_macros[unit.macros].append(builds[-1])
            else:
                self._failures[unit] = outcome
        return builds


def _modules_keep_writes(program: Program) -> bool:
    """A library with host code stays loaded, since that code may hold on to anything."""
    return not program.has_host_code and bool(program.mutable_variables or program.static_locals)
