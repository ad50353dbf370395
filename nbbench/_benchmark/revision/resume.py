"""``--resume``: what the journal keeps of a state beside its rows, and taking states back from there."""

import base64
import contextlib
import math
from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from nbbench._benchmark.definition import Definition
from nbbench._engine.fingerprint import fingerprint
from nbbench._model.agreement import OutputDigest, StateDigest
from nbbench._model.axes import Values, stored
from nbbench._model.job import StateResult, VariantResult
from nbbench._model.judgement import Finding
from nbbench._model.options import flag
from nbbench._model.recipe import recipe_from_json
from nbbench._model.schema import COLUMN_TYPES, SUMMARY_PREFIX, Device, Row, device_key
from nbbench._model.sizes import Workload
from nbbench._model.trace import Resources
from nbbench._results.journal.record import RunRecord, StateRecord
from nbbench._source.digests import input_digest
from nbbench._system.installation import version

# These change neither a time nor a check, or else make another revision.
_IRRELEVANT_OPTIONS = ("backend", "compiler", "hang_timeout", "no_journal", "no_previous", "resume")
_NOT_FIGURES = ("status", "message", "check", "check_error")
# The fields of a `StateResult` that JSON can hold.
_AS_THEY_ARE = ("baseline", "defaults", "notes", "settings", "compiler", "compiler_note")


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


def state_line(state: Values, device: Device, result: StateResult) -> dict[str, Any]:
    """Return what the journal needs, beside the rows, to bring `result` back."""
    return {
        "identity": _identity(state, device),
        "variants": {
            name: {
                "finding": list(each.finding),
                "messages": each.messages,
                "kernels": each.kernels,
                "resources": list(map(_storable, each.resources)),
                "digest": each.digest and _encoded(each.digest),
                "recipe": each.recipe,
                "final": each.final,
            }
            for name, each in result.variants.items()
        },
        "used_names": sorted(result.used_names.intersection(state)),
        "baseline_launch": result.baseline_launch,
        "baseline_inputs": result.baseline_inputs,
        "workload": result.workload and list(result.workload),
        **{name: getattr(result, name) for name in _AS_THEY_ARE},
    }


class EarlierStates:
    """The latest result of each state in the `runs` of one revision, which come newest first."""

    def __init__(self, runs: Iterable[RunRecord], definition: Definition) -> None:
        conditions = conditions_of(definition)
        self._found: dict[str, tuple[StateRecord, RunRecord]] = {}
        self.why_none = ""
        for run in runs:
            if obstacle := _obstacle(run, conditions, definition.folder):
                self.why_none = self.why_none or obstacle
            else:
                for record in reversed(run.states):
                    self._found.setdefault(str(record.line.get("identity")), (record, run))
        self.why_none = self.why_none or "the journal has no rows of this revision"
        if self._found:
            self.why_none = "the journal has no usable rows of these states on this device"

    @property
    def rows(self) -> list[Row]:
        """One row of each state that has not been taken, oldest first."""
        return [row for record, _ in reversed(self._found.values()) for row in record.rows[:1]]

    def take(self, state: Values, device: Device) -> StateResult | None:
        """Return a state, once. One that failed, was skipped or was disturbed is worth measuring again."""
        if _identity(state, device) not in self._found:
            return None
        record, run = self._found.pop(_identity(state, device))
        # A damaged line may lack anything.
        with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):
            if all(row["status"] in ("ok", "wrong") for row in record.rows):
                result = replace(_result(record, state), files_read=run.files_read)
                if not any(each.figures.get("disturbed") for each in result.variants.values()):
                    self.why_none = ""
                    return result
        return None


def _obstacle(run: RunRecord, conditions: dict[str, Any], folder: Path) -> str:
    """Say why none of a run's rows can be taken, if so."""
    if not run.conditions:
        return "the journal does not say which options its rows were measured with"
    if changed := [name for name in conditions if conditions[name] != run.conditions.get(name)]:
        return f"the journal's rows were measured with another {', '.join(changed)}"
    if path := changed_file(run, folder):
        return f"{path} has changed since the journal's rows were measured"
    return ""


def changed_file(run: RunRecord, folder: Path) -> str:
    """Name a file that the run's Python read, and that has changed since, if there is one."""
    for path, digest in run.files_read.items():
        if digest != input_digest(folder / path):
            return path
    return ""


def _identity(state: Values, device: Device) -> str:
    """Spell the values out, since 1, 1.0 and true are equal in Python, but not as macros."""
    values = ", ".join(f"{name}={stored(state[name])!r}" for name in sorted(state))
    return f"{values} on {' '.join(device_key(device))}, {device.name}, driver {device.driver}"


def _result(record: StateRecord, state: Values) -> StateResult:
    line = record.line
    variants = {row["variant"]: _variant(row, line["variants"][row["variant"]], state) for row in record.rows}
    if list(variants) != list(line["variants"]):
        raise ValueError("A row is missing.")
    workload = line["workload"] and Workload(*line["workload"])
    result = StateResult(variants, workload=workload, **{name: line[name] for name in _AS_THEY_ARE})
    result.baseline_launch = str(line.get("baseline_launch", ""))
    result.baseline_inputs = str(line.get("baseline_inputs", ""))
    # Where the journal does not say, no axis is called unused.
    return replace(result, used_names=set(line.get("used_names", state)))


def _variant(row: Row, extras: dict[str, Any], state: Values) -> VariantResult:
    if any(row[name] != stored(value) for name, value in state.items()):
        raise ValueError("The row is another state's.")
    figures = {
        name: value
        for name, value in row.items()
        if (name in COLUMN_TYPES or name.startswith(SUMMARY_PREFIX)) and name not in (*_NOT_FIGURES, *state)
    }
    digest = extras["digest"] and _decoded(extras["digest"])
    finding = Finding(*extras["finding"])
    recipe = recipe_from_json(extras["recipe"]) if extras.get("recipe") else None
    result = VariantResult(row["status"], extras["messages"], finding, digest, figures, recipe=recipe)
    resources = list(map(_resources, extras.get("resources", ())))
    return replace(result, kernels=extras["kernels"], resources=resources, final=extras.get("final", ""))


def _storable(resources: Resources) -> list[Any]:
    """JSON has no NaN."""
    return [None if isinstance(each, float) and math.isnan(each) else each for each in resources]


def _resources(stored_fields: list[Any]) -> Resources:
    raw = Resources._make(math.nan if each is None else each for each in stored_fields)
    return raw._replace(grid=tuple(raw.grid), block=tuple(raw.block))


def _encoded(digest: StateDigest) -> dict[str, Any]:
    """Without it, a resumed state could not be compared with its neighbours, and so never be ``differs``."""

    def output(each: OutputDigest) -> list[Any]:
        sketch = None if each.sketch is None else base64.b64encode(each.sketch.astype("<f8")).decode()
        return [each.length, list(each.parts), sketch, each.rtol]

    outputs = {name: output(each) for name, each in digest.outputs.items()}
    return vars(digest) | {"outputs": outputs}


def _decoded(digest: dict[str, Any]) -> StateDigest:
    def output(length: int, parts: list[int | None], text: str | None, rtol: float) -> OutputDigest:
        sketch = None if text is None else np.frombuffer(base64.b64decode(text), "<f8").reshape(3, -1)
        return OutputDigest(length, tuple(parts), sketch, rtol)

    outputs = {name: output(*each) for name, each in digest["outputs"].items()}
    arrays = digest.get("input_arrays", digest["inputs"])
    return StateDigest(digest["inputs"], digest["launch_shapes"], outputs, arrays)
