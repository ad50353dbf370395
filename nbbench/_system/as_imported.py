"""Remember the user's own modules as their import left them, so that a later change can be told."""

import functools
import sys
import types
from collections.abc import Container, Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec
from typing import Any, NamedTuple

from nbbench._system.import_watch import ReportingLoader, found_after, has_plain_loader, is_own

_FUNCTIONS = frozenset({types.FunctionType, functools.partial, staticmethod, classmethod})
_MOST_PLAIN_ITEMS = 1000
_MOST_PLAIN_DEPTH = 4


class Held(NamedTuple):
    """An attribute's value at one time. Settings can change in place, so they have their `text` too."""

    value: Any
    text: str | None


class _AsImported:
    """A finder for ``sys.meta_path``."""

    def __init__(self) -> None:
        # By module, and then by a path such as "TILE" or "Layer.forward".
        self.attributes: dict[str, dict[str, Held]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        spec = found_after(self, name, path)
        if spec and has_plain_loader(spec) and is_own(spec):
            spec.loader = ReportingLoader(name, str(spec.origin), self.remember)
        return spec

    def remember(self, module: types.ModuleType) -> None:
        self.attributes[module.__name__] = {
            path: Held(value, text_of(value, module.__name__)) for path, value in attributes_of(module)
        }


_as_imported = _AsImported()


def watch_imports() -> None:
    """Start to remember modules. Those that are loaded already count as they are now."""
    if _as_imported in sys.meta_path:
        return
    sys.meta_path.insert(0, _as_imported)
    for module in list(sys.modules.values()):
        spec = vars(module).get("__spec__") if type(module) is types.ModuleType else None
        if spec and is_own(spec):
            _as_imported.remember(module)


def as_imported(module: str) -> dict[str, Held] | None:
    return _as_imported.attributes.get(module)


def attributes_of(module: types.ModuleType) -> Iterator[tuple[str, Any]]:
    """Yield the attributes of a module and of the classes that it defines, without Python's own data."""
    for name, value in list(vars(module).items()):
        if name.startswith("__"):
            continue
        yield name, value
        # Unlike isinstance, this asks nothing of the value, which may be a library's lazy stand-in.
        if issubclass(type(value), type) and vars(value).get("__module__") == module.__name__:
            for own, member in list(vars(value).items()):
                if not own.startswith("__") or type(member) is types.FunctionType:
                    yield f"{name}.{own}", member


def functions_from(homes: Container[str], library: types.ModuleType) -> list[tuple[str, Any]]:
    """List the functions of the modules `homes` that have been put into a library's module or its classes."""
    found = []
    namespaces: list[tuple[str, Mapping[str, Any]]] = [("", vars(library))]
    for prefix, attributes in namespaces:
        # PyTorch has 100,000 attributes, so most get only a glance.
        for name, value in list(attributes.items()):
            kind = type(value)
            if kind in _FUNCTIONS:
                if home_of(value) in homes:
                    found.append((prefix + name, value))
            elif not prefix and issubclass(kind, type) and vars(value).get("__module__") == library.__name__:
                namespaces.append((f"{name}.", vars(value)))
    return found


def home_of(value: Any) -> str:
    """Name the module whose code a function is, whatever name it has taken, or "" for any other value."""
    kind = type(value)
    if kind is types.FunctionType:
        return str(value.__globals__.get("__name__"))
    if kind is functools.partial:
        return home_of(value.func)
    return home_of(value.__func__) if kind in _FUNCTIONS else ""


def text_of(value: Any, module: str, depth: int = 0) -> str | None:
    """Spell out settings: numbers and texts, in containers or the module's objects. A cache starts empty."""
    kind = type(value)
    if kind in (bool, int, float, str, type(None)):
        return repr(value)
    if kind in (list, tuple):
        parts = value
    elif kind is dict or (kind.__module__ == module and hasattr(value, "__dict__")):
        parts = (value if kind is dict else vars(value)).items()
    else:
        return None
    if not 0 < len(parts) <= _MOST_PLAIN_ITEMS or depth > _MOST_PLAIN_DEPTH:
        return None
    texts = [text_of(part, module, depth + 1) for part in parts]
    return None if None in texts else str(texts)
