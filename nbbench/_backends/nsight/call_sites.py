"""The user's lines behind inlined code. ncu's reader gives only the innermost, but the cubins have all."""

import contextlib
import io
import mmap
import re
import struct
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from nbbench._backends.compiling.listings import disassembled
from nbbench._model.errors import BackendError
from nbbench._model.program import Program
from nbbench._system.installation import is_in_library

# A file's path, and a line in it.
Place = tuple[str, int]

_PLACE_OR_INSTRUCTION = re.compile(
    r"""//## File "(.*?)", line (\d+)|^\s+/\*([0-9a-f]{4,})\*/""", re.MULTILINE
)


class CallSites:
    def __init__(self, report: Path, program: Program) -> None:
        self._report, self._program = report, program
        self._code = cache(self._frames_in)

    def users_places(self, symbol: str, innermost: Mapping[int, Place]) -> dict[int, Place]:
        """Move a kernel's places, which go by the instructions' offsets, out of libraries' files."""
        if all(self._is_users(path) for path, _ in innermost.values()):
            return dict(innermost)
        # Triton gives all specialisations of a kernel one name.
        for frames in self._code(symbol):
            if all(place in frames.get(offset, ()) for offset, place in innermost.items()):
                return {
                    offset: next(
                        (each for each in frames[offset] if self._is_users(each[0])), frames[offset][-1]
                    )
                    for offset in innermost
                }
        return dict(innermost)

    def _is_users(self, path: str) -> bool:
        if path.endswith((".py", ">")):
            return not is_in_library(path)
        return any(file.name == self._program.file_at(path) for file in self._program.files)

    def _frames_in(self, symbol: str) -> list[dict[int, list[Place]]]:
        """For each cubin that has the kernel, give each instruction its places, from the innermost on."""
        found = []
        for image, symbols in self._cubins:
            if symbol in symbols:
                with contextlib.suppress(BackendError):
                    listing = disassembled(image, "-gi", "-fun", str(symbols[symbol]))
                    found.append(
                        dict(_frames(listing.partition(f"\n.text.{symbol}:\n")[2].partition("\n//-----")[0]))
                    )
        return found

    @cached_property
    def _cubins(self) -> list[tuple[bytes, dict[str, int]]]:
        """Find those with line information, each with its symbols' numbers."""
        found = []
        with self._report.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            for start in [each.start() for each in re.finditer(rb"\x7fELF\x02", data)]:
                with contextlib.suppress(ELFError, ValueError, struct.error):
                    image = data[start : start + _size_of_elf(data[start : start + 64])]
                    elf = ELFFile(io.BytesIO(image))
                    if elf.get_section_by_name(".debug_line"):
                        symbols = elf.get_section_by_name(".symtab").iter_symbols()
                        found.append((image, {each.name: number for number, each in enumerate(symbols)}))
        return found


def _size_of_elf(header: bytes) -> int:
    """A cubin ends with its table of segments or of sections."""
    segments, sections, segment_size, segment_count, section_size, section_count = struct.unpack(
        "<32x2Q6x4H2x", header
    )
    return int(max(segments + segment_size * segment_count, sections + section_size * section_count))


def _frames(code: str) -> Iterator[tuple[int, list[Place]]]:
    frames: list[Place] = []
    is_complete = False
    for path, line, offset in _PLACE_OR_INSTRUCTION.findall(code):
        if not offset:
            frames, is_complete = [*([] if is_complete else frames), (path, int(line))], False
        elif frames:
            is_complete = True
            yield int(offset, 16), frames
