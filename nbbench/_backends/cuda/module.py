"""A loaded cubin, and launches of its kernels."""

import ctypes
import math
from collections.abc import Collection
from ctypes import byref, c_size_t, c_uint, c_void_p

import cupy
from cupy.cuda import driver

from nbbench._backends.compiling.binary import Binary, CompiledKernel
from nbbench._backends.compiling.ptx import variable_symbols
from nbbench._backends.cuda.support import MAX_DYNAMIC_SHARED
from nbbench._backends.protocol import Action, Region
from nbbench._model.ctype import BYTE
from nbbench._model.device import Device
from nbbench._model.errors import CompileError, LaunchError
from nbbench._model.geometry import Geometry

# CuPy does not wrap the launch with attributes.
_libcuda = ctypes.CDLL("libcuda.so.1")
_COOPERATIVE, _CLUSTER_DIMENSION = 2, 4
_MAX_THREADS, _STATIC_SHARED = 0, 1
_SHARED_WITHOUT_OPT_IN = 48 << 10


class _Attribute(ctypes.Structure):
    _fields_ = (("id", c_uint), ("padding", c_uint), ("value", c_uint * 16))


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("attribute_count", c_uint),
    )


def _launcher(function: int, geometry: Geometry, arguments: int) -> Action:
    """Return a function that launches on CuPy's current stream."""
    attributes = []
    if geometry.cooperative:
        attributes.append(_Attribute(_COOPERATIVE, 0, (1,)))
    if geometry.cluster:
        attributes.append(_Attribute(_CLUSTER_DIMENSION, 0, geometry.cluster))
    array = (_Attribute * len(attributes))(*attributes)
    config = _LaunchConfig(geometry.grid, geometry.block, geometry.shared, None, array, len(attributes))
    packed = byref(config), c_void_p(function), c_void_p(arguments), None
    launch_kernel, current_stream = _libcuda.cuLaunchKernelEx, cupy.cuda.get_current_stream

    def launch() -> None:
        config.stream = current_stream().ptr
        if status := launch_kernel(*packed):
            raise LaunchError(f"The launch failed: {driver.CUDADriverError(status)}")

    return launch


class CudaModule:
    """Implements `Module`."""

    def __init__(self, binary: Binary, device: Device, threads_per_multiprocessor: int) -> None:
        self._device = device
        self._threads_per_multiprocessor = threads_per_multiprocessor
        self._ptx = binary.ptx
        self._load(binary)

    def launcher(self, kernel: CompiledKernel, geometry: Geometry, arguments: int) -> Action:
        """Check the limits that depend on the kernel, and opt in to large shared memory."""
        function = self._function(kernel)
        threads, most = math.prod(geometry.block), driver.funcGetAttribute(_MAX_THREADS, function)
        if threads > most:
            raise LaunchError(
                f"The block has {threads} threads, but this kernel's limit is {most}, "
                "because of its registers or __launch_bounds__."
            )
        static = driver.funcGetAttribute(_STATIC_SHARED, function)
        if static + geometry.shared > self._device.max_shared_bytes:
            raise LaunchError(
                f"The block needs {static + geometry.shared:,} bytes of shared memory, "
                f"but the limit is {self._device.max_shared_bytes:,}."
            )
        if static + geometry.shared > _SHARED_WITHOUT_OPT_IN:
            driver.funcSetAttribute(function, MAX_DYNAMIC_SHARED, self._device.max_shared_bytes - static)
        if geometry.cooperative:
            resident = self._resident_blocks(kernel, geometry) * self._device.multiprocessors
            if (blocks := math.prod(geometry.grid)) > resident:
                raise LaunchError(
                    f"The grid has {blocks} blocks, but a cooperative launch can have {resident}."
                )
        return _launcher(function, geometry, arguments)

    def occupancy(self, kernel: CompiledKernel, geometry: Geometry) -> float:
        threads = -(-math.prod(geometry.block) // 32) * 32
        return self._resident_blocks(kernel, geometry) * threads / self._threads_per_multiprocessor

    def variable(self, symbol: str) -> int:
        return int(driver.moduleGetGlobal(self._handle, symbol))

    def variables(self, names: Collection[str]) -> dict[str, Region]:
        found = {}
        for symbol in variable_symbols(self._ptx) if names else ():
            # A mangled symbol holds the name. CuPy's call does not give the size.
            if any(name in symbol for name in names):
                address, size = c_void_p(), c_size_t()
                module = c_void_p(self._handle)
                if not _libcuda.cuModuleGetGlobal_v2(byref(address), byref(size), module, symbol.encode()):
                    found[symbol] = Region(address.value or 0, size.value, BYTE, None)
        return found

    def close(self) -> None:
        driver.moduleUnload(self._handle)

    def _load(self, binary: Binary) -> None:
        try:
            self._handle = driver.moduleLoadData(binary.image)
        except driver.CUDADriverError as error:
            raise CompileError(
                f"The compiled code does not load on this {self._device.arch} GPU: {error}"
            ) from None

    def _function(self, kernel: CompiledKernel) -> int:
        return int(driver.moduleGetFunction(self._handle, kernel.symbol))

    def _resident_blocks(self, kernel: CompiledKernel, geometry: Geometry) -> int:
        function, threads = self._function(kernel), math.prod(geometry.block)
        return int(driver.occupancyMaxActiveBlocksPerMultiprocessor(function, threads, geometry.shared))
