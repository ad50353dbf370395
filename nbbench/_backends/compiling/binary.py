"""What a compiler takes and gives, and the disk cache between the two."""

import contextlib
import hashlib
import json
import math
import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import platformdirs

from nbbench._model.program import Macros

SHARED_HEADERS = Path(__file__).parent / "include"


@dataclass(frozen=True)
class Unit:
    """One compilation: macro values, and the C++ names of the kernels and variables to export."""

    macros: Macros = ()
    kernels: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class CompiledKernel:
    """One specialisation in a binary. `parameter_codes` are for `parameter_types.decode`."""

    symbol: str
    parameter_codes: list[int]
    # A hash that changes with any edit that could change its machine code on a GPU.
    code: str
    registers: float = math.nan
    shared_bytes: float = math.nan
    spill_bytes: float = math.nan


@dataclass(frozen=True)
class Binary:
    """A cubin or a shared library, with its kernels and its variables' symbols by C++ name."""

    image: bytes
    kernels: dict[str, CompiledKernel]
    variables: dict[str, str]
    log: str
    ptx: str = ""
    # Its name in the cache.
    key: str = ""


def cached(inputs: object, build: Callable[[], Binary]) -> Binary:
    """Return the binary for `inputs`, whose repr must hold everything that `build` depends on."""
    key = hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]
    if binary := from_cache(key):
        return binary
    binary, path = replace(build(), key=key), cache_folder() / key
    # A full or read-only cache costs time, not results.
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(_encoded(binary))
            draft.replace(path)
    return binary


def from_cache(key: str) -> Binary | None:
    """Return a binary, if the cache has it whole. The key may come from a journal, so it must be no path."""
    if key.isalnum():
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            return _decoded((cache_folder() / key).read_bytes())
    return None


@cache
def headers_in(folder: Path) -> dict[str, str]:
    """Return the text of nbbench's own headers below `folder`, by relative path."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def cache_folder() -> Path:
    """Return where compiled code is kept."""
    return Path(os.environ.get("NBBENCH_CACHE_DIR") or platformdirs.user_cache_dir("nbbench")).absolute()


def _encoded(binary: Binary) -> bytes:
    """Return a line with a checksum, a line of JSON, and the image."""
    content = json.dumps(asdict(binary) | {"image": None}).encode() + b"\n" + binary.image
    return _checksum(content) + b"\n" + content


def _decoded(data: bytes) -> Binary:
    checksum, _, content = data.partition(b"\n")
    if checksum != _checksum(content):
        raise ValueError("The cache entry is damaged.")
    head, _, image = content.partition(b"\n")
    fields = json.loads(head)
    kernels = {name: CompiledKernel(**kernel) for name, kernel in fields["kernels"].items()}
    return Binary(**fields | {"image": image, "kernels": kernels})


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
