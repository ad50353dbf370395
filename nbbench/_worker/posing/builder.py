"""A process that builds one graded solution ahead of its turn, and leaves the result in the cache."""

import os
import pickle
import sys

from nbbench._backends import discovery
from nbbench._backends.cpu.backend import CpuBackend
from nbbench._model.device import Device
from nbbench._model.job import Job
from nbbench._worker.building.forecast import Forecast
from nbbench._worker.building.orders import Order
from nbbench._worker.lifeline import die_with_parent

# The worker must keep the GPU busy, so it comes first.
_NICENESS = 19


def _build_cuda(job: Job, device: Device) -> None:
    compiler = (
        CpuBackend(device).compiler(job.program, job.options.arch)
        if device.backend == "cpu"
        else discovery.gpu_compiler(device.arch, job.program.has_host_code)
    )
    forecast = Forecast(job)
    forecast.begin(0)
    for planned in forecast.units((), None):
        Order(compiler, job.program, planned.unit, with_twin=True).carry_out()


def _build(job: Job, device: Device) -> None:
    if job.setup.assignment and job.setup.assignment.solution:
        # Imported late, since CUDA alone needs no PyTorch.
        from nbbench._worker.posing.rehearsal import rehearse

        rehearse(job.setup.assignment, device)
    else:
        _build_cuda(job, device)


if __name__ == "__main__":
    os.nice(_NICENESS)
    die_with_parent(int(sys.argv[1]))
    _build(*pickle.load(sys.stdin.buffer))
