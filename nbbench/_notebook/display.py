"""Showing a benchmark in whatever way the place allows: a panel, a static output or plain text."""

import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from IPython import get_ipython

from nbbench._benchmark.benchmark import Benchmark, controller_of
from nbbench._benchmark.controller import Controller
from nbbench._benchmark.interrupts import deferred_interrupts
from nbbench._benchmark.sweep import Sweep
from nbbench._model.space import Space
from nbbench._notebook.progress import ProgressBar
from nbbench._notebook.static import StaticOutput, plain_text
from nbbench._notebook.view import Selection, change_in, covering_space, render

if TYPE_CHECKING:
    from nbbench._notebook.panel.panel import Panel

_STATIC_PROGRESS_INTERVAL_S = 0.5

# One live panel for each name: two would fight over one sweep, and pile up as a cell is run again.
_panels: dict[str, "Panel"] = {}


def run_and_show(bench: Benchmark, *, static: bool) -> None:
    """Sweep the declared states while showing progress, then show the rows, however the sweep ended."""
    controller = controller_of(bench)
    # Repeated interrupts must not cut the last drawing short, which would leave the controls disabled.
    with deferred_interrupts():
        close_panel(bench.name)
        # The output is built while the worker compiles.
        sweep = controller.start({})
        try:
            if not _has_kernel():
                _follow_with_text(controller, sweep)
            elif static:
                _follow_with_static_output(controller, sweep)
            else:
                _follow_with_panel(controller, sweep)
        finally:
            sweep.stop()


def show(bench: Benchmark, *, static: bool = False) -> None:
    """Show the rows measured so far."""
    controller = controller_of(bench)
    if not _has_kernel():
        _print(controller)
    elif static:
        output = StaticOutput(controller)
        output.open()
        output.show(render(controller, Selection(), controller.previous_rows()))
    else:
        close_panel(bench.name)
        panel = _new_panel(controller, covering_space(controller))
        panel.open()
        panel.finish()


def close_panel(name: str) -> None:
    """Stop and close the panel of the benchmark `name`, if there is one. Its static output stays."""
    if panel := _panels.pop(name, None):
        panel.close()


def _follow_with_panel(controller: Controller, sweep: Sweep) -> None:
    panel = _new_panel(controller, controller.space)
    panel.begin(sweep)
    panel.tick()
    panel.open()
    try:
        sweep.join(panel.tick)
    finally:
        panel.finish()
        if sweep.error and not controller.measurements.entries():
            close_panel(controller.name)


def _follow_with_static_output(controller: Controller, sweep: Sweep) -> None:
    output, progress = StaticOutput(controller), ProgressBar(sweep)
    output.open()
    try:
        sweep.join(_now_and_then(lambda: output.show_progress(progress.html(), progress.words())))
    finally:
        output.show(render(controller, Selection(), controller.previous_rows()))


def _follow_with_text(controller: Controller, sweep: Sweep) -> None:
    progress = ProgressBar(sweep)

    def overwrite_line(text: str) -> None:
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)

    tick = _now_and_then(lambda: overwrite_line(progress.words())) if sys.stderr.isatty() else None
    try:
        sweep.join(tick)
    finally:
        if tick:
            overwrite_line("")
        _print(controller)


def _new_panel(controller: Controller, space: Space) -> "Panel":
    # Imported late, so that static and text output never load ipywidgets.
    from nbbench._notebook.panel.panel import Panel

    panel = _panels[controller.name] = Panel(controller, space)
    return panel


def _print(controller: Controller) -> None:
    rows = controller.measurements.frame()
    if text := plain_text(controller, rows, change_in(rows, controller.previous_rows())):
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
