"""Find what the notebook has changed in the modules that a worker imports afresh."""

import sys
import types
from collections.abc import Collection, Iterator, Sequence
from importlib.machinery import ModuleSpec
from typing import Any

from nbbench._source import own_modules
from nbbench._system.as_imported import as_imported, attributes_of, functions_from, home_of, text_of
from nbbench._system.pickled import Patch


def patches_in(modules: Collection[ModuleSpec], imports: Collection[str]) -> list[Patch]:
    """List the changes to the user's own `modules`, and to the libraries that they or the set-up import."""
    own = {spec.name: spec for spec in modules}
    packages = {name.partition(".")[0] for name in imports}.union(
        *map(own_modules.packages_imported_by, modules)
    )
    libraries = packages - sys.stdlib_module_names - {"__main__", "nbbench", *own}
    patches: list[Patch] = []
    for name, module in list(sys.modules.items()) if own or libraries else ():
        if name in own and module is not None:
            patches += _changes_to_own(module, own_modules.own_variables(own[name]))
        elif name.partition(".")[0] in libraries and isinstance(module, types.ModuleType):
            patches += (Patch(name, *each) for each in functions_from({"__main__"}, module))
    return patches


def notes_on(modules: Collection[ModuleSpec], patches: Sequence[Patch]) -> list[str]:
    """Say what the worker takes from the notebook, and which constants it has from the file instead."""
    patched = [patch.name for patch in patches]
    notes = [f"The worker runs with the notebook's {', '.join(patched)}."] if patched else []
    for spec in modules:
        variables = getattr(sys.modules.get(spec.name), "__dict__", {})
        for name, written in own_modules.written_constants(spec).items():
            held = variables.get(name, written)
            if (
                isinstance(held, int | float | str)
                and held != written
                and f"{spec.name}.{name}" not in patched
            ):
                notes.append(
                    f"{spec.name}.{name} is {held!r} in the notebook, but {written!r} in its file. "
                    "The worker imports the file, but a variable that was taken from it keeps its value."
                )
    return notes


def _changes_to_own(module: types.ModuleType, variables: Collection[str]) -> Iterator[Patch]:
    """Leave out the `variables` of its own functions, which may stand for work that a copy would not do."""
    name = module.__name__
    before = as_imported(name)
    for path, value in attributes_of(module):
        if before is None or _is_new_code(value):
            is_changed = _is_new_code(value)
        elif path not in before:
            is_changed = not isinstance(value, types.ModuleType) and path not in variables
        else:
            held = before[path]
            is_edited = held.text is not None and text_of(value, name) not in (held.text, None)
            is_changed = (value is not held.value or is_edited) and path not in variables
        if is_changed:
            yield Patch(name, path, value)


def _is_new_code(value: Any) -> bool:
    """Tell whether a value is a function of the notebook's, whatever name it has taken."""
    return home_of(value) == "__main__"
