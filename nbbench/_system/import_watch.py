"""See a module as it is right after its import, before anyone else can change it."""

import sys
import types
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from typing import Any

from nbbench._system.installation import is_in_library


def find_module(finders: Sequence[Any], name: str, folders: Sequence[str] | None = None) -> ModuleSpec | None:
    """Find what a new process would import, and import nothing."""
    for finder in finders:
        spec: ModuleSpec | None = finder.find_spec(name, folders) if hasattr(finder, "find_spec") else None
        if spec:
            return spec
    return None


def found_after(finder: Any, name: str, folders: Sequence[str] | None) -> ModuleSpec | None:
    """Let the finders that follow `finder` in ``sys.meta_path`` do the finding."""
    return find_module(sys.meta_path[sys.meta_path.index(finder) + 1 :], name, folders)


def is_own(spec: ModuleSpec) -> bool:
    """Tell whether a module or a package is neither Python's, nor installed, nor ours."""
    places = [spec.origin] if spec.has_location else spec.submodule_search_locations
    if not places or spec.name.partition(".")[0] in ("nbbench", "__main__"):
        return False
    return not is_in_library(str(next(iter(places))))


def has_plain_loader(spec: ModuleSpec) -> bool:
    """Tell whether it is a Python file that no other tool rewrites."""
    return type(spec.loader) in (SourceFileLoader, ReportingLoader)


class ReportingLoader(SourceFileLoader):
    """Hands a module to `report` once its code has run."""

    def __init__(self, name: str, path: str, report: Callable[[types.ModuleType], None]) -> None:
        super().__init__(name, path)
        self._report = report

    def exec_module(self, module: types.ModuleType) -> None:
        if module.__spec__:  # Whoever copies the module must not get our records with it.
            module.__loader__ = module.__spec__.loader = SourceFileLoader(self.name, self.path)
        super().exec_module(module)
        self._report(module)
