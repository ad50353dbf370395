"""On the CPU, trace a variant's launches just before they run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from nbbench._backends.cpu.memory import OWN_MARGIN_BYTES, allocation_of
from nbbench._backends.cpu.tracing.abi import Space
from nbbench._backends.cpu.tracing.layout import Area
from nbbench._backends.cpu.tracing.tracer import CHECK, Depth, trace
from nbbench._model.errors import BackendError, LaunchFault
from nbbench._model.geometry import Geometry
from nbbench._model.judgement import Judgement
from nbbench._model.purpose import Check
from nbbench._model.trace import MemoryFault, Trace
from nbbench._source.parameter_types import ParameterType
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.plan import Plan, Variant

_MOST_LAUNCHES = 16
_MOST_OF_ONE_KERNEL = 8
_MOST_ARRAYS = 64
_COMPILING_S = 120
_CONVERGENCE = (
    "The emulator takes all lanes that reach a line's __activemask() or coalesced_threads() as converged, "
    "also from other calls or rounds of a loop. So it may be right on a GPU."
)
_WIDEST_VECTOR_BYTES = 16


class _Identity(NamedTuple):
    kernel: str
    geometry: Geometry
    scalars: bytes
    # For each pointer, the first that has its address.
    aliases: tuple[int, ...]


class TracedRun:
    """Watches one run of a variant. It traces each launch that is unlike those before, up to a limit."""

    def __init__(self, plan: Plan, variant: Variant, depth: Depth = CHECK) -> None:
        self._plan = plan
        self._variant = variant
        self._depth = depth
        self._launches: Counter[_Identity] = Counter()
        self._traces: dict[_Identity, Trace] = {}

    @property
    def traces(self) -> list[tuple[str, Trace]]:
        """Each with its kernel's C++ name. Its traffic is that of all launches like it."""
        return [(key.kernel, each.repeated(self._launches[key])) for key, each in self._traces.items()]

    @property
    def left_out(self) -> str:
        """Say how many launches were like none that was traced, if any."""
        count = sum(count for key, count in self._launches.items() if key not in self._traces)
        return (
            f"it leaves out {count:,} of {self._launches.total():,} launches."
            if count and self._traces
            else ""
        )

    def launch(self, bound: BoundLaunch) -> None:
        """Trace a launch and then run it, unless it would do damage."""
        self.look_at(bound)
        bound.run()

    def look_at(self, bound: BoundLaunch) -> None:
        """Trace a launch if it is new. Raise `LaunchFault` if it must not run."""
        addresses = [pointer.address for pointer in bound.pointers]
        identity = _Identity(
            bound.kernel.expression, bound.geometry, bound.scalars, tuple(map(addresses.index, addresses))
        )
        self._launches[identity] += 1
        if self._launches[identity] == 1 and self._has_room_for(identity):
            try:
                self._traces[identity] = self._trace(bound)
            except BackendError as obstacle:
                self._plan.note("untraced", f"No trace has looked for races and overruns, since {obstacle}.")
            for fault in self._faults():
                if fault.severity == "fatal":
                    raise LaunchFault(fault.message)

    def conclude(self) -> None:
        """Put the worst fault in the variant's row. One that shows in the output has failed it already."""
        if faults := self._faults():
            self._record_worst(faults)
            if isinstance(self._plan.job.purpose, Check):
                self._variant.result.traces = self.traces
        asks_for_convergence = any(each.source.uses_active_mask for each in self._variant.launches.values())
        if asks_for_convergence and self._variant.result.status == "wrong":
            self._variant.result.note("convergence", _CONVERGENCE)

    def _record_worst(self, faults: list[MemoryFault]) -> None:
        result = self._variant.result
        worst = next((each for each in faults if each.severity == "wrong"), faults[0])
        if result.judgement.check == "failed":
            result.note(worst.kind, worst.message)
        elif worst.severity == "wrong":
            result.record(Judgement("failed", worst.message))
        else:
            doubt = "weak" if self._plan.expectations_for(self._variant) else "differs"
            others = filter(None, [result.judgement.message or worst.if_harmless])
            result.judgement = result.judgement._replace(check="none", message="")
            result.record(Judgement(doubt, " ".join([worst.message, *others])))

    def _has_room_for(self, launch: _Identity) -> bool:
        """A loop over one kernel must leave room for the kernels after it."""
        same_kernel = sum(each.kernel == launch.kernel for each in self._traces)
        return len(self._traces) < _MOST_LAUNCHES and same_kernel < _MOST_OF_ONE_KERNEL

    def _faults(self) -> list[MemoryFault]:
        return [fault for own in self._traces.values() for fault in own.faults]

    def _trace(self, bound: BoundLaunch) -> Trace:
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
        arrays += self._temporaries(bound, kinds)
        if bound.source.casts_to_vectors:
            arrays = [each._replace(alignment=_WIDEST_VECTOR_BYTES) for each in arrays]
        plan.supervisor.running(name, _COMPILING_S)
        library = plan.builds.traced(bound.kernel)
        plan.supervisor.running(name, plan.hang_timeout + self._depth.longest_s)
        found = trace(
            library, bound.kernel.expression, bound.geometry, bound.arguments.address, arrays, self._depth
        )
        plan.supervisor.running(name, plan.hang_timeout)
        if bound.source.may_return:  # A barrier does not wait for a thread that has returned.
            return found._replace(faults=[each for each in found.faults if each.kind != "barrier"])
        return found

    def _temporaries(self, bound: BoundLaunch, kinds: Mapping[str, ParameterType]) -> Iterator[Area]:
        """Describe the arrays that a function has made as it ran. They go by their parameters' names."""
        buffers = self._plan.buffers
        for pointer in bound.pointers:
            array = None if buffers.at(pointer.address) else buffers.late_arguments.get(pointer.address)
            if array is not None and (allocation := allocation_of(array)):
                (start, size, margin), kind = allocation, kinds[pointer.parameter]
                yield Area(
                    pointer.parameter, start, size, Space.GLOBAL, kind.size, margin, margin, kind.alignment
                )


def _area(buffer: Buffer, is_read_only: bool) -> Area:
    region, margin = buffer.region, 0
    if buffer.guard_word is not None:
        margin = OWN_MARGIN_BYTES
    elif isinstance(array := _array_of(buffer), np.ndarray) and (allocation := allocation_of(array)):
        margin = allocation[2]
    space = Space.READ_ONLY if is_read_only else Space.GLOBAL
    return Area(buffer.name, region.address, region.nbytes, space, region.dtype.itemsize, margin, margin)


def _array_of(buffer: Buffer) -> object:
    """Return the other library's array that a buffer stands for, if any."""
    return buffer.region.owner[0] if isinstance(buffer.region.owner, tuple) else None


def _is_mapped_file(buffer: Buffer) -> bool:
    """The child's writes to one would reach the real launch."""
    return isinstance(_array_of(buffer), np.memmap)
