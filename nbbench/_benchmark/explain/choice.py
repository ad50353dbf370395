"""Choose a state, gather its evidence, and put the explanation together."""

import linecache
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nbbench._backends.discovery import DEFAULT_ARCH
from nbbench._benchmark.controller import Controller
from nbbench._benchmark.explain.evidence import Inquiry
from nbbench._benchmark.measurements import Entry, Measurements
from nbbench._explaining.diagnosis import Diagnosis, Evidence
from nbbench._model.errors import InputError, suggestion
from nbbench._model.program import Program, SourceFile
from nbbench._model.sizes import size_axes
from nbbench._model.standing import FAILED_STATUSES
from nbbench._report.explanation.explanation import Explanation
from nbbench._report.rows import state_label
from nbbench._results.ranking import BY_TIME


def candidates(measurements: Measurements, variant: str | None, axes: Mapping[str, Any]) -> list[Entry]:
    """List the entries that `variant` and `axes` allow. Without axes, those of any `run` count."""
    states = measurements.states_of(measurements.space.with_values(axes)) if axes else None
    entries = measurements.entries(states)
    names = list(dict.fromkeys(entry.row["variant"] for entry in measurements.entries()))
    if variant is not None and names and variant not in names:
        raise InputError(
            f"There is no variant {variant} (variants: {', '.join(names)}).{suggestion(str(variant), names)}"
        )
    return [entry for entry in entries if variant in (None, entry.row["variant"])]


def of_best_state(measurements: Measurements, entries: Sequence[Entry]) -> list[Entry]:
    """Keep the entries of the largest size, at the best values of the other axes."""
    measured = [entry for entry in entries if entry.row["status"] != "skipped"]
    if not measured:
        raise InputError("There is nothing to show: that state is skipped, or --where excludes it.")
    best = _best(measurements, measured)
    return [entry for entry in measured if (entry.state, entry.device) == (best.state, best.device)]


def explain_best(controller: Controller, entries: Sequence[Entry]) -> Explanation:
    chosen = of_best_state(controller.measurements, entries)
    failed_here = {entry.row["variant"] for entry in chosen if entry.row["status"] in FAILED_STATUSES}
    failures = {entry.row["variant"]: entry for entry in entries if entry.row["status"] in FAILED_STATUSES}
    notes = [
        f"{name} failed at {state_label(entry.state)}. To see why, give explain those values."
        for name, entry in failures.items()
        if name not in failed_here
    ]
    return explain_entries(controller, chosen, notes)


def explain_entries(
    controller: Controller, entries: Sequence[Entry], notes: Sequence[str] = ()
) -> Explanation:
    state, device = entries[0].state, entries[0].device
    arch = device.arch or controller.definition.options.arch or DEFAULT_ARCH
    inquiry, revision = Inquiry(controller, entries), controller.measurements.revision
    # A Triton kernel's lines are in the Python part, or in other Python code.
    python_files = [revision.setup.python_part, *_python_files(inquiry.evidence.values(), revision.program)]
    files = (*revision.program.files, *filter(None, python_files))
    diagnoses = [
        Diagnosis(
            row=entry.row,
            launches=entry.result.resources,
            is_one_kernel=bool(entry.result.recipe and entry.result.recipe.is_kernel),
            evidence=inquiry.evidence[entry.row["variant"]],
            program=replace(revision.program, files=files),
            device=device,
            arch=arch,
        )
        for entry in entries
    ]
    title = " at ".join(filter(None, [controller.name, state_label(state)]))
    return Explanation(title, diagnoses, [*notes, *inquiry.notes], inquiry.report)


def _python_files(evidence: Iterable[Evidence], program: Program) -> Iterator[SourceFile]:
    """Read the profiled Python files, of which a notebook's cells exist only in `linecache`."""
    paths = {path for each in evidence for kernel in each.counters or () for path in kernel.paths}
    names = Counter(map(program.file_at, paths))
    for path in paths:
        name = program.file_at(path)
        if name.endswith((".py", ">")) and names[name] == 1:
            # The compiler has put a folder before a name such as <ipython-input-1>.
            key = name if name.endswith(">") else path
            linecache.checkcache(key)
            yield SourceFile(name, "".join(linecache.getlines(key)))


def _best(measurements: Measurements, entries: Sequence[Entry]) -> Entry:
    axes = {axis.name: axis.values for axis in measurements.space.axes}
    sizes, tuning = size_axes(axes, measurements.known_sizes()), measurements.tuning or BY_TIME

    def size(entry: Entry) -> tuple[Any, ...]:
        # Of sizes that are no numbers, such as the names of data sets, the first is taken.
        values = (entry.state[name] for name in sizes)
        return tuple(value if isinstance(value, int | float) else 0 for value in values)

    largest = max(map(size, entries))
    entries = [entry for entry in entries if size(entry) == largest]
    # Across types, the best would only be the shortest.
    task = [entries[0].state[name] for name in measurements.task_axes()]
    entries = [entry for entry in entries if [entry.state[name] for name in measurements.task_axes()] == task]
    # A library's time does not depend on the axes that steer the kernels.
    own = [entry for entry in entries if entry.result.kernels] or entries
    ranked = [(rank, place) for place, entry in enumerate(own) if (rank := tuning.rank(entry.row))]
    return own[min(ranked)[1] if ranked else 0]
