"""The owner of a benchmark's measurements, and the only place where its sweeps start."""

import importlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from nbbench._benchmark.definition import Definition, Revision
from nbbench._benchmark.doubts import doubts_about
from nbbench._benchmark.efforts import for_a_sweep
from nbbench._benchmark.hooks import Hooks, checked_hooks, global_hooks
from nbbench._benchmark.measurements import Measurements
from nbbench._benchmark.recorder import Recorder, benchmarks_in_hooks
from nbbench._benchmark.search.finals import Finalists
from nbbench._benchmark.search.searches import Searches, candidates_of
from nbbench._benchmark.sweep import Sweep
from nbbench._engine.placement import Pending, Placement, chosen_backend, place
from nbbench._engine.pool import pool
from nbbench._engine.process import StopFlag
from nbbench._model.axes import Values
from nbbench._model.device import Device
from nbbench._model.errors import BackendError, InputError
from nbbench._model.job import Job, StateResult
from nbbench._model.program import Program
from nbbench._model.purpose import Batch, Measure
from nbbench._model.space import Space
from nbbench._model.text import checked_text
from nbbench._model.tuning import Budget
from nbbench._results.journal.reading import read_runs
from nbbench._results.journal.record import RunRecord
from nbbench._system.library_settings import per_thread
from nbbench._tuning.strategy import propose

if TYPE_CHECKING:
    from nbbench._benchmark.benchmark import Benchmark


class Controller:
    """Runs one benchmark's sweeps, one at a time. `Benchmark`, the panel and the command line use it.

    Only the sweep whose turn it is replaces `measurements`, and it does so in one assignment.
    """

    def __init__(
        self, benchmark: "Benchmark", name: str | None, definition: Definition, hooks: Sequence[Hooks]
    ) -> None:
        if name is not None and not (isinstance(name, str) and name):
            raise InputError(f"A benchmark's name must be text, but got {name!r}.")
        if not _has_states(definition):
            raise InputError("No combination of the axes passes --where.")
        self.benchmark = benchmark
        self.definition = definition
        self.hooks = list(map(checked_hooks, hooks))
        revision = definition.revision(definition.space, {})
        default_name = next((kernel.name for kernel in revision.program.kernels), "benchmark")
        self.name = checked_text(name or default_name, "A benchmark's name")
        self.measurements = Measurements(self.name, definition, revision)
        self._lock = threading.Lock()
        self._sweeps: list[Sweep] = []

    @property
    def space(self) -> Space:
        return self.definition.space

    def start(
        self,
        axes: Mapping[str, Any],
        *,
        again: bool = False,
        in_background: bool = False,
        budget: Budget | None = None,
        is_just_defined: bool = False,
    ) -> Sweep:
        """Start to measure the missing states, or with `again` all, and return at once.

        The new sweep stops any that was started `in_background`, and waits for the others to end.
        A search takes `budget` in place of its own. What `is_just_defined` need not be read afresh.
        """
        space = self.space.with_values(axes)
        revision = (
            self.measurements.revision if is_just_defined else self.present_revision(space, in_background)
        )
        hooks = [*global_hooks, *self.hooks]
        tuning = self.definition.tuning
        job = self.definition.job(revision, [] if tuning else space.states(), hooks)
        if again:
            self.measurements.expire(job.states)
        # The sweep counts again once it knows its devices.
        sweep = Sweep(self.measurements.count_missing(job.states), in_background)
        if not (job.states or tuning):
            sweep.warn("--where excludes every one of these states, so there is nothing to measure.")
        if warning := self.warning_on_copies():
            sweep.warn(warning)
        self.start_in_turn(sweep, lambda: self._measure(sweep, revision, job, hooks, space, budget))
        return sweep

    def start_states(self, states: Sequence[Values]) -> Sweep:
        """Start to measure exactly these states of the present rows' revision, also if it is a search's."""
        measurements, hooks = self.measurements, [*global_hooks, *self.hooks]
        purpose = Measure(batch=Batch(frozenset(range(len(states)))) if self.definition.tuning else None)
        job = replace(self.definition.job(measurements.revision, states, hooks), purpose=purpose)
        sweep = Sweep(len(states), in_background=False)

        def measure() -> None:
            placement = self.placement(sweep, job.program)
            recorder = Recorder(self.benchmark, sweep, job, measurements, hooks)
            with recorder.recording():
                _run(job, dict.fromkeys(placement.targets, range(len(states))), placement, recorder, sweep)

        self.start_in_turn(sweep, measure)
        return sweep

    def start_in_turn(self, sweep: Sweep, work: Callable[[], None]) -> None:
        """Have `sweep` do `work`, once the earlier sweeps have been stopped or have ended."""
        if self.benchmark in benchmarks_in_hooks.get():
            raise InputError(
                f"A hook cannot run {self.name}, whose sweep is waiting for that hook. "
                "Call run() after the sweep has ended."
            )
        with self._lock:
            earlier = [each for each in self._sweeps if not each.finished]
            for each in earlier:
                if each.in_background:
                    each.stop()
            sweep.start(work, after=earlier)
            self._sweeps = [*earlier, sweep]

    def present_revision(self, space: Space, in_background: bool) -> Revision:
        """Read the code afresh, for a sweep that is about to start."""
        # A panel's thread cannot read the settings that belong to the notebook's thread.
        kept = per_thread(self.measurements.revision.surroundings.settings) if in_background else {}
        return self.definition.revision(space, kept)

    def placement(self, sweep: Sweep, program: Program) -> Placement:
        """Choose the devices of a sweep, on its own thread."""
        placement = placement_for(self.definition, sweep.stop_flag)
        if program.has_host_code and any(each.backend == "cpu" for each in placement.devices):
            raise BackendError(f"--compiler nvcc needs a GPU. {placement.reason}".strip())
        sweep.devices = placement.devices
        return placement

    def is_outdated(self) -> bool:
        """Tell whether the code has changed since the rows were measured."""
        now, then = self.definition.revision(self.space, {}), self.measurements.revision
        # Blank lines at a file's start make no new revision, but move its lines.
        is_edited = now.id != then.id or now.program.files != then.program.files
        return is_edited or self.measurements.have_read_changed_file()

    def warning_on_copies(self) -> str:
        """Name the notebook's variables that have changed since the cell copied them, if any."""
        if not (outdated := self.definition.copies.outdated()):
            return ""
        return (
            f"{self.name} still uses the earlier value of {', '.join(outdated)}, which its cell copied. "
            "To use the new one, run the cell again."
        )

    def rows(self, axes: Mapping[str, Any]) -> pd.DataFrame:
        return self.measurements.frame(self.measurements.states_of(self.space.with_values(axes)))

    def runs(self) -> Iterator[RunRecord]:
        """Yield this benchmark's runs from the journal, newest first."""
        return read_runs(self.definition.journal_folder, self.name)

    def _measure(
        self,
        sweep: Sweep,
        revision: Revision,
        job: Job,
        hooks: list[Hooks],
        space: Space,
        budget: Budget | None,
    ) -> None:
        if revision.id != self.measurements.revision.id or self.measurements.have_read_changed_file():
            self.measurements = Measurements(self.name, self.definition, revision)
        placement = self.placement(sweep, revision.program)
        if not self.measurements.were_taken_on(placement.devices):
            self.measurements = Measurements(self.name, self.definition, revision)
        measurements = self.measurements
        measurements.begin_sweep(revision, placement.devices, placement.reason)
        recorder = Recorder(self.benchmark, sweep, job, measurements, hooks)
        if tuning := self.definition.tuning:
            searches = Searches(space, tuning, budget or tuning.budget, measurements)
            self._search(sweep, searches, job, placement, recorder)
            if budget and not sweep.done:
                sweep.warn("Nothing is left to try. A budget counts the states that a search already has.")
        else:
            self._sweep_all(sweep, job, placement, recorder)
        if refusal := measurements.refusal():
            raise refusal
        for warning in doubts_about(measurements):
            sweep.warn(warning)

    def _sweep_all(self, sweep: Sweep, job: Job, placement: Placement, recorder: Recorder) -> None:
        measurements = self.measurements
        if self.definition.options.resume:
            measurements.resume(job.states, placement.devices)
        pending = self._pending(job, placement)
        sweep.total = sum(map(len, pending.values()))
        previous = (
            measurements.previous.recipes_for(job.states) if sweep.total and measurements.previous else {}
        )
        job = replace(job, purpose=Measure(for_a_sweep(len(job.states), measurements), previous))
        with recorder.recording():
            _run(job, pending, placement, recorder, sweep)

    def _search(
        self, sweep: Sweep, searches: Searches, job: Job, placement: Placement, recorder: Recorder
    ) -> None:
        measurements, copies = self.measurements, len(placement.targets)
        if self.definition.options.resume:
            measurements.resume(searches.earlier_states(), placement.devices)

        def count() -> None:
            measurements.untried = searches.states_left(sweep.done // copies)
            sweep.total = sweep.done + copies * measurements.untried

        count()
        with recorder.recording():
            try:
                for step in searches.batches(placement.targets, len(placement.devices)):
                    own = step.job(job)
                    pending = self._pending(own, placement)
                    sweep.total = max(sweep.total, sweep.done + sum(map(len, pending.values())))
                    _run(own, pending, placement, recorder, sweep)
                    recorder.conclude()
                    count()
            finally:
                count()
            measurements.untried, sweep.total = 0, sweep.done
            for step, target, finalists in searches.finals(placement.targets):
                _run_final(step.job(job), target, finalists, placement, recorder, sweep)

    def _pending(self, job: Job, placement: Placement) -> dict[Device | None, list[int]]:
        # What kept every state from binding, such as a missing file, may have been mended since.
        again, has = self.measurements.refusal() is not None, self.measurements.has
        return {
            device: [i for i, state in enumerate(job.states) if again or not has(state, device)]
            for device in placement.targets
        }


def _run(job: Job, pending: Pending, placement: Placement, recorder: Recorder, sweep: Sweep) -> None:
    def take(index: int, device: Device, result: StateResult) -> None:
        recorder.take(job.states[index], device, result)

    if any(pending.values()):
        placement.sweep(job, pending, take, sweep.stop_flag)


def _run_final(
    job: Job,
    target: Device | None,
    finalists: Finalists,
    placement: Placement,
    recorder: Recorder,
    sweep: Sweep,
) -> None:
    def take(_: int, device: Device, result: StateResult) -> None:
        if device.name == finalists.leader.device.name:
            recorder.take_again(finalists.outcomes(device, result))

    pending = {each: [0] if each == target else [] for each in placement.targets}
    placement.sweep(job, pending, take, sweep.stop_flag)


def _has_states(definition: Definition) -> bool:
    if not definition.tuning:
        return bool(definition.space.states())
    searches = candidates_of(definition.space, definition.tuning)
    return any(propose(candidates, {}, 1) for candidates in searches)


def placement_for(definition: Definition, stop: StopFlag) -> Placement:
    if definition.lane:
        return definition.lane
    backend = chosen_backend(definition.options.backend)
    if definition.cluster is None:
        return place(pool.inventory(stop), backend, definition.devices)
    # Imported late, since Dask is optional.
    module = importlib.import_module("nbbench._engine.cluster")
    cluster: Placement = module.Cluster(definition.cluster, backend, stop)
    return cluster
