"""The traced twin of a module, and where its variables lie."""

import ctypes
import itertools
import math
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from nbbench._backends.compiling.binary import Binary, Unit, headers_in
from nbbench._backends.compiling.ptx import SharedVariable
from nbbench._backends.cpu.abi import MAX_SHARED_BYTES
from nbbench._backends.cpu.compiler import HostCompiler, obstacle_to_tracing, plain_library
from nbbench._backends.cpu.module import CpuModule, load_library
from nbbench._backends.cpu.spacing import VARIABLE_SECTIONS, VARIABLE_SPACING
from nbbench._backends.cpu.tracing.abi import Space
from nbbench._backends.cpu.tracing.faults import DYNAMIC_SHARED
from nbbench._backends.cpu.tracing.layout import Area
from nbbench._backends.cpu.tracing.shapes import shapes_of_variables
from nbbench._backends.cpu.tracing.symbols import Symbol, symbols_of, variables_among
from nbbench._model.errors import BackendError, CompileError
from nbbench._model.program import Program

_BEFORE_SHARED, _AFTER_SHARED = "NBBENCH_BEFORE_SHARED", "nbbench_after_shared"


@cache
def runtime() -> ctypes.CDLL:
    """Load the tracer, so that traced libraries find its functions."""
    library = load_library(plain_library(headers_in(Path(__file__).parent / "runtime")), ctypes.RTLD_GLOBAL)
    library.nbbench_trace.restype = ctypes.c_bool
    return library


class TracedLibrary:
    """Making one raises `BackendError`, with a part of a sentence, if this system cannot trace."""

    def __init__(self, program: Program, unit: Unit, real: Binary, arch: str | None) -> None:
        if obstacle := obstacle_to_tracing():
            raise BackendError(obstacle)
        try:
            runtime()
            self.binary = HostCompiler(arch, is_traced=True).compile(program, unit)
        except CompileError as error:
            raise BackendError(f"the traced build failed ({str(error).splitlines()[0]})") from None
        self.program = program
        self._real_kernels = real.kernels
        self.module = CpuModule(self.binary)
        self._symbols = symbols_of(self.binary.image)
        self.base = self.module.base(self._symbols)
        self._real_symbols = symbols_of(real.image) if program.device_variables else []
        self._real_base = 0

    def follow(self, real_module: CpuModule) -> None:
        """Take the variables' values from this load of the real binary."""
        self._real_base = real_module.base(self._real_symbols) if self._real_symbols else 0

    def copy_variables(self) -> None:
        """Give the device variables the values that they have in the real module."""
        own = {symbol.full_name: symbol for symbol in self._variables(self._symbols)}
        for real in self._variables(self._real_symbols):
            if real.full_name in own and own[real.full_name].size == real.size:
                data = ctypes.string_at(self._real_base + real.offset, real.size)
                if not self._points_into_real_module(data):
                    ctypes.memmove(self.base + own[real.full_name].offset, data, real.size)

    def areas(self, expression: str, dynamic_bytes: int) -> list[Area]:
        """List the shared and the device variables, for a launch of this kernel."""
        on_gpu = self._real_kernels[expression].shared_variables
        areas = [area._replace(placement=_placement(area, on_gpu)) for area in self._shared_areas()]
        for symbol in self._variables(self._symbols):
            margin = VARIABLE_SPACING // 2 if symbol.section in VARIABLE_SECTIONS.values() else 0
            start = self.base + symbol.offset
            areas.append(Area(symbol.name, start, symbol.size, Space.VARIABLE, before=margin, after=margin))
        for symbol in self._symbols:
            if symbol.full_name == "nbbench::dynamic_shared":
                unused = max(MAX_SHARED_BYTES, symbol.size) - dynamic_bytes
                areas.append(
                    Area(DYNAMIC_SHARED, self.base + symbol.offset, dynamic_bytes, Space.SHARED, after=unused)
                )
        return areas

    def with_type(self, area: Area) -> Area:
        """Add a variable's shape and the size of its elements. Only a fault is worth the time that takes."""
        if area.itemsize or (area.name, area.size) not in self._shapes:
            return area
        shape = self._shapes[area.name, area.size]
        return area._replace(shape=shape, itemsize=area.size // math.prod(shape))

    @cached_property
    def _shapes(self) -> dict[tuple[str, int], tuple[int, ...]]:
        return shapes_of_variables(self.binary.image)

    @property
    def whole(self) -> Area:
        """All of the library, most of which is the emulator's own."""
        return Area("", self.base, _extent(self._symbols), Space.IGNORED)

    def _shared_areas(self) -> list[Area]:
        """Each variable's margins reach halfway to its neighbours, and stay in the library's memory."""
        own = sorted(filter(_is_thread_local, self._symbols), key=lambda each: each.offset)
        shared = [each for each in own if each.name not in (_BEFORE_SHARED, _AFTER_SHARED)]
        if not shared:
            return []
        find = self.module.function("nbbench_find_shared")
        find.restype = ctypes.c_void_p
        start = find() - next(each.offset for each in own if each.name == _BEFORE_SHARED)
        gaps = [second.offset - first.end for first, second in itertools.pairwise(shared)]
        margins = [shared[0].offset, *(gap // 2 for gap in gaps), own[-1].end - shared[-1].end]
        return [
            Area("", start + each.offset, each.size, Space.IGNORED)
            if each.is_guard
            else Area(
                each.name, start + each.offset, each.size, Space.SHARED, 0, margins[place], margins[place + 1]
            )
            for place, each in enumerate(shared)
        ]

    def _variables(self, symbols: Sequence[Symbol]) -> list[Symbol]:
        return variables_among(symbols, self.program.device_variables)

    def _points_into_real_module(self, data: bytes) -> bool:
        """A table of functions must keep leading to the traced ones."""
        words = np.frombuffer(data, np.uint64, len(data) // 8)
        return bool(
            ((words >= self._real_base) & (words < self._real_base + _extent(self._real_symbols))).any()
        )


def _placement(area: Area, on_gpu: Sequence[SharedVariable]) -> int:
    """A mangled name has each part after its length."""
    named = (
        each for each in on_gpu if each.symbol == area.name or f"{len(area.name)}{area.name}" in each.symbol
    )
    return max((each.alignment for each in named if each.size == area.size), default=0)


def _is_thread_local(symbol: Symbol) -> bool:
    return symbol.section in (".tbss", ".tdata") and symbol.size > 0


def _extent(symbols: Sequence[Symbol]) -> int:
    return max(each.end for each in symbols if not _is_thread_local(each))
