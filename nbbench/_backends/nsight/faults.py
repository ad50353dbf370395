"""From Compute Sanitizer's records to sentences about lines, threads and arrays."""

from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from nbbench._model.errors import BackendError
from nbbench._model.program import Program
from nbbench._model.trace import ArraySpan, Line, MemoryFault

# The sanitizer leaves this much free after each array. An address in it is taken for the nearer array's.
PADDING_BYTES = 1 << 20
_ACCESSES = {"read": "A read", "write": "A write", "atomic": "An atomic update"}


def read_faults(xml: bytes, program: Program, arrays: Sequence[ArraySpan]) -> list[tuple[str, MemoryFault]]:
    """Return one fault of each kind on each line, with its kernel's name."""
    try:
        records = ElementTree.fromstring(xml).findall("record")
    except ElementTree.ParseError:
        raise BackendError("it ended before its report was complete.") from None
    found: dict[tuple[str, str, Line | None], tuple[str, MemoryFault]] = {}
    for record in sorted(records, key=lambda each: _overshoot(each, arrays)):
        fault = None
        if record.findtext("kind") == "Hazard":
            fault = _race(record, program)
        elif record.find("what/address") is not None:
            fault = _invalid_access(record, program, arrays)
        if fault:
            kernel = record.findtext(".//where/func", "")
            found.setdefault((kernel, fault.kind, fault.line), (kernel, fault))
    return list(found.values())


def _overshoot(record: Element, arrays: Sequence[ArraySpan]) -> int:
    """Of a line's faults, the one closest to an array tells the most."""
    address = int(record.findtext("what/address", "0"), 16)
    return min((_distance(address, each) for each in arrays), default=0)


def _invalid_access(record: Element, program: Program, arrays: Sequence[ArraySpan]) -> MemoryFault:
    line, address = _line(record, program), int(record.findtext("what/address", ""), 16)
    who = f"thread {_index(record, 'who/threadIdx')} of block {_index(record, 'who/blockIdx')}"
    size, space = int(record.findtext("what/size", "1")), record.findtext("what/space", "")
    array = _nearest(address, arrays) if space not in ("__shared__", "__local__") else None
    if record.findtext("what/error") == "misaligned":
        start = f" from {_element(array, address)} on" if array else ""
        text = f"A misaligned access: {who} takes {size} bytes at once{start}, at no multiple of that."
        return MemoryFault("misaligned", "fatal", line, text)
    access = _ACCESSES.get(record.findtext("what/direction", ""), "An access")
    if space == "__shared__":
        text = (
            f"{access} outside the block's shared memory, by {who}. An extern array needs shared to be set."
        )
    elif space == "__local__":
        text = f"{access} outside a thread's own arrays, by {who}."
    elif array:
        side = "before the start" if address < array.start else "past the end"
        reached = address if address < array.start else max(address, array.start + array.size)
        text = (
            f"{access} {side} of {array.name or 'an array'}, which has {array.size // array.itemsize:,} "
            f"elements: {who} reaches {_element(array, reached)}."
        )
    else:
        text = f"{access} in no array, by {who}. {_surroundings(address, arrays)}".strip()
    return MemoryFault("out-of-bounds", "fatal", line, text)


def _race(record: Element, program: Program) -> MemoryFault | None:
    first, second = record.find("what/thread0"), record.find("what/thread1")
    if first is None or second is None:
        return None
    line, other_line = _line(second, program), _line(first, program)
    where = f" on {other_line}" if other_line not in (None, line) else ""
    own, other = (
        f"thread {_index(each, 'threadIdx')} {each.findtext('access', '').lower()}s"
        for each in (second, first)
    )
    text = (
        f"A race in block {_index(record, 'what/common/blockIdx')}: {own} a place in shared memory "
        f"which {other}{where}, with nothing to order the two. "
        "Put __syncthreads() between them, or use an atomic function."
    )
    return MemoryFault("race", "doubt", line, text)


def _nearest(address: int, arrays: Sequence[ArraySpan]) -> ArraySpan | None:
    near = (each for each in arrays if _distance(address, each) < PADDING_BYTES // 2)
    # Another library's array may be known by a view of it too.
    return min(near, key=lambda each: (_distance(address, each), -each.size), default=None)


def _surroundings(address: int, arrays: Sequence[ArraySpan]) -> str:
    """Name the arrays on either side, since it may have been meant for either."""
    near = [each for each in arrays if each.name and _distance(address, each) < PADDING_BYTES]
    places = [_element(each, address) for each in near]
    return f"Its address is that of {' or of '.join(places)}." if places else ""


def _distance(address: int, array: ArraySpan) -> int:
    return max(array.start - address, address - array.start - array.size, 0)


def _element(array: ArraySpan, address: int) -> str:
    index = (address - array.start) // array.itemsize
    return f"{array.name}[{index}]" if array.name else f"element {index}"


def _line(holder: Element, program: Program) -> Line | None:
    path, number = holder.findtext("where/path"), holder.findtext("where/line")
    return Line(program.file_at(path), int(number)) if path and number and int(number) else None


def _index(holder: Element, path: str) -> str:
    x, y, z = (holder.findtext(f"{path}/{axis}") for axis in "xyz")
    return f"({x}, {y}, {z})"
