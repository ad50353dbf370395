"""The worker's standard output, which carries the prints of both Python and kernels."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator

from nbbench._model.messages import printer_mark

_libc = ctypes.CDLL(None)


def flush() -> None:
    """Flush Python's buffers and C's."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(ValueError):
            stream.flush()
    _libc.fflush(None)


def attribute_to(variant: str) -> None:
    """Say that what is printed from now on is this variant's, or with "" the set-up's."""
    flush()
    with contextlib.suppress(OSError):
        os.write(1, printer_mark(variant))


@contextlib.contextmanager
def muted() -> Iterator[None]:
    """Drop what is printed within, so that users see one launch's output and not every sample's."""
    flush()
    saved, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        flush()
        os.dup2(saved, 1)
        os.close(saved)
        os.close(nowhere)
