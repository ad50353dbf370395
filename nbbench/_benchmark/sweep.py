"""A sweep's thread, stop flag and counts.

A sweep has a thread of its own, so that an interrupt never lands inside a message or a write.
"""

import contextvars
import sys
import threading
import time
import warnings
from collections.abc import Callable, Sequence

from nbbench._benchmark.interrupts import deferred_interrupts, unfinished_sweeps
from nbbench._engine.pool import pool
from nbbench._engine.process import POLL_S, StopFlag
from nbbench._model.device import Device
from nbbench._model.errors import Interrupted
from nbbench._model.job import Stopped
from nbbench._model.text import counted

_TICK_S = 0.05
_SILENT_WAIT_S = 3.0
# Only a user's hook can keep a stopped sweep going for this long.
STOP_PATIENCE_S = 5.0


class Sweep:
    """A waiting, running or finished sweep. Any thread may read it, stop it or wait for it."""

    def __init__(self, total: int, in_background: bool) -> None:
        self.total = total
        self.done = 0
        self.devices: Sequence[Device] = ()
        self.in_background = in_background
        self.interrupted = False
        self.error: BaseException | None = None
        self.warnings: list[str] = []
        self.stop_flag = StopFlag()
        self._started = time.monotonic()
        self._ended: float | None = None
        self._finished = threading.Event()

    @property
    def finished(self) -> bool:
        return self._finished.is_set()

    @property
    def elapsed(self) -> float:
        return (self._ended or time.monotonic()) - self._started

    @property
    def obstacle(self) -> str:
        """What it is waiting for, if anything."""
        for device in self.devices:
            if (worker := pool.worker_on(device)) and worker.is_waiting:
                return f"waiting for GPU {device.id}, on which another notebook or script is running nbbench"
        return ""

    @property
    def long_task(self) -> str:
        """What has kept a worker for some seconds, if anything. It may be a hang."""
        for worker in filter(None, map(pool.worker_on, self.devices)):
            if (transcript := worker.transcript) and (words := transcript.long_task()):
                return words
        return ""

    def start(self, work: Callable[[], None], after: Sequence["Sweep"]) -> None:
        """Do `work` on a new thread, once the sweeps in `after` have ended."""
        # The context says whose hooks, if any, are waiting for this sweep.
        context = contextvars.copy_context()
        thread = threading.Thread(
            target=context.run, args=(self._run, work, after), name="nbbench sweep", daemon=True
        )
        unfinished_sweeps.add(self.stop_flag)
        thread.start()

    def stop(self) -> None:
        """Ask it to stop, and return at once."""
        self.stop_flag.is_set = True

    def warn(self, message: str) -> None:
        """Keep a warning for the main thread, since one from here would land in another cell."""
        if message not in self.warnings:
            self.warnings.append(message)

    def wait(self, timeout: float) -> bool:
        return self._finished.wait(timeout)

    def join(self, tick: Callable[[], None] | None = None) -> None:
        """Wait, calling `tick` now and then. Then warn, and raise `Interrupted` or the sweep's error."""
        tick = tick or self._obstacle_teller()
        with deferred_interrupts() as interrupt:
            try:
                while not self.wait(_TICK_S) and not self.stop_flag.is_set:
                    tick()
            finally:
                if not self.finished:
                    self.stop()
                    self.wait(STOP_PATIENCE_S)
            for message in self.warnings:
                warnings.warn(message, stacklevel=3)
            if self.interrupted or interrupt.is_set or not (self.finished or self.error):
                raise Interrupted(
                    f"Interrupted after {self.done} of {counted(self.total, 'state')}. "
                    "Their rows are kept, and run() resumes. After a restart, add --resume to the cell."
                )
        if self.error:
            raise self.error

    def _obstacle_teller(self) -> Callable[[], None]:
        """Return a tick for where no progress line shows. It prints once what a long wait is for."""
        free_at, has_told = self.elapsed, False

        def tick() -> None:
            nonlocal free_at, has_told
            if not (obstacle := self.obstacle):
                free_at = self.elapsed
            elif not has_told and self.elapsed - free_at > _SILENT_WAIT_S:
                print(f"nbbench: {obstacle}.", file=sys.stderr)
                has_told = True

        return tick

    def _run(self, work: Callable[[], None], after: Sequence["Sweep"]) -> None:
        try:
            for earlier in after:
                while not earlier.wait(POLL_S):
                    if self.stop_flag.is_set:
                        raise Stopped
            work()
        except Stopped:
            self.interrupted = True
        except BaseException as error:
            self.error = error
        finally:
            self._ended = time.monotonic()
            unfinished_sweeps.discard(self.stop_flag)
            self._finished.set()
