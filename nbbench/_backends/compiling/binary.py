"""What a compiler takes and gives."""

import math
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from nbbench._backends.compiling.ptx import SharedVariable
from nbbench._model.program import Macros

SHARED_HEADERS = Path(__file__).parent / "include"


@dataclass(frozen=True)
class Unit:
    """One compilation: macro values, and the C++ names of the kernels and variables to export."""

    macros: Macros = ()
    kernels: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()

    def includes(self, other: "Unit") -> bool:
        """Tell whether compiling this also gives all that `other` asks for."""
        if self.macros != other.macros:
            return False
        return set(self.kernels) >= set(other.kernels) and set(self.variables) >= set(other.variables)


@dataclass(frozen=True)
class CompiledKernel:
    """One specialisation in a binary. `parameter_codes` are for `parameter_types.decode`."""

    symbol: str
    parameter_codes: list[int]
    # A hash that changes with any edit that could change its machine code on a GPU.
    code: str
    registers: float = math.nan
    shared_bytes: float = math.nan
    spill_bytes: float = math.nan
    # A thread's local memory, spills included.
    local_bytes: float = math.nan
    arithmetic: str = ""
    # From nvcc: the function of the library that stands for it.
    entry: str = ""
    is_launcher: bool = False
    # What the emulator must hold a launch to. A driver knows these itself.
    most_threads: float = math.inf
    most_shared_bytes: float = math.inf
    shared_variables: tuple[SharedVariable, ...] = ()


@dataclass(frozen=True)
class Binary:
    """A cubin or a shared library, with its kernels and its variables' symbols by C++ name."""

    image: bytes
    kernels: dict[str, CompiledKernel]
    variables: dict[str, str]
    log: str
    ptx: str = ""
    # Its name in the cache.
    key: str = ""
    # From nvcc, the image is a cubin and then, from here on, a shared library.
    library_start: int | None = None
    # The hash of each of the user's shared libraries that it needs, by path.
    linked: dict[str, str] = field(default_factory=dict)

    @property
    def may_pin(self) -> bool:
        """Whether its code can ask L2 to keep a line. Each such request names that cache."""
        return self.library_start is not None or "L2::" in self.ptx


@cache
def headers_in(folder: Path) -> dict[str, str]:
    """Return the text of nbbench's own headers below `folder`, by relative path."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}
