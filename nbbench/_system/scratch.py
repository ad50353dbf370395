"""Temporary folders that do not outlast a process that was killed, as a worker is by an interrupt."""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

SCRATCH_PREFIX = ".nbbench-scratch-"
# A younger folder's owner may not have locked it yet.
_LEAST_AGE_S = 2


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a new folder. It is locked while in use, which tells it from one that was left behind."""
    parent = parent or Path(tempfile.gettempdir())
    _remove_abandoned_once(parent)
    with (
        tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=parent) as name,
        _opened(Path(name)) as descriptor,
    ):
        with contextlib.suppress(OSError):  # Some file systems have no locks, and then none is removed.
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield Path(name)


@cache
def _remove_abandoned_once(parent: Path) -> None:
    for folder in parent.glob(f"{SCRATCH_PREFIX}*"):
        with contextlib.suppress(OSError), _opened(folder) as descriptor:
            status = os.fstat(descriptor)
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > _LEAST_AGE_S:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
