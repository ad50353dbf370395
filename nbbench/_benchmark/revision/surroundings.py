"""What a run depends on beside its own texts: modules, library headers, copied values and settings."""

import sys
from dataclasses import dataclass, field

from nbbench._model.job import Setup
from nbbench._model.program import Program
from nbbench._source import own_modules
from nbbench._source.library_headers import library_digests, linked_digests
from nbbench._system import library_settings
from nbbench._system.library_settings import Settings

# A set-up that uses only these cannot depend on PyTorch's settings, or JAX's.
_WITHOUT_SETTINGS = sys.stdlib_module_names | {
    "numpy",
    "cupy",
    "cupyx",
    "ml_dtypes",
    "nbbench",
    "cloudpickle",
}


@dataclass(frozen=True)
class Surroundings:
    """`identity` changes whenever any of them does, and is empty if there are none."""

    identity: tuple[object, ...] = ()
    # The part of that which concerns the user's Python.
    python_identity: tuple[object, ...] = ()
    settings: Settings = field(default_factory=dict)
    notebook_has_modules: bool = False
    notes: tuple[str, ...] = ()


def surroundings_of(program: Program, setup: Setup, thread_settings: Settings) -> Surroundings:
    """Look at them afresh. `thread_settings` replace those that this thread has."""
    modules = own_modules.reached_modules(setup.modules).values()
    files = own_modules.named_source_digests(setup.input_strings)
    variables = library_settings.variables_named(setup.all_strings)
    for module in modules:
        files |= own_modules.module_digests(module)
        variables |= own_modules.module_variables(module)
    settings = library_settings.read_settings() | dict(thread_settings)
    if all(name.partition(".")[0] in _WITHOUT_SETTINGS for name in setup.modules):
        settings = {
            name: value for name, value in settings.items() if not name.startswith(("torch.", "jax_"))
        }
    of_python = (
        list(files.values()),
        setup.digest,
        sorted((name, value) for name, value in variables.items() if value is not None),
        sorted((library_settings.unusual(settings) | library_settings.of_jax(settings)).items()),
    )
    parts = (
        library_digests(program),
        *of_python,
        program.has_host_code and ["nvcc", *linked_digests(program).values()],
    )
    are_loaded = bool(modules) and all(module.name in sys.modules for module in modules)
    return Surroundings(tuple(filter(None, parts)), of_python, settings, are_loaded, setup.notes)
