"""Trace a state's variants for an explanation. Nothing is checked or timed."""

import contextlib

from nbbench._backends.cpu.tracing.tracer import SEARCH_FOR_FAULT, TRAFFIC
from nbbench._model.errors import LaunchError
from nbbench._worker.checks.tracing import Tracing
from nbbench._worker.plan import Plan, Variant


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
