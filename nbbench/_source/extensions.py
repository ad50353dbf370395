"""Compiled modules that were loaded from a path, as by PyTorch's ``load_inline``. No import finds them."""

import functools
import importlib.util
import sys
import types
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from typing import Any, NamedTuple

from nbbench._model.errors import InputError
from nbbench._source.digests import file_digest
from nbbench._system.import_watch import find_module

_MEMORY_MAP = Path("/proc/self/maps")
_REPLACED = " (deleted)"


class Extension(NamedTuple):
    """A module's name and file, and that file's hash."""

    name: str
    path: Path
    digest: str


def extension_of(value: Any) -> Extension | None:
    """Describe the extension that `value` is, or is a function of, if there is one."""
    if isinstance(value, types.BuiltinFunctionType) and value.__module__:
        module = sys.modules.get(value.__module__)
        if getattr(module, value.__name__, None) is value:
            return extension_of(module)
        # A function does not lead to its module, which need not even exist any more.
        paths = {Path(each.removesuffix(_REPLACED)) for each in _mapped_files()}
        named = [path for path in paths if path.name == f"{value.__module__}.so"]
        return _described(value.__module__, named[0]) if len(named) == 1 else None
    spec = value.__spec__ if type(value) is types.ModuleType else None
    if spec is None or not isinstance(spec.loader, ExtensionFileLoader) or "." in spec.name:
        return None
    if getattr(find_module(sys.meta_path, spec.name), "origin", None) == spec.origin:
        return None
    return _described(spec.name, Path(spec.loader.path).resolve())


@functools.cache
def load_extension(extension: Extension, torch: types.ModuleType | None) -> types.ModuleType:
    """Load it in a worker. Unpickling `torch` has loaded the libraries that it may link to."""
    if not extension.path.is_file():
        raise InputError(f"{extension.path} is not on the worker's machine")
    if _described(extension.name, extension.path) != extension:
        raise _rebuilt(extension.path)
    loader = ExtensionFileLoader(extension.name, str(extension.path))
    module = importlib.util.module_from_spec(ModuleSpec(loader.name, loader, origin=loader.path))
    loader.exec_module(module)
    return module


def load_function(extension: Extension, torch: types.ModuleType | None, name: str) -> Any:
    return getattr(load_extension(extension, torch), name)


def _described(name: str, path: Path) -> Extension:
    if f"{path}{_REPLACED}" in _mapped_files():
        raise _rebuilt(path)
    return Extension(name, path, file_digest(path))


def _rebuilt(path: Path) -> InputError:
    return InputError(
        f"{path} was rebuilt or deleted after it was loaded, perhaps by another notebook. "
        "Load it again under another name"
    )


def _mapped_files() -> set[str]:
    """List the files in this process's memory. Only Linux tells."""
    lines = _MEMORY_MAP.read_text(errors="surrogateescape").splitlines() if _MEMORY_MAP.exists() else []
    return {line[line.index("/") :] for line in lines if "/" in line}
