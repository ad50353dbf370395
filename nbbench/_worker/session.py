"""Measure the states of one job: set up, verify, sample, and take the hot time."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from nbbench._backends import seeding
from nbbench._backends.protocol import Backend
from nbbench._model.errors import BackendError, InputError, NbbenchError
from nbbench._model.job import Job, StartOver, StateResult, Supervisor, Task, VariantFault, VariantResult
from nbbench._model.judgement import Finding
from nbbench._worker import output, search_baseline
from nbbench._worker.building.builds import Builds
from nbbench._worker.checks.trials import Trial, later_trials
from nbbench._worker.checks.verification import Verifier, note_unchecked
from nbbench._worker.plan import Plan, Skipped, Variant, refused
from nbbench._worker.previous.pairs import Pairs
from nbbench._worker.previous.rivals import Rivals
from nbbench._worker.setup.file_reads import file_reads, refuse_rewritten_source
from nbbench._worker.setup.settings import JobSettings, StateSettings
from nbbench._worker.setup.setup_code import SetupCode
from nbbench._worker.timing.best_times import BestTimes
from nbbench._worker.timing.figures import note_lost_accuracy, record_static_figures
from nbbench._worker.timing.host_load import quiet_where_needed
from nbbench._worker.timing.times import take_cold_times, take_hot_times
from nbbench._worker.watched_runs import array_spans, profile_variant, sanitize_variant, trace_variant

T = TypeVar("T")


class Session:
    """A job in a worker: its compiled kernels and its unpickled set-up."""

    def __init__(self, job: Job, backend: Backend, settings: JobSettings) -> None:
        self._job = job
        self._settings = settings
        self._backend = backend
        self._builds = Builds(job, backend)
        self._best_times = BestTimes(job)
        self._setup = SetupCode(job.setup, job.program)
        self.has_python = bool(job.setup.text)

    def measure(self, task: Task, supervisor: Supervisor) -> StateResult:
        """Measure one state. A `VariantFault` or a `DeviceFault` is that of the variant last running."""
        # Other notebooks may use the GPU while this one compiles.
        self._builds.prepare(task.index)
        with self._backend.exclusive():
            result, trials = self._on_fresh_plan(task, supervisor, 0, lambda plan: self._measure(plan, task))
            for trial in trials:
                if set(trial.variants(result)) - task.excluded:
                    self._run_trial(trial, task, supervisor, result)
        self._best_times.learn(self._job.states[task.index], result)
        result.is_hopeless = self._builds.is_hopeless()
        return result

    def work_ahead(self) -> None:
        """Use the moment in which the notebook's process records a state."""
        self._builds.load_ahead()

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

    def _on_fresh_plan(self, task: Task, supervisor: Supervisor, seed: int, work: Callable[[Plan], T]) -> T:
        axes = self._job.states[task.index]
        while True:
            self._builds.begin()
            plan = Plan(self._job, axes, self._backend, self._builds, supervisor, seed)
            try:
                with contextlib.suppress(StartOver), self._faults():
                    return work(plan)
            finally:
                self._settings.end_state()
                plan.close()
                self._setup.end_state()

    def _measure(self, plan: Plan, task: Task) -> tuple[StateResult, list[Trial]]:
        """Return the result on the first set of inputs, and the trials that are to follow."""
        result = StateResult(failure=self._set_up(plan))
        if result.failure is None:
            (self._explain if self._job.explained else self._check_and_time)(plan, task, result)
        result.defaults, result.notes = (
            list(dict.fromkeys(plan.scope.defaults)),
            list(dict.fromkeys(plan.notes)),
        )
        result.settings = plan.settings.unusual if plan.settings else {}
        result.used_names = plan.scope.used_names
        if self._job.program.kernels:
            result.compiler, result.compiler_note = (
                self._builds.compiler.description,
                self._builds.compiler.note,
            )
        is_checked = not (result.failure or plan.options.profile or self._job.explained)
        return result, later_trials(plan) if is_checked else []

    def _explain(self, plan: Plan, task: Task, result: StateResult) -> None:
        variants = [each for each in plan.variants.values() if each.name in self._job.explained]
        result.variants = {variant.name: variant.result for variant in variants}
        plan.supervisor.declared(list(result.variants), "")
        result.arrays = array_spans(plan)
        run = {None: trace_variant, "profiler": profile_variant, "sanitizer": sanitize_variant}[
            self._job.tool
        ]
        with output.muted():
            # The profiler's launches are limited, and a function may make many.
            for variant in sorted(variants, key=lambda each: each.timed.runs_host_code):
                if variant.name not in task.excluded and variant.result.status == "ok":
                    run(plan, variant)

    def _check_and_time(self, plan: Plan, task: Task, result: StateResult) -> None:
        if self._job.is_search:
            result.baseline_launch = search_baseline.launch_digest(plan)
            result.baseline_inputs = search_baseline.inputs_digest(plan)
        if task.index in self._job.without_baseline:
            result.lacks_baseline = plan.drop_baseline()
        result.baseline = plan.stated_baseline
        result.variants = {name: variant.result for name, variant in plan.variants.items()}
        plan.supervisor.declared(list(plan.variants), result.baseline)
        variants = self._verified(plan, plan.variants.keys() - task.excluded)
        if variants:
            result.workload = plan.workload()
        # Only now is it known which kernels a function launches.
        for variant in [variant for variant in variants if not plan.is_chosen(variant)]:
            variants.remove(variant)
            del result.variants[variant.name]
        if not result.variants:
            result.failure = refused(InputError(), "No variant launches a kernel that -k names.")
            return
        baseline = plan.variants[
            result.baseline if result.baseline in result.variants else next(iter(result.variants))
        ]
        result.baseline = result.baseline and baseline.name
        for variant in variants:
            record_static_figures(plan, variant)
        note_unchecked(plan, variants)
        if not plan.options.profile:
            with output.muted(), quiet_where_needed(plan, variants):
                self._time(plan, task, result, variants, baseline)
        note_lost_accuracy(variants, baseline)

    def _time(
        self, plan: Plan, task: Task, result: StateResult, variants: list[Variant], baseline: Variant
    ) -> None:
        state = self._job.states[task.index]
        for variant in variants:
            variant.best_in_sweep = self._best_times.get(state, result.workload, variant.name)
        pairs = Pairs(plan, variants, task)
        rivals = Rivals(plan, variants, task)
        sampled = take_cold_times(plan, variants, baseline, pairs.previous + rivals.pairs)
        pairs.record(sampled)
        result.rivals = rivals.record(sampled)
        for variant in variants:
            if variant.result.status == "ok":
                Verifier(plan).verify_again(variant)
        take_hot_times(plan, [each for each in variants if each.name not in task.without_hot_time])

    def _run_trial(self, trial: Trial, task: Task, supervisor: Supervisor, result: StateResult) -> None:
        """Check variants that are right so far on another set of inputs."""

        def check(plan: Plan) -> None:
            if failure := self._set_up(plan):
                trial.record_failed_set_up(result, failure)
                return
            names = (set(trial.variants(result)) - task.excluded) & plan.variants.keys()
            self._verified(plan, names)
            for name in names:
                trial.record(result, plan, name)
            result.notes = list(dict.fromkeys(result.notes + plan.notes))

        try:
            with output.muted():
                self._on_fresh_plan(task, supervisor, trial.seed, check)
        except VariantFault as fault:
            raise VariantFault(f"{trial.prefix}{fault}") from None

    def _verified(self, plan: Plan, names: Collection[str]) -> list[Variant]:
        """Check the named variants that have bound, and return those that ran."""
        verifier = Verifier(plan)
        bound = [each for each in plan.variants.values() if each.name in names and each.result.status == "ok"]
        ran = [variant for variant in bound if self._verify(plan, verifier, variant)]
        output.attribute_to("")
        verifier.compare_kernels()
        return ran

    def _set_up(self, plan: Plan) -> VariantResult | None:
        plan.supervisor.running(None, None)
        try:
            with self._recording_files():
                self._setup.load(self._backend)
            seeding.import_torch_if_named(self._job.setup.modules)
            had_torch = seeding.loaded_torch() is not None
            self._backend.seed(plan.seed)
            self._backend.use_timed_stream()
            with self._settings.around_set_up(), self._recording_files():
                variables = self._setup.run(plan)
            if self.has_python:
                refuse_rewritten_source(self._job.program)
            if seeding.loaded_torch() and not had_torch:
                # A helper imported it, so it was neither seeded nor on the timed stream.
                raise StartOver
            plan.complete()
            self._backend.synchronize()
            self._backend.use_timed_stream()
            has_functions = not all(variant.timed.is_kernel for variant in plan.variants.values())
            if has_functions:
                plan.settings = StateSettings(self._job)
            plan.buffers.seal(variables, has_functions)
            if plan.buffers.unsearched:
                plan.notes.append(
                    f"{plan.buffers.unsearched} holds too many objects to search, so arrays in it may not be "
                    "restored between samples. Give each such array a variable of its own."
                )
        except Skipped as skip:
            return VariantResult("skipped", [str(skip)])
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
            variant.result.status, variant.result.messages = failure.status, failure.messages
            variant.result.finding, variant.result.digest = Finding(), None
            # A function that raises for reasons of its own did compile and bind.
            variant.result.refusal = failure.refusal if isinstance(error, NbbenchError) else None
            return False
        return True
