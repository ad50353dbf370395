"""Which local devices a sweep runs on, and the sweep over them."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, Protocol

from nbbench._backends.discovery import Inventory
from nbbench._engine.hangs import Hangs
from nbbench._engine.pool import pool
from nbbench._engine.process import StopFlag
from nbbench._engine.recovery import Recovery
from nbbench._model.device import Device
from nbbench._model.errors import BackendError, InputError
from nbbench._model.job import Job, StateResult, Stopped

DeviceChoice = Sequence[int] | Literal["all"] | None
Deliver = Callable[[int, Device, StateResult], None]
# The indices of the states to measure, by device. `None` stands for any one device.
Pending = Mapping[Device | None, Iterable[int]]


class Placement(Protocol):
    @property
    def devices(self) -> Sequence[Device]:
        """The devices known at the start."""

    @property
    def reason(self) -> str:
        """Why the CPU was chosen, if nobody asked for it."""

    @property
    def targets(self) -> Sequence[Device | None]:
        """Each state is measured once for each of these, which are the keys of `Pending`."""

    def sweep(self, job: Job, pending: Pending, deliver: Deliver, stop: StopFlag) -> None:
        """Measure, calling `deliver` from any thread. Raise `Stopped` after a stop."""

    def lanes(self) -> Sequence["Placement"]:
        """Split it into parts of one device, which can sweep different jobs at once."""


@dataclass(frozen=True)
class Local:
    """Devices of this machine, each of which measures every state."""

    devices: Sequence[Device]
    reason: str = ""

    @property
    def targets(self) -> Sequence[Device]:
        return self.devices

    def lanes(self) -> list["Local"]:
        return [Local([each], self.reason) for each in self.devices]

    def sweep(self, job: Job, pending: Pending, deliver: Deliver, stop: StopFlag) -> None:
        """Sweep all devices in parallel. An error on one stops the others, so that it shows at once."""
        errors: list[BaseException] = []

        def sweep_one(device: Device) -> None:
            try:
                _sweep_device(job, device, pending[device], deliver, stop)
            except BaseException as error:
                errors.append(error)
                stop.is_set = True

        # The first device takes this thread, so that the usual sweep needs no other.
        with ThreadPoolExecutor(len(self.devices)) as threads:
            for device in self.devices[1:]:
                threads.submit(sweep_one, device)
            sweep_one(self.devices[0])
        pool.close_job(job.id)
        if errors:
            raise errors[0]


def _sweep_device(job: Job, device: Device, indices: Iterable[int], deliver: Deliver, stop: StopFlag) -> None:
    """A state is delivered while the worker measures the next, unless its delivery may end the sweep."""
    hangs, finished = Hangs(job), list[tuple[int, StateResult]]()

    def deliver_finished() -> None:
        while finished:
            index, result = finished.pop()
            deliver(index, device, result)

    try:
        for index in indices:
            if stop.is_set:
                raise Stopped
            task = hangs.task(index)
            result = None if hangs.gave_up else Recovery(job, device, stop, deliver_finished).measure(task)
            deliver_finished()
            finished.append((index, result := hangs.complete(task, result)))
            if job.delivers_in_turn or result.is_hopeless:
                deliver_finished()
    finally:
        deliver_finished()


def chosen_backend(option: str | None) -> str:
    """Return the backend that the option or else the environment asks for."""
    backend = option or os.environ.get("NBBENCH_BACKEND") or "auto"
    if backend not in ("auto", "cuda", "cpu"):
        raise InputError(f"NBBENCH_BACKEND must be auto, cuda or cpu, but it is {backend!r}.")
    return backend


def place(inventory: Inventory, backend: str, choice: DeviceChoice) -> Local:
    """Choose among a machine's devices. Only ``auto`` falls back to the CPU."""
    if backend == "cuda" and not inventory.gpus:
        raise BackendError(f"The cuda backend is not available. {inventory.obstacle}")
    available = inventory.gpus if backend != "cpu" and inventory.gpus else (inventory.cpu,)
    reason = inventory.obstacle if backend != "cpu" else ""
    if choice == "all" or choice is None:
        return Local(available if choice else available[:1], reason)
    by_id = {device.id: device for device in available}
    for wanted in choice:
        if wanted not in by_id:
            known = ", ".join(f"{device.id} ({device.name})" for device in available)
            raise InputError(f"There is no device {wanted}. The devices are: {known}. {reason}".strip())
    return Local(tuple(by_id[wanted] for wanted in dict.fromkeys(choice)), reason)


def devices() -> list[Device]:
    """List what benchmarks can run on here, with the default first.

    That is the GPUs and then the CPU, or the CPU alone if ``NBBENCH_BACKEND`` is ``cpu``.
    """
    inventory = pool.inventory(StopFlag())
    if chosen_backend(None) == "cpu":
        return [inventory.cpu]
    return [*inventory.gpus, inventory.cpu]
