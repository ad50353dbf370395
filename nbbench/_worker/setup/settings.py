"""Give each state the notebook's library settings, whatever earlier states and cells have set."""

import os
import re
import sys
from typing import Any

import numpy as np

from nbbench._backends.seeding import loaded_torch
from nbbench._model import library_settings
from nbbench._model.job import Job, Outdated, StartOver
from nbbench._model.library_settings import LIBRARY_VARIABLES, Settings

# Past its limit of 8, torch.compile runs a function uncompiled. A state may have more variants than that.
_RECOMPILE_LIMIT = 64
# The values that this process started with, for settings that have no fixed default.
_first_seen: dict[str, Any] = {}


class JobSettings:
    """The settings that a job's states start with."""

    def __init__(self, job: Job, from_hooks: Settings, is_first_job: bool) -> None:
        self._wanted = {**job.settings, **from_hooks}
        names = filter(re.compile(r"[A-Z][A-Z0-9_]+").fullmatch, job.setup.all_strings)
        self._variables = {name: os.environ.get(name) for name in names}
        self._numpy_errors: Any = np.geterr()
        self._cupy = sys.modules.get("cupy")
        self._allocator = self._cupy.cuda.get_allocator() if self._cupy else None
        self._is_first_job = is_first_job
        self._module_count = 0
        self._before: Settings = {}
        self._after_importing: Settings | None = None
        # Set once the job has done something that cannot be undone for the next one.
        self.spoils_worker = False

    def restore(self) -> None:
        """Undo what the user's code has set."""
        for name, value in self._variables.items():
            set_variable(name, value)
        np.seterr(**self._numpy_errors)
        if self._cupy:
            self._cupy.cuda.set_allocator(self._allocator)
        if loaded_torch() and not _first_seen:
            _first_seen["torch.get_num_threads()"] = loaded_torch().get_num_threads()
        library_settings.apply_settings(_first_seen | self._wanted)

    def before_set_up(self) -> None:
        """Restore, and have ``torch.compile`` forget the earlier states' shapes."""
        self.restore()
        if "torch._dynamo" in sys.modules:
            loaded_torch().compiler.reset()
        _raise_recompile_limit()
        self._module_count, self._before = len(sys.modules), library_settings.read_settings()

    def after_set_up(self) -> None:
        """Raise `StartOver` or `Outdated` if a later state would not get the settings that this one has."""
        _raise_recompile_limit()
        self._check_variables()
        changed = library_settings.changed_since(self._before)
        if self._after_importing is not None:
            # What the second set-up did not set again came from an import, which happens only once.
            from_imports = dict(self._after_importing.items() - changed.items())
            self._after_importing = None
            if from_imports:
                self._wanted |= from_imports
                self.spoils_worker = True
                raise StartOver
        elif changed and len(sys.modules) > self._module_count:
            self._after_importing = changed
            raise StartOver

    def _check_variables(self) -> None:
        for name, value in self._variables.items():
            if name.startswith(LIBRARY_VARIABLES) and os.environ.get(name) != value:
                self.spoils_worker = True
                # An earlier job may have loaded the library, which would then not read it again.
                if not self._is_first_job:
                    raise Outdated


class StateSettings:
    """The settings as a set-up left them, which no variant may change for another."""

    def __init__(self) -> None:
        self._all = library_settings.read_settings()
        self._quick = library_settings.read_torch_settings()
        self.unusual = library_settings.unusual(self._all)

    def restore(self) -> None:
        """Put them back. This is quick if nothing has changed."""
        if library_settings.read_torch_settings() != self._quick:
            library_settings.apply_settings(self._all)


def set_variable(name: str, value: str | None) -> None:
    """Set an environment variable, or with `None` remove it."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _raise_recompile_limit() -> None:
    if config := sys.modules.get("torch._dynamo.config"):
        # Every version knows this older name of recompile_limit.
        config.cache_size_limit = max(config.cache_size_limit, _RECOMPILE_LIMIT)  # type: ignore[attr-defined]
