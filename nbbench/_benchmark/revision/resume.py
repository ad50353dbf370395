"""``--resume``: take states back from the journal, if they were measured as they would be now."""

from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from nbbench._benchmark.definition import Definition
from nbbench._engine.fingerprint import fingerprint
from nbbench._model.axes import StateKey, Values, state_key
from nbbench._model.columns import Row
from nbbench._model.device import Device
from nbbench._model.job import StateResult
from nbbench._model.options import flag
from nbbench._results.journal.record import RunRecord
from nbbench._results.journal.states import StateRecord, device_label
from nbbench._results.journal.values import Damaged
from nbbench._source.digests import input_digest
from nbbench._system.installation import version

# These change neither a time nor a check, or else make another revision.
_IRRELEVANT_OPTIONS = ("backend", "compiler", "hang_timeout", "no_journal", "no_previous", "resume")


def conditions_of(definition: Definition) -> dict[str, Any]:
    """Return all that shapes a row beside its revision, its state and its device."""
    options = {each.name: getattr(definition.options, each.name) for each in fields(definition.options)}
    return {
        "nbbench": version(),
        "-D": sorted(axis.name for axis in definition.space.axes if axis.is_macro),
        "-k": sorted(definition.kernels),
        "--tune": definition.tuning and definition.tuning.searched(definition.space),
        # A row that one objective drops early may win by another.
        "--objective": definition.tuning and definition.tuning.objective,
        **{
            flag(name): fingerprint(value, b"").digest if callable(value) else value
            for name, value in options.items()
            if name not in _IRRELEVANT_OPTIONS
        },
    }


def relative_to(folder: Path, digests: dict[str, str]) -> dict[str, str]:
    """Shorten the paths that lie in the notebook's folder, so that a copy of it looks at its own files."""
    return {path.removeprefix(f"{folder}/"): digest for path, digest in digests.items()}


class EarlierStates:
    """The latest result of each state in the `runs` of one revision, which come newest first."""

    def __init__(self, runs: Iterable[RunRecord], definition: Definition) -> None:
        conditions = conditions_of(definition)
        self._found: dict[tuple[StateKey, str], tuple[StateRecord, RunRecord]] = {}
        self.why_none = ""
        for run in runs:
            if obstacle := _obstacle(run, conditions, definition.folder):
                self.why_none = self.why_none or obstacle
            else:
                for record in reversed(run.states):
                    if len(keys := {run.state_key(row) for row in record.rows}) == 1:
                        self._found.setdefault((keys.pop(), record.device), (record, run))
        self.why_none = self.why_none or "the journal has no rows of this revision"
        if self._found:
            self.why_none = "the journal has no usable rows of these states on this device"

    @property
    def rows(self) -> list[Row]:
        """One row of each state that has not been taken, oldest first."""
        return [row for record, _ in reversed(self._found.values()) for row in record.rows[:1]]

    @property
    def has_any_to_take(self) -> bool:
        return any(_is_settled(record) for record, _ in self._found.values())

    def take(self, state: Values, device: Device) -> StateResult | None:
        """Return a state, once."""
        if not (found := self._found.pop((state_key(state), device_label(device)), None)):
            return None
        record, run = found
        if not _is_settled(record):
            return None
        try:
            result = replace(record.result(), files_read=run.files_read)
        except Damaged as damage:
            self.why_none = f"a line of the journal is damaged ({damage})"
            return None
        self.why_none = ""
        return result


def _is_settled(record: StateRecord) -> bool:
    """A state that failed, was skipped or was disturbed is worth measuring again."""
    return all(row["status"] in ("ok", "wrong") and not row.get("disturbed") for row in record.rows)


def _obstacle(run: RunRecord, conditions: dict[str, Any], folder: Path) -> str:
    if run.conditions.get("nbbench") != conditions["nbbench"]:
        return "the journal's rows were measured by another version of nbbench"
    if changed := [name for name in conditions if conditions[name] != run.conditions.get(name)]:
        return f"the journal's rows were measured with another {', '.join(changed)}"
    if path := changed_file(run.files_read, folder):
        return f"{path} has changed since the journal's rows were measured"
    return ""


def changed_file(files_read: dict[str, str], folder: Path) -> str:
    """Name a file that the user's Python has read, and that has changed since, if there is one."""
    for path, digest in files_read.items():
        if digest != input_digest(folder / path):
            return path
    return ""
