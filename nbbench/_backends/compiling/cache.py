"""The disk cache of binaries and of compile errors."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import platformdirs

from nbbench._backends.compiling.binary import Binary, CompiledKernel
from nbbench._backends.compiling.limits import within_limits
from nbbench._model.errors import CompileError, InputError
from nbbench._source.diagnostics import is_repeatable
from nbbench._system.scratch import scratch_folder

_KEY = re.compile(r"[0-9a-f]{32}")
_WRITABLE_BY_OTHERS = 0o022
_DEFAULT_MEGABYTES = "1000"
# Listing the folder is slow, so that happens only about this often while the cache fills once.
_TRIMS_PER_FILLING = 50


def cached(inputs: object, build: Callable[[], Binary], has_host_code: bool = False) -> Binary:
    """Return the binary for `inputs`, whose repr must hold everything that `build` depends on.

    A `CompileError` of `build` is kept too, so it must hold the compiler's bare log.
    """
    key = hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]
    entry = _read(key)
    if isinstance(entry, CompileError):
        raise entry
    if entry:
        return entry
    try:
        with within_limits(lambda error: _write(key, {"error": error}, b""), has_host_code):
            binary = replace(build(), key=key)
    except CompileError as error:
        if is_repeatable(str(error)):
            _write(key, {"error": str(error)}, b"")
        raise
    _write(key, asdict(binary) | {"image": None}, binary.image)
    return binary


def from_cache(key: str) -> Binary | None:
    """Return a binary, if the cache has it whole. The key may come from a journal, so it must be no path."""
    entry = _read(key) if _KEY.fullmatch(key) else None
    return entry if isinstance(entry, Binary) else None


def cache_folder() -> Path:
    return Path(os.environ.get("NBBENCH_CACHE_DIR") or platformdirs.user_cache_dir("nbbench")).absolute()


def size_limit() -> int:
    """Return the most bytes that the cache should hold."""
    megabytes = os.environ.get("NBBENCH_CACHE_MB", "").strip() or _DEFAULT_MEGABYTES
    if not megabytes.isdecimal():
        raise InputError(f"NBBENCH_CACHE_MB must be a whole number of megabytes, but it is {megabytes!r}.")
    return int(megabytes) * 1_000_000


def _read(key: str) -> Binary | CompileError | None:
    path = cache_folder() / key
    try:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            # An entry is code, so one that another user could have written is not run.
            if status.st_uid != os.getuid() or status.st_mode & _WRITABLE_BY_OTHERS:
                return None
            checksum, _, content = file.read().partition(b"\n")
        head, _, image = content.partition(b"\n")
        if checksum != _checksum(key, content):
            return None
        entry = _decoded(json.loads(head), image)
    except (OSError, ValueError, TypeError, KeyError):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return entry


def _decoded(fields: dict[str, Any], image: bytes) -> Binary | CompileError:
    if "error" in fields:
        return CompileError(fields["error"])
    kernels = {name: CompiledKernel(**kernel) for name, kernel in fields["kernels"].items()}
    fields |= {"image": image, "kernels": kernels}
    return Binary(**fields)


def _write(key: str, fields: dict[str, Any], image: bytes) -> None:
    """An entry is a line with a checksum, a line of JSON, and the image."""
    content, folder, limit = json.dumps(fields).encode() + b"\n" + image, cache_folder(), size_limit()
    # A full or read-only cache costs time, not results.
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder) as drafts:
            draft = Path(drafts, "draft")
            draft.touch(0o600)
            draft.write_bytes(_checksum(key, content) + b"\n" + content)
            draft.replace(folder / key)
        # The key is as good as a random number, and drawing one would move the set-up's generator.
        if int(key, 16) / 16 ** len(key) * limit < _TRIMS_PER_FILLING * len(content):
            _trim(folder, limit)


def _trim(folder: Path, limit: int) -> None:
    """Delete the entries that have gone unused for longest. Any other file in the folder is not ours."""
    entries = []
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):  # Another process may be trimming too.
            if _KEY.fullmatch(path.name) and _is_entry(path):
                entries.append((path.stat(), path))
    total = 0
    for status, path in sorted(entries, key=lambda entry: entry[0].st_mtime_ns, reverse=True):
        total += status.st_size
        if total > limit:
            path.unlink(missing_ok=True)


def _is_entry(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.fullmatch(rb"[0-9a-f]{64}\n\{", file.read(66)))


def _checksum(key: str, content: bytes) -> bytes:
    """With the key in it, one entry cannot be renamed to stand for another."""
    return hashlib.sha256(key.encode() + content).hexdigest().encode()
