"""``grade``: each solution is measured beside its problem's reference, in a worker that is then ended."""

import contextlib
import math
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from nbbench._benchmark.benchmark import benchmark_from, controller_of, device_choice
from nbbench._benchmark.controller import Controller, placement_for
from nbbench._benchmark.definition import Definition
from nbbench._benchmark.grading.building import Builders
from nbbench._benchmark.grading.pairing import Pair, pairs_in
from nbbench._benchmark.interrupts import deferred_interrupts
from nbbench._benchmark.rivals import against_baseline
from nbbench._benchmark.waiting import wait_for
from nbbench._engine.placement import Placement
from nbbench._engine.pool import pool
from nbbench._engine.process import StopFlag
from nbbench._model.assignment import REFERENCE, SOLUTION
from nbbench._model.axes import make_axis, state_key
from nbbench._model.columns import Row, axis_names
from nbbench._model.errors import BackendError, InputError, Interrupted, NbbenchError, suggestion
from nbbench._model.job import Job, Stopped
from nbbench._model.options import Options
from nbbench._model.space import Space
from nbbench._report import grades
from nbbench._results.formats.files import FilePath
from nbbench._results.frame import to_frame, union
from nbbench._source.assignments import read_problem, size_names


def grade(
    problems: FilePath,
    solutions: FilePath,
    axes: Mapping[str, Any] | None = None,
    *,
    devices: int | Sequence[int] | Literal["all"] | None = None,
    cluster: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Check and time solutions to problems of KernelBench, GPU MODE or LeetGPU.

    Parameters
    ----------
    problems, solutions : str or path-like
        Each is a file or a folder.
    axes : mapping, optional
        Other values for sizes, by their names in the problems.
    devices, cluster : optional
        Local GPUs, or a Dask client, to spread the solutions over.
    **options
        As for `Benchmark`, such as ``backend="cpu"`` or ``resume=True``.

    Returns
    -------
    pandas.DataFrame
        A row for each solution and size, with the columns of ``Benchmark.df``, and ``problem``,
        ``solution``, ``speedup`` and ``verdict``. A solution's failure is a row too.

    Raises
    ------
    Interrupted
        After Ctrl-C. Call it again with ``resume=True`` to keep the finished rows.
    """
    space = Space(tuple(make_axis(name, values) for name, values in (axes or {}).items()))
    common = Definition(
        space, options=Options().updated(options), devices=device_choice(devices), cluster=cluster
    )
    grading = Grading(problems, solutions, common)
    grading.run()
    return grading.df


class Grading:
    """`common` has what all solutions share. Any thread may read `df`."""

    def __init__(self, problems: FilePath, solutions: FilePath, common: Definition) -> None:
        if not all(isinstance(each, str | os.PathLike) for each in (problems, solutions)):
            raise InputError("grade needs two paths: of the problems, and of the solutions.")
        self._common = common
        self._pairs = pairs_in(*(Path(each).expanduser().absolute() for each in (problems, solutions)))
        paths = dict.fromkeys(each.problem for each in self._pairs)
        self._sizes = {path: size_names(read_problem(path)) for path in paths if path}
        known = union(self._sizes.values())
        for name in (name for name in common.space.names if name not in known):
            raise InputError(f"No problem has a size {name}.{suggestion(name, known)}")
        self._rows: dict[Pair, pd.DataFrame] = {}

    @property
    def df(self) -> pd.DataFrame:
        frames = [self._rows[pair] for pair in self._pairs if pair in self._rows]
        rows = [row for each in frames for row in each.to_dict("records")]
        return to_frame(rows, union(axis_names(each.columns) for each in frames))

    def run(self) -> None:
        def progress() -> str:
            return f"grading, {len(self._rows):,} of {len(self._pairs):,} solutions done"

        try:
            with deferred_interrupts():
                wait_for(self._grade_all, progress, None)
        except Interrupted:
            raise Interrupted(
                f"Interrupted while {progress()}. To keep those, grade again with resume."
            ) from None
        finally:
            pool.drop_reserves()

    def _grade_all(self, stop: StopFlag) -> None:
        controllers = {pair: each for pair in self._pairs if (each := self._controller(pair))}
        placement = placement_for(self._common, stop)
        # A cluster's machines have caches of their own.
        local = controllers if self._common.cluster is None else {}
        jobs = {pair: _job_of(each) for pair, each in local.items() if not _is_resumed(each)}
        builders, lanes = Builders(jobs, placement.devices[0]), placement.lanes()
        waiting, lock = iter(list(controllers)), threading.Lock()

        def take() -> Pair | None:
            with lock:
                return None if stop.is_set else next(waiting, None)

        def serve(lane: Placement) -> None:
            for pair in iter(take, None):
                controller = controllers.pop(pair)
                controller.definition = replace(controller.definition, lane=lane)
                builders.wait_for(pair, stop)
                self._measure(pair, controller, stop)

        with contextlib.closing(builders), ThreadPoolExecutor(len(lanes)) as threads:
            list(threads.map(serve, lanes))
        if stop.is_set:
            raise Stopped

    def _controller(self, pair: Pair) -> Controller | None:
        """Record a solution that cannot even start."""
        try:
            if pair.problem is None:
                raise InputError(pair.obstacle)
            space = self._common.space
            own = space.only([name for name in space.names if name in self._sizes[pair.problem]])
            options = replace(self._common.options, no_previous=True)
            definition = replace(self._common, space=own, source=pair.solution, options=options)
            return controller_of(benchmark_from(pair.name, definition.solving(pair.problem, is_graded=True)))
        except NbbenchError as error:
            self._record(pair, [], [_failure(pair, error)])
            return None

    def _measure(self, pair: Pair, controller: Controller, stop: StopFlag) -> None:
        failure = None
        try:
            _sweep(controller, stop)
            if any(each.row["disturbed"] for each in controller.measurements.entries()):
                _sweep(controller, stop)
        except Interrupted:
            return
        except NbbenchError as error:
            if isinstance(error, BackendError) and controller.definition.options.compiler != "nvcc":
                stop.is_set = True
                raise
            failure = _failure(pair, error)
        self._record(pair, controller.space.names, list(_rows_of(controller)) or [failure or {}])

    def _record(self, pair: Pair, axes: Sequence[str], rows: Sequence[Row]) -> None:
        names = {"problem": pair.problem_name, "solution": pair.name}
        unjudged = dict.fromkeys(grades.SPEEDUPS, math.nan) | {"verdict": "failed"}
        self._rows[pair] = to_frame([names | unjudged | row for row in rows], axes)


def _job_of(controller: Controller) -> Job:
    return controller.definition.job(controller.measurements.revision, controller.space.states(), [])


def _is_resumed(controller: Controller) -> bool:
    return controller.definition.options.resume and controller.measurements.earlier_states.has_any_to_take


def _sweep(controller: Controller, stop: StopFlag) -> None:
    sweep = controller.start({})
    sweep.join(lambda: sweep.stop() if stop.is_set else None)


def _failure(pair: Pair, error: NbbenchError) -> Row:
    return {
        "benchmark": pair.name,
        "variant": SOLUTION,
        "status": "error",
        "check": "none",
        "message": str(error),
    }


def _rows_of(controller: Controller) -> Iterator[Row]:
    entries = controller.measurements.entries()
    judged = against_baseline(controller.measurements, controller.measurements.frame_of(entries), entries)
    references = {state_key(each.state): each.row for each in entries if each.row["variant"] == REFERENCE}
    for entry, found in zip(entries, judged.to_dict("records"), strict=True):
        if (row := entry.row)["variant"] != REFERENCE:
            reference = references.get(state_key(entry.state), {})
            own = {name: found[name] for name in ("speedup", "speedup_low", "speedup_high", "verdict")}
            yield row | own | {"loop_speedup": loop_speedup(row, reference)}


def loop_speedup(row: Row, reference: Row) -> float:
    """A solution that fails only after its samples has times, but no speed-up."""
    own = row.get("loop_time_s", math.nan) if row["status"] == "ok" else math.nan
    return float(reference.get("loop_time_s", math.nan) / own)
