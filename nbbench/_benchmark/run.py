"""A sweep on a thread of its own, so that an interrupt never lands inside a message or a write."""

import contextlib
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from nbbench._engine.process import StopFlag
from nbbench._model.errors import Interrupted
from nbbench._model.job import Stopped
from nbbench._model.text import counted

_TICK_S = 0.05
# Only a user's hook can keep a stopped sweep going for this long.
_STOP_PATIENCE_S = 5.0
# For this long after an interrupted sweep, another interrupt is taken for a repeat.
_REPEAT_S = 1.0

_active: set["Run"] = set()


class Run:
    """A running or finished sweep."""

    def __init__(self, work: Callable[["Run"], None], total: int) -> None:
        self.total = total
        self.done = 0
        self.interrupted = False
        self.error: Exception | None = None
        self.warnings: list[str] = []
        self.stop_flag = StopFlag()
        self._started = time.monotonic()
        self._ended: float | None = None
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._work, args=(work,), name="nbbench sweep", daemon=True)

    @property
    def finished(self) -> bool:
        """Whether it has ended, in any way."""
        return self._finished.is_set()

    @property
    def elapsed(self) -> float:
        """Its duration so far, in seconds."""
        return (self._ended or time.monotonic()) - self._started

    def start(self) -> None:
        """Start the thread."""
        _active.add(self)
        self._thread.start()

    def stop(self) -> None:
        """Ask it to stop, and return at once."""
        self.stop_flag.is_set = True

    def warn(self, message: str) -> None:
        """Keep a warning for the main thread, since one from here would land in another cell."""
        if message not in self.warnings:
            self.warnings.append(message)

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for the end, and tell whether it has come."""
        return self._finished.wait(timeout)

    def join(self, tick: Callable[[], None] | None = None) -> None:
        """Wait, calling `tick` now and then. Then warn, and raise `Interrupted` or the sweep's error."""
        with deferred_interrupts() as interrupt:
            try:
                while not self.wait(_TICK_S) and not self.stop_flag.is_set:
                    if tick:
                        tick()
            finally:
                if not self.finished:
                    self.stop()
                    self.wait(_STOP_PATIENCE_S)
            for message in self.warnings:
                warnings.warn(message, stacklevel=3)
            if self.interrupted or interrupt.is_set:
                raise Interrupted(
                    f"Interrupted after {self.done} of {counted(self.total, 'state')}. "
                    "Their rows are kept, and run() resumes."
                )
        if self.error:
            raise self.error

    def _work(self, work: Callable[["Run"], None]) -> None:
        try:
            work(self)
        except Stopped:
            self.interrupted = True
        except Exception as error:
            self.error = error
        finally:
            self._ended = time.monotonic()
            _active.discard(self)
            self._finished.set()


_pending_interrupt: StopFlag | None = None


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[StopFlag]:
    """Within, SIGINT stops every sweep instead of raising. The outermost context raises at its end."""
    global _pending_interrupt
    if threading.current_thread() is not threading.main_thread():
        yield StopFlag()
    elif _pending_interrupt:
        _stop_all_if(_pending_interrupt)
        yield _pending_interrupt
    else:
        interrupt = StopFlag()

        def handle(*_: object) -> None:
            interrupt.is_set = True
            _stop_all_if(interrupt)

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


def _stop_all_if(interrupt: StopFlag) -> None:
    for run in list(_active) if interrupt.is_set else ():
        run.stop()
