"""Load a library from nvcc, and call its host functions."""

import contextlib
import ctypes
import re
import tempfile
from collections.abc import Callable, Iterator
from ctypes import byref, c_int, c_void_p

from nbbench._backends.compiling.binary import Binary, CompiledKernel
from nbbench._backends.protocol import Action
from nbbench._model.errors import CompileError, LaunchError
from nbbench._model.job import Outdated

# The loader keeps the first version of a library that it has seen, whatever happens to the file.
_linked: dict[str, str] = {}
_NO_POISON = -1
_poison = _NO_POISON


class Allocations(ctypes.Structure):
    """The bytes that launchers hold, and the most that they have held. It is ``Tally`` in C++."""

    _fields_ = (("held", ctypes.c_longlong), ("peak", ctypes.c_longlong))


_allocations = Allocations()


class _Call(ctypes.Structure):
    """``nbbench_streams.h`` has the same layout."""

    _fields_ = (
        ("stream", c_void_p),
        ("skips_last_wait", c_int),
        ("error", ctypes.c_char * 500),
        ("poison", c_int),
        ("tally", c_void_p),
    )


@contextlib.contextmanager
def poisoning_allocations(byte: int) -> Iterator[None]:
    """Have all launchers fill the memory that they allocate with `byte`."""
    global _poison
    before, _poison = _poison, byte
    try:
        yield
    finally:
        _poison = before


@contextlib.contextmanager
def counting_allocations() -> Iterator[Allocations]:
    _allocations.held = _allocations.peak = 0
    yield _allocations


def load_library(binary: Binary) -> ctypes.CDLL:
    """Load a fresh copy, with static variables of its own."""
    if any(_linked.setdefault(path, digest) != digest for path, digest in binary.linked.items()):
        raise Outdated
    with tempfile.NamedTemporaryFile(suffix=".so") as file:
        file.write(binary.image[binary.library_start :])
        file.flush()
        try:
            return ctypes.CDLL(file.name)
        except OSError as error:
            problem = str(error).removeprefix(f"{file.name}: ")
    if missing := re.search(r"undefined symbol: (\w+)", problem):
        raise CompileError(
            f"{missing[1]} is not defined. If it is a library's, link that, as with -X -lcublas."
        )
    raise CompileError(f"The compiled code does not load: {problem}")


def caller(
    library: ctypes.CDLL, launcher: CompiledKernel, arguments: int, stream: Callable[[], int]
) -> Action:
    """Return a function that calls `launcher`, with the default stream's work on `stream()`."""
    function, call = library[launcher.entry], _Call(tally=ctypes.addressof(_allocations))
    packed = byref(call), c_void_p(arguments)

    def launch() -> None:
        call.stream, call.poison = stream(), _poison
        if function(*packed):
            raise LaunchError(f"{launcher.symbol}: {call.error.decode(errors='replace')}")

    return launch
