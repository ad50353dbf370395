"""Showing a benchmark in whatever way the place allows: a panel, a static output or plain text."""

import contextlib
import sys
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from IPython import get_ipython

from nbbench._benchmark.benchmark import Benchmark, controller_of
from nbbench._benchmark.controller import Controller
from nbbench._benchmark.interrupts import deferred_interrupts
from nbbench._benchmark.sweep import Sweep
from nbbench._model.errors import Interrupted
from nbbench._model.space import Space
from nbbench._notebook.following import PROGRESS_INTERVAL_S, StaticFollower
from nbbench._notebook.pace import Pace
from nbbench._notebook.progress import ProgressBar
from nbbench._notebook.static import StaticOutput, plain_text, unfinished
from nbbench._notebook.view import covering_space, everything

if TYPE_CHECKING:
    from nbbench._notebook.panel.panel import Panel
    from nbbench._notebook.panel.search_panel import SearchPanel

_SWITCH_INTERVAL_S = 1e-4
# One live panel for each name: two would fight over one sweep, and pile up as a cell is run again.
_panels: dict[str, "Panel | SearchPanel"] = {}
_shown_interrupts: weakref.WeakSet[Interrupted] = weakref.WeakSet()


def run_and_show(bench: Benchmark, *, static: bool) -> None:
    """Sweep a new benchmark while showing progress, then show the rows, however the sweep ended."""
    controller = controller_of(bench)
    # Repeated interrupts must not cut the last drawing short, which would leave the controls disabled.
    with deferred_interrupts():
        close_panel(bench.name)
        # The output is built while the worker compiles.
        sweep = controller.start({}, is_just_defined=True)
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
    controller = controller_of(bench)
    if not _has_kernel():
        _print(controller)
    elif static or controller.definition.tuning:
        output = StaticOutput(controller)
        output.open()
        rendering = everything(controller)
        output.show(rendering, unfinished(rendering))
    else:
        close_panel(bench.name)
        panel = _new_panel(controller, covering_space(controller))
        panel.open()
        panel.finish()


def close_panel(name: str) -> None:
    """Stop and close the panel of the benchmark `name`, if there is one. Its static output stays."""
    if panel := _panels.pop(name, None):
        panel.close()


def show_interrupt(shell: Any, _: object, interrupt: Interrupted, *__: object, **___: object) -> list[str]:
    """Handle `Interrupted` for IPython: show it as usual, unless a panel does."""
    if interrupt not in _shown_interrupts:
        shell.showtraceback()
    return []


def refresh_panels(_: object = None) -> None:
    """Redraw each panel whose rows have changed behind its back, as by ``run()`` in another cell."""
    for panel in list(_panels.values()):
        panel.catch_up()


def _follow_with_panel(controller: Controller, sweep: Sweep) -> None:
    with _giving_way():
        panel = _new_panel(controller, controller.space)
        panel.begin(ProgressBar(sweep), is_blocking=True)
        if not controller.definition.tuning:  # Its progress stands in an output that is not there yet.
            panel.tick()
        panel.open()
        panel.prepare_drawing()
    try:
        sweep.join(panel.tick)
    except Interrupted as interrupt:
        # The panel says so, and only for as long as it is true. An error's text could never be taken back.
        if sweep.interrupted:
            _shown_interrupts.add(interrupt)
        raise
    finally:
        if _error_says_all(controller, sweep):
            close_panel(controller.name)
            panel.static.show_only(controller.measurements.printed.text())
        else:
            panel.finish()


@contextlib.contextmanager
def _giving_way() -> Iterator[None]:
    """The sweep's thread needs the GIL several times for each state, and would wait 5 ms each time."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def _follow_with_static_output(controller: Controller, sweep: Sweep) -> None:
    output = StaticOutput(controller)
    follower = StaticFollower(controller, output, sweep)
    output.open()
    try:
        sweep.join(follower.tick)
    finally:
        if _error_says_all(controller, sweep):
            output.show_only(controller.measurements.printed.text())
        else:
            follower.draw()


def _follow_with_text(controller: Controller, sweep: Sweep) -> None:
    pace = Pace(ProgressBar(sweep), PROGRESS_INTERVAL_S)

    def overwrite_line(text: str) -> None:
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)

    def tick() -> None:
        if pace.is_progress_due():
            overwrite_line(pace.progress.words())

    try:
        sweep.join(tick if sys.stderr.isatty() else None)
    finally:
        if sys.stderr.isatty():
            overwrite_line("")
        if _error_says_all(controller, sweep):
            print(controller.measurements.printed.text(), end="")
        else:
            _print(controller)


def _error_says_all(controller: Controller, sweep: Sweep) -> bool:
    """Tell whether the sweep failed with no rows, or with none but those that repeat its error."""
    measurements = controller.measurements
    return sweep.error is not None and (not measurements.entries() or measurements.refusal() is not None)


def _new_panel(controller: Controller, space: Space) -> "Panel | SearchPanel":
    # Imported late, so that static and text output never load ipywidgets.
    from nbbench._notebook.panel.panel import Panel
    from nbbench._notebook.panel.search_panel import SearchPanel

    is_search = controller.definition.tuning is not None
    panel = _panels[controller.name] = SearchPanel(controller) if is_search else Panel(controller, space)
    if shell := get_ipython():
        with contextlib.suppress(ValueError):
            shell.events.unregister("post_run_cell", refresh_panels)
        shell.events.register("post_run_cell", refresh_panels)
    return panel


def _print(controller: Controller) -> None:
    if text := plain_text(everything(controller)):
        print(text)


def _has_kernel() -> bool:
    return getattr(get_ipython(), "kernel", None) is not None
