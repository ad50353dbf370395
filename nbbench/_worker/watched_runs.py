"""Run a state's variants for an explanation: in a trace, or before a tool. Nothing is checked or timed."""

import contextlib

from nbbench._backends.cpu.tracing.tracer import SEARCH_FOR_FAULT, TRAFFIC
from nbbench._model.errors import DeviceFault, LaunchError
from nbbench._model.trace import ArraySpan
from nbbench._worker.checks.traced_run import Tracing
from nbbench._worker.plan import Plan, Variant

# The notebook's side has the limit for all of a tool's work.
_UNDER_TOOL_S = 600.0


def trace_variant(plan: Plan, variant: Variant) -> None:
    """Put the traces of a variant's launches into its result."""
    tracing = Tracing(plan, variant, SEARCH_FOR_FAULT if plan.job.explained[variant.name] else TRAFFIC)
    plan.supervisor.running(variant.name, plan.hang_timeout)
    plan.buffers.restore_all()
    plan.reset(variant)
    if variant.timed.is_kernel:
        [bound] = variant.launches.values()
        with contextlib.suppress(LaunchError):  # The trace has the fault.
            tracing.look_at(bound)
    else:
        _run_function(plan, variant, tracing)
    variant.result.traces = tracing.traces
    if tracing.left_out:
        variant.result.messages.append(tracing.left_out)


def profile_variant(plan: Plan, variant: Variant) -> None:
    """Run a variant in the range that the profiler looks at."""
    if variant.timed.runs_host_code:
        _run_afresh(plan, variant)  # A first call may tune, with launches that no later one makes.
    _run_afresh(plan, variant, plan.backend.profiled(variant.name))


def sanitize_variant(plan: Plan, variant: Variant) -> None:
    """Run a variant once. The sanitizer reports a fault by itself."""
    with contextlib.suppress(DeviceFault, LaunchError):
        _run_afresh(plan, variant)


def array_spans(plan: Plan) -> list[ArraySpan]:
    """Say where the state's arrays lie, so that a faulty address can be given a name."""
    regions = [(each.name, each.region) for each in plan.buffers if each.memory is plan.buffers.memory]
    return [ArraySpan(name, each.address, each.nbytes, each.dtype.itemsize) for name, each in regions]


def _run_afresh(
    plan: Plan, variant: Variant, context: contextlib.AbstractContextManager[None] | None = None
) -> None:
    plan.supervisor.running(variant.name, _UNDER_TOOL_S)
    plan.buffers.restore_all()
    plan.reset(variant)
    plan.buffers.note_writes(plan.buffers, variant)
    plan.backend.synchronize()
    with context or contextlib.nullcontext():
        variant.timed.run()
        plan.backend.synchronize()


def _run_function(plan: Plan, variant: Variant, tracing: Tracing) -> None:
    """Its later launches need what the earlier ones leave, so these must run too."""
    plan.launch_watcher = tracing.launch
    plan.buffers.note_writes(plan.buffers, variant)
    try:
        variant.timed.run()
    except LaunchError as error:
        variant.result.messages.append(str(error))
    finally:
        plan.launch_watcher = None
