"""One sweep of a benchmark: from its missing states to rows, hooks and the journal."""

import importlib
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbbench import __version__
from nbbench._benchmark.definition import Definition, Revision
from nbbench._benchmark.details import Details
from nbbench._benchmark.hooks import Hooks
from nbbench._benchmark.measurements import Ledger
from nbbench._benchmark.run import Run
from nbbench._engine.placement import Placement, chosen_backend, place
from nbbench._engine.pool import pool
from nbbench._model.job import Job, StateResult, Stopped
from nbbench._model.schema import Device
from nbbench._results.journal import Journal, RunRecord

if TYPE_CHECKING:
    from nbbench._benchmark.benchmark import Benchmark

JOURNAL_FOLDER = ".nbbench"


class JournalHooks(Hooks):
    """Appends each row of one revision to the journal, after its device's environment."""

    def __init__(self, name: str, definition: Definition, revision: Revision, details: Details) -> None:
        self.record = RunRecord(
            benchmark=name,
            revision=revision.id,
            started=datetime.now(UTC).isoformat(timespec="microseconds"),
            axes=definition.space.names,
            files={file.name: file.text for file in revision.program.files},
            python=revision.setup.text,
            flags=list(revision.program.flags),
        )
        self.journal = Journal(Path(definition.folder, JOURNAL_FOLDER), self.record)
        self.has_warned = False
        self._details = details
        self._described: set[int] = set()

    def row_finished(self, benchmark: "Benchmark", row: Mapping[str, Any]) -> None:
        """Append the row."""
        if row["device_id"] not in self._described:
            self._described.add(row["device_id"])
            device = next(each for each in self._details.devices if each.id == row["device_id"])
            self.journal.add_environment(
                asdict(device) | {"compiler": self._details.compiler, "nbbench": __version__}
            )
        self.journal.add_row(dict(row))


@dataclass
class Sweep:
    """The work of a `Run`. With `again`, it also measures the states that have rows."""

    benchmark: "Benchmark"
    definition: Definition
    job: Job
    ledger: Ledger
    details: Details
    journal: JournalHooks | None
    hooks: Sequence[Hooks]
    again: bool
    variants: list[str]
    _unnamed: deque[tuple[int, Device, StateResult]] = field(default_factory=deque)
    _delivery: threading.Lock = field(default_factory=threading.Lock)
    _used_names: set[str] = field(default_factory=set)
    _all_set_up: bool = True

    def __call__(self, run: Run) -> None:
        placement = self._placement(run)
        self.details.place(placement.devices, placement.reason)
        pending = {lane: self._missing(lane) for lane in placement.lanes}
        run.total = sum(map(len, pending.values()))
        self._call(run, "sweep_started", run.total)
        interrupted = False
        try:
            if run.total:
                placement.sweep(self.job, pending, lambda *found: self._deliver(run, *found), run.stop_flag)
        except Stopped:
            interrupted = True
            raise
        finally:
            self._record(run)
            self._call(run, "sweep_ended", interrupted)
            if self.journal and self.journal.journal.problem and not self.journal.has_warned:
                self.journal.has_warned = True
                run.warn(self.journal.journal.problem)
        if refusal := self.ledger.refusal():
            raise refusal
        self._warn_of_unused_axes(run)

    def _placement(self, run: Run) -> Placement:
        backend = chosen_backend(self.definition.options.backend)
        if self.definition.cluster is None:
            return place(pool.inventory(run.stop_flag), backend, self.definition.devices)
        module = importlib.import_module("nbbench._engine.cluster")
        cluster: Placement = module.Cluster(self.definition.cluster, backend, run.stop_flag)
        return cluster

    def _missing(self, device_id: int | None) -> list[int]:
        states = enumerate(self.job.states)
        return [index for index, state in states if self.again or not self.ledger.has(state, device_id)]

    def _deliver(self, run: Run, index: int, device: Device, result: StateResult) -> None:
        with self._delivery:
            self.details.add(self.job.states[index], device, result)
            self._used_names |= result.used_names
            run.done += 1
            self._unnamed.append((index, device, result))
            # A state that ended in its set-up takes the names of another's variants, and may wait for them.
            self.variants = self.variants if result.failure else list(result.variants)
            if self.variants:
                self._record(run)

    def _record(self, run: Run) -> None:
        while self._unnamed:
            index, device, result = self._unnamed.popleft()
            if result.failure:
                result.variants = dict.fromkeys(self.variants or [self.benchmark.name], result.failure)
            self._all_set_up &= all(each.status in ("ok", "wrong") for each in result.variants.values())
            is_spread = self.definition.cluster is not None
            for row in self.ledger.add(self.job.states[index], device, result, replaces_others=is_spread):
                self._call(run, "row_finished", dict(row))

    def _call(self, run: Run, event: str, argument: Any) -> None:
        for hooks in filter(None, [self.journal, *self.hooks]):
            try:
                getattr(hooks, event)(self.benchmark, argument)
            except Exception as error:
                run.warn(f"{type(hooks).__name__}.{event} failed: {type(error).__name__}: {error}")

    def _warn_of_unused_axes(self, run: Run) -> None:
        """Catch what reading the text cannot, such as a ``block`` axis beside ``kernel[grid, 256]``."""
        space = self.definition.space
        used = self._used_names | set(self.job.macro_axes) | self.job.setup.names_read
        for name in space.names if self._all_set_up and run.done >= len(self.job.states) else ():
            if not (name.startswith("_") or used & set(space.group(name))):
                run.warn(f"Nothing used the axis {name}, so every value timed the same code.")
