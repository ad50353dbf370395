"""Have the CPU's worker trace one state, whichever device measured it."""

from dataclasses import replace

from nbbench._benchmark.waiting import TooLong, wait_for
from nbbench._engine.pool import pool
from nbbench._engine.process import StopFlag
from nbbench._engine.recovery import Recovery
from nbbench._model.device import Device
from nbbench._model.errors import NbbenchError
from nbbench._model.job import Job, StateResult, Task, VariantResult
from nbbench._model.purpose import Explain

# At a GPU's sizes, NumPy may need hours for the reference alone.
_LONGEST_FOR_GPU_S = 30.0
# In the CPU's worker, these would use the card without its lock, and keep its memory.
_GPU_LIBRARIES = {"cupy", "cupyx", "torch", "triton", "jax", "numba"}


def trace_state(job: Job, device: Device) -> StateResult:
    """Wait for `traced`, with a line of progress."""
    limit = _LONGEST_FOR_GPU_S if device.backend == "cuda" else None
    try:
        return wait_for(lambda stop: traced(job, device, stop), lambda: "tracing in the emulator", limit)
    except TooLong:
        return _untraced(f"the CPU needs over {limit:g} s at this size. Explain a smaller one.")


def traced(job: Job, device: Device, stop: StopFlag) -> StateResult:
    """Trace the variants that `job` explains. The result's `failure` says why that could not be done."""
    if job.program.has_host_code:
        return _untraced("the emulator does not run host code.")
    if device.backend == "cuda":
        if libraries := sorted(_GPU_LIBRARIES & {name.partition(".")[0] for name in job.setup.modules}):
            return _untraced(f"the Python part uses {libraries[0]}, and a trace needs arrays on the CPU.")
        job = _as_on(device, job)
    try:
        return Recovery(job, pool.inventory(stop).cpu, stop).measure(Task(job.id, 0))
    except NbbenchError as error:
        return _untraced(str(error))
    finally:
        pool.close_job(job.id)


def _as_on(gpu: Device, job: Job) -> Job:
    """Take the GPU's branches of the source. Its limit on one launch is too short for the emulator."""
    options = replace(job.options, arch=gpu.arch, hang_timeout=None)
    assert isinstance(job.purpose, Explain)
    return replace(job, options=options, purpose=replace(job.purpose, gpu=gpu))


def _untraced(reason: str) -> StateResult:
    return StateResult(failure=VariantResult.failed(reason))
