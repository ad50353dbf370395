"""The file by whose lock the processes on one GPU take turns."""

import contextlib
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
