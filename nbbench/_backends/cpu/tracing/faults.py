"""From the tracer's faults to sentences about lines, threads and arrays."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from nbbench._backends.cpu.tracing.abi import Actor, Fault, Problem, Space
from nbbench._backends.cpu.tracing.layout import Area
from nbbench._backends.cpu.tracing.symbols import line_at
from nbbench._model.geometry import Dim3, Geometry
from nbbench._model.program import SourceFile
from nbbench._model.text import counted
from nbbench._model.trace import Line, MemoryFault

DYNAMIC_SHARED = "the dynamic shared memory"
_WARP = 32
_SEVERITIES = ("fatal", "wrong", "doubt")


class Wording:
    """Describes the faults of one launch. `lines` has those of their sites."""

    def __init__(
        self,
        area_at: Callable[[int], Area | None],
        geometry: Geometry,
        lines: Mapping[int, Line],
        files: Sequence[SourceFile],
    ) -> None:
        self._area_at = area_at
        self._files = files
        self._geometry = geometry
        self._lines = lines

    def described(self, faults: list[Fault], crash: Fault | None) -> list[MemoryFault]:
        """Return the worst fault of each kind on each line, worst first."""
        found = [self._outside(crash, is_fatal=True)] if crash else []
        describers = {
            **dict.fromkeys((Problem.RACE, Problem.LOST_UPDATE, Problem.VOLATILE_UPDATE), self._race),
            Problem.MISALIGNED: self._misaligned,
            Problem.MISALIGNED_STRUCT: self._misaligned_struct,
            Problem.UNSURE_ALIGNMENT: self._unsure_alignment,
            Problem.SWAP_WITHOUT_RETRY: self._swap_without_retry,
            Problem.SKIPPED_BARRIER: self._skipped_barrier,
        }
        found += [describers.get(fault.problem, self._outside)(fault) for fault in faults]
        distinct: dict[tuple[str, Line | None], MemoryFault] = {}
        for each in sorted(found, key=lambda each: _SEVERITIES.index(each.severity)):
            distinct.setdefault((each.kind, each.line), each)
        return list(distinct.values())

    def _outside(self, fault: Fault, is_fatal: bool = False) -> MemoryFault:
        access = "A write" if fault.actor.is_write else "A read"
        area = self._area_at(fault.address) if fault.problem == Problem.OVERRUN else None
        if area is None:
            text = f"An illegal memory access, far outside every array, by {self._who(fault.actor)}."
        else:
            side = "before the start" if fault.address < area.start else "past the end"
            length = (
                counted(area.size // area.itemsize, "element") if area.itemsize else f"{area.size:,} bytes"
            )
            address = fault.address if fault.address < area.start else max(fault.address, area.end)
            text = f"{access} {side} of {_name(area)}, which has {length}: "
            reached = _element(area, address) if area.itemsize else f"byte {address - area.start:,}"
            text += f"{self._who(fault.actor)} reaches {reached}."
            if area.name == DYNAMIC_SHARED:
                text += " Set shared to the number of bytes that a block needs."
        line = self._lines.get(fault.actor.site)
        return MemoryFault(
            "out-of-bounds", "fatal" if is_fatal or fault.actor.is_write else "wrong", line, text
        )

    def _misaligned(self, fault: Fault) -> MemoryFault:
        area = self._area_at(fault.address)
        text = (
            f"A misaligned access, which a GPU refuses: {self._who(fault.actor)} takes {fault.size} bytes "
            f"at once from {_element(area, fault.address)} on, whose address is no multiple of that."
        )
        return MemoryFault("misaligned", "fatal", self._lines.get(fault.actor.site), text)

    def _misaligned_struct(self, fault: Fault) -> MemoryFault:
        element = _element(self._area_at(fault.address), fault.address)
        text = (
            f"A misaligned pointer: {self._who(fault.actor)} takes {element} for a type whose address "
            f"must be a multiple of {fault.size}. "
            "A GPU refuses that if its compiler moves the members at once."
        )
        return MemoryFault("misaligned", "doubt", self._lines.get(fault.actor.site), text)

    def _unsure_alignment(self, fault: Fault) -> MemoryFault:
        name = _name(self._area_at(fault.address))
        text = (
            f"A pointer that may be misaligned: {self._who(fault.actor)} takes {fault.size} bytes at once "
            f"from {name}, but a GPU aligns a shared variable only to its type. "
            f"Declare {name} with __align__({fault.size})."
        )
        return MemoryFault("misaligned", "doubt", self._lines.get(fault.actor.site), text)

    def _swap_without_retry(self, fault: Fault) -> MemoryFault:
        element = _element(self._area_at(fault.address), fault.address)
        text = (
            f"A race: threads compete for {element} with atomicCAS, and {self._who(fault.actor)} "
            "does not try again if it loses. On a GPU, updates get lost. "
            "Repeat it until it returns the value that it expected."
        )
        return MemoryFault("race", "doubt", self._lines.get(fault.actor.site), text)

    def _skipped_barrier(self, fault: Fault) -> MemoryFault:
        text = (
            f"Some threads of block {_index(fault.actor.block, self._geometry.grid)} never reach this "
            "barrier, which CUDA leaves undefined. Move it out of the branch or the loop that they skip."
        )
        return MemoryFault("barrier", "doubt", self._last_barrier(fault), text)

    def _last_barrier(self, fault: Fault) -> Line | None:
        return line_at((fault.barrier_file or b"").decode(errors="replace"), fault.barrier_line, self._files)

    def _race(self, fault: Fault) -> MemoryFault:
        own, other = fault.actor, fault.other
        line, other_line = self._lines.get(own.site), self._lines.get(other.site)
        where = f" on {other_line}" if other_line not in (None, line) else ""
        element = _element(self._area_at(fault.address), fault.address)
        # Two different statements may well be an algorithm that puts up with the loss.
        is_lost = fault.problem != Problem.RACE and not where
        text = (
            f"A race: {self._who(own)} {'updates' if is_lost else _verb(own)} {element}, "
            f"which {self._who(other)} {_verb(other)}{where}, with nothing to order the two."
        )
        if is_lost:
            text += (
                " On a GPU, updates get lost. Use one atomic function for it, such as atomicAdd or atomicMax."
            )
            return MemoryFault(
                "race", "wrong" if fault.problem == Problem.LOST_UPDATE else "doubt", line, text
            )
        barrier = self._last_barrier(fault)
        if own.block != other.block:
            text += " Blocks run in any order. Use separate elements, atomics or a second launch."
        elif _verb(own) == _verb(other) == "writes" and not where:
            text += " Either value may remain. Use separate elements, or an atomic function."
        elif line and other_line and barrier and min(line, other_line) < barrier < max(line, other_line):
            text += (
                f" The barrier on {barrier} does not help, since {min(line, other_line)} is in the "
                f"loop's next round. Put another __syncthreads() after {max(line, other_line)}, in that loop."
            )
        elif own.thread // _WARP == other.thread // _WARP:
            text += " Put __syncthreads() between them, or __syncwarp() if only one warp takes part."
        else:
            text += " Put __syncthreads() between them."
        return MemoryFault(
            "race", "doubt", line, text, "If the race is harmless, make the accesses volatile."
        )

    def _who(self, actor: Actor) -> str:
        thread, block = _index(actor.thread, self._geometry.block), _index(actor.block, self._geometry.grid)
        return f"thread {thread} of block {block}"


def _verb(actor: Actor) -> str:
    if actor.is_atomic:
        return "atomically updates"
    return "writes" if actor.is_write else "reads"


def _name(area: Area | None) -> str:
    return area.name if area and area.name else "an array"


def _element(area: Area | None, address: int) -> str:
    if area is None or area.space == Space.IGNORED:
        return "an element of an array"
    if not area.itemsize:
        return f"byte {address - area.start:,} of {_name(area)}"
    index = (address - area.start) // area.itemsize
    if area.space in (Space.SHARED, Space.VARIABLE) and len(area.shape) != 1:
        # Only the first index can be out of its bounds.
        first, rest = divmod(index, math.prod(area.shape[1:]))
        indices = (first, *np.unravel_index(rest, area.shape[1:])) if area.shape else [index] * bool(index)
        return area.name + "".join(f"[{each}]" for each in indices)
    return f"{area.name}[{index}]" if area.name else f"element {index} of an array"


def _index(rank: int, shape: Dim3) -> str:
    index = rank % shape[0], rank // shape[0] % shape[1], rank // shape[0] // shape[1]
    return str(index[0]) if shape[1] == shape[2] == 1 else str(index if shape[2] > 1 else index[:2])
