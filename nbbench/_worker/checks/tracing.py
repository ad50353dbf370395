"""On the CPU, trace a variant's launches just before they run."""

import numpy as np

from nbbench._backends.cpu.memory import OWN_MARGIN_BYTES
from nbbench._backends.cpu.tracing.abi import Space
from nbbench._backends.cpu.tracing.layout import Area
from nbbench._backends.cpu.tracing.tracer import CHECK, Effort, trace
from nbbench._model.errors import BackendError, LaunchError
from nbbench._model.findings import Finding
from nbbench._model.trace import MemoryFault, Trace
from nbbench._worker.arrays.buffers import Buffer
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.plan import Plan, Variant

_MOST_LAUNCHES = 8
_MOST_ARRAYS = 64
# malloc keeps a header between two blocks.
_MALLOC_MARGIN_BYTES = 8
_COMPILING_S = 120
_IF_HARMLESS = "If the race is harmless, make one of the accesses volatile."


class Tracing:
    """Watches one run of a variant. It traces the first launch of each kernel in each shape."""

    def __init__(self, plan: Plan, variant: Variant, effort: Effort = CHECK) -> None:
        self._plan = plan
        self._variant = variant
        self._effort = effort
        self._seen: set[object] = set()
        # With the C++ name of each launch's kernel.
        self.traces: list[tuple[str, Trace]] = []

    def launch(self, bound: BoundLaunch) -> None:
        """Trace a launch and then run it, unless it would do damage."""
        self.look_at(bound)
        bound.run()

    def look_at(self, bound: BoundLaunch) -> None:
        """Trace a launch if it is new. Raise `LaunchError` if it must not run."""
        identity = bound.kernel.expression, bound.geometry
        if identity not in self._seen and len(self._seen) < _MOST_LAUNCHES:
            self._seen.add(identity)
            try:
                self._trace(bound)
            except BackendError as obstacle:
                self._plan.notes.append(f"No trace has looked for races and overruns, since {obstacle}.")
            for fault in self._faults():
                if fault.severity == "fatal":
                    raise LaunchError(fault.message)

    def conclude(self) -> None:
        """Put the worst fault in the variant's row. One that shows in the output has failed it already."""
        result, faults = self._variant.result, self._faults()
        if not faults:
            return
        worst = next((each for each in faults if each.severity == "wrong"), faults[0])
        if result.finding.check == "failed":
            result.messages.append(worst.message)
        elif worst.severity == "wrong":
            result.record(Finding("failed", worst.message))
        else:
            doubt = "weak" if self._plan.expectations_for(self._variant) else "differs"
            others = filter(None, [result.finding.message])
            result.finding = result.finding._replace(check="none", message="")
            result.record(Finding(doubt, " ".join([worst.message, _IF_HARMLESS, *others])))

    def _faults(self) -> list[MemoryFault]:
        return [fault for _, own in self.traces for fault in own.faults]

    def _trace(self, bound: BoundLaunch) -> None:
        plan, name = self._plan, self._variant.name
        taken = {plan.buffers.at(pointer.address) for pointer in bound.pointers}
        writable = {plan.buffers.at(pointer.address) for pointer in bound.pointers if not pointer.is_const}
        buffers = [each for each in plan.buffers if each.origin != "variable"]
        if any(map(_is_mapped_file, filter(None, writable))):
            raise BackendError("a kernel writes to a mapped file")
        # The largest come first, since another library's array may be known by a view of it too.
        buffers = sorted(buffers, key=lambda each: (each not in taken, -each.region.nbytes))[:_MOST_ARRAYS]
        kinds = {name: kind for name, kind, _ in bound.values}
        alignments = {
            plan.buffers.at(each.address): kinds[each.parameter].alignment for each in bound.pointers
        }
        arrays = [
            _area(each, is_read_only=each in taken - writable)._replace(alignment=alignments.get(each, 0))
            for each in buffers
        ]
        plan.supervisor.running(name, _COMPILING_S)
        library = plan.builds.traced(bound.kernel)
        plan.supervisor.running(name, plan.hang_timeout + self._effort.longest_s)
        found = trace(
            library, bound.kernel.expression, bound.geometry, bound.arguments.address, arrays, self._effort
        )
        self.traces.append((bound.kernel.expression, found))
        plan.supervisor.running(name, plan.hang_timeout)


def _area(buffer: Buffer, is_read_only: bool) -> Area:
    region, margin = buffer.region, 0
    if buffer.guard_word is not None:
        margin = OWN_MARGIN_BYTES
    elif isinstance(array := _array_of(buffer), np.ndarray) and array.flags.owndata:
        margin = _MALLOC_MARGIN_BYTES
    space = Space.READ_ONLY if is_read_only else Space.GLOBAL
    return Area(buffer.name, region.address, region.nbytes, space, region.dtype.itemsize, margin, margin)


def _array_of(buffer: Buffer) -> object:
    """Return the other library's array that a buffer stands for, if any."""
    return buffer.region.owner[0] if isinstance(buffer.region.owner, tuple) else None


def _is_mapped_file(buffer: Buffer) -> bool:
    """The child's writes to one would reach the real launch."""
    return isinstance(_array_of(buffer), np.memmap)
