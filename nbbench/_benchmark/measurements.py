"""All that has been measured of one revision: rows, samples, details, and their journal."""

import itertools
import threading
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbbench._benchmark import axis_use, problems
from nbbench._benchmark.consensus import Consensus
from nbbench._benchmark.definition import Definition, Revision
from nbbench._benchmark.details import Details
from nbbench._benchmark.printed import Printed
from nbbench._benchmark.revision.previous import PreviousRevision, find_previous
from nbbench._benchmark.revision.resume import EarlierStates, changed_file, conditions_of, relative_to
from nbbench._benchmark.variant_names import VariantNames
from nbbench._model.arithmetic import peak_rates
from nbbench._model.axes import StateKey, Values, state_key, stored, stored_values
from nbbench._model.columns import COLUMNS, LEADING_COLUMNS, Row
from nbbench._model.ctype import CType
from nbbench._model.device import Device, DeviceKey, device_key
from nbbench._model.errors import CompileError, NbbenchError
from nbbench._model.fuzzing import Findings
from nbbench._model.job import StateResult, VariantResult
from nbbench._model.judgement import Judgement
from nbbench._model.notes import Note
from nbbench._model.sizes import Workload, declared_sizes, measured_sizes, size_axes
from nbbench._model.space import Space
from nbbench._model.text import counted, storable
from nbbench._results.edits import Change, Side, change_between
from nbbench._results.frame import ARITHMETIC, ARITHMETIC_UTIL, PROBLEM, to_frame
from nbbench._results.journal.reading import read_runs
from nbbench._results.journal.record import RunRecord
from nbbench._results.journal.states import StateRecord
from nbbench._results.journal.writing import Journal
from nbbench._results.verdicts import outcomes_of
from nbbench._system.installation import version

_EMPTY_ROW = {name: column.missing for name, column in COLUMNS.items() if name not in LEADING_COLUMNS}


class Entry(NamedTuple):
    row: Row
    state: Values
    result: VariantResult
    device: Device
    outcome: StateResult


class Measurements:
    """One sweep at a time adds to it, while any thread may read it."""

    def __init__(self, benchmark: str, definition: Definition, revision: Revision) -> None:
        self.name = benchmark
        self.revision = revision
        self.space = definition.space
        self.details = Details(revision)
        self.printed = Printed()
        # This rises whenever the rows change.
        self.version = 0
        self.variants = VariantNames(definition.evident_variants(revision), revision.setup.facts.baseline)
        self.journal = None if definition.options.no_journal else _journal(benchmark, definition, revision)
        self.tuning = definition.tuning
        # How many states the latest search had still to try.
        self.untried = 0
        # What the latest fuzzing of this revision has found.
        self.fuzzed: Findings | None = None
        self._definition = definition
        self._has_tried_to_resume = False
        self._resumed: set[StateKey] = set()
        self._labels = {"benchmark": benchmark, "revision": revision.id}
        # A cluster measures each state once, on any one of its devices.
        self._is_spread = definition.cluster is not None
        self._lock = threading.Lock()
        self._entries: dict[StateKey, dict[DeviceKey, list[Entry]]] = {}
        self._expired: set[tuple[StateKey, DeviceKey]] = set()
        self._files_read: dict[str, str] = {}
        self._workloads: dict[StateKey, tuple[Values, Workload]] = {}

    @cached_property
    def previous(self) -> PreviousRevision | None:
        """What the rows are compared with. It stays the same, whatever the journal gains meanwhile."""
        if not self.journal or self.tuning:  # Two searches try different states.
            return None
        return find_previous(self.journal.record, self._definition)

    @cached_property
    def earlier_states(self) -> EarlierStates:
        """What ``--resume`` can take."""
        runs = read_runs(self._definition.journal_folder, self.name, self.revision.id.__eq__)
        return EarlierStates(runs, self._definition)

    def changes(self, entries: Sequence[Entry], frame: pd.DataFrame) -> list[Change]:
        """Compare each of `entries`, of which `frame` is made, with the previous revision."""
        sides = [
            Side(entry.row, outcome, entry.result.recipe)
            for entry, outcome in zip(entries, outcomes_of(frame), strict=True)
        ]
        earlier: list[Side | None] = [None] * len(entries)
        if self.previous:
            earlier = self.previous.counterparts([(each.state, each.row, each.result) for each in entries])
        pairings = [entry.result.pairing for entry in entries]
        return list(map(change_between, earlier, sides, pairings))

    def have_read_changed_file(self) -> bool:
        """Tell whether a file that the rows' Python read has changed since. A cluster has its own files."""
        return not self._is_spread and bool(changed_file(self._files_read, self._definition.folder))

    def were_taken_on(self, devices: Sequence[Device]) -> bool:
        """Tell whether the rows so far can stand beside new ones from `devices`."""
        if self._is_spread:
            return all(earlier.backend == devices[0].backend for earlier in self.details.devices)
        return all(earlier in devices for earlier in self.details.devices)

    def begin_sweep(self, revision: Revision, devices: Sequence[Device], reason: str) -> None:
        """Note where a sweep runs and why. Its `revision` has the same id, but may serve more axis values."""
        self.revision = revision
        self.details.place(devices, reason)

    def add(self, state: Values, device: Device, outcome: StateResult) -> list[Row]:
        key = state_key(state)
        entries = [
            Entry(
                self._row(state, device, name, result, name == outcome.baseline),
                state,
                result,
                device,
                outcome,
            )
            for name, result in outcome.variants.items()
        ]
        self.details.add(device, outcome)
        self.printed.add(state, outcome.output)
        with self._lock:
            others = {} if self._is_spread else self._entries.get(key, {})
            self._entries[key] = others | {device_key(device): entries}
            self._expired.discard((key, device_key(device)))
            self._resumed.discard(key)
            self.version += 1
            self._files_read = outcome.files_read | self._files_read
            if outcome.workload:
                self._workloads[key] = state, outcome.workload
        if self.journal:
            software = {"compiler": self.details.compiler, "nbbench": version(), "settings": outcome.settings}
            self.journal.add_environment(vars(device) | software)
            self.journal.add_files_read(relative_to(self._definition.folder, outcome.files_read))
            self.journal.add_state(StateRecord.of([entry.row for entry in entries], device, outcome))
        return [entry.row for entry in entries]

    def resume(self, states: Sequence[Values], devices: Sequence[Device]) -> None:
        """Take those of `states` that were never measured here from the journal's earlier runs."""
        self._has_tried_to_resume = True
        for state, device in itertools.product(states, devices):
            present = self._entries.get(state_key(state), {})
            is_measured = bool(present) if self._is_spread else device_key(device) in present
            if not is_measured and (earlier := self.earlier_states.take(state, device)):
                self.variants.learn(list(earlier.variants), earlier.baseline)
                self.add(state, device, earlier)
                self._resumed.add(state_key(state))
        if self._resumed:
            self.compare_states()

    @property
    def notes(self) -> list[Note]:
        """What ``--resume`` has done, and then the notes of `details`."""
        if self._resumed:
            taken = counted(len(self._resumed), "state")
            text = f"--resume took {taken} from the journal, which keeps no samples and no printed output."
            return [Note("resumed", text), *self.details.notes]
        if self._has_tried_to_resume and (reason := self.earlier_states.why_none):
            return [Note("not-resumed", f"--resume took nothing, since {reason}."), *self.details.notes]
        return self.details.notes

    @property
    def note_texts(self) -> list[str]:
        return [note.text for note in self.notes]

    def compare_states(self) -> None:
        """Mark the rows whose outputs differ from most others on the same inputs, and clear stale marks."""
        entries = self.entries()
        consensus = Consensus(
            entries, self.space.groups, self.tuning_axes(), self.task_axes(), self._searched()
        )
        self.details.undecided_axes = consensus.undecided
        for number, (row, _, result, *_) in enumerate(entries):
            columns = _check_columns(
                result, result.judgement.with_worst_of(consensus.judgements.get(number, Judgement()))
            )
            if not columns.items() <= row.items():
                row.update(columns)
                self.version += 1
                if self.journal:
                    self.journal.correct_row(row)

    def expire(self, states: Sequence[Values]) -> None:
        """Have `states` count as missing. Their rows stay until they are measured again."""
        with self._lock:
            for key in map(state_key, states):
                self._expired.update((key, device) for device in self._entries.get(key, ()))

    def has(self, state: Values, device: Device | None) -> bool:
        """Tell whether a state needs no measuring on a device, or with `None` on at least one."""
        key = state_key(state)
        return any(
            (key, own) not in self._expired
            and not any(each.result.figures.get("disturbed") for each in entries)
            for own, entries in self._entries.get(key, {}).items()
            if device is None or own == device_key(device)
        )

    def has_run(self, state: Values) -> bool:
        """Tell whether a state has rows that did not come from the journal."""
        return state_key(state) in self._entries and state_key(state) not in self._resumed

    def count_missing(self, states: Sequence[Values]) -> int:
        """Count the states that a sweep on the same devices would measure."""
        devices = [None] if self._is_spread or not self.details.devices else self.details.devices
        return sum(not all(self.has(state, device) for device in devices) for state in states)

    def entries(self, states: Sequence[Values] | None = None) -> list[Entry]:
        """List the entries of `states` in their order, or all entries in sweep order."""
        with self._lock:
            by_state = self._entries.copy()
        chosen = (
            by_state.values() if states is None else (by_state.get(state_key(each), {}) for each in states)
        )
        groups = [[entry for on_device in each.values() for entry in on_device] for each in chosen]
        if states is None:
            order = self._sweep_order()
            groups.sort(key=lambda own: order(own[0].row))
        found = []
        for own in groups:
            found += sorted(own, key=lambda entry: entry.row["device_id"])
        return found

    def tried(self) -> list[list[Entry]]:
        """List each state's entries, in the order in which the states were first measured."""
        with self._lock:
            by_state = list(self._entries.values())
        return [[entry for own in by_device.values() for entry in own] for by_device in by_state]

    def states_of(self, space: Space) -> Sequence[Values]:
        """List the states that should have rows. In a search, those are the ones that it has tried."""
        if not self.tuning:
            return space.states()
        wanted = {axis.name: set(map(stored, axis.values)) for axis in space.axes}
        states = {state_key(entry.state): entry.state for entry in self.entries()}.values()
        return [own for own in states if all(stored(value) in wanted[name] for name, value in own.items())]

    def frame(self, states: Sequence[Values] | None = None) -> pd.DataFrame:
        return to_frame([entry.row for entry in self.entries(states)], self.space.names)

    def frame_of(self, entries: Sequence[Entry]) -> pd.DataFrame:
        """Return the frame to judge and to draw, which may have the column `PROBLEM`."""
        frame = to_frame([entry.row for entry in entries], self.space.names)
        numbers = problems.problem_numbers(entries)
        return frame.assign(**{PROBLEM: numbers}) if any(numbers) else frame

    def table_of(self, entries: Sequence[Entry], frame: pd.DataFrame) -> pd.DataFrame:
        """Add to the `frame` of `entries` what only a table shows."""
        kinds = [each.result.arithmetic for each in entries]
        if not any(kinds):
            return frame
        peaks = [peak_rates(each.device).get(each.result.arithmetic, np.nan) for each in entries]
        return frame.assign(**{ARITHMETIC: kinds, ARITHMETIC_UTIL: frame["flops_per_s"] / peaks})

    def samples(self) -> pd.DataFrame:
        entries = self.entries()
        counts = [len(entry.result.samples) for entry in entries]
        frame = self.frame_of(entries)
        keys = frame[["benchmark", "variant", *self.space.names, "device_id"]]
        return (
            keys.loc[keys.index.repeat(counts)]
            .reset_index(drop=True)
            .assign(
                sample=np.concatenate([np.arange(count) for count in [0, *counts]]),
                event_time_s=np.concatenate([[], *(entry.result.samples for entry in entries)]),
            )
        )

    def known_sizes(self) -> dict[str, bool]:
        """Tell whether each axis is a size, or changes the problem otherwise, as far as is known so far."""
        first_values = {axis.name: axis.values[0] for axis in self.space.axes}
        with self._lock:
            workloads = list(self._workloads.values())
        declared = declared_sizes(first_values, self.revision.program.kernels)
        known = measured_sizes(self.space, declared, self.tuning_axes(), workloads)
        entries, tuned = (
            list(itertools.chain.from_iterable(self.tried())),
            {*self.tuning_axes(), *self._searched()},
        )
        for group in self.space.groups if problems.has_several_problems(entries) else ():
            is_settled = any(known.get(name) or isinstance(first_values[name], CType) for name in group)
            if not is_settled and problems.changes_problem(entries, group, not tuned.isdisjoint(group)):
                known |= dict.fromkeys(group, True)
        return known

    def in_mixed_searches(self, entries: Sequence[Entry]) -> list[bool]:
        """Tell for each of `entries` whether its search has no winner, since it holds several problems."""
        return (
            problems.in_mixed_searches(entries, self._searched()) if self.tuning else [False] * len(entries)
        )

    def task_axes(self) -> list[str]:
        """Name the axes across which no winner is picked: those not tuned, or else the sizes and types."""
        if self.tuning:
            return self.tuning.fixed(self.space)
        axes = {axis.name: axis.values for axis in self.space.axes}
        types = [name for name, values in axes.items() if isinstance(values[0], CType)]
        return [*size_axes(axes, self.known_sizes()), *types]

    def tuning_axes(self) -> set[str]:
        """Name the axes that should change how a result is computed, but not the result."""
        names = {"block", "grid", "shared", *(axis.name for axis in self.space.axes if axis.is_macro)}
        for kernel in self.revision.program.kernels:
            names.update(each.name for each in kernel.template_parameters or () if not each.is_type)
        return names

    def idle_axes(self) -> dict[str, str]:
        """Return a warning for each axis whose values have not reached the code."""
        entries, program = self.entries(), self.revision.program
        recipes = [(entry.row, entry.result.recipe) for entry in entries]
        idle = axis_use.axes_without_effect(self.space, recipes)
        idle |= axis_use.axes_that_launches_override(self.space, program, recipes)
        have_run = {entry.row["variant"] for entry in entries if entry.row["status"] in ("ok", "wrong")}
        # A variant that has never run might be the one to use an axis.
        if entries and all(entry.row["variant"] in have_run for entry in entries):
            used_names = {name for entry in entries for name in entry.outcome.used_names}
            idle |= axis_use.unused_axes(self.space, self.revision.setup, used_names)
        return idle | axis_use.axes_that_the_source_ignores(self.space, program)

    def refusal(self) -> NbbenchError | None:
        """Return the first error, if no state has compiled and bound."""
        with self._lock:
            groups = [group for by_device in self._entries.values() for group in by_device.values()]
        results = [entry.result for group in groups for entry in group]
        refusals = [result.refusal for result in results if result.refusal]
        ran = [result for result in results if not result.refusal and result.status != "skipped"]
        # A library baseline that runs does not make up for source that never compiles.
        only_libraries = all(result.status == "ok" and not result.kernels for result in ran)
        if refusals and (not ran or (only_libraries and isinstance(refusals[0], CompileError))):
            return type(refusals[0])(storable(str(refusals[0])))
        return None

    def _searched(self) -> list[str]:
        return self.tuning.searched(self.space) if self.tuning else []

    def _row(
        self, state: Values, device: Device, variant: str, result: VariantResult, is_baseline: bool
    ) -> Row:
        row: Row = {"benchmark": self.name, "variant": variant, **stored_values(state)}
        row |= _EMPTY_ROW | {column: _rounded(value) for column, value in result.figures.items()}
        row |= {"status": result.status, **_check_columns(result, result.judgement)}
        if result.judgement.error is not None:
            row["check_error"] = _rounded(result.judgement.error)
        row |= {"device": device.name, "device_id": device.id, "backend": device.backend}
        return row | self._labels | {"baseline": is_baseline}

    def _sweep_order(self) -> Callable[[Row], Any]:
        """Order states by the declared values. Later values slot in where those ascend, and else follow."""
        rankings = []
        for group in self.space.groups:
            steps = [tuple(map(stored, step)) for step in self.space.steps(group)]
            ascends = self.space.axis(group[0]).is_numeric and steps == sorted(steps)
            ranks = {} if ascends else {step: rank for rank, step in enumerate(steps)}
            rankings.append((group, ranks))

        def order(row: Row) -> Any:
            places = []
            for group, ranks in rankings:
                step = tuple(row[name] for name in group)
                places.append((ranks.get(step, len(ranks)), step))
            return places

        return order


def _journal(benchmark: str, definition: Definition, revision: Revision) -> Journal:
    record = RunRecord(
        benchmark=benchmark,
        revision=revision.id,
        started=datetime.now(UTC).isoformat(timespec="microseconds"),
        axes=definition.space.names,
        files={file.name: file.text for file in revision.program.files},
        python=revision.setup.text,
        flags=list(revision.program.flags),
        conditions=conditions_of(definition),
    )
    return Journal(definition.journal_folder, record)


def _check_columns(result: VariantResult, judgement: Judgement) -> Row:
    message = " ".join(filter(None, [judgement.message, result.message]))
    return {"message": storable(message), "check": judgement.check}


def _rounded(value: Any) -> Any:
    """Nine digits hold all that was measured, and survive every CSV reader and spreadsheet."""
    return float(f"{value:.9g}") if isinstance(value, float) else value
