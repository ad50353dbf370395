"""Launches the kernels of ``support.cu`` and ``checking.cu``."""

import ctypes
import re
import struct
from pathlib import Path

from cupy.cuda import driver

from nbbench._backends.compiling.binary import Binary, Unit
from nbbench._backends.cuda.nvrtc import Nvrtc
from nbbench._backends.protocol import Action
from nbbench._model.device import Device
from nbbench._model.program import Program

_TEXT = "".join(
    Path(__file__).with_name(name).read_text() for name in ("float8.cu", "support.cu", "checking.cu")
)
_KERNELS = re.findall(r"__global__ void (\w+)", _TEXT)
_MOST_ARGUMENTS = 16
_BLOCK = 256
# The number of that attribute of a function.
MAX_DYNAMIC_SHARED = 8
_BLOCKS_PER_MULTIPROCESSOR = 8


def compile_support(arch: str) -> Binary:
    return Nvrtc(arch).compile(Program(device_code={"main.cu": _TEXT}), Unit())


class Support:
    """nbbench's own kernels, on the timed stream."""

    def __init__(self, binary: Binary, device: Device, stream: int) -> None:
        module = driver.moduleLoadData(binary.image)
        # All are loaded now, since loading one behind a closed gate would wait for the gate.
        self._functions = {name: driver.moduleGetFunction(module, name) for name in _KERNELS}
        self._stream = stream
        self._most_blocks = device.multiprocessors * _BLOCKS_PER_MULTIPROCESSOR
        self._arguments = _Arguments()
        self._shared_bytes = device.max_shared_bytes
        driver.funcSetAttribute(self._functions["poison_shared"], MAX_DYNAMIC_SHARED, self._shared_bytes)

    def launch(self, name: str, threads: int, *arguments: int | float, grid_multiple: int = 1) -> None:
        """Launch up to about `threads` threads of a kernel that strides over its work."""
        blocks = min(max(-(-threads // _BLOCK), 1), self._most_blocks)
        blocks = max(blocks - blocks % grid_multiple, grid_multiple)
        pointers = self._arguments.packed(arguments)
        driver.launchKernel(self._functions[name], blocks, 1, 1, _BLOCK, 1, 1, 0, self._stream, pointers, 0)

    def poison_shared_memory(self, word: int) -> None:
        """Launch blocks that take all the shared memory there is, several for each multiprocessor."""
        function, shared = self._functions["poison_shared"], self._shared_bytes
        pointers = self._arguments.packed((shared, word << 32 | word))
        driver.launchKernel(
            function, self._most_blocks, 1, 1, _BLOCK, 1, 1, shared, self._stream, pointers, 0
        )

    def launcher(self, name: str, *arguments: int) -> Action:
        """Return a function that launches one thread."""
        own, function = _Arguments(), self._functions[name]
        own.packed(arguments)
        return lambda: driver.launchKernel(function, 1, 1, 1, 1, 1, 1, 0, self._stream, own.address, 0)


class _Arguments:
    def __init__(self) -> None:
        self._values = (ctypes.c_uint64 * _MOST_ARGUMENTS)()
        first = ctypes.addressof(self._values)
        self._pointers = (ctypes.c_void_p * _MOST_ARGUMENTS)(*range(first, first + 8 * _MOST_ARGUMENTS, 8))
        self.address = ctypes.addressof(self._pointers)

    def packed(self, values: tuple[int | float, ...]) -> int:
        try:
            struct.pack_into("Q" * len(values), self._values, 0, *values)
        except struct.error:  # To look at each value takes as long as the launch.
            struct.pack_into("".join(map(_struct_code, values)), self._values, 0, *values)
        return self.address


def _struct_code(value: int | float) -> str:
    if isinstance(value, float):
        return "d"
    return "q" if value < 0 else "Q"
