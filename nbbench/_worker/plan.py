"""What the set-up of one state declares, and the launches that it makes."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np

from nbbench._backends.protocol import Action, Backend, Region, Timed
from nbbench._backends.seeding import loaded_torch
from nbbench._model.ctype import BYTE
from nbbench._model.errors import BackendError, CompileError, InputError, LaunchError, suggestion
from nbbench._model.job import Job, StateResult, Supervisor, Task, VariantFault, VariantResult
from nbbench._model.notes import Note
from nbbench._model.program import timed_by_default
from nbbench._model.purpose import Check
from nbbench._model.record import Launched
from nbbench._model.sizes import Workload
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.arrays.buffers import Buffers
from nbbench._worker.arrays.variables import DeviceVariables
from nbbench._worker.arrays.views import is_array
from nbbench._worker.building.builds import Builds
from nbbench._worker.checks.expectation import Expectation
from nbbench._worker.launch.arguments import pack
from nbbench._worker.launch.binding import Binder, BoundLaunch, Request
from nbbench._worker.launch.kernels import Kernel, Kernels, binding_time, request_of
from nbbench._worker.launch.memo import LaunchMemo
from nbbench._worker.setup.late_binding import LateBinding
from nbbench._worker.setup.scope import Draw, Scope
from nbbench._worker.setup.settings import StateSettings

_HANG_TIMEOUT_S = {"cuda": 10.0, "cpu": 60.0}


class Skipped(BaseException):
    """The set-up skipped its state."""


@dataclass(eq=False)
class Variant:
    name: str
    timed: Timed
    # `None` restores what it changes, `False` does not, and a function runs instead.
    reset: Action | bool | None = None
    result: VariantResult = field(default_factory=VariantResult)
    launches: dict[str, BoundLaunch] = field(default_factory=dict)
    # The buffers that its checked run changed, and how many parts of each.
    changes: dict[Buffer, int] = field(default_factory=dict)
    output_checksums: dict[Buffer, tuple[int, ...]] = field(default_factory=dict)
    # The seconds of its last checked run, and of its longest, which may have compiled.
    duration: float = 0.0
    longest_duration: float = 0.0
    # What the user passed, which `timed` may have replaced with a bound launch.
    given: Any = None
    # Python that only this variant depends on, and that is no part of the set-up's.
    own_python: str = ""
    # The buffers that its first run took, or could have read.
    reach: list[Buffer] = field(default_factory=list)
    draws_random_numbers: bool = False
    # Of a function, what the record of one call showed.
    launched: Launched | None = None
    # If it differs from the others, the relative error against them.
    difference: float | None = None
    # For a result of a few numbers, the absolute error that cancelling terms would explain.
    cancellations: dict[Expectation, float] = field(default_factory=dict)


def refused(error: BaseException, message: str) -> VariantResult:
    """Return the result of a variant or a state that raised `error`."""
    torch = loaded_torch()
    if isinstance(error, getattr(sys.modules.get("triton"), "OutOfResources", ())):
        # As Triton's own tuner does.
        return VariantResult.failed(message, "skipped")
    is_out_of_memory = isinstance(error, MemoryError) or (
        torch and isinstance(error, torch.cuda.OutOfMemoryError)
    )
    if is_out_of_memory or isinstance(error, LaunchError):
        # The state compiled and bound, and a smaller one may well run.
        return VariantResult.failed(message)
    refusal = CompileError(message) if isinstance(error, CompileError) else InputError(message)
    return replace(VariantResult.failed(message), refusal=refusal)


class Plan:
    """Collects a state's variants, expectations and figures while its set-up runs."""

    def __init__(
        self, job: Job, task: Task, backend: Backend, builds: Builds, supervisor: Supervisor, draw: Draw
    ) -> None:
        self.job = job
        self.task = task
        self.result = StateResult()
        self.backend = backend
        self.builds = builds
        self.supervisor = supervisor
        self.options = job.options
        if isinstance(job.purpose, Check):
            self.options = replace(job.options, inputs=job.purpose.inputs[task.index])
        # The sanitizer would take a guard zone for a part of its array.
        self.buffers = Buffers(backend, has_guards=job.tool != "sanitizer")
        self.scope = Scope(
            job.states[task.index], job.program.kernels, self.buffers, draw, self.options.inputs
        )
        self.seed = draw.seed
        self.variants: dict[str, Variant] = {}
        self.baseline: str | None = None
        # This stays, also where a search leaves the baseline out of `variants`.
        self.declared_baseline: Variant | None = None
        self.expectations: list[Expectation] = []
        self.work: dict[str, float] = {}
        self.work_by_variant: dict[str, dict[str, float]] = {}
        self.summaries: dict[str, Any] = {}
        # Set if a variant is a function, since only that can change them, or depend on them.
        self.settings: StateSettings | None = None
        # In a checked run, this is given each launch that a function makes, and must run it.
        self.launch_watcher: Callable[[BoundLaunch], None] | None = None
        # A hash of each kernel that the set-up launched, and whether a variant has called ``constant``.
        self.code_run_in_set_up: set[str] = set()
        self.fills_variables_late = False
        # The name of a launcher that the set-up has called, if any.
        self.launcher_in_set_up = ""
        self._filled_variables: set[str] = set()
        self._at_risk: tuple[str, Note] | None = None
        self._late_binding = LateBinding()
        self._binder = Binder(self.scope, builds, self.buffers)
        self._memo = LaunchMemo(self._binder, self.scope)

    @functools.cached_property
    def kernels(self) -> Kernels:
        return Kernels(self.builds.kernels(), self._launch, self.job.program)

    @functools.cached_property
    def variables(self) -> DeviceVariables:
        """A lone variant finds them as the set-up left them anyway."""
        return DeviceVariables(
            self.backend.memory, self.unrestored_variables if len(self.variants) > 1 else ()
        )

    @property
    def hang_timeout(self) -> float:
        return self.options.hang_timeout or _HANG_TIMEOUT_S[self.backend.device.backend]

    @property
    def unrestored_variables(self) -> frozenset[str]:
        """The device variables that keep what a kernel has written."""
        filled = {name.rpartition("::")[2] for name in self._filled_variables}
        return (self.job.program.mutable_variables - filled) | self.job.program.static_locals

    def note(self, kind: str, text: str) -> None:
        """Say something about the whole state, once."""
        if Note(kind, text) not in self.result.notes:
            self.result.notes.append(Note(kind, text))

    def may_risk(self, variant: Variant, limit: float | None, instead: Note) -> bool:
        """Announce a measurement whose crash or hang must not cost the variant its row.

        Once it has failed, return `False`, and give the variant the note `instead`.
        """
        if (variant.name, instead) in self.task.omitted:
            variant.result.notes.append(instead)
            return False
        self.supervisor.running(variant.name, limit, instead)
        return True

    @contextlib.contextmanager
    def risking(self, variant: Variant, instead: Note) -> Iterator[None]:
        """After `may_risk`, return a context in which that holds for all that `announce` says."""
        self._at_risk = variant.name, instead
        try:
            yield
        finally:
            self._at_risk = None
        self.announce(variant, self.hang_timeout)

    def announce(self, variant: Variant, limit: float) -> None:
        """Say that `variant` runs, and after how many seconds that is a hang."""
        name, instead = self._at_risk or (variant.name, None)
        self.supervisor.running(name, limit, instead)

    def add(
        self, name: str, fn: Callable[[], Any], reset: Action | bool | None = None, host: bool = False
    ) -> None:
        """Declare a variant. A launch binds now, and if that fails only this variant does."""
        if name in self.variants:
            raise InputError(f"Two variants are called {name!r}.")
        variant = self.variants[name] = Variant(name, Timed(fn, on_host_clock=host), reset, given=fn)
        self._late_binding.add(name, fn)
        call = fn if isinstance(fn, functools.partial) else functools.partial(fn)
        if isinstance(call.func, Kernel):
            try:
                bound = self._binder.bind(request_of(call.func), call.args, call.keywords)
            except (InputError, CompileError, LaunchError) as error:
                variant.result = refused(error, str(error))
            else:
                variant.timed.run, variant.timed.is_kernel = bound.run, True
                variant.timed.is_launcher = bound.source.is_launcher
                variant.timed.may_pin = callable(reset) or bound.kernel.binary.may_pin
                variant.launches[bound.kernel.expression] = bound

    def complete(self) -> None:
        """Unless the set-up declared variants, make each kernel one. Then apply ``-k``."""
        only = self.job.only_kernels
        declared = self.variants
        self._check_variant_names()
        self._late_binding.check()
        if declared.keys() <= {self.baseline}:
            sources = {
                name: request_of(self.kernels[name]).source
                for name in self.kernels
                if not only or name in only
            }
            chosen = list(sources.values()) if only else timed_by_default(list(sources.values()))
            self.variants = {}
            for name in (name for name, source in sources.items() if source in chosen):
                # A baseline that is a kernel under its own name stands for it.
                if name not in declared:
                    self.add(name, self.kernels[name])
            self.variants |= declared
        elif only:
            self.variants = {
                name: each for name, each in declared.items() if not each.launches or self.is_chosen(each)
            }
        self.declared_baseline = self.variants.get(self.baseline or "")
        if not self.variants:
            raise InputError(
                "There is nothing to time. Write a __global__ kernel, or call variant(name, fn). "
                f"{self.job.program.remedy_for_no_kernel}".strip()
            )

    def is_chosen(self, variant: Variant) -> bool:
        """Tell whether ``-k`` keeps a variant, going by the launches known so far."""
        only = {name.rpartition("::")[2] for name in self.job.only_kernels}
        names = {variant.name, *(launch.name for launch in variant.launches.values())}
        return not only or variant.name == self.baseline or bool(names & only)

    def workload(self) -> Workload:
        written = {buffer for variant in self.variants.values() for buffer in variant.changes}
        inputs = self.buffers.input_length(written)
        # Where expectations say what the results are, any other written array is scratch space.
        outputs = [each.length for each in self.expectations] or [each.region.length for each in written]
        return Workload(inputs, max([inputs, *outputs]), self.work.get("items"), self.work.get("flops"))

    def expectations_for(self, variant: Variant) -> list[Expectation]:
        return [each for each in self.expectations if not each.variants or variant.name in each.variants]

    def restore(self) -> None:
        """Undo what runs have done to arrays and gradients."""
        self.buffers.restore()
        self.buffers.restore_gradients()

    def prepare(self, variant: Variant) -> None:
        """Give a variant its arrays back, as before each cold sample."""
        if variant.reset is None:
            self.restore()
        elif variant.reset is False:
            self.buffers.restore(keep=variant.changes, if_written_by=variant)
        else:
            # An output that is already filled could let a kernel skip its work.
            inputs = [buffer for buffer in variant.changes if not buffer.is_poisoned]
            self.buffers.restore(keep=inputs, if_written_by=variant)
        self.reset(variant)
        self.buffers.note_writes(variant.changes, variant)

    def reset(self, variant: Variant) -> None:
        """Undo other variants' choices of streams and settings, and run its own reset function, if any."""
        if self.settings:
            self.settings.restore()
            self.backend.use_timed_stream()
        if callable(variant.reset):
            variant.reset()
            self.buffers.uploads.push()

    def fill_variable(self, name: str, value: Any) -> None:
        """Copy `value` to the start of a device variable, converting Python numbers to its type."""
        address, kind = self.builds.variable(name)
        if self.variants and name in self._filled_variables and not self.buffers.is_sealed:
            raise InputError(
                "all variants share it, so the new value would reach the earlier ones too. Use an axis."
            )
        self._filled_variables.add(name)
        if kind.dtype is not None and not is_array(value) and not isinstance(value, np.void):
            element = replace(kind, size=kind.dtype.itemsize)
            numbers = [pack(each, element, name, self.buffers) for each in np.array(value, object).ravel()]
            value = np.frombuffer(b"".join(numbers), kind.dtype)
        region, _ = self.buffers.region(value)
        if kind.dtype is not None and kind.dtype != region.dtype and not region.dtype.names:
            raise InputError(f"needs {kind.dtype} elements, but got a {region.dtype} array.")
        if region.nbytes > kind.size or (region.dtype.names and kind.size % region.dtype.itemsize):
            raise InputError(f"has {kind.size:,} bytes, but got {region.nbytes:,}.")
        self.buffers.fill_variable(address, kind.size, region)
        self.backend.synchronize()
        dtype = BYTE if kind.dtype is None else kind.dtype
        if self.buffers.is_sealed:
            self.fills_variables_late = True
        else:
            self.buffers.add_variable(Region(address, kind.size // dtype.itemsize, dtype, None), name)

    def close(self) -> None:
        """Free the state's arrays now. They sit in reference cycles, which could keep them for long."""
        with contextlib.suppress(Exception):  # After a fault, nothing can be restored.
            self.buffers.close()
        self.scope.close()
        self._memo.clear()
        self._late_binding = LateBinding()
        for variant in {*self.variants.values(), *filter(None, [self.declared_baseline])}:
            vars(variant.timed).clear()
            vars(variant).clear()
        self.expectations.clear()
        vars(self).pop("variables", None)

    def _check_variant_names(self) -> None:
        known = list(self.variants)
        if self.variants.keys() <= {self.baseline}:
            known = [*self.kernels, *known]
        named = [name for each in self.expectations for name in each.variants]
        for name in (*named, *self.work_by_variant):
            if name not in known:
                raise InputError(
                    f"variant={name!r}: there is no such variant (variants: {', '.join(known)})."
                    + suggestion(name, known)
                )

    def _launch(self, request: Request, positional: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        start = perf_counter()
        bound = self._memo.bind(request, positional, keywords)
        binding_time.seconds += perf_counter() - start
        if not self.buffers.is_sealed:
            self.code_run_in_set_up.add(bound.kernel.compiled.code)
            if bound.source.is_launcher:
                self.launcher_in_set_up = bound.name
            self.supervisor.running(None, self.hang_timeout)
            self.buffers.uploads.push()
            with (
                self.backend.poisoning_new_arrays() if bound.source.is_launcher else contextlib.nullcontext()
            ):
                bound.run()
            self.backend.synchronize()
            self.buffers.uploads.pull()
            self.supervisor.running(None, None)
            return
        if self.launch_watcher:
            self.launch_watcher(bound)
        else:
            bound.run()


@contextlib.contextmanager
def attempting(plan: Plan) -> Iterator[None]:
    """Return a context for an experiment that the user's code may refuse. What it raises ends only that."""
    try:
        yield
    except (BackendError, VariantFault):
        raise
    except (Exception, SystemExit):
        plan.backend.synchronize()
        plan.buffers.changed_by(None)
