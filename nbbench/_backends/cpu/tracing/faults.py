"""From the tracer's faults to sentences about lines, threads and arrays."""

from collections.abc import Mapping

from nbbench._backends.cpu.tracing.abi import Actor, Fault, Problem, Space
from nbbench._backends.cpu.tracing.layout import Area, Layout
from nbbench._model.geometry import Dim3, Geometry
from nbbench._model.trace import Line, MemoryFault

DYNAMIC_SHARED = "the dynamic shared memory"
_WARP = 32
_SEVERITIES = ("fatal", "wrong", "doubt")


class Wording:
    """Describes the faults of one launch. `lines` has those of their sites."""

    def __init__(self, layout: Layout, geometry: Geometry, lines: Mapping[int, Line]) -> None:
        self._layout = layout
        self._geometry = geometry
        self._lines = lines

    def described(self, faults: list[Fault], crash: Fault | None) -> list[MemoryFault]:
        """Return the worst fault of each kind on each line, worst first."""
        found = [self._outside(crash, is_fatal=True)] if crash else []
        for fault in faults:
            if fault.problem in (Problem.RACE, Problem.LOST_UPDATE, Problem.VOLATILE_UPDATE):
                found.append(self._race(fault))
            elif fault.problem == Problem.MISALIGNED:
                found.append(self._misaligned(fault))
            elif fault.problem == Problem.MISALIGNED_STRUCT:
                found.append(self._misaligned_struct(fault))
            else:
                found.append(self._outside(fault, bool(fault.actor.is_write)))
        distinct: dict[tuple[str, Line | None], MemoryFault] = {}
        for each in sorted(found, key=lambda each: _SEVERITIES.index(each.severity)):
            distinct.setdefault((each.kind, each.line), each)
        return list(distinct.values())

    def _outside(self, fault: Fault, is_fatal: bool) -> MemoryFault:
        access = "A write" if fault.actor.is_write else "A read"
        area = self._layout.area_at(fault.address) if fault.problem == Problem.OVERRUN else None
        if area is None:
            text = f"An illegal memory access, far outside every array, by {self._who(fault.actor)}."
        else:
            side = "before the start" if fault.address < area.start else "past the end"
            length = f"{area.size // area.itemsize:,} elements" if area.itemsize else f"{area.size:,} bytes"
            address = fault.address if fault.address < area.start else max(fault.address, area.end)
            text = f"{access} {side} of {_name(area)}, which has {length}: "
            reached = _element(area, address) if area.itemsize else f"byte {address - area.start:,}"
            text += f"{self._who(fault.actor)} reaches {reached}."
            if area.name == DYNAMIC_SHARED:
                text += " Set shared to the number of bytes that a block needs."
        line = self._lines.get(fault.actor.site)
        return MemoryFault("out-of-bounds", "fatal" if is_fatal else "wrong", line, text)

    def _misaligned(self, fault: Fault) -> MemoryFault:
        area = self._layout.area_at(fault.address)
        text = (
            f"A misaligned access, which a GPU refuses: {self._who(fault.actor)} takes {fault.size} bytes "
            f"at once from {_element(area, fault.address)} on, whose address is no multiple of that."
        )
        return MemoryFault("misaligned", "fatal", self._lines.get(fault.actor.site), text)

    def _misaligned_struct(self, fault: Fault) -> MemoryFault:
        element = _element(self._layout.area_at(fault.address), fault.address)
        text = (
            f"A misaligned pointer: {self._who(fault.actor)} takes {element} for a type whose address "
            f"must be a multiple of {fault.size}. "
            "A GPU refuses that if its compiler moves the members at once."
        )
        return MemoryFault("misaligned", "doubt", self._lines.get(fault.actor.site), text)

    def _race(self, fault: Fault) -> MemoryFault:
        own, other = fault.actor, fault.other
        line, other_line = self._lines.get(own.site), self._lines.get(other.site)
        where = f" on {other_line}" if other_line not in (None, line) else ""
        element = _element(self._layout.area_at(fault.address), fault.address)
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
        if own.block != other.block:
            text += " Blocks run in any order. Use separate elements, atomics or a second launch."
        elif _verb(own) == _verb(other) == "writes" and not where:
            text += " Either value may remain. Use separate elements, or an atomic function."
        elif own.thread // _WARP == other.thread // _WARP:
            text += " Put __syncthreads() between them, or __syncwarp() if only one warp takes part."
        else:
            text += " Put __syncthreads() between them."
        return MemoryFault(
            "race", "doubt", line, f"{text} If the race is harmless, make the accesses volatile."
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
    return f"{area.name}[{index}]" if area.name else f"element {index} of an array"


def _index(rank: int, shape: Dim3) -> str:
    index = rank % shape[0], rank // shape[0] % shape[1], rank // shape[0] // shape[1]
    return str(index[0]) if shape[1] == shape[2] == 1 else str(index if shape[2] > 1 else index[:2])
