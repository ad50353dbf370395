"""Measure the states of one job: set each one up, check it, and take its measurements."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from nbbench._backends import seeding
from nbbench._backends.protocol import Backend
from nbbench._model.columns import Row
from nbbench._model.effort import TimeToBeat
from nbbench._model.errors import BackendError, InputError, LaunchFault, NbbenchError
from nbbench._model.job import Job, StartOver, StateResult, Supervisor, Task, VariantFault, VariantResult
from nbbench._model.judgement import Judgement
from nbbench._model.options import USUAL
from nbbench._model.purpose import Check, Explain, FetchCode, Measure
from nbbench._model.standing import Standing, standing
from nbbench._worker import output
from nbbench._worker.building.builds import Builds
from nbbench._worker.checks.accuracy import note_lost_accuracy
from nbbench._worker.checks.early_answers import EarlyAnswers
from nbbench._worker.checks.excuses import Nudged, data_of, excuse
from nbbench._worker.checks.problems import note_other_problems
from nbbench._worker.checks.races import check_with_late_warps
from nbbench._worker.checks.trials import SecondInputs, Trial, later_trials
from nbbench._worker.checks.verification import Verifier, note_unchecked
from nbbench._worker.kinds import take_measurements
from nbbench._worker.plan import Plan, Skipped, Variant, refused
from nbbench._worker.search_baseline import observe_baseline, settle_baseline
from nbbench._worker.setup.file_reads import file_reads, refuse_rewritten_source
from nbbench._worker.setup.scope import Draw
from nbbench._worker.setup.settings import JobSettings, StateSettings
from nbbench._worker.setup.setup_code import SetupCode
from nbbench._worker.watched_runs import fetch_code, run_watched

T = TypeVar("T")


class Session:
    """A job in a worker: its compiled kernels and its unpickled set-up."""

    def __init__(self, job: Job, backend: Backend, settings: JobSettings) -> None:
        self._job = job
        self._settings = settings
        self._backend = backend
        self._builds = Builds(job, backend)
        self._setup = SetupCode(job.setup, job.program)
        self._keeps_early_answers = False
        self.has_python = bool(job.setup.text)

    def measure(self, task: Task, supervisor: Supervisor) -> StateResult:
        """Measure one state. A `VariantFault` or a `DeviceFault` is that of the variant last running."""
        # Other notebooks may use the GPU while this one compiles or imports.
        self._builds.prepare(task.index)
        seeding.import_torch_if_named(self._job.setup.modules)
        self._keeps_early_answers = False
        with self._backend.exclusive():
            result, trials = self._on_fresh_plan(task, supervisor, Draw(), self._measure)
            for trial in trials:
                if set(trial.variants(result)) - task.excluded:
                    self._run_trial(trial, task, supervisor, result)
        self._learn_best_times(task, result)
        result.is_hopeless = self._builds.is_hopeless()
        return result

    def work_ahead(self) -> None:
        """Use the moment in which the notebook's process records a state."""
        self._builds.load_ahead()

    def forget_copies(self) -> None:
        """Unpickle the notebook's values again, since they refer to modules that are gone."""
        self._setup.forget_copies()

    def close(self) -> None:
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

    def _on_fresh_plan(self, task: Task, supervisor: Supervisor, draw: Draw, work: Callable[[Plan], T]) -> T:
        while True:
            self._builds.begin()
            plan = Plan(self._job, task, self._backend, self._builds, supervisor, draw)
            try:
                with contextlib.suppress(StartOver), self._faults():
                    return work(plan)
            finally:
                self._settings.end_state()
                plan.close()
                self._setup.end_state()

    def _measure(self, plan: Plan) -> tuple[StateResult, list[Trial]]:
        """Return the result on the first set of inputs, and the trials that are to follow."""
        result, purpose, trials = plan.result, self._job.purpose, []
        result.failure = self._set_up(plan)
        if result.failure is None and isinstance(purpose, Explain):
            with output.muted():
                run_watched(plan, purpose)
        elif result.failure is None and isinstance(purpose, FetchCode):
            with output.muted():
                fetch_code(plan, purpose)
        elif result.failure is None:
            variants = self._checked(plan)
            with output.muted():
                take_measurements(plan, variants)
                check_with_late_warps(plan, [] if plan.options.profile else variants)
                if batch := self._job.batch:
                    observe_baseline(plan, batch)
            note_lost_accuracy(plan, variants)
            if isinstance(purpose, Check):
                result.data, trials = data_of(plan), excuse(plan, variants)
            elif not (result.failure or plan.options.profile):
                trials = later_trials(plan)
        result.defaults = list(dict.fromkeys(plan.scope.defaults))
        result.settings = plan.settings.unusual if plan.settings else {}
        result.used_names = plan.scope.used_names.intersection(plan.scope.axes)
        if (inputs := self._job.options.inputs) != USUAL:
            plan.note("inputs", f"The random built-ins give other values than usual: --inputs {inputs}.")
        if self._job.program.kernels:
            compiler = self._builds.compiler
            result.compiler, result.compiler_note = compiler.description, compiler.note
        return result, trials

    def _checked(self, plan: Plan) -> list[Variant]:
        """Declare the state's variants and check them. Return those that ran, and that ``-k`` keeps."""
        result = plan.result
        if batch := self._job.batch:
            settle_baseline(plan, batch)
        else:
            result.baseline = plan.baseline or next(iter(plan.variants))
        result.declared_baseline = plan.baseline
        result.variants = {name: variant.result for name, variant in plan.variants.items()}
        plan.supervisor.declared(list(plan.variants), result.baseline)
        early_answers = self._early_answers(plan)
        variants = self._verified(plan, plan.variants.keys() - plan.task.excluded)
        if early_answers and early_answers.are_needed_by(variants):
            self._keeps_early_answers = True
            raise StartOver
        if variants:
            result.workload = plan.workload()
        # Only now is it known which kernels a function launches.
        for variant in [variant for variant in variants if not plan.is_chosen(variant)]:
            variants.remove(variant)
            del result.variants[variant.name]
        if not result.variants:
            result.failure = refused(InputError(), "No variant launches a kernel that -k names.")
        elif result.baseline and result.baseline not in result.variants:
            result.baseline = next(iter(result.variants))
        note_unchecked(plan, variants)
        note_other_problems(plan, variants)
        return variants

    def _learn_best_times(self, task: Task, result: StateResult) -> None:
        """An unchecked row may yet differ from other states' rows, which only the notebook's side sees."""
        if not isinstance(purpose := self._job.purpose, Measure) or result.failure:
            return
        for name, each in result.variants.items():
            row: Row = each.figures | {"status": each.status, "check": each.judgement.check}
            if row["check"] == "passed" and standing(row) == Standing.TRUSTED and "time_s" in row:
                time, state = TimeToBeat(row["time_s"], row["clock_hz"]), self._job.states[task.index]
                purpose.effort.best.add(name, self._backend.device.name, state, result.workload, time)

    def _run_trial(self, trial: Trial, task: Task, supervisor: Supervisor, result: StateResult) -> None:
        """Check variants that are right so far on another set of inputs."""

        def check(plan: Plan) -> None:
            if failure := self._set_up(plan):
                trial.record_failed_set_up(result, failure)
                return
            self._early_answers(plan)
            names = (set(trial.variants(result)) - task.excluded) & plan.variants.keys()
            if isinstance(trial, SecondInputs | Nudged):
                trial.check(plan, _bound(plan, names), result)
                return
            self._verified(plan, names)
            for name in names:
                trial.record(result, name, plan.variants[name].result)
            result.notes = list(dict.fromkeys(result.notes + plan.result.notes))

        try:
            with output.muted():
                self._on_fresh_plan(task, supervisor, trial.draw, check)
        except VariantFault as fault:
            raise VariantFault(f"{trial.prefix}{fault}") from None

    def _early_answers(self, plan: Plan) -> EarlyAnswers | None:
        return None if self._keeps_early_answers or plan.options.profile else EarlyAnswers(plan)

    def _verified(self, plan: Plan, names: Collection[str]) -> list[Variant]:
        """Check the named variants that have bound, and return those that ran."""
        verifier = Verifier(plan)
        bound = _bound(plan, names)
        failed = [each for each in verifier.in_order(bound) if not self._verify(plan, verifier, each)]
        ran = [each for each in bound if each not in failed]
        output.attribute_to("")
        verifier.conclude(ran)
        return ran

    def _set_up(self, plan: Plan) -> VariantResult | None:
        plan.supervisor.running(None, None)
        try:
            with self._recording_files():
                self._setup.load(self._backend)
            had_torch = seeding.loaded_torch() is not None
            self._backend.seed(plan.seed)
            self._backend.use_timed_stream()
            self._backend.release_memory(only_if_scarce=True)
            with self._settings.around_set_up(), self._recording_files():
                variables = self._setup.run(plan)
            if self.has_python:
                refuse_rewritten_source(self._job.program)
            if seeding.loaded_torch() and not had_torch:
                # A helper imported it, so it was neither seeded nor on the timed stream.
                raise StartOver
            plan.complete()
            self._backend.synchronize()
            self._backend.release_memory(only_if_scarce=True)
            self._backend.use_timed_stream()
            has_functions = not all(variant.timed.is_kernel for variant in plan.variants.values())
            if has_functions:
                plan.settings = StateSettings(self._job)
            plan.buffers.seal(variables, has_functions)
            if plan.buffers.unsearched:
                plan.note(
                    "unsearched",
                    f"{plan.buffers.unsearched} holds too many objects to search, so arrays in it may not be "
                    "restored between samples. Give each such array a variable of its own.",
                )
        except Skipped as skip:
            return VariantResult.failed(str(skip), "skipped")
        except (BackendError, VariantFault):
            raise
        except (Exception, SystemExit) as error:
            self._backend.synchronize()
            return refused(error, self._setup.describe(error))
        return None

    def _recording_files(self) -> contextlib.AbstractContextManager[None]:
        return file_reads.recording() if self.has_python else contextlib.nullcontext()

    def _verify(self, plan: Plan, verifier: Verifier, variant: Variant) -> bool:
        output.attribute_to(variant.name)
        try:
            verifier.verify(variant)
        except (BackendError, VariantFault):
            raise
        except (Exception, SystemExit) as error:
            self._backend.synchronize()
            plan.buffers.changed_by(variant)
            failure = refused(error, self._setup.describe(error))
            variant.result.status, variant.result.notes = failure.status, failure.notes
            variant.result.has_crashed = isinstance(error, LaunchFault)
            variant.result.judgement, variant.result.digest = Judgement(), None
            # A function that raises for reasons of its own did compile and bind.
            variant.result.refusal = failure.refusal if isinstance(error, NbbenchError) else None
            return False
        return True


def _bound(plan: Plan, names: Collection[str]) -> list[Variant]:
    return [each for each in plan.variants.values() if each.name in names and each.result.status == "ok"]
