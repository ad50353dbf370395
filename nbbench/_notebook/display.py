"""Showing a benchmark in whatever way the place allows: a panel, a static output or plain text."""

import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from IPython import get_ipython

from nbbench._benchmark.benchmark import Benchmark
from nbbench._benchmark.run import Run, deferred_interrupts
from nbbench._model.space import Space
from nbbench._notebook.progress import Progress, RowNews
from nbbench._notebook.static import StaticOutput, plain_text
from nbbench._notebook.view import View, change_in, covering_space, render

if TYPE_CHECKING:
    from nbbench._notebook.panel.panel import Panel

_STATIC_PROGRESS_INTERVAL_S = 0.5

# One live panel for each name: two would fight over one sweep, and pile up as a cell is run again.
_panels: dict[str, "Panel"] = {}


def run_and_show(bench: Benchmark, *, static: bool) -> None:
    """Sweep the declared states while showing progress, then show the rows, however the sweep ended."""
    news = RowNews()
    # Repeated interrupts must not cut the last drawing short, which would leave the controls disabled.
    with deferred_interrupts():
        retire(bench)
        # The output is built while the worker compiles.
        run = bench._start({}, [news])
        try:
            if not _has_kernel():
                _run_with_text(bench, run)
            elif static:
                _run_with_static_output(bench, run)
            else:
                _run_with_panel(bench, run, news)
        finally:
            run.stop()


def show(bench: Benchmark, *, static: bool = False) -> None:
    """Show the rows measured so far."""
    if not _has_kernel():
        _print(bench)
    elif static:
        output = StaticOutput(bench)
        output.open()
        output.show(render(bench, View(), bench._previous()))
    else:
        retire(bench)
        panel = _new_panel(bench, covering_space(bench), RowNews())
        panel.open()
        panel.finish()


def retire(bench: Benchmark) -> None:
    """Stop and close the panel under this benchmark's name, if there is one. Its static output stays."""
    if panel := _panels.pop(bench.name, None):
        panel.close()


def _run_with_panel(bench: Benchmark, run: Run, news: RowNews) -> None:
    panel = _new_panel(bench, bench._space, news)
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
        output.show(render(bench, View(), bench._previous()))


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


def _new_panel(bench: Benchmark, space: Space, news: RowNews) -> "Panel":
    # Imported late, so that static and text output never load ipywidgets.
    from nbbench._notebook.panel.panel import Panel

    _panels[bench.name] = Panel(bench, space, news)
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
