"""Look for a GPU's bad accesses that no result shows: in the emulator, or else with the sanitizer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nbbench._benchmark.definition import new_job_id
from nbbench._benchmark.explain import emulator, tools
from nbbench._benchmark.fuzz.outcomes import bad_access
from nbbench._engine.process import StopFlag
from nbbench._model.device import Device
from nbbench._model.errors import BackendError
from nbbench._model.fuzzing import Case, Outcome, Sized
from nbbench._model.job import Job, Stopped
from nbbench._model.purpose import Explain, Tool


def look_at_accesses(
    job: Job, device: Device, states: Sequence[Sized], variants: Sequence[str], stop: StopFlag
) -> Iterator[Outcome]:
    """Yield an outcome for each variant and state that was looked at. `states` come smallest first."""

    def one(state: Sized, names: Sequence[str], tool: Tool | None = None) -> Job:
        return replace(
            job, id=new_job_id(), states=[state], purpose=Explain(dict.fromkeys(names, True), tool)
        )

    traced = set()
    for state in states:
        for name, result in emulator.traced(one(state, variants), device, stop).variants.items():
            # The trace of a launch that the emulator cannot run to its end has no blocks.
            if (fault := bad_access(result)) or any(trace.blocks for _, trace in result.traces):
                traced.add(name)
                yield _outcome(name, state, (fault and fault.message) or "")._replace(seen_by="trace")
    # It takes seconds to start, so it gets one state.
    for name in (name for name in variants if name not in traced):
        state = states[len(states) // 2]
        try:
            faults = tools.check(one(state, [name], "sanitizer"), device, "memcheck", stop)
        except BackendError as obstacle:
            if stop.is_set:
                raise Stopped from None
            yield Outcome(name, Case(state), "skipped", f"No sanitizer: {obstacle}", seen_by="sanitizer")
        else:
            yield _outcome(name, state, faults[0][1].message if faults else "")._replace(seen_by="sanitizer")


def _outcome(variant: str, state: Sized, fault: str) -> Outcome:
    return (
        Outcome(variant, Case(state), "failed", fault, "access")
        if fault
        else Outcome(variant, Case(state), "none")
    )
