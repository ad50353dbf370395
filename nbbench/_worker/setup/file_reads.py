"""The files that a set-up reads. They are no part of its revision, but ``--resume`` must not miss an edit."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbbench._backends.compiling.cache import cache_folder
from nbbench._model.installation import is_in_library
from nbbench._source.digests import file_digest

# The system's files, and compilers' caches.
_NO_INPUT = re.compile(r"^/(proc|sys|dev|etc)/|/(\.cupy|\.triton|__pycache__|torchinductor_[^/]*)/")


class FileReads:
    """Hears each file that Python opens. A library's C code may open others."""

    def __init__(self) -> None:
        self._opened: list[tuple[Any, ...]] | None = None
        self._digests: dict[str, str] = {}
        self._is_installed = False

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Note the files that are read within, except those that are written too."""
        if not self._is_installed:  # A hook cannot be removed, so a worker gets one only when it needs it.
            sys.addaudithook(self._hear)
            self._is_installed = True
        opened: list[tuple[Any, ...]] = []
        self._opened = opened
        try:
            yield
        finally:
            self._opened = None
        named = [
            (Path(os.fsdecode(path)).absolute(), flags)
            for path, _, flags in opened
            if not isinstance(path, int)
        ]
        written = {path for path, flags in named if flags & (os.O_WRONLY | os.O_TRUNC | os.O_CREAT)}
        for path in {path for path, _ in named} - written:
            if not (
                is_in_library(str(path)) or _NO_INPUT.search(str(path)) or path.is_relative_to(cache_folder())
            ):
                self._digests[str(path)] = file_digest(path) if path.is_file() else ""

    def take(self) -> dict[str, str]:
        """Return the hashes of the files that were read since the last call."""
        digests, self._digests = self._digests, {}
        return digests

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self._opened is not None:
            self._opened.append(arguments)


file_reads = FileReads()
