"""What a run depends on beside its own texts: modules, library headers, copied values and settings."""

import os
from dataclasses import dataclass, field

from nbbench._model import library_settings
from nbbench._model.job import Setup
from nbbench._model.library_settings import Settings
from nbbench._model.program import Program
from nbbench._source import own_modules
from nbbench._source.library_headers import library_digests


@dataclass(frozen=True)
class Surroundings:
    """`identity` changes whenever any of them does, and is empty if there are none."""

    identity: tuple[object, ...] = ()
    settings: Settings = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def surroundings_of(program: Program, setup: Setup, thread_settings: Settings) -> Surroundings:
    """Look at them afresh. `thread_settings` replace those that this thread has."""
    modules = own_modules.reached_modules(setup.modules).values()
    files = own_modules.named_source_digests(setup.all_strings)
    for module in modules:
        files |= own_modules.module_digests(module)
    settings = library_settings.read_settings() | dict(thread_settings)
    parts = [
        library_digests(program),
        list(files.values()),
        setup.digest,
        sorted((name, os.environ[name]) for name in setup.all_strings & set(os.environ)),
        # A kernel with no Python around it does not depend on them.
        sorted(library_settings.unusual(settings).items()) if setup.text else None,
    ]
    notes = own_modules.constants_unlike_their_files(modules)
    return Surroundings(tuple(filter(None, parts)), settings, tuple(notes))
