"""`Benchmark`: the object behind a cell."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from nbbench._backends.compiling import listings
from nbbench._benchmark.controller import Controller
from nbbench._benchmark.definition import Definition
from nbbench._benchmark.explain.choice import candidates, explain_best, of_best_state
from nbbench._benchmark.explain.function_code import function_listing, function_named
from nbbench._benchmark.explain.listing import first_specialisation, listing
from nbbench._benchmark.fuzz.campaign import FUZZING_BUDGET, Campaign
from nbbench._benchmark.hooks import Hooks
from nbbench._benchmark.interrupts import deferred_interrupts
from nbbench._benchmark.measurements import Entry, Measurements
from nbbench._benchmark.reports import write_report
from nbbench._benchmark.rivals import against_baseline, rankable
from nbbench._benchmark.search.summary import progress_plot
from nbbench._benchmark.shipping.across import best_across
from nbbench._benchmark.shipping.winners import table_of
from nbbench._benchmark.timelines import timeline_of, timeline_plot
from nbbench._benchmark.waiting import follow
from nbbench._engine.placement import DeviceChoice
from nbbench._model.axes import is_integer, make_axis, stored_values
from nbbench._model.errors import InputError, Interrupted
from nbbench._model.job import Setup
from nbbench._model.options import Options
from nbbench._model.program import CELL, SourceFile
from nbbench._model.space import Condition, Space
from nbbench._model.text import plain
from nbbench._model.tuning import axis_names_in, budget_of, tuning_of
from nbbench._report.explanation.explanation import Explanation
from nbbench._report.fuzzing import Fuzzing
from nbbench._results import ranking
from nbbench._results.comparison import reasons_against_verdicts
from nbbench._results.edits import changes_frame
from nbbench._results.formats import files
from nbbench._results.formats.dispatch import writer_for
from nbbench._results.formats.files import FilePath
from nbbench._results.frame import to_frame, union
from nbbench._results.journal.reading import history_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nbbench._worker.setup.state import State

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
    tune : sequence of str
        Search these axes instead of sweeping them, once for each combination of the others.
    budget : int or str, optional
        The states for each search (200), or a time for all, such as ``"60s"``.
    objective : str, optional
        The column that a search optimises (``"time_s"``).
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
        tune: Sequence[str] = (),
        budget: int | str | None = None,
        objective: str | None = None,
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
            tuning=tuning_of(_several(tune), budget, objective),
            devices=device_choice(devices),
            cluster=cluster,
        )
        self._define(name, definition, _several(hooks))

    @property
    def name(self) -> str:
        """The name in the results and the journal."""
        return self._controller.name

    @property
    def states(self) -> pd.DataFrame:
        """The declared states, one row each, whether measured or not."""
        space = self._controller.space
        return pd.DataFrame(map(stored_values, space.states()), columns=space.names)

    @property
    def df(self) -> pd.DataFrame:
        """The rows measured so far, one per state, variant and device. Each access gives a new copy."""
        return self._controller.measurements.frame()

    @property
    def samples(self) -> pd.DataFrame:
        """Every raw sample of `df`, in the column ``event_time_s``."""
        return self._controller.measurements.samples()

    @property
    def history(self) -> pd.DataFrame:
        """The rows of this run and of all earlier runs under this name, from the journal."""
        if self._controller.measurements.journal:
            history = history_frame(self._controller.runs())
            if len(history):
                return history
        # With no journal or no rows in it, the columns must still be there.
        return self.df.assign(run_started="")

    def run(self, /, **axes: Any) -> pd.DataFrame:
        """Measure the states that are missing or disturbed, and return the rows asked for.

        Keywords give an axis other values (not exponents) for this call. If the code, a setting or
        the device has changed, `df` starts afresh, and the old rows stay in `history`. A sweep that
        a slider started is stopped first, and one that another thread's ``run`` started is waited for.

        In a search, ``budget=`` gives it more states in all, or more time.

        Raises
        ------
        Interrupted
            After Ctrl-C or a kernel interrupt. Call it again to resume.
        CompileError, InputError
            If no state compiles and binds. Any other failure is a row.
        """
        space, budget = self._controller.space, None
        if "budget" in axes and "budget" not in space.names:
            tuning = tuning_of((), axes.pop("budget"), None, self._controller.definition.tuning)
            budget = tuning.budget if tuning else None
        # An iterator can be read only once.
        axes = {name: space.axis(name).with_values(values).values for name, values in axes.items()}
        with deferred_interrupts():
            self._controller.start(axes, budget=budget).join()
        return self._controller.rows(axes)

    def show(self, *, static: bool = False) -> None:
        """Display the panel, or with `static` a plot and a table without widgets."""
        from nbbench._notebook import display

        display.show(self, static=static)

    def plot(self, x: str | None = None, y: str | None = None, kind: str | None = None) -> "Figure":
        """Return a figure of `df`. The arguments are those of `nbbench.plot`.

        Without any, a search shows its best figure so far against the states that it has tried.
        """
        # Imported late, so that a script that draws nothing never loads matplotlib.
        from nbbench._report.plots.plot import draw

        measurements = self._controller.measurements
        if measurements.tuning and x is y is kind is None:
            return progress_plot(measurements, measurements.tuning)
        if kind == "timeline":
            if x or y:
                raise InputError("A timeline has its own x and y, so leave them out.")
            chosen = self._recorded_entries(None, {})
            return timeline_plot(self._controller.measurements, chosen)
        if measurements.tuning and "speedup" in (y, kind):
            raise InputError("A search times its baseline only once. For speed-ups, see top() or compare().")
        return draw(
            self.history if kind == "revisions" else measurements.frame_of(measurements.entries()),
            x,
            y,
            kind,
            samples=measurements.samples() if kind == "samples" else None,
            devices=measurements.details.devices,
            known_sizes=measurements.known_sizes(),
        )

    def compare(self) -> pd.DataFrame:
        """Return each other variant's speed-up over the baseline, with an interval and a verdict.

        Beside them stand the row's ``check``, and its ``message``, which says if it is much less accurate,
        why it is ``mixed``, or why it has no verdict.
        """
        measurements = self._controller.measurements
        entries = measurements.entries()
        df = measurements.frame_of(entries)
        compared = against_baseline(measurements, df, entries).join(df[["check", "message"]])
        if not measurements.tuning:
            reasons = [each and f"No verdict, since {each}." for each in reasons_against_verdicts(df)]
            compared["message"] = (compared["message"] + " " + pd.Series(reasons, dtype=str)).str.strip()
        return compared.loc[~df["baseline"]].reset_index(drop=True)

    def compare_previous(self) -> pd.DataFrame:
        """Return each row's speed-up over the previous revision, with the columns of `compare`.

        ``basis`` is ``paired`` if the previous code was timed again in the same rounds, ``unchanged`` if
        there was no need, and ``stored`` if its earlier row stands in. ``message`` then says why.
        ``changes`` lists what else differs, such as registers or the output. A row that the previous
        revision lacks is ``unmatched``.
        """
        measurements = self._controller.measurements
        if measurements.tuning:
            raise InputError("Two searches try different states, so they are not compared. See history.")
        entries = measurements.entries()
        df = measurements.frame_of(entries)
        return changes_frame(df, measurements.changes(entries, df))

    def report(self, path: FilePath) -> None:
        """Write a summary for people: Markdown for a pull request, or for ``.html`` a page with the plot."""
        write_report([self._controller.measurements], path)

    def best(
        self, by: str | Sequence[str] | None = None, across: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Return the fastest ``ok`` row for each value of `by`: by default, each size, type and problem.

        A row whose ``check`` is ``weak`` or ``differs`` is taken only where no other is left, and
        one that is ``mixed`` against a rival is passed over.
        A search gives its best row by the objective, which is never the declared baseline's.

        With `across`, such as ``"rows,cols"``, return the rows of the one configuration whose worst
        ``ratio_to_best`` over those axes' values is least. The states that this needs are measured.
        """
        if across is not None:
            with deferred_interrupts():
                self._bring_up_to_date()
                return best_across(
                    self._controller, _names(across), None if by is None else list(_several(by))
                )
        measurements = self._controller.measurements
        tuning = measurements.tuning or ranking.BY_TIME
        if by is not None:
            return ranking.best(measurements.frame(), list(map(str, _several(by))), tuning)
        entries = measurements.entries()
        df = measurements.frame_of(entries).iloc[rankable(measurements, entries)]
        return ranking.best(df, measurements.task_axes(), tuning)

    def top(self, n: int = 10) -> pd.DataFrame:
        """Return the `n` best rows of each search, or without one, of each size and each type.

        ``ratio_to_best`` is a row's objective over the winner's, and ``tied`` says that it may be as good.
        ``speedup`` is the baseline's time over its own.
        """
        if not (is_integer(n) and n > 0):
            raise InputError(f"top needs a whole number above 0, but got {n!r}.")
        measurements = self._controller.measurements
        entries, tuning = measurements.entries(), measurements.tuning or ranking.BY_TIME
        entries = [entries[place] for place in rankable(measurements, entries)]
        df, finals = measurements.frame_of(entries), [entry.result.final for entry in entries]
        speedups = against_baseline(measurements, df, entries)["speedup"].tolist()
        return ranking.top(df, measurements.task_axes(), tuning, n, speedups, finals)

    def dispatch(self, path: FilePath) -> None:
        """Write each size's winner, with a look-up by the nearest size: a ``.h``, ``.py`` or ``.json`` file.

        Only a row whose ``check`` is ``passed`` can win here. Code that has changed is measured again.
        """
        spelled = writer_for(path)
        self._bring_up_to_date()
        files.write_text(path, spelled(table_of(self._controller.measurements)))

    def explain(self, /, variant: str | None = None, **axes: Any) -> Explanation:
        """Say why the variants of one state are slow or wrong, and on which lines.

        By default that is every variant, at the largest size and the best values of the other axes.
        Keywords choose the axes' values, and a state that has no rows yet is measured first.
        So are all, if a source file or anything else in the revision has changed.
        """
        with deferred_interrupts():
            return explain_best(self._controller, self._current_entries(variant, axes))

    def fuzz(self, budget: int | str = FUZZING_BUDGET) -> Fuzzing:
        """Check the variants on other sizes and values, and shrink each failure to a small case.

        `budget` is a time, or a number of cases. The sizes stay within ``where``, and at or under the
        largest that is declared. After a search, the winners are tried. Nothing is timed, and `df`
        stays as it is.
        """
        with deferred_interrupts():
            campaign = Campaign(self._controller, budget_of(budget, "fuzz's budget", "cases"))
            try:
                follow(campaign.sweep, lambda: "fuzzing")
            except Interrupted:
                raise Interrupted(f"Interrupted.\n{Fuzzing(campaign.findings)}") from None
        return Fuzzing(campaign.findings)

    def timeline(self, /, variant: str | None = None, **axes: Any) -> pd.DataFrame:
        """Return a row for each kernel, copy and fill of one call, in order.

        The state is chosen as by `explain`. ``start_s`` counts from the variant's first operation, and
        ``gap_s`` is how long the GPU was idle before this one. To draw the rows, pass them to
        `nbbench.plot` with ``kind="timeline"``.
        """
        rows, absent = timeline_of(self._recorded_entries(variant, axes))
        for sentence in absent:
            warnings.warn(sentence, stacklevel=2)
        return rows

    def ptx(self, kernel: str | None = None, /, **axes: Any) -> str:
        """Return the PTX of a kernel and of the functions that it calls. `axes` pick the specialisation.

        The name of a variant that is a function stands for its longest kernel.
        """
        return self._listing(listings.ptx, kernel, axes)

    def sass(self, kernel: str | None = None, /, **axes: Any) -> str:
        """Return a kernel's machine code, by source line. The arguments are those of `ptx`."""
        return self._listing(listings.sass, kernel, axes)

    def source(self, revision: str | None = None) -> str:
        """Return the CUDA text and the Python part, of this revision or of one in `history`."""
        current = self._controller.measurements.revision
        if revision in (None, current.id):
            cuda, python = current.program.files[0].text, current.setup.text
        elif run := next((run for run in self._controller.runs() if run.revision == revision), None):
            cuda, python = next(iter(run.files.values()), ""), run.python
        else:
            raise InputError(f"{self.name} has no revision {revision}. See the revision column of history.")
        cuda = cuda.rstrip("\n") + "\n"
        return f"{cuda}--- python\n{python}" if python else cuda

    def to_csv(self, path: FilePath) -> None:
        """Write `df` as CSV, which `nbbench.load` and ``pandas.read_csv`` read."""
        files.write_csv(self.df, path)

    def to_json(self, path: FilePath) -> None:
        """Write `df` as JSON, which `nbbench.load` and NVBench's compare tools read."""
        write_json([self._controller.measurements], path)

    def to_markdown(self, path: FilePath) -> None:
        """Write `df` as a Markdown table."""
        files.write_markdown(self.df, path)

    def __repr__(self) -> str:
        rows = len(self._controller.measurements.entries())
        return f"<Benchmark {self.name}: {rows} rows over {self._controller.space.names}>"

    def _bring_up_to_date(self) -> None:
        """A search that has rows does not go on, since that could take as long again."""
        controller = self._controller
        if controller.is_outdated() or not (
            controller.measurements.tuning and controller.measurements.entries()
        ):
            self.run()

    def _current_entries(self, variant: str | None, axes: Mapping[str, Any]) -> list[Entry]:
        """List the entries that `variant` and `axes` allow, after measuring them if that is needed."""
        controller, space = self._controller, self._controller.space
        axes = {name: space.axis(name).with_values(values).values for name, values in axes.items()}
        if controller.is_outdated() or not candidates(controller.measurements, variant, axes):
            self.run(**axes)
        elif warning := controller.warning_on_copies():
            warnings.warn(warning, stacklevel=3)
        return candidates(controller.measurements, variant, axes)

    def _recorded_entries(self, variant: str | None, axes: Mapping[str, Any]) -> list[Entry]:
        """The journal keeps no timeline, so a state from there is measured again."""
        entries = self._current_entries(variant, axes)
        measurements = self._controller.measurements
        chosen = of_best_state(measurements, entries)
        if measurements.has_run(state := chosen[0].state):
            return chosen
        measurements.expire([state])
        self.run(**{name: [value] for name, value in state.items()})
        again = measurements.entries([state])
        return of_best_state(measurements, [each for each in again if variant in (None, each.row["variant"])])

    def _listing(self, generate: Callable[..., str], kernel: str | None, axes: Mapping[str, Any]) -> str:
        if entry := function_named(self._controller.measurements, kernel, axes):
            with deferred_interrupts():
                return function_listing(self._controller, generate, entry)
        state, expression = first_specialisation(self._controller.measurements, kernel, axes)
        return listing(self._controller, generate, state, expression)

    def _define(self, name: str | None, definition: Definition, hooks: Sequence[Hooks]) -> None:
        global _latest
        self._controller = Controller(self, name, definition, hooks)
        _latest = self


def benchmark_from(name: str | None, definition: Definition, hooks: Sequence[Hooks] = ()) -> Benchmark:
    """Make a benchmark from what a cell or the command line has parsed."""
    benchmark = Benchmark.__new__(Benchmark)
    benchmark._define(name, definition, hooks)
    return benchmark


def controller_of(benchmark: Benchmark) -> Controller:
    """Return what lies behind a benchmark, for the panel and the command line."""
    return benchmark._controller


def write_json(measured: Sequence[Measurements], path: files.Destination) -> None:
    """Write the measurements of several benchmarks to one file."""
    entries = [entry for each in measured for entry in each.entries()]
    files.write_json(
        to_frame([entry.row for entry in entries], union(each.space.names for each in measured)),
        path,
        samples=[entry.result.samples for entry in entries],
        devices=list(dict.fromkeys(device for each in measured for device in each.details.devices)),
        pow2_axes={axis.name for each in measured for axis in each.space.axes if axis.is_pow2},
    )


def _several(value: Any) -> tuple[Any, ...]:
    """Take one item or `None` where a sequence is meant. A string would otherwise fall apart into letters."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(value)
    return () if value is None else (value,)


def _names(given: Any) -> list[str]:
    if not (names := axis_names_in(_several(given))):
        raise InputError(f"best needs the names of axes, but got {given!r}.")
    return list(names)


def device_choice(devices: Any) -> DeviceChoice:
    if devices is None:
        return None
    if str(devices) == "all":
        return "all"
    ids = _several(devices)
    if not ids or not all(map(is_integer, ids)):
        raise InputError(f'devices must be device numbers or "all", but got {devices!r}.')
    return [int(each) for each in ids]
