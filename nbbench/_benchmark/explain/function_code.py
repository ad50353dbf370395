"""The PTX and SASS of a function's longest kernel, where that is not one of the cell's."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from nbbench._backends.compiling import listings
from nbbench._benchmark.controller import Controller
from nbbench._benchmark.explain.choice import of_best_state
from nbbench._benchmark.hooks import global_hooks
from nbbench._benchmark.measurements import Entry, Measurements
from nbbench._benchmark.waiting import wait_for
from nbbench._engine.pool import pool
from nbbench._engine.process import StopFlag
from nbbench._engine.recovery import Recovery
from nbbench._engine.transcript import Transcript
from nbbench._engine.under_tool import run_under
from nbbench._model.device import Device
from nbbench._model.errors import InputError
from nbbench._model.geometry import extents_text
from nbbench._model.job import Job, StateResult, Task
from nbbench._model.kernel_names import readable_names
from nbbench._model.purpose import FetchCode
from nbbench._model.record import Operation


def function_named(measurements: Measurements, name: str | None, axes: Mapping[str, Any]) -> Entry | None:
    """Find the variant `name` in the first state of `axes`, if only a record can give its code."""
    if name is None and measurements.revision.program.kernels:
        return None
    entries = measurements.entries(measurements.states_of(measurements.space.with_values(axes)))
    functions = [each for each in entries if name in (None, each.row["variant"]) and has_other_code(each)]
    if functions and measurements.tuning:  # Its first state is only one that it happened to try.
        functions = of_best_state(measurements, functions)
    return next(iter(functions), None)


def has_other_code(entry: Entry) -> bool:
    """Tell whether the kernel that takes most of a function's time is none that the cell launches itself."""
    launched = entry.result.recipe.launched if entry.result.recipe else None
    own = [each.kernel for each in entry.result.resources]
    if not own:
        return entry.device.backend == "cuda" and entry.row["status"] in ("ok", "wrong")
    return bool(launched and launched.shapes and launched.shapes[0].name not in own)


def function_listing(controller: Controller, generate: Callable[..., str], entry: Entry) -> str:
    """Call the function once more for its code. `generate` is `listings.ptx` or `listings.sass`."""
    # Imported late, since few need its ELF reader.
    from nbbench._backends.compiling import loaded_code

    revision, variant = controller.measurements.revision, entry.row["variant"]
    if controller.definition.cluster is not None:
        raise InputError(f"{variant} is a function, whose code only a GPU of this machine can show.")
    job = controller.definition.job(revision, [entry.state], [*global_hooks, *controller.hooks])
    job = replace(job, purpose=FetchCode(variant))
    kernel = wait_for(lambda stop: _fetched(job, entry.device, stop), lambda: f"calling {variant}", None)
    if not (kernel and kernel.code and kernel.code.image):
        reason = (
            entry.result.why_unrecorded
            or "it launches no kernel outside a graph, or a profiler is in the way"
        )
        raise InputError(f"The code of {variant} cannot be had, since {reason}.")
    files = (*revision.program.files, *filter(None, [revision.setup.python_part]))
    read = loaded_code.ptx if generate is listings.ptx else loaded_code.sass
    text = read(kernel.code.image, kernel.symbol, replace(revision.program, files=files))
    return f"// {_heading(kernel, entry)}\n{text}"


def _fetched(job: Job, device: Device, stop: StopFlag) -> Operation | None:
    try:
        kernel = _kernel_in(Recovery(job, device, stop).measure(Task(job.id, 0)))
    finally:
        pool.close_job(job.id)
    if kernel and not kernel.code:
        # Once PyTorch's profiler has run in a worker, only a new one can see the code.
        kernel = _kernel_in(run_under((), job, device, stop, Transcript()))
    return kernel


def _kernel_in(result: StateResult) -> Operation | None:
    return next((each.timeline[0] for each in result.variants.values() if each.timeline), None)


def _heading(kernel: Operation, entry: Entry) -> str:
    [name] = readable_names([kernel.name])
    text = f"{name}, grid {extents_text(kernel.grid)}, block {extents_text(kernel.block)}"
    measured = {(each.name, each.grid, each.block, each.registers) for each in entry.result.timeline or ()}
    if measured and (kernel.name, kernel.grid, kernel.block, kernel.registers) not in measured:
        return f"{text}. The function launched another when it was timed, as one that tunes itself may."
    return text
