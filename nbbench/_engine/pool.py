"""This process's workers: a warm one per device, and a spare."""

import atexit
import contextlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from nbbench._backends import discovery
from nbbench._engine.process import POLL_S, StopFlag, Worker, WorkerFailure
from nbbench._engine.transcript import Transcript
from nbbench._model.device import Device
from nbbench._model.errors import BackendError
from nbbench._model.job import Job, Stopped
from nbbench._model.messages import Call, WarmUp
from nbbench._system.installation import usable_cores
from nbbench._system.library_settings import LIBRARY_VARIABLES

T = TypeVar("T")

# A worker reads these once, so a change to one needs a new worker.
_WORKER_SETTINGS = (*LIBRARY_VARIABLES, "NBBENCH_CACHE", "CXX", "PATH")
# A worker may be killed from outside just as it starts. Only a repeated failure is its own.
_START_ATTEMPTS = 3
_CORES_PER_RESERVE, _MOST_RESERVES = 4, 2


class _Holder:
    """Holds one worker, and lends it to one thread at a time."""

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
    def __init__(self) -> None:
        self._spare = _Holder()
        # Further spares, under its lock. Each graded solution uses one up, faster than PyTorch is imported.
        self._reserves: list[Worker] = []
        self._holders: dict[tuple[str, int], _Holder] = defaultdict(_Holder)
        self._inventory: discovery.Inventory | None = None
        self._settings: dict[str, str] = {}

    def warm_up(self) -> None:
        """Start the spare, which will be the first worker."""
        self.notice_new_settings()
        with self._spare.taken(StopFlag()):
            if not self._spare.worker:
                self._spare.worker = Worker()
                if os.environ.get("NBBENCH_BACKEND") != "cpu":
                    self._spare.worker.order(WarmUp())

    def inventory(self, stop: StopFlag) -> discovery.Inventory:
        self.notice_new_settings()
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
        holder = self._holders[device.backend, device.id]

        def ready() -> Worker:
            if not (holder.worker and holder.worker.is_alive):
                with self._spare.taken(stop):
                    holder.worker = self._spare.worker or Worker()
                    self._spare.worker = self._reserves.pop(0) if self._reserves else None
            if job.id not in holder.worker.jobs:
                holder.worker.open_job(job, device, stop)
                with self._spare.taken(stop):
                    self._spare.worker = self._spare.worker or Worker()
                    if job.setup.assignment:  # The next solution will need it.
                        self._prepare_for_solutions(self._spare.worker, job.setup.assignment.is_graded)
            holder.await_predecessor()
            return holder.worker

        with holder.taken(stop):
            yield _with_retries(ready)

    def worker_on(self, device: Device) -> Worker | None:
        """Return a device's worker, only to see what it is doing."""
        holder = self._holders.get((device.backend, device.id))
        return holder.worker if holder else None

    def close_job(self, job_id: str) -> None:
        for holder in list(self._holders.values()):
            if holder.worker and job_id in holder.worker.jobs:
                with holder.taken(StopFlag()):
                    if holder.worker:
                        holder.worker.close_job(job_id)
                        self._preload_spare(holder.worker.imported)

    def shutdown(self, wait: bool = True) -> None:
        """End all workers. Without `wait`, leave busy ones to die with this process."""
        for holder in (*self._holders.values(), self._spare):
            with contextlib.suppress(Stopped), holder.taken(StopFlag() if wait else _impatience()):
                if holder.worker:
                    if holder is self._spare:
                        holder.worker.kill()
                    else:
                        holder.worker.close()
                    holder.worker.wait()
                holder.worker = None
                holder.await_predecessor()
        self.drop_reserves()
        self._inventory = None

    def drop_reserves(self) -> None:
        while self._reserves:
            self._reserves.pop().kill()

    def _prepare_for_solutions(self, spare: Worker, are_many: bool) -> None:
        wanted = min(usable_cores() // _CORES_PER_RESERVE, _MOST_RESERVES) if are_many else 0
        self._reserves += [Worker() for _ in range(wanted - len(self._reserves))]
        for worker in spare, *self._reserves:
            worker.preload(["torch"])

    def _preload_spare(self, modules: list[str]) -> None:
        """Only after a job, so that no import disturbs its samples, and it can still get a bare worker."""
        with contextlib.suppress(Stopped), self._spare.taken(_impatience()):
            if self._spare.worker:
                self._spare.worker.preload(modules)

    def notice_new_settings(self) -> None:
        """End the workers if a variable has changed that they read only once."""
        settings = {name: value for name, value in os.environ.items() if name.startswith(_WORKER_SETTINGS)}
        settings.pop("TORCHINDUCTOR_CACHE_DIR", None)  # PyTorch sets it by itself.
        if settings != self._settings:
            self._settings = settings
            self.shutdown()


def _impatience() -> StopFlag:
    flag = StopFlag()
    flag.is_set = True
    return flag


def _with_retries(attempt: Callable[[], T]) -> T:
    for _ in range(_START_ATTEMPTS):
        try:
            return attempt()
        except WorkerFailure as failure:
            cause = str(failure)
    raise BackendError(
        f"The worker process does not start. {cause} For a check of the set-up, run: nbbench doctor"
    )


pool = Pool()
atexit.register(pool.shutdown, wait=False)
os.register_at_fork(after_in_child=lambda: Pool.__init__(pool))


def shutdown() -> None:
    """End the worker processes, which frees their CUDA contexts. The next sweep starts new ones."""
    pool.shutdown()
