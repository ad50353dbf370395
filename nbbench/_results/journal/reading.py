"""Find a benchmark's runs, and list their rows."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from nbbench._model.errors import InputError, suggestion
from nbbench._model.text import shorten
from nbbench._results.frame import to_frame, union
from nbbench._results.journal.parsing import entry_of, parse_run
from nbbench._results.journal.record import FOLDER_NAME, RunRecord, benchmark_folder
from nbbench._results.journal.writing import unsaved_runs
from nbbench._system.installation import working_folder

# A file never changes its revision, and each run of a cell looks through all the earlier files.
_revisions: dict[Path, str] = {}


def read_runs(
    folder: Path, benchmark: str, wanted: Callable[[str], bool] = lambda revision: True
) -> Iterator[RunRecord]:
    """Yield the runs of `benchmark` whose revision is `wanted`, newest first. Each is read in its turn."""
    own_folder = benchmark_folder(folder, benchmark)
    names = {path.name for path in list(unsaved_runs) if path.parent == own_folder}
    with suppress(OSError):
        names.update(path.name for path in own_folder.glob("*.jsonl"))
    for name in sorted(names, reverse=True):
        path = own_folder / name
        if unsaved := unsaved_runs.get(path):
            if wanted(unsaved.revision):
                yield replace(unsaved, rows=list(unsaved.rows), states=list(unsaved.states))
            continue
        try:
            record = _read_run(path, wanted)
        except (OSError, InputError) as error:
            warnings.warn(f"Skipped {path}: {getattr(error, 'strerror', error)}", stacklevel=2)
        else:
            if record:
                yield record


def _read_run(path: Path, wanted: Callable[[str], bool]) -> RunRecord | None:
    """Read no more than the first line of a run that is not wanted."""
    if path in _revisions and not wanted(_revisions[path]):
        return None
    with path.open("rb") as file:
        first = file.readline()
        if isinstance(revision := entry_of(first).get("revision"), str):
            _revisions[path] = revision
            if not wanted(revision):
                return None
        record = parse_run((first + file.read()).splitlines(), path.name)
    return record if record and wanted(record.revision) else None


def history(name: str) -> pd.DataFrame:
    """Return the rows of all runs of a benchmark, from the journal in the working folder.

    It needs no cell to have run, and measures nothing.

    Parameters
    ----------
    name : str
        The benchmark's name.

    Returns
    -------
    pandas.DataFrame
        The columns of ``Benchmark.history``, with the oldest run first.

    Raises
    ------
    InputError
        If the journal has no such benchmark. The message lists those that it has.
    """
    if not isinstance(name, str):
        raise InputError(f"history needs a benchmark's name as text, but got {shorten(repr(name))}.")
    folder = working_folder() / FOLDER_NAME
    if runs := list(read_runs(folder, name)):
        return history_frame(runs)
    known = _benchmark_names(folder)
    raise InputError(
        f"{folder} has no run of {name} (it has: {', '.join(known) or 'none'}).{suggestion(name, known)}"
    )


def _benchmark_names(folder: Path) -> list[str]:
    names = set()
    for own_folder in folder.glob("*/"):
        with suppress(OSError, ValueError), max(own_folder.glob("*.jsonl")).open("rb") as file:
            names.add(entry_of(file.readline()).get("benchmark"))
    return sorted(name for name in names if isinstance(name, str))


def history_frame(runs: Iterable[RunRecord]) -> pd.DataFrame:
    """Return the rows of all `runs`, oldest first, with the column ``run_started``."""
    ordered = sorted(runs, key=lambda run: run.started)
    df = to_frame([row for run in ordered for row in run.rows], union(run.axes for run in ordered))
    df["run_started"] = pd.Series([run.started for run in ordered for _ in run.rows], dtype=str)
    return df
