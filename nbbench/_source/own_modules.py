"""The user's own Python modules, as opposed to installed ones, and the source files that they name."""

import ast
import contextlib
import importlib.util
import os
import pkgutil
import re
import sys
import warnings
from collections import Counter, deque
from collections.abc import Collection, Iterable
from functools import lru_cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, NamedTuple

from nbbench._source.digests import file_digest
from nbbench._source.library_headers import digests_with_includes, files_named, headers_named_in
from nbbench._source.python_facts import imports_in, string_constants
from nbbench._system.import_watch import find_module, is_own
from nbbench._system.installation import working_folder
from nbbench._system.library_settings import variables_named

_SOURCE_SUFFIXES = (".cu", ".cuh", ".h", ".hpp", ".c", ".cc", ".cpp", ".ptx", ".py", ".so")
_PATH_PART = re.compile(r"[\w./-]+")
# A checkout of a large library would take many seconds to read. The nearest modules come first.
_MOST_MODULES = 500


class _ModuleFacts(NamedTuple):
    imports: frozenset[str] = frozenset()
    strings: frozenset[str] = frozenset()
    constants: tuple[tuple[str, Any], ...] = ()
    variables: frozenset[str] = frozenset()


def reached_modules(names: Iterable[str]) -> dict[str, ModuleSpec]:
    """Find the user's own modules among `names`, and those that they import in turn."""
    found: dict[str, ModuleSpec] = {}
    waiting, seen = deque(sorted(name for name in names if not _is_in_loaded_library(name))), set()
    if waiting:  # After this, a search lists every folder of the path anew.
        importlib.invalidate_caches()
    while waiting and len(found) < _MOST_MODULES:
        name = waiting.popleft()
        package = name.rpartition(".")[0]
        if package and package not in seen:
            waiting.extendleft([name, package])
        elif name not in seen:
            seen.add(name)
            if spec := _own_module(name, found.get(package) if package else None):
                found[name] = spec
                waiting += sorted(_facts(spec).imports)
    return found


def module_digests(spec: ModuleSpec) -> dict[Path, str]:
    """Hash a module's file, and the source files that it may read as it is imported."""
    if not (spec.has_location and spec.origin):
        return {}
    path = Path(spec.origin)
    return {path: file_digest(path)} | named_source_digests(_facts(spec).strings, *path.parents[:2])


def module_variables(spec: ModuleSpec) -> dict[str, str | None]:
    return variables_named(_facts(spec).strings)


def named_source_digests(strings: Collection[str], *folders: Path) -> dict[Path, str]:
    """Hash the source files that `strings` name or include, below the working folder or `folders`."""
    names = sorted(text for text in strings if text.endswith(_SOURCE_SUFFIXES))
    names += sorted(name for text in strings if "#" in text for name in headers_named_in(text))
    if not names:
        return {}
    places = [*folders, working_folder()]
    # A path may be put together, as in ``here / "csrc" / "cuda" / "kernel.cu"``.
    parts = sorted(filter(_PATH_PART.fullmatch, (text.removeprefix("-I") for text in strings)))
    for _ in range(2):
        places += [place / part for place in places for part in parts if os.path.isdir(place / part)]  # noqa: PTH112
    return digests_with_includes(files_named(names, list(dict.fromkeys(places))))


def written_constants(spec: ModuleSpec) -> dict[str, Any]:
    """Return the names that a module's file assigns once, at the top level, to a number or a string."""
    return dict(_facts(spec).constants)


def own_variables(spec: ModuleSpec) -> frozenset[str]:
    """Return the names that a module's functions assign, with ``global``."""
    return _facts(spec).variables


def packages_imported_by(spec: ModuleSpec) -> set[str]:
    return {name.partition(".")[0] for name in _facts(spec).imports}


def _is_in_loaded_library(name: str) -> bool:
    spec = getattr(sys.modules.get(name.partition(".")[0]), "__spec__", None)
    return spec is not None and not is_own(spec)


def _own_module(name: str, package: ModuleSpec | None) -> ModuleSpec | None:
    if "." not in name:
        spec = find_module(sys.meta_path, name)
        return spec if spec and is_own(spec) else None
    # PathFinder would look for the package among the loaded modules.
    folders = (package and package.submodule_search_locations) or ()
    return find_module([pkgutil.get_importer(folder) for folder in folders], name)


def _facts(spec: ModuleSpec) -> _ModuleFacts:
    if not (spec.origin and spec.origin.endswith(".py")):
        return _ModuleFacts()
    return _read(Path(spec.origin), spec.parent or "", file_digest(Path(spec.origin)))


@lru_cache(maxsize=4096)
def _read(path: Path, package: str, digest: str) -> _ModuleFacts:
    """`digest` is for the cache."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):  # Importing it will say why.
        return _ModuleFacts()
    imports = set()
    for name in imports_in(tree):
        with contextlib.suppress(ImportError):  # It is relative, but in no package.
            imports.add(importlib.util.resolve_name(name, package))
    variables = (name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names)
    return _ModuleFacts(frozenset(imports), string_constants(tree), _constants(tree), frozenset(variables))


def _constants(tree: ast.Module) -> tuple[tuple[str, Any], ...]:
    stores = Counter(
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )
    return tuple(
        (target.id, statement.value.value)
        for statement in tree.body
        if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant)
        for target in statement.targets
        if isinstance(target, ast.Name) and stores[target.id] == 1
    )
