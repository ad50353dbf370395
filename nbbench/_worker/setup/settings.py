"""Give each state the notebook's library settings, whatever earlier states and cells have set."""

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from nbbench._backends.seeding import loaded_torch
from nbbench._model.job import Job, Outdated, StartOver, Stopped
from nbbench._system import library_settings
from nbbench._system.library_settings import LIBRARY_VARIABLES, Settings

# Past its limit of 8, torch.compile runs a function uncompiled. A state may have more variants than that.
_RECOMPILE_LIMIT = 64
# The values that this process started with, for settings that have no fixed default.
_first_seen: dict[str, Any] = {}


class JobSettings:
    """The settings that a job's states start with."""

    def __init__(self, job: Job, from_hooks: Settings, is_first_job: bool) -> None:
        self.wanted = {**job.settings, **from_hooks}
        self._variables = library_settings.variables_named(job.setup.all_strings)
        self._notebook_has_modules = job.notebook_has_modules
        self._numpy_errors: Any = np.geterr()
        self._cupy = sys.modules.get("cupy")
        self._allocator = self._cupy.cuda.get_allocator() if self._cupy else None
        self._is_first_job = is_first_job
        self._uses_compile = job.setup.facts.uses_torch_compile
        self._changed_at_first: Settings = {}
        # Set once the job has done something that cannot be undone for the next one.
        self.spoils_worker = False

    @contextlib.contextmanager
    def around_set_up(self) -> Iterator[None]:
        """Restore first. Raise `StartOver` or `Outdated` if later states would not get what this one got."""
        self._restore()
        if self._uses_compile and loaded_torch():
            importlib.import_module("torch._dynamo")
        _raise_recompile_limit()
        module_count, before = len(sys.modules), library_settings.read_settings()
        try:
            yield
        except Stopped:
            self.spoils_worker |= len(sys.modules) > module_count
            raise
        except BaseException:
            self._check(before, has_imported=len(sys.modules) > module_count)
            raise
        self._check(before, has_imported=len(sys.modules) > module_count)

    def end_state(self) -> None:
        """Restore, and have ``torch.compile`` forget this state's shapes. Its variables must still exist."""
        with contextlib.suppress(Exception):  # After a fault, any call may fail.
            if "torch._dynamo" in sys.modules:
                loaded_torch().compiler.reset()
        self._restore()

    def _restore(self) -> None:
        for name, value in self._variables.items():
            set_variable(name, value)
        np.seterr(**self._numpy_errors)
        if self._cupy:
            self._cupy.cuda.set_allocator(self._allocator)
        if loaded_torch() and not _first_seen:
            _first_seen["torch.get_num_threads()"] = loaded_torch().get_num_threads()
        library_settings.apply_settings(_first_seen | self.wanted)

    def _check(self, before: Settings, has_imported: bool) -> None:
        """An import happens only once. So to tell which settings it made, the set-up runs a second time."""
        _raise_recompile_limit()
        self._check_variables()
        changed, at_first = library_settings.changed_since(before), self._changed_at_first
        self._changed_at_first = {}
        from_imports = dict(at_first.items() - changed.items())
        if from_imports and not self._notebook_has_modules:
            self.wanted |= from_imports
            self.spoils_worker = True
            raise StartOver
        if changed and has_imported and not at_first:
            self._changed_at_first = changed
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

    def __init__(self, job: Job) -> None:
        self._variables = library_settings.variables_named(job.setup.all_strings)
        self._all = library_settings.read_settings()
        self._quick = library_settings.read_quick_settings()
        self.unusual = library_settings.unusual(self._all)

    def restore(self) -> None:
        """Put them back. This is quick if nothing has changed."""
        for name, value in self._variables.items():
            set_variable(name, value)
        if library_settings.read_quick_settings() != self._quick:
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
