"""Ctrl-C and kernel interrupts, which stop every sweep and are raised only once that is done."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from nbbench._engine.process import StopFlag
from nbbench._model.errors import Interrupted

# For this long after an interrupted sweep, another interrupt is taken for a repeat.
_REPEAT_S = 1.0

# The stop flags of all sweeps that have not ended. It has no lock, since a signal handler reads it.
unfinished_sweeps: set[StopFlag] = set()
_pending_interrupt: StopFlag | None = None


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[StopFlag]:
    """Within, SIGINT stops every sweep instead of raising. The outermost context raises at its end."""
    global _pending_interrupt
    if threading.current_thread() is not threading.main_thread():
        yield StopFlag()
    elif _pending_interrupt:
        if _pending_interrupt.is_set:
            _stop_all_sweeps()
        yield _pending_interrupt
    else:
        interrupt = StopFlag()

        def handle(*_: object) -> None:
            interrupt.is_set = True
            _stop_all_sweeps()

        previous = signal.signal(signal.SIGINT, handle)
        _pending_interrupt = interrupt
        try:
            yield interrupt
        finally:
            _pending_interrupt = None
            signal.signal(signal.SIGINT, _ignoring_repeats(previous) if interrupt.is_set else previous)
        if interrupt.is_set:
            raise Interrupted("Interrupted.")


def _ignoring_repeats(handler: Any) -> Any:
    """Shield the end of a cell. An interrupt in there loses the kernel's reply, and the cell never ends.

    A kernel sets its own handler again after each cell. Nothing would do that in a script.
    """
    if "ipykernel.kernelapp" not in sys.modules or not callable(handler):
        return handler
    until = time.monotonic() + _REPEAT_S

    def handle(*arguments: object) -> None:
        if time.monotonic() > until:
            signal.signal(signal.SIGINT, handler)
            handler(*arguments)

    return handle


def _stop_all_sweeps() -> None:
    for stop in list(unfinished_sweeps):
        stop.is_set = True
