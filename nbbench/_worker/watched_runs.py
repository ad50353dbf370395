"""Run a state's variants in a trace, before a tool, or for their code. Nothing is checked or timed."""

import contextlib

from nbbench._backends.cpu.tracing.tracer import SEARCH_FOR_FAULT, TRAFFIC
from nbbench._model.errors import DeviceFault, LaunchError, NoRecord
from nbbench._model.purpose import Explain, FetchCode
from nbbench._model.record import longest_kernel
from nbbench._model.trace import ArraySpan
from nbbench._worker.checks.traced_run import TracedRun
from nbbench._worker.launch.recording import record_call
from nbbench._worker.plan import Plan, Variant

# The notebook's side has the limit for all of a tool's work.
_UNDER_TOOL_S = 600.0


def run_watched(plan: Plan, purpose: Explain) -> None:
    """Run the variants that are to be explained, and put what was seen into the plan's result."""
    variants = [each for each in plan.variants.values() if each.name in purpose.variants]
    plan.result.variants = {variant.name: variant.result for variant in variants}
    plan.supervisor.declared(list(plan.result.variants), "")
    plan.result.arrays = _array_spans(plan)
    # The profiler's launches are limited, and a function may make many.
    for variant in sorted(variants, key=lambda each: each.timed.runs_host_code):
        if variant.name in plan.task.excluded or variant.result.status != "ok":
            continue
        if purpose.tool == "profiler":
            _profile(plan, variant)
        elif purpose.tool == "sanitizer":
            _sanitize(plan, variant)
        else:
            _trace(plan, variant, has_failed=purpose.variants[variant.name])


def fetch_code(plan: Plan, purpose: FetchCode) -> None:
    """Leave in the variant's timeline only its longest kernel, with its binary."""
    if (variant := plan.variants.get(purpose.variant)) is None:
        return
    plan.result.variants = {variant.name: variant.result}
    _run_afresh(plan, variant)  # A first call may tune.
    plan.prepare(variant)
    with contextlib.suppress(NoRecord):
        record = record_call(plan, variant, inspects=True, keeps_images=True)
        variant.result.timeline = list(filter(None, [longest_kernel(record)]))


def _trace(plan: Plan, variant: Variant, has_failed: bool) -> None:
    """Put the traces of a variant's launches into its result."""
    traced = TracedRun(plan, variant, SEARCH_FOR_FAULT if has_failed else TRAFFIC)
    plan.supervisor.running(variant.name, plan.hang_timeout)
    plan.buffers.restore_all()
    plan.reset(variant)
    if variant.timed.is_kernel:
        [bound] = variant.launches.values()
        with contextlib.suppress(LaunchError):  # The trace has the fault.
            traced.look_at(bound)
    else:
        _run_function(plan, variant, traced)
    variant.result.traces = traced.traces
    if traced.left_out:
        variant.result.note("untraced", traced.left_out)


def _profile(plan: Plan, variant: Variant) -> None:
    """Run a variant in the range that the profiler looks at."""
    if variant.timed.runs_host_code:
        _run_afresh(plan, variant)  # A first call may tune, with launches that no later one makes.
    _run_afresh(plan, variant, plan.backend.profiled(variant.name))


def _sanitize(plan: Plan, variant: Variant) -> None:
    """Run a variant once. The sanitizer reports a fault by itself."""
    with contextlib.suppress(DeviceFault, LaunchError):
        _run_afresh(plan, variant)


def _array_spans(plan: Plan) -> list[ArraySpan]:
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


def _run_function(plan: Plan, variant: Variant, traced: TracedRun) -> None:
    """Its later launches need what the earlier ones leave, so these must run too."""
    plan.launch_watcher = traced.launch
    plan.buffers.note_writes(plan.buffers, variant)
    try:
        variant.timed.run()
    except LaunchError as error:
        variant.result.note("cause", str(error))
    finally:
        plan.launch_watcher = None
