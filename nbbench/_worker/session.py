"""Measure the states of one job: set up, verify, sample, and take the hot time."""

import contextlib
import functools
from collections.abc import Iterator

from nbbench._backends import seeding
from nbbench._backends.protocol import Backend
from nbbench._model.errors import BackendError, InputError, NbbenchError
from nbbench._model.job import Job, StartOver, StateResult, Supervisor, Task, VariantFault, VariantResult
from nbbench._worker import output
from nbbench._worker.builds import Builds
from nbbench._worker.checks.verification import Verifier
from nbbench._worker.plan import Plan, Skipped, Variant, refused
from nbbench._worker.setup.setup_code import SetupCode
from nbbench._worker.timing.figures import record_static_figures, record_times
from nbbench._worker.timing.sampling import Sampler

_HOT_BATCH_S = 0.001
_MOST_HOT_LAUNCHES = 100
_SLOWEST_WITH_HOT_TIME_S = 0.01


class Session:
    """A job in a worker: its compiled kernels and its unpickled set-up."""

    def __init__(self, job: Job, backend: Backend) -> None:
        self._job = job
        self._backend = backend
        self._builds = Builds(job, backend)
        self._setup = SetupCode(job.setup)

    def measure(self, task: Task, supervisor: Supervisor) -> StateResult:
        """Measure one state. A `VariantFault` or a `DeviceFault` is that of the variant last running."""
        while True:
            self._builds.begin(task.index)
            plan = Plan(self._job, self._job.states[task.index], self._backend, self._builds, supervisor)
            try:
                with contextlib.suppress(StartOver), self._backend.exclusive(), self._faults():
                    return self._measure(plan, task)
            finally:
                plan.close()

    def close(self) -> None:
        """Unload the job's modules."""
        self._setup.close()
        self._builds.close()

    @contextlib.contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (BackendError, VariantFault):
            raise
        except (Exception, SystemExit, Skipped) as error:
            # After a fault every CUDA call fails, so the exception may be only its echo.
            self._backend.synchronize()
            raise VariantFault(self._setup.describe(error)) from None

    def _measure(self, plan: Plan, task: Task) -> StateResult:
        result = StateResult(failure=self._set_up(plan))
        if result.failure is None:
            result.baseline = plan.baseline or next(iter(plan.variants))
            result.variants = {name: variant.result for name, variant in plan.variants.items()}
            plan.supervisor.declared(list(plan.variants), result.baseline)
            variants = [
                v for v in plan.variants.values() if v.name not in task.excluded and v.result.status == "ok"
            ]
            verifier = Verifier(plan)
            variants = [variant for variant in variants if self._verify(plan, verifier, variant)]
            del verifier
            result.input_length = plan.buffers.input_length(written=[b for v in variants for b in v.changes])
            # Only now is it known which kernels a function launches.
            for variant in [variant for variant in variants if not plan.is_chosen(variant)]:
                variants.remove(variant)
                del result.variants[variant.name]
            if not result.variants:
                result.failure = refused(InputError(), "No variant launches a kernel that -k names.")
            elif result.baseline not in result.variants:
                result.baseline = next(iter(result.variants))
            if not plan.options.profile:
                with output.muted():
                    self._time(plan, variants, task)
        result.defaults, result.used_names = list(dict.fromkeys(plan.scope.defaults)), plan.scope.used_names
        result.log = self._builds.log
        if self._job.program.kernels:
            result.compiler, result.compiler_note = (
                self._builds.compiler.description,
                self._builds.compiler.note,
            )
        return result

    def _set_up(self, plan: Plan) -> VariantResult | None:
        plan.supervisor.running(None, None)
        try:
            self._setup.load(self._backend)
            seeding.import_torch_if_named(self._job.setup.facts.imports)
            had_torch = seeding.loaded_torch() is not None
            self._backend.seed(0)
            variables = self._setup.run(plan)
            if seeding.loaded_torch() and not had_torch:
                # A helper imported it, so it was neither seeded nor on the timed stream.
                raise StartOver
            plan.complete()
            self._backend.synchronize()
            plan.buffers.seal(
                variables, not all(variant.timed.is_kernel for variant in plan.variants.values())
            )
        except Skipped as skip:
            return VariantResult("skipped", [str(skip)])
        except (BackendError, VariantFault):
            raise
        except (Exception, SystemExit) as error:
            self._backend.synchronize()
            return refused(error, self._setup.describe(error))
        return None

    def _verify(self, plan: Plan, verifier: Verifier, variant: Variant) -> bool:
        try:
            verifier.verify(variant)
        except (BackendError, VariantFault):
            raise
        except (Exception, SystemExit) as error:
            self._backend.synchronize()
            plan.buffers.changed_by(variant)
            failure = refused(error, self._setup.describe(error))
            variant.result.status, variant.result.messages = failure.status, failure.messages
            # A function that raises for reasons of its own did compile and bind.
            variant.result.refusal = failure.refusal if isinstance(error, NbbenchError) else None
            return False
        record_static_figures(plan, variant)
        return True

    def _time(self, plan: Plan, variants: list[Variant], task: Task) -> None:
        timer = self._backend.timer
        for variant in variants:
            variant.timed.prepare = functools.partial(_prepare, plan, variant)
            if not variant.timed.is_kernel:
                plan.supervisor.running(variant.name, plan.hang_timeout + 6 * variant.duration)
                timer.probe(variant.timed)
            for _ in range(plan.options.cold_warmup_runs - 1):
                plan.supervisor.running(variant.name, plan.hang_timeout)
                timer.cold([variant.timed], "none")
        # A wrong variant may well do damage, so it shares no round.
        wrong = [[variant] for variant in variants if variant.result.status == "wrong"]
        for group in filter(
            None, [[variant for variant in variants if variant.result.status == "ok"], *wrong]
        ):
            all_series = Sampler(plan, group).run()
            if len(group) > 1:  # The last round may have held only some of them.
                plan.supervisor.running(None, plan.hang_timeout)
            plan.buffers.check_guards()
            for series in all_series:
                record_times(plan, series)
        for variant in variants:
            if not (
                plan.options.no_batch or callable(variant.reset) or variant.name in task.without_hot_time
            ):
                self._time_hot(plan, variant)

    def _time_hot(self, plan: Plan, variant: Variant) -> None:
        figures = variant.result.figures
        if (cold := figures.get("time_s")) and cold <= _SLOWEST_WITH_HOT_TIME_S:
            plan.supervisor.running(variant.name, plan.hang_timeout + 1, is_hot=True)
            _prepare(plan, variant)
            count = min(max(int(_HOT_BATCH_S / cold), 2), _MOST_HOT_LAUNCHES)
            figures["hot_time_s"] = self._backend.timer.hot(variant.timed, count)
            plan.buffers.check_guards()


def _prepare(plan: Plan, variant: Variant) -> None:
    """Give `variant` its inputs back. One with its own `reset` has only other variants' writes undone."""
    plan.buffers.restore(poison=False, except_by=None if variant.reset is None else variant)
    plan.reset(variant)
    plan.buffers.note_writes(variant.changes, variant)
