"""The PTX and SASS of one kernel in a cubin that another compiler has made."""

import io
import re

from elftools.elf.elffile import ELFFile

from nbbench._backends.compiling.listings import code_of, disassembled
from nbbench._model.errors import InputError
from nbbench._model.program import Program


def ptx(image: bytes, symbol: str, program: Program) -> str:
    """A cubin with line information, as Triton's are, holds the text that it was made from."""
    section = ELFFile(io.BytesIO(image)).get_section_by_name(".nv_debug_ptx_txt")
    if section is None:
        raise InputError("Its longest kernel was loaded without PTX, as a library's are. Ask for sass().")
    return re.sub(r"\0+", "\n", section.data().decode(errors="replace")).strip()


def sass(image: bytes, symbol: str, program: Program) -> str:
    """A library's cubin has thousands of kernels, so only this one is disassembled."""
    table = ELFFile(io.BytesIO(image)).get_section_by_name(".symtab")
    index = next((place for place, each in enumerate(table.iter_symbols()) if each.name == symbol), None)
    if index is None:
        raise InputError("Its longest kernel is not in the code that the driver shows.")
    return code_of(symbol, disassembled(image, "-fun", str(index)), program)
