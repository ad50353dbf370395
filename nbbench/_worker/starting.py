"""Open a worker's device, and do ahead of a first job what that will need."""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable

from nbbench._backends import discovery
from nbbench._backends.cpu.backend import CpuBackend
from nbbench._backends.cuda import lock
from nbbench._backends.protocol import Backend
from nbbench._model.device import Device
from nbbench._model.errors import BackendError
from nbbench._model.job import Job
from nbbench._model.messages import Preload
from nbbench._model.purpose import Tool
from nbbench._worker.building.forecast import STATES_AHEAD
from nbbench._worker.building.pipeline import pipeline
from nbbench._worker.timing.warm_up import warm_up

_MANY_UNITS = 8


def open_backend(device: Device, tell_waiting: Callable[[bool], None], tool: Tool | None = None) -> Backend:
    if device.backend == "cpu":
        return CpuBackend(device)
    try:
        module = importlib.import_module("nbbench._backends.cuda.backend")
        backend: Backend = module.CudaBackend(device, tell_waiting, tool)
    except Exception as error:
        raise BackendError(f"GPU {device.id} ({device.name}) does not start: {error}") from None
    return backend


def open_only_gpu(tell_waiting: Callable[[bool], None]) -> Backend | None:
    """Of several, the first may be another user's. A wait or an error is left for a job to show."""
    gpus = discovery.inventory().gpus
    if len(gpus) != 1 or not lock.is_free(gpus[0].uuid):
        return None
    with contextlib.suppress(BackendError):
        backend = open_backend(gpus[0], tell_waiting)
        with backend.exclusive():
            warm_up(backend.timer, backend.device.clock_hz, lambda: None)
        return backend
    return None


def preload(order: Preload) -> None:
    """If an import opens a GPU, end the process. It would hold memory, and perhaps on the wrong card."""
    sys.path[:], had_context = order.import_path, discovery.has_context()
    for name in order.modules:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    if discovery.has_context() and not had_context:
        os._exit(0)


def start_helpers_early(job: Job, device: Device) -> None:
    """If many macro values are to come, let helpers load their compiler while the GPU starts."""
    units = {job.macros(state) for state in (*job.states[:STATES_AHEAD], *job.likely_states)}
    if device.backend == "cuda" and len(units) >= _MANY_UNITS:
        pipeline.start_helpers_for(discovery.gpu_compiler(device.arch, job.program.has_host_code), len(units))
