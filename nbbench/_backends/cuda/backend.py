"""One GPU, with the stream that everything is timed on."""

import contextlib
import fcntl
import os
import platform
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import cupy
from cupy.cuda import nvtx, runtime

from nbbench._backends.compiling.binary import Binary
from nbbench._backends.cuda import cupy_cache, late_warps
from nbbench._backends.cuda.allocations import following_allocations
from nbbench._backends.cuda.cupti.recorder import CuptiRecorder
from nbbench._backends.cuda.library import LibraryModule
from nbbench._backends.cuda.lock import lock_path, open_lock
from nbbench._backends.cuda.memory import DeviceMemory, release_pools
from nbbench._backends.cuda.module import CudaModule
from nbbench._backends.cuda.nvcc import Nvcc
from nbbench._backends.cuda.nvrtc import Nvrtc
from nbbench._backends.cuda.poison import poisoning_new_arrays
from nbbench._backends.cuda.support import Support, compile_support
from nbbench._backends.cuda.tensor_maps import encoded
from nbbench._backends.cuda.timer import EventTimer
from nbbench._backends.protocol import (
    ALL_ONES,
    Compiler,
    Memory,
    Meter,
    Module,
    Poisoning,
    Recorder,
    Tiling,
    Timer,
    Usage,
)
from nbbench._backends.seeding import loaded_torch, seed_libraries
from nbbench._model.device import Device
from nbbench._model.errors import CompileError, DeviceFault
from nbbench._model.program import Program

_CUDA_ERROR_ASSERT = 710
# Under WSL2, the driver puts what does not fit the card into the host's memory, and reports no error.
_SPILLS_TO_HOST = "microsoft" in platform.release().lower()


class CudaBackend:
    """Implements `Backend`. Creating one creates the process's context.

    `tell_waiting` is called with true when a wait for the GPU's lock starts, and with false when it ends.
    Under a `tool`, there is no timer and no recorder.
    """

    xp: Any = cupy

    def __init__(self, device: Device, tell_waiting: Callable[[bool], None], tool: str | None = None) -> None:
        self.device = device
        self._tell_waiting = tell_waiting
        # With an empty cache, our own kernels take as long to compile as the context takes to start.
        with ThreadPoolExecutor(1) as compiler:
            support_binary = compiler.submit(compile_support, device.arch)
            cupy.cuda.Device(device.id).use()
            # A blocking stream, so that work which a library puts on the default stream is timed too.
            self._stream = cupy.cuda.Stream()
        # Unlike use(), this makes ours the stream that CuPy goes back to after a user's ``with stream:``.
        self._stream.__enter__()
        cupy_cache.key_by_headers()
        if _SPILLS_TO_HOST:
            cupy.get_default_memory_pool().set_limit(runtime.memGetInfo()[0])
        self._torch_stream: Any = None
        self._threads_per_multiprocessor = cupy.cuda.Device().attributes["MaxThreadsPerMultiProcessor"]
        self._lock = open_lock(lock_path(device.uuid))
        self._support = support = Support(support_binary.result(), device, self._stream.ptr)
        self.memory: Memory = DeviceMemory(support, self._stream.ptr)
        if tool == "sanitizer":
            # Within a pool's large blocks, it would not know where an array ends.
            cupy.cuda.set_allocator(None)
            os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
        self.recorder: Recorder | None = None
        if tool is None:
            self.recorder = recorder = CuptiRecorder(device.id, self._stream.ptr, support.launcher("nothing"))
            with self.exclusive():
                self.timer: Timer = EventTimer(device, support, self._stream, recorder)

    def compiler(self, program: Program, arch: str | None) -> Compiler:
        return Nvcc(self.device.arch) if program.has_host_code else Nvrtc(self.device.arch)

    def load(self, binary: Binary) -> Module:
        kind = CudaModule if binary.library_start is None else LibraryModule
        return kind(binary, self.device, self._threads_per_multiprocessor)

    def tensor_map(self, tiling: Tiling) -> bytes:
        return encoded(tiling, self.device)

    def synchronize(self) -> None:
        try:
            runtime.deviceSynchronize()
        except runtime.CUDARuntimeError as error:
            # Every destructor would now report the same fault, into the user's output.
            sys.unraisablehook = lambda _: None
            raise DeviceFault(str(error), error.status == _CUDA_ERROR_ASSERT) from None

    def seed(self, seed: int) -> None:
        seed_libraries(seed)
        # Unlike cupy.random.seed, this loads cuRAND and makes a generator only if the set-up draws.
        os.environ["CUPY_SEED"] = str(seed)
        cupy.random.reset_states()

    def use_timed_stream(self) -> None:
        self._stream.use()
        torch = loaded_torch()
        if torch and self._torch_stream is None and torch.cuda.is_available():
            self._torch_stream = torch.cuda.ExternalStream(self._stream.ptr, self.device.id)
        if self._torch_stream is not None:
            torch.cuda.set_stream(self._torch_stream)

    def reversed_threads(self) -> None:
        """Return nothing, since a GPU's threads have no order."""

    def with_late_warps(self, binary: Binary) -> Module:
        """Have the driver compile the twin."""

        def loaded(ptx: str) -> Module:
            return self.load(replace(binary, image=ptx.encode() + b"\0", ptx=ptx, library_start=None))

        ptx = late_warps.with_delays(binary.ptx)
        try:
            return loaded(ptx)
        except CompileError:
            return loaded(late_warps.for_older_driver(ptx, runtime.driverGetVersion()))

    def poisoning_new_arrays(self, byte: int = ALL_ONES) -> contextlib.AbstractContextManager[Poisoning]:
        """Poison CuPy's new arrays, launchers' allocations and PyTorch's free blocks."""
        return poisoning_new_arrays(self.device.id, byte)

    def following_allocations(self) -> contextlib.AbstractContextManager[Usage]:
        return following_allocations()

    @contextlib.contextmanager
    def poisoned_shared_memory(self, word: int) -> Iterator[None]:
        """Fill that of every multiprocessor."""
        self._support.poison_shared_memory(word)
        yield

    def meter(self) -> Meter:
        # Imported late, since few runs need NVML.
        from nbbench._backends.cuda.power import PowerMeter

        return PowerMeter(self.device)

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        """Hold this GPU's file lock, which the system frees if the process dies."""
        if self._lock is not None:
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._tell_waiting(True)
                fcntl.flock(self._lock, fcntl.LOCK_EX)
                self._tell_waiting(False)
        try:
            yield
        finally:
            if self._lock is not None:
                fcntl.flock(self._lock, fcntl.LOCK_UN)

    @contextlib.contextmanager
    def profiled(self, name: str) -> Iterator[None]:
        runtime.profilerStart()
        nvtx.RangePush("nbbench")
        nvtx.RangePush(name)
        # Unlike those, this range holds other threads' launches too, such as PyTorch's backward pass.
        everywhere = nvtx.RangeStart(name, None)
        try:
            yield
        finally:
            nvtx.RangeEnd(everywhere)
            nvtx.RangePop()
            nvtx.RangePop()
            runtime.profilerStop()

    def release_memory(self, only_if_scarce: bool = False) -> None:
        release_pools(only_if_scarce)
