"""Launches the kernels of ``support.cu``."""

import ctypes
import re
import struct
from pathlib import Path

from cupy.cuda import driver

from nbbench._backends.binary import Binary, Unit
from nbbench._backends.cuda.nvrtc import Nvrtc
from nbbench._schema import Device
from nbbench._source.program import Program

_TEXT = Path(__file__).with_name("support.cu").read_text()
_KERNELS = re.findall(r"__global__ void (\w+)", _TEXT)
_MOST_ARGUMENTS = 10
_BLOCK = 256
_BLOCKS_PER_MULTIPROCESSOR = 8


def compile_support(arch: str) -> Binary:
    """Compile ``support.cu``."""
    return Nvrtc(arch).compile(Program(device_code={"main.cu": _TEXT}), Unit())


class Support:
    """nbbench's own kernels, on the timed stream."""

    def __init__(self, device: Device, stream: int) -> None:
        module = driver.moduleLoadData(compile_support(device.arch).image)
        # All are loaded now, since loading one behind a closed gate would wait for the gate.
        self.functions: dict[str, int] = {name: driver.moduleGetFunction(module, name) for name in _KERNELS}
        self._stream = stream
        self._most_blocks = device.multiprocessors * _BLOCKS_PER_MULTIPROCESSOR
        self._values = (ctypes.c_uint64 * _MOST_ARGUMENTS)()
        first = ctypes.addressof(self._values)
        self._pointers = (ctypes.c_void_p * _MOST_ARGUMENTS)(*range(first, first + 8 * _MOST_ARGUMENTS, 8))

    def launch(self, name: str, threads: int | None, *arguments: int | float) -> None:
        """Launch up to about `threads` for a kernel that strides over its work, or one for `None`."""
        layout = "".join("d" if isinstance(each, float) else "q" if each < 0 else "Q" for each in arguments)
        struct.pack_into(layout, self._values, 0, *arguments)
        blocks = min(max(-(-(threads or 0) // _BLOCK), 1), self._most_blocks)
        block = 1 if threads is None else _BLOCK
        pointers = ctypes.addressof(self._pointers)
        driver.launchKernel(self.functions[name], blocks, 1, 1, block, 1, 1, 0, self._stream, pointers, 0)
