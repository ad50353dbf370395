"""Wait for other work than a sweep: with a line of progress, a time limit, and an ear for interrupts."""

import sys
import threading
from collections.abc import Callable
from typing import TypeVar

from nbbench._benchmark.sweep import Sweep
from nbbench._engine.process import StopFlag
from nbbench._model.errors import Interrupted

T = TypeVar("T")

_SILENT_WAIT_S = 2


class TooLong(Exception):
    """The step was stopped at its time limit."""


def wait_for(work: Callable[[StopFlag], T], doing: Callable[[], str], limit: float | None) -> T:
    """Return what `work` returns. `doing` says what it is at, such as "tracing"."""
    results: list[T] = []
    sweep = Sweep(1, in_background=False)
    sweep.start(lambda: results.append(work(sweep.stop_flag)), after=())
    follow(sweep, doing, limit)
    return results[0]


def follow(sweep: Sweep, doing: Callable[[], str], limit: float | None = None) -> None:
    """Likewise for a sweep that has been started."""
    shown, is_too_long = "", False

    def show(text: str) -> None:
        nonlocal shown
        # From another thread, output would land in another cell.
        if text != shown and threading.current_thread() is threading.main_thread():
            print(f"\r{text:{len(shown)}}", end="" if text else "\r", file=sys.stderr, flush=True)
            shown = text

    def tick() -> None:
        nonlocal is_too_long
        if sweep.elapsed > _SILENT_WAIT_S:
            show(f"nbbench: {doing()}, {int(sweep.elapsed)} s")
        if limit is not None and sweep.elapsed > limit:
            is_too_long = True
            sweep.stop()

    try:
        sweep.join(tick)
    except Interrupted:
        raise (TooLong() if is_too_long else Interrupted(f"Interrupted while {doing()}.")) from None
    finally:
        show("")
