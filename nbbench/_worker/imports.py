"""Note what a worker has imported, since it cannot import an edited module again."""

import contextlib
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from typing import Any

from nbbench._source.digests import file_digest
from nbbench._source.own_modules import (
    find_module,
    is_own,
    module_digests,
    module_variables,
    named_source_digests,
)


class ImportLog:
    """A finder for ``sys.meta_path``, which lets the others do the finding."""

    def __init__(self) -> None:
        self._digests: dict[Path, str] = {}
        self._variables: dict[str, str | None] = {}
        self._install_times: dict[Path, int] = {}
        self._own_origins: dict[str, str | None] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """Hash the files of the user's own modules, and note when each other package was installed."""
        spec = self._find(name, path)
        if spec is None:
            return None
        if is_own(spec):
            self._digests = module_digests(spec) | self._digests
            self._variables = module_variables(spec) | self._variables
            if path is None:
                self._own_origins[name] = spec.origin
            if type(spec.loader) is SourceFileLoader and _has_older_bytecode(spec):
                spec.loader = _LoaderWithoutBytecode(name, spec.loader.path)
        elif path is None and spec.has_location and spec.origin:
            self._install_times.setdefault(Path(spec.origin), _time_of(Path(spec.origin)))
        return spec

    def add_files_named(self, strings: Collection[str]) -> None:
        """Also hash the files that a set-up names, since a library that it loads stays loaded."""
        self._digests = named_source_digests(strings) | self._digests

    def add_files_read(self, digests: dict[Path, str]) -> None:
        """Also keep the hashes of the data that modules have read while they were imported."""
        self._digests = digests | self._digests

    def digests(self) -> dict[str, str]:
        """Return the hashes of the user's files, as they were when this worker took them in."""
        return {str(path): digest for path, digest in self._digests.items()}

    def is_outdated(self) -> bool:
        """Tell whether a file or a variable has changed since, or a name would now find another module."""
        if any(os.environ.get(name) != value for name, value in self._variables.items()):
            return True
        if any(file_digest(path) != digest for path, digest in self._digests.items()):
            return True
        if any(_time_of(path) != time for path, time in self._install_times.items()):
            return True
        return any(
            name in sys.modules and getattr(self._find(name, None), "origin", "") != origin
            for name, origin in self._own_origins.items()
        )

    def _find(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        return find_module(sys.meta_path[sys.meta_path.index(self) + 1 :], name, path)


def _time_of(path: Path) -> int:
    with contextlib.suppress(OSError):
        return path.stat().st_mtime_ns
    return 0


def _has_older_bytecode(spec: ModuleSpec) -> bool:
    """Python trusts such bytecode if the edit kept the file's size, and came within the same second."""
    with contextlib.suppress(OSError):
        return Path(str(spec.cached)).stat().st_mtime_ns <= Path(str(spec.origin)).stat().st_mtime_ns
    return False


class _LoaderWithoutBytecode(SourceFileLoader):
    def path_stats(self, path: str) -> Mapping[str, Any]:
        """Raise the error that tells importlib to go without bytecode."""
        raise OSError
