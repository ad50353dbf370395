"""Note what a worker has imported, so that neither an edit nor an earlier state leaves a module stale."""

import contextlib
import os
import sys
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from nbbench._model.job import Outdated
from nbbench._source.digests import file_digest
from nbbench._source.own_modules import (
    module_digests,
    module_variables,
    named_source_digests,
)
from nbbench._system.as_imported import functions_from
from nbbench._system.import_watch import ReportingLoader, found_after, has_plain_loader, is_own
from nbbench._worker.setup.outline import Outline


class ImportLog:
    """A finder for ``sys.meta_path``, which lets the others do the finding.

    `after_import` names libraries, and what to call as soon as one has been imported.
    """

    def __init__(self, after_import: Mapping[str, Callable[[], None]]) -> None:
        self._after_import = after_import
        self._digests: dict[Path, str] = {}
        self._variables: dict[str, str | None] = {}
        self._install_times: dict[Path, int] = {}
        self._own_origins: dict[str, str | None] = {}
        # The user's modules as their import left them, and the names of those that were forgotten since.
        self._outlines: dict[str, Outline] = {}
        self._forgotten: set[str] = set()
        # The user's packages that must stay loaded.
        self._kept: set[str] = set()
        self._new_of_libraries: list[str] = []

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """Hash the files of the user's own modules, and note when each other package was installed."""
        spec = found_after(self, name, path)
        if spec is None:
            return None
        if is_own(spec):
            self._digests = module_digests(spec) | self._digests
            self._variables = module_variables(spec) | self._variables
            if path is None:
                self._own_origins[name] = spec.origin
            if has_plain_loader(spec):
                spec.loader = _OwnLoader(spec, self._outline, is_repeated=name in self._forgotten)
            elif "." in name and spec.has_location:  # Compiled code cannot be loaded twice.
                self._kept.add(name.partition(".")[0])
            return spec
        self._new_of_libraries.append(name)
        if path is None and spec.has_location and spec.origin:
            self._install_times.setdefault(Path(spec.origin), _time_of(Path(spec.origin)))
            if name in self._after_import and has_plain_loader(spec):
                spec.loader = ReportingLoader(name, spec.origin, lambda _: self._after_import[name]())
        return spec

    def take_new_of_libraries(self) -> list[str]:
        """Name the modules that have been imported since the last call, in order, and are not the user's."""
        names, self._new_of_libraries = self._new_of_libraries, []
        return [name for name in names if name in sys.modules]

    def keep_loaded(self) -> None:
        """Never forget the modules that are loaded now, since a hook may have prepared them."""
        self._kept.update(name.partition(".")[0] for name in self._outlines)

    def forget_changed_modules(self) -> bool:
        """If a state has changed one of the user's modules, have all imported again. Tell whether it has."""
        names = [name for name in self._outlines if name.partition(".")[0] not in self._kept]
        if not any(self._outlines[name].has_changed() for name in names):
            return False
        if not self._forgotten.issuperset(names) and self._have_patched_libraries(names):
            raise Outdated  # A second import would put its patches on top of the first's.
        for name in names:
            del self._outlines[name]
            sys.modules.pop(name, None)
            # A package without a file of its own stays, and ``from package import part`` would look there.
            package, _, part = name.rpartition(".")
            getattr(sys.modules.get(package), "__dict__", {}).pop(part, None)
        self._forgotten.update(names)
        return True

    def add_files_named(self, strings: Collection[str]) -> None:
        """Also hash the files that a set-up names, since a library that it loads stays loaded."""
        self._digests = named_source_digests(strings) | self._digests

    def add_files_read(self, digests: dict[Path, str]) -> None:
        """Also keep the hashes of the data that modules have read while they were imported."""
        self._digests = digests | self._digests

    def digests(self) -> dict[str, str]:
        """Return the hashes of the user's files, as they were when this worker took them in."""
        return {str(path): digest for path, digest in self._digests.items()}

    def has_changed_variable(self) -> bool:
        """Tell whether an environment variable that a user's module names has changed since its import."""
        return any(os.environ.get(name) != value for name, value in self._variables.items())

    def is_outdated(self) -> bool:
        """Tell whether a file or a variable has changed since, or a name would now find another module."""
        if self.has_changed_variable():
            return True
        if any(file_digest(path) != digest for path, digest in self._digests.items()):
            return True
        if any(_time_of(path) != time for path, time in self._install_times.items()):
            return True
        return any(
            name in sys.modules and getattr(found_after(self, name, None), "origin", "") != origin
            for name, origin in self._own_origins.items()
        )

    def _have_patched_libraries(self, names: Collection[str]) -> bool:
        homes, others = (
            set(names),
            [each for name, each in list(sys.modules.items()) if name not in self._outlines],
        )
        return any(functions_from(homes, each) for each in others if isinstance(each, types.ModuleType))

    def _outline(self, module: types.ModuleType) -> None:
        self._outlines[module.__name__] = Outline(module)


def _time_of(path: Path) -> int:
    with contextlib.suppress(OSError):
        return path.stat().st_mtime_ns
    return 0


def _has_older_bytecode(spec: ModuleSpec) -> bool:
    """Python trusts such bytecode if the edit kept the file's size, and came within the same second."""
    with contextlib.suppress(OSError):
        return Path(str(spec.cached)).stat().st_mtime_ns <= Path(str(spec.origin)).stat().st_mtime_ns
    return False


class _OwnLoader(ReportingLoader):
    def __init__(
        self, spec: ModuleSpec, report: Callable[[types.ModuleType], None], is_repeated: bool
    ) -> None:
        super().__init__(spec.name, str(spec.origin), report)
        self._has_older_bytecode = _has_older_bytecode(spec)
        self._is_repeated = is_repeated

    def exec_module(self, module: types.ModuleType) -> None:
        try:
            super().exec_module(module)
        except Exception:
            if self._is_repeated:  # It may register something that a process can have only once.
                raise Outdated from None
            raise

    def path_stats(self, path: str) -> Mapping[str, Any]:
        if self._has_older_bytecode:
            raise OSError  # This tells importlib to go without bytecode.
        return super().path_stats(path)
