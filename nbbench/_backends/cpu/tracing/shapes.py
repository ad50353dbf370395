"""The shapes of a library's static arrays, from its debug information."""

import io
import math
from collections import defaultdict
from typing import Any

from elftools.elf.elffile import ELFFile


def shapes_of_variables(image: bytes) -> dict[tuple[str, int], tuple[int, ...]]:
    """Return each shape by the variable's name and its size in bytes, unless two such variables differ."""
    found: dict[tuple[str, int], set[tuple[int, ...]]] = defaultdict(set)
    elf: Any = ELFFile(io.BytesIO(image))
    for unit in elf.get_dwarf_info().iter_CUs():
        for entry in unit.iter_DIEs():
            if entry.tag == "DW_TAG_variable" and {"DW_AT_name", "DW_AT_type"} <= entry.attributes.keys():
                shape, itemsize = _shape_and_itemsize(entry)
                name = entry.attributes["DW_AT_name"].value.decode(errors="replace")
                found[name, math.prod(shape) * itemsize].add(shape)
    return {key: shapes.pop() for key, shapes in found.items() if key[1] and len(shapes) == 1}


def _shape_and_itemsize(entry: Any) -> tuple[tuple[int, ...], int]:
    """Follow a variable's type through aliases, qualifiers and arrays."""
    shape = []
    while "DW_AT_byte_size" not in entry.attributes and "DW_AT_type" in entry.attributes:
        entry = entry.get_DIE_from_attribute("DW_AT_type")
        if entry.tag == "DW_TAG_array_type":
            bounds = (each.attributes.get("DW_AT_upper_bound") for each in entry.iter_children())
            shape += [each.value + 1 if each and isinstance(each.value, int) else 0 for each in bounds]
    size = entry.attributes.get("DW_AT_byte_size")
    return tuple(shape), size.value if size else 0
