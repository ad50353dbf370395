"""The revision that an edit is judged against, as the journal has it."""

import difflib
import itertools
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from nbbench._benchmark.definition import Definition
from nbbench._benchmark.revision.resume import changed_file
from nbbench._model.axes import Values, state_key
from nbbench._model.columns import Row
from nbbench._model.job import VariantResult
from nbbench._model.program import CELL
from nbbench._model.recipe import Recipe, previous_names
from nbbench._model.standing import FAILED_STATUSES
from nbbench._model.text import counted
from nbbench._results.edits import Side
from nbbench._results.frame import to_frame
from nbbench._results.journal.reading import read_runs
from nbbench._results.journal.record import RunRecord
from nbbench._results.verdicts import outcomes_of

# With the tables, a report must fit into a comment on GitHub.
_MOST_DIFF_CHARACTERS = 16_000
_MOST_RUNS = 8


class PreviousRevision:
    """Earlier `runs` of one revision, newest first, as the `current` run sees them."""

    def __init__(self, runs: Sequence[RunRecord], current: RunRecord, definition: Definition) -> None:
        run = runs[0]
        self.revision = run.revision
        self.is_same_revision = run.revision == current.revision
        self._run, self._current = run, current
        self._chosen_kernels = definition.kernels
        self._recipes: dict[int, Recipe] = {}
        for each in runs:
            self._recipes |= _recipes(
                each, python_has_changed=bool(changed_file(each.files_read, definition.folder))
            )
        # The recipes go by their rows' ids, so those rows must live on.
        self._runs = runs
        # By state, then by device, then by variant. A state that was measured twice counts as it was last.
        self._rows: dict[str, dict[tuple[Any, ...], dict[str, Row]]] = {}
        for row in (row for each in reversed(runs) for row in each.rows):
            state = run.state_key(row)
            device = row.get("backend"), row.get("device"), row.get("device_id")
            self._rows.setdefault(state, {}).setdefault(device, {})[row.get("variant", "")] = row

    @property
    def noun(self) -> str:
        """What to call it, after "the previous"."""
        return "run" if self.is_same_revision else "revision"

    @cached_property
    def frame(self) -> pd.DataFrame:
        return to_frame(self._latest_rows, self._run.axes)

    @cached_property
    def diff(self) -> str:
        """A unified diff of the source, its headers, the Python part and the compiler's flags."""
        old, new = _texts(self._run), _texts(self._current)
        lines: list[str] = []
        # A journal whose first line is damaged has lost its source.
        for name in dict.fromkeys([*new, *old] if self._run.files else []):
            before, after = (texts.get(name, "").strip().splitlines() for texts in (old, new))
            hunks = list(difflib.unified_diff(before, after, n=2, lineterm=""))[2:]
            lines += (f"@@ {name} @@" if line.startswith("@@") else line for line in hunks)
        lengths = itertools.accumulate(len(line) + 1 for line in lines)
        kept = sum(length <= _MOST_DIFF_CHARACTERS for length in lengths)
        if more := len(lines) - kept:
            lines[kept:] = [f"@@ and {counted(more, 'more line')} @@"]
        return "\n".join(lines)

    def recipes_for(self, states: Sequence[Values]) -> dict[tuple[int, str], Mapping[str, Recipe | None]]:
        """Return what `Job.previous` holds."""
        return {
            (index, model): {name: self._recipes.get(id(row)) for name, row in rows.items()}
            for index, state in enumerate(states)
            for (_, model, _), rows in self._rows.get(state_key(state), {}).items()
        }

    def counterparts(self, entries: Sequence[tuple[Values, Row, VariantResult]]) -> list[Side | None]:
        """Return the previous side of each entry. Those of one state and device must follow each other."""
        found: list[Side | None] = []
        for _, group in itertools.groupby(entries, lambda entry: (id(entry[0]), entry[1]["device_id"])):
            states, rows, results = zip(*group, strict=True)
            earlier = self._rows_like(states[0], rows[0])
            variants = {row["variant"]: bool(each.kernels) for row, each in zip(rows, results, strict=True)}
            names = previous_names(earlier, variants, self._chosen_kernels)
            found += (self._sides[id(earlier[names[name]])] if name in names else None for name in variants)
        return found

    @cached_property
    def _latest_rows(self) -> list[Row]:
        return [row for devices in self._rows.values() for rows in devices.values() for row in rows.values()]

    @cached_property
    def _sides(self) -> dict[int, Side]:
        pairs = zip(self._latest_rows, outcomes_of(self.frame), strict=True)
        return {id(row): Side(row, outcome, self._recipes.get(id(row))) for row, outcome in pairs}

    def _rows_like(self, state: Values, row: Row) -> dict[str, Row]:
        """Prefer the row's own card to another of its model."""
        by_device, model = self._rows.get(state_key(state), {}), (row["backend"], row["device"])
        of_model = (rows for device, rows in by_device.items() if device[:2] == model)
        return by_device.get((*model, row["device_id"])) or next(of_model, {})


def find_previous(current: RunRecord, definition: Definition) -> PreviousRevision | None:
    """Return the latest other revision that worked, or else the earlier runs of the `current` one."""
    folder, name, revision = definition.journal_folder, current.benchmark, current.revision
    others = read_runs(folder, name, lambda each: each != revision)
    own = (run for run in read_runs(folder, name, revision.__eq__) if run.started != current.started)
    candidates = filter(_has_worked, itertools.chain(others, own))
    if (latest := next(candidates, None)) is None:
        return None
    runs = [latest]
    # Its last run may have had fewer states, or with -k fewer kernels.
    while len(runs) < _MOST_RUNS and _lacks_rows(runs, current, definition):
        run = next(candidates, None)
        if run is None or (run.revision, run.axes) != (latest.revision, latest.axes):
            break
        runs.append(run)
    return PreviousRevision(runs, current, definition)


def _lacks_rows(runs: Sequence[RunRecord], current: RunRecord, definition: Definition) -> bool:
    if all(run.conditions.get("-k") != current.conditions.get("-k") for run in runs):
        return True
    known = {run.state_key(row) for run in runs for row in run.rows}
    return any(state_key(state) not in known for state in definition.space.states())


def _has_worked(run: RunRecord) -> bool:
    """A library baseline that runs does not make up for kernels that all fail."""
    right = [row for row in run.rows if row["status"] == "ok"]
    has_kernels = any("__global__" in text for text in run.files.values())
    if has_kernels and run.states and any(row["status"] in FAILED_STATUSES for row in run.rows):
        return any(
            row["status"] == "ok" and each.has_kernels(row) for each in run.states for row in each.rows
        )
    return bool(right)


def _recipes(run: RunRecord, python_has_changed: bool) -> dict[int, Recipe]:
    """Return the recipes of the right rows, by each row's `id`."""
    found = {}
    for state in run.states:
        for row in state.rows:
            if row["status"] == "ok" and (recipe := state.recipe(row)):
                found[id(row)] = recipe._replace(python="") if python_has_changed else recipe
    return found


def _texts(run: RunRecord) -> dict[str, str]:
    files = {"CUDA" if name == CELL else name: text for name, text in run.files.items()}
    return files | {"Python": run.python, "flags": "\n".join(run.flags)}
