"""Load a shared library from `HostCompiler`, and launch its kernels."""

import ctypes
import math
import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from nbbench._backends.compiling.binary import Binary, CompiledKernel
from nbbench._backends.cpu.abi import MAX_SHARED_BYTES, MAX_THREADS, Cause, Launch, Site, Variable
from nbbench._backends.cpu.gpu_only import needs_gpu
from nbbench._backends.cpu.stacks import stacks
from nbbench._backends.cpu.tracing.symbols import Symbol, symbols_of, variables_among
from nbbench._backends.protocol import SHARED_POISON, Action, Region
from nbbench._model.ctype import BYTE
from nbbench._model.errors import BackendError, LaunchError, LaunchFault
from nbbench._model.geometry import Geometry
from nbbench._model.program import place
from nbbench._system.scratch import scratch_folder

__all__ = ["MAX_SHARED_BYTES", "CpuModule", "load_library", "poisoned_shared_memory", "reversed_threads"]

_ENTRY = "nbbench_run_0"
_SHARED_TAG = "nbbench_shared"
_shared_poison = ContextVar("shared_poison", default=SHARED_POISON)
_is_reversed = ContextVar("is_reversed", default=False)
# Launches share the stacks, and ctypes lets other Python threads run meanwhile.
_one_launch = threading.Lock()


@contextmanager
def reversed_threads() -> Iterator[None]:
    """Run the blocks of each launch, and the threads of each block, from the last to the first."""
    token = _is_reversed.set(True)
    try:
        yield
    finally:
        _is_reversed.reset(token)


@contextmanager
def poisoned_shared_memory(word: int) -> Iterator[None]:
    """Have each launch start with this in its shared memory."""
    token = _shared_poison.set(word)
    try:
        yield
    finally:
        _shared_poison.reset(token)


def load_library(image: bytes, mode: int = ctypes.RTLD_LOCAL) -> ctypes.CDLL:
    try:
        # The loader would hand out the same library, variables and all, for the same path.
        with scratch_folder() as folder:
            path = Path(folder, "kernels.so")
            path.write_bytes(image)
            return ctypes.CDLL(str(path), mode)
    except OSError as error:
        raise BackendError(
            f"Cannot load the compiled kernels ({error}). "
            "Set TMPDIR to a folder that has free space and allows programs to run."
        ) from None


class CpuModule:
    def __init__(self, binary: Binary) -> None:
        self._libc = ctypes.CDLL(None)
        self._image = binary.image
        self._library: ctypes.CDLL | None = load_library(binary.image)
        self._shared_variables = self._find_shared_variables() if binary.kernels else []

    def function(self, symbol: str) -> Any:
        return self._loaded()[symbol]

    def launcher(self, kernel: CompiledKernel, geometry: Geometry, arguments: int) -> Action:
        """Return a function that runs the whole grid. `arguments` is the address of an array of pointers."""
        _check(geometry, kernel)
        entry = self.function(kernel.symbol)
        tops = ctypes.addressof(stacks().tops)
        request = Launch(geometry.grid, geometry.block, geometry.shared, False, arguments, tops)
        pointer, flush = ctypes.byref(request), self._libc.fflush

        def launch() -> None:
            with _one_launch:
                self._loaded()
                request.reversed, request.shared_poison = _is_reversed.get(), _shared_poison.get()
                for address, size in self._shared_variables:
                    ctypes.memmove(address, request.shared_poison.to_bytes(4, "little") * -(-size // 4), size)
                failed = entry(pointer)
                flush(None)  # For the kernel's printf.
                if failed:
                    is_refusal = request.failure.cause in (Cause.ASSERTION, Cause.TRAP, Cause.NEEDS_GPU)
                    raise (LaunchError if is_refusal else LaunchFault)(_explain(request))

        return launch

    def occupancy(self, kernel: CompiledKernel, geometry: Geometry) -> float:
        """Return NaN, as there are no multiprocessors to fill."""
        return math.nan

    def variable(self, symbol: str) -> int:
        variable = Variable.in_dll(self._loaded(), symbol)
        if variable.is_const:
            raise LaunchError("A const variable cannot be filled. Remove const from its declaration.")
        return int(variable.address)

    def variables(self, names: Collection[str]) -> dict[str, Region]:
        symbols = symbols_of(self._image) if names else ()
        return {
            each.full_name: Region(self.base(symbols) + each.offset, each.size, BYTE, None)
            for each in variables_among(symbols, names)
        }

    def base(self, symbols: Sequence[Symbol]) -> int:
        """Return the address from which its `symbols` count."""
        offset = next((symbol.offset for symbol in symbols if symbol.full_name == _ENTRY), None)
        if offset is None:
            raise BackendError("nm cannot read the compiled kernels")
        return int(ctypes.cast(self.function(_ENTRY), ctypes.c_void_p).value or 0) - offset

    def close(self) -> None:
        with _one_launch:
            library, self._library = self._library, None
            if library is not None:
                self._libc.dlclose(ctypes.c_void_p(library._handle))  # noqa: SLF001

    def _find_shared_variables(self) -> list[tuple[int, int]]:
        """Return the address and the size of each. A GPU's start with whatever was there."""
        if sys.platform != "linux" or f"B{len(_SHARED_TAG)}{_SHARED_TAG}".encode() not in self._image:
            return []
        symbols = symbols_of(self._image)
        tagged = [each for each in symbols if f"[abi:{_SHARED_TAG}]" in each.name and not each.is_guard]
        return [(self.base(symbols) + each.offset, each.size) for each in tagged]

    def _loaded(self) -> ctypes.CDLL:
        if self._library is None:
            raise LaunchError("This kernel belongs to a state that has ended.")
        return self._library


def _check(geometry: Geometry, kernel: CompiledKernel) -> None:
    if geometry.cluster is not None:
        raise LaunchError(needs_gpu("thread block clusters"))
    if not 0 <= geometry.shared <= MAX_SHARED_BYTES:
        raise LaunchError(
            f"shared = {geometry.shared} bytes is outside the CPU backend's limit of "
            f"{MAX_SHARED_BYTES} bytes ({MAX_SHARED_BYTES >> 10} KiB) of dynamic shared memory."
        )
    if not 0 < math.prod(geometry.block) <= MAX_THREADS:
        raise LaunchError(f"block = {geometry.block} must have from 1 to {MAX_THREADS} threads.")
    if math.prod(geometry.block) > kernel.most_threads:
        raise LaunchError(
            f"block = {geometry.block} is more than the {kernel.most_threads:.0f} threads that a GPU allows "
            f"this kernel, by its __launch_bounds__ or its {kernel.registers:.0f} registers."
        )
    if kernel.shared_bytes + geometry.shared > kernel.most_shared_bytes:
        raise LaunchError(
            f"A block needs {kernel.shared_bytes + geometry.shared:,.0f} bytes of shared memory, "
            f"but the limit for this --arch is {kernel.most_shared_bytes:,.0f}."
        )


def _explain(launch: Launch) -> str:
    failure = launch.failure
    if failure.cause == Cause.SHARED_OVERRUN:
        return (
            f"The kernel wrote past its {launch.shared_bytes} bytes of dynamic shared memory. "
            "Set shared to the number of bytes that a block needs."
        )
    text, other = failure.text.decode(errors="replace"), _place(failure.other_site)
    if failure.cause == Cause.NEEDS_GPU:
        return f"{_place(failure.site)}: {needs_gpu(text)}"
    problem = {
        Cause.ASSERTION: f"assertion failed: {text}",
        Cause.TRAP: "the kernel called __trap().",
        Cause.SPLIT_BARRIER: (
            f"this thread is at __syncthreads() while others wait at the barrier on {other}. "
            "All threads of a block must reach the same one, so move it out of the branch."
        ),
        Cause.DEADLOCK: (
            f"deadlock. This warp function waits for the lanes {failure.mask:#010x} of its mask, "
            f"which wait on {other}. Name only the lanes that call it."
        ),
        Cause.NOT_IN_MASK: f"the mask {failure.mask:#010x} leaves out the lane that passes it.",
    }[failure.cause]
    block, thread = _index(failure.block, launch.grid), _index(failure.thread, launch.block)
    return f"{_place(failure.site)}, block {block}, thread {thread}: {problem}"


def _place(site: Site) -> str:
    return place((site.file or b"").decode(errors="replace"), site.line)


def _index(index: Sequence[int], shape: Sequence[int]) -> str:
    return str(index[0]) if shape[1] == shape[2] == 1 else str(tuple(index))
