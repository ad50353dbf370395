"""Showing a benchmark in whatever way the place allows: a panel, a static output or plain text."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from IPython import get_ipython

from nbbench._benchmark import Benchmark
from nbbench._errors import Interrupted
from nbbench._notebook.progress import Progress
from nbbench._notebook.static import StaticOutput, plain_text
from nbbench._notebook.view import View, change_in, covering_space, render
from nbbench._run import Run
from nbbench._space import Space

if TYPE_CHECKING:
    from nbbench._notebook.panel import Panel

_STATIC_PROGRESS_INTERVAL_S = 0.5

# One live panel for each name: two would fight over one sweep, and pile up as a cell is run again.
_panels: dict[str, "Panel"] = {}


def run_and_show(bench: Benchmark, *, static: bool) -> None:
    """Sweep the declared states while showing progress, then show the rows, however the sweep ended."""
    retire(bench)
    # Widgets are built while the worker compiles.
    run = bench._start({})
    with _owned_by_cell(run):
        if not _has_kernel():
            _run_with_text(bench, run)
        elif static:
            _run_with_static_output(bench, run)
        else:
            _run_with_panel(bench, run)


def show(bench: Benchmark, *, static: bool = False) -> None:
    """Show the rows measured so far."""
    if not _has_kernel():
        _print(bench)
    elif static:
        output = StaticOutput(bench)
        output.open()
        output.show(render(bench, View()))
    else:
        retire(bench)
        panel = _new_panel(bench, covering_space(bench))
        panel.open()
        panel.finish()


def retire(bench: Benchmark) -> None:
    """Stop and close the panel under this benchmark's name, if there is one. Its static output stays."""
    if panel := _panels.pop(bench.name, None):
        panel.close()


def _run_with_panel(bench: Benchmark, run: Run) -> None:
    panel = _new_panel(bench, bench._space)
    panel.begin(run, blocking=True)
    panel.tick()
    panel.open()
    try:
        run.join(panel.tick)
    finally:
        panel.finish()
        if run.error and bench.df.empty:
            retire(bench)


def _run_with_static_output(bench: Benchmark, run: Run) -> None:
    output, progress = StaticOutput(bench), Progress(run)
    output.open()
    try:
        run.join(_now_and_then(lambda: output.show_progress(progress.html(), progress.words())))
    finally:
        output.show(render(bench, View()))


def _run_with_text(bench: Benchmark, run: Run) -> None:
    progress = Progress(run)

    def overwrite_line(text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)

    try:
        run.join(_now_and_then(lambda: overwrite_line(progress.words())))
    finally:
        overwrite_line("")
        _print(bench)


def _new_panel(bench: Benchmark, space: Space) -> "Panel":
    # Imported late, so that static and text output never load ipywidgets.
    from nbbench._notebook.panel import Panel

    _panels[bench.name] = Panel(bench, space)
    return _panels[bench.name]


def _print(bench: Benchmark) -> None:
    rows = bench.df
    if text := plain_text(bench, rows, change_in(rows, bench._previous())):
        print(text)


def _has_kernel() -> bool:
    return getattr(get_ipython(), "kernel", None) is not None


def _now_and_then(action: Callable[[], None]) -> Callable[[], None]:
    last = time.monotonic()

    def tick() -> None:
        nonlocal last
        if time.monotonic() - last >= _STATIC_PROGRESS_INTERVAL_S:
            action()
            last = time.monotonic()

    return tick


@contextmanager
def _owned_by_cell(run: Run) -> Iterator[None]:
    """End `run` with the cell. An interrupt while the output is built or drawn only stops the run."""
    interrupts: list[int] = []

    def on_interrupt(number: int, frame: object) -> None:
        interrupts.append(number)
        run.stop()

    is_main = threading.current_thread() is threading.main_thread()
    handler = signal.signal(signal.SIGINT, on_interrupt) if is_main else None
    try:
        yield
    finally:
        if not run.finished:
            run.stop()
            run.wait()
        if handler is not None:
            signal.signal(signal.SIGINT, handler)
    if interrupts:
        raise Interrupted("Interrupted. The finished rows are kept.")
