"""Spread a sweep over a Dask cluster. Each Dask worker drives a worker process of its own."""

import contextlib
import copy
import time
from collections import deque
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any, NamedTuple

import distributed

from nbbench._engine.hangs import Hangs
from nbbench._engine.placement import Deliver, Local, Pending, place
from nbbench._engine.pool import pool
from nbbench._engine.process import POLL_S, StopFlag
from nbbench._engine.recovery import Recovery
from nbbench._model.device import Device
from nbbench._model.errors import BackendError, NbbenchError
from nbbench._model.job import Job, StateResult, Stopped, Task

# How long to wait for the cluster to replace its last worker.
_PATIENCE_WITHOUT_WORKERS_S = 30.0
# How often each worker's state may be cancelled in one sweep.
_MOST_LOSSES = 3


class _Measured(NamedTuple):
    address: str
    device: Device
    result: StateResult


class Cluster:
    """Implements `Placement`. Each state goes to one device, with all its variants."""

    targets = (None,)

    def __init__(self, client: Any, backend: str, stop: StopFlag) -> None:
        self._client = client
        self._stop = stop
        self._ids: dict[str, int] = {}
        if client.status != "running":
            raise BackendError(
                f"The Dask client is {client.status}. Connect a new one, and run the cell again."
            )
        with _as_backend_error():
            addresses = sorted(client.nthreads())
            if not addresses:
                raise BackendError(
                    "The Dask cluster has no workers. Wait for one with client.wait_for_workers(1)."
                )
            looks = {address: self._submit(address, _look, backend) for address in addresses}
            for future in looks.values():
                self._first_done([future])
            found: dict[str, Local] = {address: future.result() for address, future in looks.items()}
        self._backend = "cuda" if any(each.devices[0].backend == "cuda" for each in found.values()) else "cpu"
        found = {address: each for address, each in found.items() if each.devices[0].backend == self._backend}
        self.by_address = {
            address: self._numbered(address, each.devices[0]) for address, each in found.items()
        }
        self.reason = next(iter(found.values())).reason

    @property
    def devices(self) -> list[Device]:
        return list(dict.fromkeys(self.by_address.values()))

    def lanes(self) -> list["Cluster"]:
        addresses = {device: address for address, device in self.by_address.items()}
        return [self._only(address) for address in addresses.values()]

    def _only(self, address: str) -> "Cluster":
        lane = copy.copy(self)
        lane.by_address = {address: self.by_address[address]}
        return lane

    def sweep(self, job: Job, pending: Pending, deliver: Deliver, stop: StopFlag) -> None:
        """Keep one state in flight per Dask worker. Dask runs a lost worker's state elsewhere."""
        hangs, waiting, idle = Hangs(job), deque(pending[None]), deque(self.by_address)
        in_flight: dict[Any, tuple[Task, str]] = {}
        losses_left = _MOST_LOSSES * len(self.by_address)
        try:
            with _as_backend_error():
                shared_job = self._shared(job)
                while waiting or in_flight:
                    while waiting and idle:
                        task = hangs.task(waiting.popleft())
                        if hangs.gave_up:
                            deliver(task.index, self.devices[0], hangs.complete(task, None))
                            continue
                        address = idle.popleft()
                        in_flight[self._submit(address, _measure, shared_job, self._backend, task)] = (
                            task,
                            address,
                        )
                    for future in self._first_done(list(in_flight)):
                        task, address = in_flight.pop(future)
                        try:
                            address, device, result = future.result()
                        except CancelledError:
                            if not losses_left:
                                raise
                            # Dask drops spare copies of the job, so a lost worker may have had the last.
                            shared_job = self._shared(job)
                            losses_left -= 1
                            waiting.appendleft(task.index)
                            idle.append(address)
                            continue
                        deliver(task.index, self._numbered(address, device), hangs.complete(task, result))
                        idle.append(address)
        finally:
            with contextlib.suppress(Exception):  # The cluster may be gone.
                self._client.cancel(list(in_flight))
                self._client.run(_end, job.id, on_error="ignore")

    def _shared(self, job: Job) -> Any:
        return self._client.scatter([job], broadcast=True, hash=False)[0]

    def _submit(self, address: str, function: Any, *arguments: Any) -> Any:
        return self._client.submit(
            function, *arguments, workers=[address], allow_other_workers=True, pure=False
        )

    def _first_done(self, futures: list[Any]) -> list[Any]:
        last_seen = time.monotonic()
        while futures and not (done := [future for future in futures if future.done()]):
            if self._stop.is_set:
                raise Stopped
            with contextlib.suppress(TimeoutError, CancelledError):
                distributed.wait(futures, timeout=5 * POLL_S, return_when="FIRST_COMPLETED")
                continue
            if self._client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _PATIENCE_WITHOUT_WORKERS_S:
                raise BackendError("The Dask cluster has lost all its workers.")
        return done if futures else []

    def _numbered(self, address: str, device: Device) -> Device:
        """Number the cluster's devices, since each is number 0 on its own machine."""
        return replace(device, id=self._ids.setdefault(device.uuid or address, len(self._ids)))


@contextlib.contextmanager
def _as_backend_error() -> Any:
    try:
        yield
    except NbbenchError:
        raise
    except Exception as error:
        raise BackendError(f"The Dask cluster failed: {type(error).__name__}: {error}") from None


# The rest runs on Dask workers.

_stop_flags: dict[str, StopFlag] = {}
_MOST_FLAGS_KEPT = 100


def _look(backend: str) -> Local:
    return place(pool.inventory(StopFlag()), backend, None)


def _measure(job: Job, backend: str, task: Task) -> _Measured | None:
    device, stop = _look(backend).devices[0], _stop_flags.setdefault(job.id, StopFlag())
    with contextlib.suppress(Stopped):
        if not stop.is_set:
            result = Recovery(job, device, stop).measure(task)
            return _Measured(distributed.get_worker().address, device, result)
    return None


def _end(job_id: str) -> None:
    # The flag stays for a while, in case a task of this job is about to start.
    _stop_flags.setdefault(job_id, StopFlag()).is_set = True
    for old in list(_stop_flags)[:-_MOST_FLAGS_KEPT]:
        del _stop_flags[old]
    pool.close_job(job_id)
