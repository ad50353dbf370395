"""A library's variables and source lines, read with the tools that come with g++."""

import re
import subprocess
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from nbbench._backends.cpu.spacing import VARIABLE_SECTIONS
from nbbench._model.program import SourceFile
from nbbench._model.trace import Line
from nbbench._system.scratch import scratch_folder

_WRITABLE = (*VARIABLE_SECTIONS, *VARIABLE_SECTIONS.values())


class Symbol(NamedTuple):
    """A function or a variable. A thread-local one's offset counts from the first of those."""

    full_name: str
    offset: int
    size: int
    section: str

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def is_guard(self) -> bool:
        """Whether it is the compiler's note that a variable has been constructed."""
        return self.full_name.startswith(("guard variable", "__tls_guard"))

    @property
    def name(self) -> str:
        return self.full_name.rpartition("::")[2]


@lru_cache(maxsize=4)  # A state may load the library anew.
def symbols_of(image: bytes) -> Sequence[Symbol]:
    found = []
    for line in _run(image, "nm", "--format=sysv", "--demangle", "--defined-only").splitlines():
        name, *fields = (each.strip() for each in line.rsplit("|", 6))
        if fields and fields[0]:
            found.append(Symbol(name, int(fields[0], 16), int(fields[3] or "0", 16), fields[5]))
    return found


def variables_among(symbols: Iterable[Symbol], names: Collection[str]) -> list[Symbol]:
    """Pick the user's variables that have one of these names, and can be written."""
    writable = [each for each in symbols if each.section in _WRITABLE and not each.is_guard]
    return [each for each in writable if each.name in names and not each.full_name.startswith("nbbench::")]


def lines_of(image: bytes, sites: Iterable[int], files: Sequence[SourceFile]) -> dict[int, Line]:
    """Find the innermost line of `files` for each address in the code that has one."""
    addresses = "".join(f"{site:#x}\n" for site in set(sites))
    lines: dict[int, Line] = {}
    site = 0
    for text in _run(image, "addr2line", "--addresses", "--inlines", "--exe", given=addresses).splitlines():
        if re.fullmatch(r"0x[0-9a-f]+", text):
            site = int(text, 16)
        elif (match := re.match(r"(.*):([1-9]\d*)", text)) and (
            line := line_at(match[1], int(match[2]), files)
        ):
            lines.setdefault(site, line)
    return lines


def line_at(path: str, number: int, files: Sequence[SourceFile]) -> Line | None:
    """Return the line, if the compiler's `path` is that of one of `files`."""
    named = [file for file in files if f"/{path}".endswith("/" + file.compiler_name.lstrip("/"))]
    return Line(max(named, key=lambda file: len(file.name)).name, number) if named else None


def _run(image: bytes, tool: str, *options: str, given: str = "") -> str:
    with scratch_folder() as folder:
        path = Path(folder, "kernels.so")
        path.write_bytes(image)
        command = [tool, *options, str(path)]
        return subprocess.run(command, input=given, capture_output=True, text=True, errors="replace").stdout
