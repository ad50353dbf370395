"""This process's workers: a warm one per device, and a spare."""

import atexit
import contextlib
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from nbbench._backends import discovery
from nbbench._engine.process import POLL_S, Casualty, StopFlag, Transcript, Worker
from nbbench._model.errors import BackendError
from nbbench._model.job import Job, Stopped
from nbbench._model.messages import Call, Open
from nbbench._model.schema import Device

T = TypeVar("T")

# A worker reads these once, so a change to one needs a new worker.
_WORKER_SETTINGS = ("CUDA_", "CUPY_", "NBBENCH_CACHE", "CXX", "PATH")
# A worker may be killed from outside just as it starts. Only a repeated failure is its own.
_START_ATTEMPTS = 3


class _Seat:
    """The place of one worker, which one thread at a time may use."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.worker: Worker | None = None
        self.predecessor: Worker | None = None

    @contextlib.contextmanager
    def taken(self, stop: StopFlag) -> Iterator[None]:
        while not self.lock.acquire(timeout=POLL_S):
            if stop.is_set:
                raise Stopped
        try:
            if self.worker and not self.worker.is_alive:
                self.predecessor, self.worker = self.worker, None
            yield
        finally:
            self.lock.release()

    def await_predecessor(self) -> None:
        """Wait until the last worker has left the device."""
        if self.predecessor:
            self.predecessor.wait()
            self.predecessor = None


class Pool:
    """Hands workers out, and replaces the dead."""

    def __init__(self) -> None:
        self._spare = _Seat()
        self._seats: dict[tuple[str, int], _Seat] = defaultdict(_Seat)
        self._inventory: discovery.Inventory | None = None
        self._settings: dict[str, str] = {}

    def warm_up(self) -> None:
        """Start the spare, which will be the first worker."""
        self._notice_new_settings()
        with self._spare.taken(StopFlag()):
            self._spare.worker = self._spare.worker or Worker()

    def inventory(self, stop: StopFlag) -> discovery.Inventory:
        """Return this machine's devices."""
        self._notice_new_settings()
        self._inventory = self._inventory or self.call(discovery.inventory, stop=stop)
        return self._inventory

    def call(self, function: Callable[..., T], *arguments: Any, stop: StopFlag | None = None) -> T:
        """Run a function in the spare, so that this process never loads CUDA."""
        stop = stop or StopFlag()

        def attempt() -> T:
            with self._spare.taken(stop):
                self._spare.worker = self._spare.worker or Worker()
                value: T = self._spare.worker.ask(Call(function, arguments), stop, Transcript())
                return value

        return _with_retries(attempt)

    @contextlib.contextmanager
    def worker_for(self, job: Job, device: Device, stop: StopFlag) -> Iterator[Worker]:
        """Lend the device's worker, with `job` open."""
        seat = self._seats[device.backend, device.id]

        def ready() -> Worker:
            if not (seat.worker and seat.worker.is_alive):
                with self._spare.taken(stop):
                    seat.worker, self._spare.worker = self._spare.worker or Worker(), None
            if job.id not in seat.worker.jobs:
                seat.worker.ask(Open(job, device, os.getcwd(), list(sys.path)), stop, Transcript())  # noqa: PTH109
                seat.worker.jobs.add(job.id)
                with self._spare.taken(stop):
                    self._spare.worker = self._spare.worker or Worker()
            seat.await_predecessor()
            return seat.worker

        with seat.taken(stop):
            yield _with_retries(ready)

    def close_job(self, job_id: str) -> None:
        """Free what the workers hold for a job."""
        for seat in list(self._seats.values()):
            if seat.worker and job_id in seat.worker.jobs:
                with seat.taken(StopFlag()):
                    if seat.worker:
                        seat.worker.close_job(job_id)

    def shutdown(self, wait: bool = True) -> None:
        """End all workers. Without `wait`, leave busy ones to die with this process."""
        impatience = StopFlag()
        impatience.is_set = not wait
        for seat in (*self._seats.values(), self._spare):
            with contextlib.suppress(Stopped), seat.taken(impatience):
                if seat.worker:
                    seat.worker.kill() if seat is self._spare else seat.worker.close()
                    seat.worker.wait()
                seat.worker = None
                seat.await_predecessor()
        self._inventory = None

    def _notice_new_settings(self) -> None:
        settings = {name: value for name, value in os.environ.items() if name.startswith(_WORKER_SETTINGS)}
        if settings != self._settings:
            self._settings = settings
            self.shutdown()


def _with_retries(attempt: Callable[[], T]) -> T:
    for _ in range(_START_ATTEMPTS):
        try:
            return attempt()
        except Casualty as casualty:
            cause = str(casualty)
    raise BackendError(
        f"The worker process does not start. {cause} For a check of the set-up, run: nbbench doctor"
    )


pool = Pool()
atexit.register(pool.shutdown, wait=False)
os.register_at_fork(after_in_child=lambda: Pool.__init__(pool))


def shutdown() -> None:
    """End the worker processes, which frees their CUDA contexts. The next sweep starts new ones."""
    pool.shutdown()
