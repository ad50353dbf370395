"""The PyTorch extensions that a solution builds: where they are kept, and which have failed."""

import contextlib
import fcntl
import importlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from nbbench._backends.compiling.cache import KEY, cache_folder, key_of, size_limit
from nbbench._model.assignment import Assignment
from nbbench._model.text import shorten
from nbbench._source.diagnostics import first_error, is_repeatable

# A younger build may still be waiting for its turn.
_LEAST_AGE_S = 3600
_LONGEST_CAUSE = 200


class Extensions:
    """Takes over PyTorch's two ways to build, for good. One that `is_ahead` builds for a later worker."""

    def __init__(self, assignment: Assignment, is_ahead: bool = False) -> None:
        # Solutions often share the names of their extensions.
        self._folder = cache_folder() / "extensions" / key_of(assignment)
        self._is_ahead, self._follows_builder = is_ahead, assignment.is_graded and not is_ahead
        # By the extension's name. A solution may catch the error, and fall back on PyTorch without a word.
        self.failures: dict[str, str] = {}
        self._logs: dict[str, str] = {}
        os.environ["TORCH_EXTENSIONS_DIR"] = str(self._folder)
        if assignment.has_extensions:
            library = importlib.import_module("torch.utils.cpp_extension")
            for name in "load", "load_inline":
                setattr(library, name, partial(self._build, getattr(library, name)))
            if not is_ahead:
                trim(self._folder)

    def _build(self, build: Callable[..., Any], name: str, *positional: Any, **keywords: Any) -> Any:
        key = key_of((name, positional, keywords))
        if self._is_ahead and keywords.get("verbose"):
            keywords["verbose"] = False  # Only then does an error hold the compiler's words.
        with self._locked():
            self._take_builders_log(key)
            if key in self._logs:
                raise self._failure(name, key)
            try:
                extension = build(name, *positional, **keywords)
            except RuntimeError as error:
                self._logs[key] = str(error)
                raise self._failure(name, key) from None
        self.failures.pop(name, None)
        return extension

    def _take_builders_log(self, key: str) -> None:
        """PyTorch keeps no failure. A builder's serves one worker, so that the GPU need not wait for it."""
        left = self._folder / key
        if self._follows_builder and left.exists():
            self._logs[key] = left.read_text()
        left.unlink(missing_ok=True)

    def _failure(self, name: str, key: str) -> RuntimeError:
        """Record it for the row, and in a builder for the worker too."""
        log = self._logs[key]
        if self._is_ahead and is_repeatable(log):
            (self._folder / key).write_text(log)
        cause = shorten(first_error(log), _LONGEST_CAUSE)
        self.failures[name] = f"Its extension {name} did not build: {cause}"
        return RuntimeError(f"{self.failures[name]}\n{log}")

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """PyTorch's own lock outlasts a build that was killed, and the next would wait for ever."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / "building").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            os.utime(self._folder)
            for lock in self._folder.glob("*/lock"):
                lock.unlink()
            yield


def trim(own: Path) -> None:
    """Delete the other solutions' folders that have gone unused for longest, down to the cache's limit."""
    total = 0
    with contextlib.suppress(OSError):  # Another process may be trimming too.
        others = (each for each in own.parent.iterdir() if KEY.fullmatch(each.name) and each != own)
        for used, folder in sorted(((each.stat().st_mtime, each) for each in others), reverse=True):
            total += sum(each.stat().st_size for each in folder.rglob("*"))
            if total > size_limit() and time.time() - used > _LEAST_AGE_S:
                shutil.rmtree(folder)
