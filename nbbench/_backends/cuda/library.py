"""A shared library from nvcc, loaded: its kernels, and its launchers."""

import ctypes
import math
from collections.abc import Collection
from ctypes import byref, c_void_p

import cupy

from nbbench._backends.compiling.binary import Binary, CompiledKernel
from nbbench._backends.cuda.launchers import caller, load_library
from nbbench._backends.cuda.module import CudaModule
from nbbench._backends.protocol import Action, Region
from nbbench._model.errors import CompileError
from nbbench._model.geometry import Geometry


class LibraryModule(CudaModule):
    """Implements `Module`. The library has a CUDA runtime of its own, in our context."""

    def launcher(self, kernel: CompiledKernel, geometry: Geometry, arguments: int) -> Action:
        """Return a function that launches the kernel, or calls the launcher."""
        if not kernel.is_launcher:
            return super().launcher(kernel, geometry, arguments)
        return caller(self._library, kernel, arguments, lambda: cupy.cuda.get_current_stream().ptr)

    def occupancy(self, kernel: CompiledKernel, geometry: Geometry) -> float:
        return math.nan if kernel.is_launcher else super().occupancy(kernel, geometry)

    def variable(self, symbol: str) -> int:
        return self._looked_up(symbol)

    def variables(self, names: Collection[str]) -> dict[str, Region]:
        """Return none, since its own runtime knows them only by their addresses on the host."""
        return {}

    def close(self) -> None:
        """Leave it loaded, since its static objects may hold arrays and handles."""

    def _load(self, binary: Binary) -> None:
        # So code that calls the driver needs no -lcuda.
        ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
        self._library = load_library(binary)

    def _function(self, kernel: CompiledKernel) -> int:
        return self._looked_up(kernel.entry)

    def _looked_up(self, entry: str) -> int:
        function, found = self._library[entry], c_void_p()
        function.restype = ctypes.c_char_p
        if error := function(byref(found)):
            raise CompileError(
                f"The compiled code does not load on this {self._device.arch} GPU: {error.decode()}"
            )
        return found.value or 0
