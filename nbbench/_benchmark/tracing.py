"""Have the CPU's worker trace one state, whichever device measured it."""

import sys
import threading
from collections.abc import Mapping
from dataclasses import replace

from nbbench._benchmark.controller import Controller
from nbbench._benchmark.hooks import global_hooks
from nbbench._benchmark.sweep import Sweep
from nbbench._engine.pool import pool
from nbbench._engine.recovery import Recovery
from nbbench._model.axes import Values
from nbbench._model.errors import Interrupted, NbbenchError
from nbbench._model.job import Job, StateResult, Task, VariantResult
from nbbench._model.schema import Device

_SILENT_WAIT_S = 3.0
# At a GPU's sizes, NumPy may need hours for the reference alone.
_LONGEST_FOR_GPU_S = 30.0
# In the CPU's worker, these would use the card without its lock, and keep its memory.
_GPU_LIBRARIES = {"cupy", "cupyx", "torch", "triton", "jax", "numba"}


def trace_state(
    controller: Controller, state: Values, device: Device, has_failed: Mapping[str, bool]
) -> StateResult:
    """Trace the variants that `has_failed` names. The result's `failure` says why that could not be done."""
    hooks = [*global_hooks, *controller.hooks]
    job = controller.definition.job(controller.measurements.revision, [state], hooks)
    job = replace(job, explained=has_failed)
    if device.backend == "cuda":
        if libraries := sorted(_GPU_LIBRARIES & {name.partition(".")[0] for name in job.setup.modules}):
            return _untraced(f"the Python part uses {libraries[0]}, and a trace needs arrays on the CPU.")
        job = _as_on(device, job)
    results: list[StateResult] = []
    sweep = Sweep(1, in_background=False)
    sweep.start(lambda: results.append(_measure(job, sweep)), after=())
    if _wait(sweep, _LONGEST_FOR_GPU_S if job.explained_gpu else None):
        return results[0]
    return _untraced(f"the CPU needs over {_LONGEST_FOR_GPU_S:g} s at this size. Explain a smaller one.")


def _as_on(gpu: Device, job: Job) -> Job:
    """Take the GPU's branches of the source. Its limit on one launch is too short for the emulator."""
    flags = (*job.program.flags, f"-D__CUDA_ARCH__={gpu.arch.removeprefix('sm_')}0")
    options = replace(job.options, arch=gpu.arch, hang_timeout=None)
    return replace(job, program=replace(job.program, flags=flags), options=options, explained_gpu=gpu)


def _wait(sweep: Sweep, limit: float | None) -> bool:
    """Tell whether the sweep has ended within `limit` seconds."""
    has_told, is_too_long = threading.current_thread() is not threading.main_thread(), False

    def tick() -> None:
        nonlocal has_told, is_too_long
        if sweep.elapsed > _SILENT_WAIT_S and not has_told:
            print("nbbench: tracing in the emulator. A smaller size is quicker.", file=sys.stderr)
            has_told = True
        if limit is not None and sweep.elapsed > limit:
            is_too_long = True
            sweep.stop()

    try:
        sweep.join(tick)
    except Interrupted:
        if not is_too_long:
            raise Interrupted("Interrupted while tracing.") from None
        return False
    return True


def _measure(job: Job, sweep: Sweep) -> StateResult:
    try:
        cpu = pool.inventory(sweep.stop_flag).cpu
        return Recovery(job, cpu, sweep.stop_flag, set()).measure(Task(job.id, 0))
    except NbbenchError as error:
        return _untraced(str(error))
    finally:
        pool.close_job(job.id)


def _untraced(reason: str) -> StateResult:
    return StateResult(failure=VariantResult("error", [reason]))
