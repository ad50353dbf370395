"""`Benchmark`: the object behind a cell."""

import importlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from nbbench._backends.compiling import listings
from nbbench._benchmark.definition import Definition, Revision
from nbbench._benchmark.details import Details
from nbbench._benchmark.hooks import Hooks, checked_hooks, global_hooks
from nbbench._benchmark.measurements import Ledger, key_of
from nbbench._benchmark.run import Run, deferred_interrupts
from nbbench._benchmark.specialisation import first_specialisation
from nbbench._benchmark.sweep import JOURNAL_FOLDER, JournalHooks, Sweep
from nbbench._engine.placement import DeviceChoice
from nbbench._engine.pool import pool
from nbbench._model.axes import is_integer, make_axis
from nbbench._model.ctype import CType
from nbbench._model.errors import InputError
from nbbench._model.job import Setup
from nbbench._model.options import Options
from nbbench._model.program import CELL, SourceFile
from nbbench._model.space import Condition, Space
from nbbench._model.text import plain
from nbbench._results import comparison
from nbbench._results.formats import files
from nbbench._results.frame import to_frame, union
from nbbench._results.journal import RunRecord, history_frame, read_runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nbbench._worker.setup.state import State

FilePath = str | os.PathLike[str]

_latest: "Benchmark | None" = None


def last() -> "Benchmark":
    """Return the benchmark that was made last, which is how to reach a cell without a name."""
    if _latest is None:
        raise InputError("There is no benchmark yet. Run a %%nbbench cell first.")
    return _latest


class Benchmark:
    """Kernels or functions to time, the axes to sweep, and the rows measured so far.

    Parameters
    ----------
    name : str, optional
        The name in the results and the journal. The default is the first kernel's.
    source : str or pathlib.Path, optional
        CUDA text, or a file of it, which is read again at each run.
    axes, macros : mapping, optional
        Values by axis name. Macros are axes that also become ``#define``.
    setup : callable, optional
        Gets a `State` for each state, in the worker. Without it, every kernel binds by name.
    zip : sequence of str, or several such sequences
        Axes that step together.
    where : str or callable, or several
        Keeps the states that pass: an expression of the axes, or a function of their mapping.
    kernels : sequence of str
        Time only these.
    include_dirs, flags : sequence
        Folders of headers, and flags for the compiler.
    devices : int, sequence of int or "all", optional
        Local GPUs, each of which measures every state.
    cluster : distributed.Client, optional
        A Dask cluster to spread the states over.
    hooks : sequence of Hooks
        Callbacks around this benchmark's sweeps.
    **options
        The magic's options with underscores, such as ``backend="cpu"`` or ``min_samples=50``.

    Examples
    --------
    >>> bench = Benchmark("scale", source=SOURCE, axes={"n": pow2(16, 24)})  # doctest: +SKIP
    >>> df = bench.run()  # doctest: +SKIP
    """

    def __init__(
        self,
        name: str | None = None,
        source: FilePath = "",
        axes: Mapping[str, Any] | None = None,
        setup: Callable[["State"], Any] | None = None,
        *,
        macros: Mapping[str, Any] | None = None,
        zip: Sequence[str] | Sequence[Sequence[str]] = (),
        where: Condition | Sequence[Condition] = (),
        kernels: Sequence[str] = (),
        include_dirs: Sequence[FilePath] = (),
        flags: Sequence[str] = (),
        devices: int | Sequence[int] | Literal["all"] | None = None,
        cluster: Any = None,
        hooks: Sequence[Hooks] = (),
        **options: Any,
    ) -> None:
        if setup is not None and not callable(setup):
            raise InputError(f"setup must be a function that takes a State, but got {type(setup).__name__}.")
        if not isinstance(source, str | os.PathLike) or not all(
            isinstance(each or {}, Mapping) for each in (axes, macros)
        ):
            raise InputError(
                "source must be CUDA text or a pathlib.Path, and axes and macros must be mappings."
            )
        if isinstance(source, str) and re.fullmatch(r"[^\n;{]+\.(cu|cuh|h|cpp)", source):
            raise InputError(f"source is CUDA text. For a file, pass pathlib.Path({source!r}).")
        all_axes = [make_axis(each, values) for each, values in (axes or {}).items()]
        all_axes += [make_axis(each, values, is_macro=True) for each, values in (macros or {}).items()]
        groups = [zip] if zip and isinstance(zip[0], str) else _several(zip)
        definition = Definition(
            space=Space(tuple(all_axes), tuple(map(_several, groups)), _several(where)),
            source=SourceFile(CELL, plain(source)) if isinstance(source, str) else Path(source).expanduser(),
            setup=setup or Setup(),
            include_dirs=tuple(Path(each).expanduser() for each in _several(include_dirs)),
            flags=_several(flags),
            kernels=_several(kernels),
            options=Options().updated(options),
            devices=_device_choice(devices),
            cluster=cluster,
        )
        self._define(name, definition, _several(hooks))

    @property
    def name(self) -> str:
        """The name in the results and the journal."""
        return self._name

    @property
    def states(self) -> pd.DataFrame:
        """The declared states, one row each, whether measured or not."""
        return pd.DataFrame(map(key_of, self._space.states()), columns=self._space.names)

    @property
    def df(self) -> pd.DataFrame:
        """The rows measured so far, one per state, variant and device. Each access gives a new copy."""
        return self._ledger.frame()

    @property
    def samples(self) -> pd.DataFrame:
        """Every raw sample of `df`, in the column ``event_time_s``."""
        return self._ledger.samples()

    @property
    def history(self) -> pd.DataFrame:
        """The rows of this run and of all earlier runs under this name, from the journal."""
        history = history_frame(self._runs() if self._journal else ())
        # With no journal or no rows in it, the columns must still be there.
        return history if len(history) else self.df.assign(run_started="")

    def run(self, /, **axes: Any) -> pd.DataFrame:
        """Measure the states not yet measured, and return the rows asked for.

        Keywords give an axis other values (not exponents) for this call. If the source has
        changed, `df` starts afresh, and the old rows stay in `history`.

        Raises
        ------
        Interrupted
            After Ctrl-C or a kernel interrupt. Call it again to resume.
        CompileError, InputError
            If no state compiles and binds. Any other failure is a row.
        """
        # An iterator can be read only once.
        axes = {name: self._space.axis(name).with_values(values).values for name, values in axes.items()}
        with deferred_interrupts():
            self._start(axes).join()
        return self._select(axes)

    def show(self, *, static: bool = False) -> None:
        """Display the panel, or with `static` a plot and a table without widgets."""
        from nbbench._notebook import display

        display.show(self, static=static)

    def plot(self, x: str | None = None, y: str | None = None, kind: str | None = None) -> "Figure":
        """Return a figure of `df`. The arguments are those of `nbbench.plot`."""
        figure: Figure = importlib.import_module("nbbench._report.plots.plot").draw(
            self.df,
            x,
            y,
            kind,
            samples=self.samples if kind == "samples" else None,
            devices=self._details.devices,
        )
        return figure

    def compare(self) -> pd.DataFrame:
        """Return each other variant's speed-up over the baseline, with an interval and a verdict."""
        df = self.df
        return comparison.against_baseline(df).loc[~df["baseline"]].reset_index(drop=True)

    def best(self, by: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Return the fastest ``ok`` row for each value of `by`: by default the size and the type axes."""
        if by is None:
            types = [axis.name for axis in self._space.axes if isinstance(axis.values[0], CType)]
            by = [*self._size_axes(), *types]
        return comparison.best(self.df, list(map(str, _several(by))))

    def ptx(self, kernel: str | None = None, /, **axes: Any) -> str:
        """Return a kernel's PTX. `axes` pick the specialisation, and the default is the first."""
        return self._listing(listings.ptx, kernel, axes)

    def sass(self, kernel: str | None = None, /, **axes: Any) -> str:
        """Return a kernel's machine code, by source line. The arguments are those of `ptx`."""
        return self._listing(listings.sass, kernel, axes)

    def source(self, revision: str | None = None) -> str:
        """Return the CUDA text and the Python part, of this revision or of one in `history`."""
        if revision in (None, self._revision.id):
            cuda, python = self._revision.program.files[0].text, self._revision.setup.text
        elif run := next((run for run in self._runs() if run.revision == revision), None):
            cuda, python = next(iter(run.files.values()), ""), run.python
        else:
            raise InputError(f"{self.name} has no revision {revision}. See the revision column of history.")
        return cuda.rstrip("\n") + "\n" + f"--- python\n{python}" * bool(python)

    def to_csv(self, path: FilePath) -> None:
        """Write `df` as CSV, which `nbbench.load` and ``pandas.read_csv`` read."""
        files.write_csv(self.df, path)

    def to_json(self, path: FilePath) -> None:
        """Write `df` as JSON, which `nbbench.load` and NVBench's compare tools read."""
        write_json([self], path)

    def to_markdown(self, path: FilePath) -> None:
        """Write `df` as a Markdown table."""
        files.write_markdown(self.df, path)

    def __repr__(self) -> str:
        return f"<Benchmark {self.name}: {len(self._ledger.entries())} rows over {self._space.names}>"

    @property
    def _space(self) -> Space:
        return self._definition.space

    @classmethod
    def _from_definition(cls, name: str | None, definition: Definition, hooks: Sequence[Hooks] = ()) -> Self:
        benchmark = cls.__new__(cls)
        benchmark._define(name, definition, hooks)
        return benchmark

    def _define(self, name: str | None, definition: Definition, hooks: Sequence[Hooks]) -> None:
        global _latest
        if name is not None and not (isinstance(name, str) and name):
            raise InputError(f"A benchmark's name must be text, but got {name!r}.")
        if not definition.space.states():
            raise InputError("No combination of the axes passes --where.")
        self._definition = definition
        self._hooks = list(map(checked_hooks, hooks))
        revision = definition.revision(self._space)
        self._name = name or next((kernel.name for kernel in revision.program.kernels), "benchmark")
        self._run: Run | None = None
        self._begin(revision)
        _latest = self

    def _begin(self, revision: Revision) -> None:
        self._revision = revision
        self._details = Details(revision.program, revision.setup.text)
        self._ledger = Ledger(self.name, revision.id, self._space)
        has_journal = not self._definition.options.no_journal
        self._journal = (
            JournalHooks(self.name, self._definition, revision, self._details) if has_journal else None
        )

    def _start(self, axes: Mapping[str, Any], hooks: Sequence[Hooks] = (), again: bool = False) -> Run:
        """Start a sweep in the background, in place of any earlier one."""
        space = self._space.with_values(axes)
        states, revision = space.states(), self._definition.revision(space)
        if self._run:
            self._run.stop()
            self._run.wait()
        if revision.id != self._revision.id:
            self._begin(revision)
        self._revision = revision
        all_hooks = [*global_hooks, *self._hooks, *hooks]
        job = self._definition.job(revision, states, all_hooks)
        # What kept every state from binding, such as a missing file, may have been mended since.
        again = again or self._ledger.refusal() is not None
        variants = self._ledger.variants or self._definition.likely_variants(revision)
        records = self._ledger, self._details, self._journal
        sweep = Sweep(self, self._definition, job, *records, all_hooks, again, variants)
        total = sum(again or not self._ledger.has(state, None) for state in states)
        self._run = Run(sweep, total)
        self._run.start()
        return self._run

    def _select(self, axes: Mapping[str, Any]) -> pd.DataFrame:
        return self._ledger.frame(self._space.with_values(axes).states())

    def _runs(self, except_revision: str | None = None) -> Iterator[RunRecord]:
        return read_runs(self._definition.folder / JOURNAL_FOLDER, self.name, except_revision)

    def _previous(self) -> pd.DataFrame | None:
        """Return the rows of the latest other revision that gave a time, or `None`."""
        for run in self._runs(except_revision=self._revision.id) if self._journal else ():
            if any(row["status"] == "ok" for row in run.rows):
                columns = ["variant", *run.axes, "device_id"]
                latest = {tuple(row.get(column) for column in columns): row for row in run.rows}
                return to_frame(list(latest.values()), run.axes)
        return None

    def _size_axes(self) -> list[str]:
        if "n" in self._space.names:
            return ["n"]
        taken = {
            parameter.name for kernel in self._revision.program.kernels for parameter in kernel.parameters
        }
        return [axis.name for axis in self._space.axes if axis.name in taken and is_integer(axis.values[0])]

    def _listing(self, listing: Callable[..., str], name: str | None, axes: Mapping[str, Any]) -> str:
        program = self._revision.program
        unit = first_specialisation(name, program, self._space.with_values(axes), self._ledger)
        arch = next(
            (device.arch for device in self._details.devices if device.arch), self._definition.options.arch
        )
        return pool.call(listing, program, unit, arch)


def write_json(benchmarks: Sequence[Benchmark], path: FilePath) -> None:
    """Write several benchmarks to one file."""
    entries = [entry for benchmark in benchmarks for entry in benchmark._ledger.entries()]
    axes = [axis for benchmark in benchmarks for axis in benchmark._space.axes]
    files.write_json(
        to_frame([entry.row for entry in entries], union(each._space.names for each in benchmarks)),
        path,
        samples=[entry.result.samples for entry in entries],
        devices=list(
            dict.fromkeys(device for benchmark in benchmarks for device in benchmark._details.devices)
        ),
        pow2_axes={axis.name for axis in axes if axis.is_pow2},
    )


def _several(value: Any) -> tuple[Any, ...]:
    """Take one item or `None` where a sequence is meant. A string would otherwise fall apart into letters."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(value)
    return () if value is None else (value,)


def _device_choice(devices: Any) -> DeviceChoice:
    if devices is None or str(devices) == "all":
        return None if devices is None else "all"
    ids = _several(devices)
    if not ids or not all(map(is_integer, ids)):
        raise InputError(f'devices must be device numbers or "all", but got {devices!r}.')
    return [int(each) for each in ids]
