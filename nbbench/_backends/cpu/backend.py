"""The CPU as a device."""

import contextlib
import math
import tracemalloc
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nbbench._backends import discovery
from nbbench._backends.compiling.binary import Binary, CompiledKernel, Unit
from nbbench._backends.compiling.ptx import Ptx
from nbbench._backends.cpu.compiler import HostCompiler, obstacle_to_tracing
from nbbench._backends.cpu.gpu_only import needs_gpu
from nbbench._backends.cpu.memory import HostMemory, poisoning_malloc
from nbbench._backends.cpu.module import CpuModule, poisoned_shared_memory, reversed_threads
from nbbench._backends.cpu.timer import HostTimer
from nbbench._backends.protocol import (
    ALL_ONES,
    Compiler,
    Memory,
    Module,
    Poisoning,
    Recorder,
    Tiling,
    Timer,
    Usage,
)
from nbbench._backends.seeding import loaded_torch, seed_libraries
from nbbench._model.device import Device
from nbbench._model.errors import BackendError, CompileError, InputError
from nbbench._model.occupancy import most_shared_bytes, most_threads
from nbbench._model.program import Program
from nbbench._source.diagnostics import blames_code


@dataclass(frozen=True)
class TwinCompiler(HostCompiler):
    """Builds the traced twin at the same time, so that the check finds it in the cache."""

    def compile(self, program: Program, unit: Unit) -> Binary:
        """Return the build that is not traced."""
        with ThreadPoolExecutor(1) as threads:
            if unit.kernels and not obstacle_to_tracing():
                threads.submit(HostCompiler(self.arch, is_traced=True).compile, program, unit)
            return super().compile(program, unit)


@dataclass(frozen=True)
class ReportingCompiler:
    """Builds for the CPU, and holds the kernels to what NVRTC says of them."""

    gpu: Compiler
    # The user's ``--arch``.
    arch: str | None

    @property
    def description(self) -> str:
        return f"{HostCompiler().description}; registers and spills from {self.gpu.description}"

    @property
    def note(self) -> str:
        """Where the GPU's figures come from."""
        return f"Registers and spills from {self.gpu.description}."

    def compile(self, program: Program, unit: Unit) -> Binary:
        try:
            report = self.gpu.compile(program, unit)
        except CompileError as error:
            if blames_code(str(error), program):
                raise
            log = f"This runs on the CPU, but NVRTC could not try it for a GPU:\n{error}"
            return replace(TwinCompiler(self.arch).compile(program, unit), log=log)
        binary, ptx = TwinCompiler(self.arch).compile(program, unit), Ptx(report.ptx)
        kernels = {
            name: self._held_to(report.kernels[name], own, ptx) for name, own in binary.kernels.items()
        }
        return replace(binary, kernels=kernels, log=report.log)

    def _held_to(self, for_gpu: CompiledKernel, own: CompiledKernel, ptx: Ptx) -> CompiledKernel:
        return replace(
            for_gpu,
            symbol=own.symbol,
            parameter_codes=own.parameter_codes,
            most_threads=min(ptx.most_threads(for_gpu.symbol), most_threads(for_gpu.registers)),
            most_shared_bytes=most_shared_bytes(self.arch) if self.arch else math.inf,
            shared_variables=ptx.shared_variables(for_gpu.symbol),
        )


class CpuBackend:
    """Implements `Backend`."""

    xp: Any = np
    recorder: Recorder | None = None

    def __init__(self, device: Device) -> None:
        self.device = device
        self.memory: Memory = HostMemory()
        self.timer: Timer = HostTimer()

    def compiler(self, program: Program, arch: str | None) -> Compiler:
        """Return the system's compiler, with NVRTC's report where NVRTC is installed."""
        try:
            return ReportingCompiler(discovery.gpu_compiler(arch), arch)
        except BackendError:
            return TwinCompiler(arch)

    def load(self, binary: Binary) -> Module:
        return CpuModule(binary)

    def tensor_map(self, tiling: Tiling) -> bytes:
        raise InputError(needs_gpu("tensor maps"))

    def synchronize(self) -> None:
        """Do nothing, since launches are synchronous."""

    def seed(self, seed: int) -> None:
        seed_libraries(seed)

    def use_timed_stream(self) -> None:
        """Do nothing, since there are no streams."""

    def reversed_threads(self) -> AbstractContextManager[None]:
        return reversed_threads()

    def with_late_warps(self, binary: Binary) -> None:
        """Return nothing, since the trace finds races here."""

    def poisoning_new_arrays(self, byte: int = ALL_ONES) -> AbstractContextManager[Poisoning]:
        """Poison what ``malloc`` hands out, which serves NumPy and PyTorch."""
        return poisoning_malloc(byte)

    @contextlib.contextmanager
    def following_allocations(self) -> Iterator[Usage]:
        """Follow NumPy's arrays, and Python's objects with them. PyTorch tells nothing of its own."""
        usage = Usage()
        if loaded_torch() or tracemalloc.is_tracing():
            yield usage
            return
        tracemalloc.start()
        try:
            yield usage
            usage.peak_bytes = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def poisoned_shared_memory(self, word: int) -> AbstractContextManager[None]:
        return poisoned_shared_memory(word)

    def meter(self) -> None:
        """Return nothing, since an emulator's energy means nothing."""

    def exclusive(self) -> AbstractContextManager[None]:
        """Lock nothing, since the CPU is shared with every other program anyway."""
        return contextlib.nullcontext()

    def profiled(self, name: str) -> AbstractContextManager[None]:
        """Mark nothing, since no GPU profiler is watching."""
        return contextlib.nullcontext()

    def release_memory(self, only_if_scarce: bool = False) -> None:
        """Do nothing, since arrays are unmapped as they go."""
