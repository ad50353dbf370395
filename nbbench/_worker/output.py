"""The worker's standard output, which carries the prints of both Python and kernels."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator

_libc = ctypes.CDLL(None)


def flush() -> None:
    """Flush Python's buffers and C's."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(ValueError):
            stream.flush()
    _libc.fflush(None)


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
