"""The files that a set-up reads. They are no part of its revision, but ``--resume`` must not miss an edit."""

import contextlib
import os
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbbench._backends.compiling.cache import cache_folder
from nbbench._model.errors import InputError
from nbbench._model.program import Program
from nbbench._source.digests import input_digest
from nbbench._source.includes import source_text
from nbbench._system.installation import is_in_library
from nbbench._system.scratch import SCRATCH_PREFIX

# The system's files, and compilers' caches.
_NO_INPUT = re.compile(r"^/(proc|sys|dev|etc)/|/(\.cupy|\.triton|__pycache__|torchinductor_[^/]*)/|\.pyc$")
_EVENTS = ("open", "os.listdir", "os.scandir")


class FileReads:
    """Hears each file that Python opens and each folder that it lists. C code goes unheard."""

    def __init__(self) -> None:
        self._is_recording = self._is_importing = False
        self._opened: list[tuple[Any, ...]] = []
        self._opened_by_imports: list[Any] = []
        self._listed: list[Any] = []
        self._digests: dict[str, str] = {}
        self._is_installed = False
        # The files that were written during the latest recording.
        self.written: set[Path] = set()
        # Hashes of the files that were read during any import. Its module keeps what they held then.
        self.read_by_imports: dict[Path, str] = {}

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Note the files that are read within, except those that are written too."""
        if not self._is_installed:  # A hook cannot be removed, so a worker gets one only when it needs it.
            sys.addaudithook(self._hear)
            self._is_installed = True
        self._opened, self._opened_by_imports, self._listed, self._is_recording = [], [], [], True
        try:
            yield
        finally:
            self._is_recording = False
        named = [(_absolute(path), flags) for path, _, flags in self._opened]
        self.written = {path for path, flags in named if flags & (os.O_WRONLY | os.O_TRUNC | os.O_CREAT)}
        read = set(filter(_is_input, {path for path, _ in named} - self.written))
        # Of a folder that it lists, it may read the newest file, or all.
        listed = {_absolute(path or ".") for path in self._listed}
        patterns = {path.with_name(f"*{path.suffix}") for path in read if path.parent in listed}
        self._digests |= {str(path): input_digest(path) for path in read | patterns}
        for path in read.intersection(map(_absolute, self._opened_by_imports)):
            self.read_by_imports.setdefault(path, self._digests[str(path)])

    @contextlib.contextmanager
    def as_import(self) -> Iterator[None]:
        """Return a context for code that keeps what it reads, though Python's importer does not run it."""
        self._is_importing = True
        try:
            yield
        finally:
            self._is_importing = False

    def take(self) -> dict[str, str]:
        """Return the hashes of the files that were read since the last call."""
        digests, self._digests = self._digests, {}
        return digests

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not (self._is_recording and event in _EVENTS) or isinstance(arguments[0], int):
            return
        callers = traceback.walk_stack(sys._getframe(1))  # noqa: SLF001
        in_importlib = [frame.f_code.co_filename.startswith("<frozen importlib") for frame, _ in callers]
        if event == "open":
            self._opened.append(arguments)
            if self._is_importing or any(in_importlib):
                self._opened_by_imports.append(arguments[0])
        elif not in_importlib[0]:  # An import lists the notebook's folder too.
            self._listed.append(arguments[0])


def _absolute(path: Any) -> Path:
    return Path(os.fsdecode(path)).absolute()


def _is_input(path: Path) -> bool:
    return not (
        is_in_library(str(path))
        or _NO_INPUT.search(str(path))
        or SCRATCH_PREFIX in str(path)
        or path.is_relative_to(cache_folder())
    )


def refuse_rewritten_source(program: Program) -> None:
    """Raise `InputError` if the latest set-up has given a source file another text than was compiled."""
    written = {str(path.resolve()) for path in file_reads.written}
    for file in program.files:
        if file.path in written and source_text(Path(file.path)) != file.text:
            raise InputError(
                f"The Python part writes {file.name}, but the kernels are compiled from its earlier text. "
                "Give the values with -D, or write the file before the cell runs."
            )


file_reads = FileReads()
