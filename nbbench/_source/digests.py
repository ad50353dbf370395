"""Hashes of the user's files, by which an edit is noticed."""

import hashlib
import time
from functools import lru_cache
from pathlib import Path

# Some file systems keep times this roughly, so a younger file may change again under the same time.
_SETTLED_NS = 2_000_000_000


def file_digest(path: Path) -> str:
    """Return a hash of a file's contents, or "" if it cannot be read."""
    try:
        status = path.stat()
        if time.time_ns() - status.st_ctime_ns < _SETTLED_NS:
            return _digest(path)
        return _settled_digest(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except (OSError, ValueError):
        return ""


@lru_cache(maxsize=8192)
def _settled_digest(path: Path, *status: int) -> str:
    """`status` is for the cache."""
    return _digest(path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def input_digest(path: Path) -> str:
    """Hash what a set-up has read: a file, or for a name such as ``*.npy``, which such files there are."""
    try:
        if path.name.startswith("*"):
            names = sorted(each.name for each in path.parent.glob(path.name))
            return hashlib.sha256(ascii(names).encode()).hexdigest()
        return file_digest(path) if path.is_file() else ""
    except (OSError, ValueError):  # A journal from another machine may name any path.
        return ""
