"""The file by whose lock the processes on one GPU take turns."""

import contextlib
import fcntl
import os
from pathlib import Path


def lock_path(uuid: str) -> Path:
    # Not TMPDIR, which may differ between the users and jobs that share a GPU.
    return Path(f"/tmp/nbbench-{uuid}.lock")


def open_lock(path: Path) -> int | None:
    """Open it so that every other user can too, whatever the umask."""
    try:
        descriptor = os.open(path, os.O_NOFOLLOW | (os.O_RDONLY if path.exists() else os.O_CREAT), 0o644)
    except OSError:
        return None
    with contextlib.suppress(PermissionError):  # It is another user's.
        os.fchmod(descriptor, 0o644)
    return descriptor


def is_free(uuid: str) -> bool:
    """Tell whether no other process holds a GPU's lock just now."""
    if (descriptor := open_lock(lock_path(uuid))) is None:
        return True
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(descriptor)
    return True
