"""Pickle the user's Python for a worker, which may be on another machine."""

import contextlib
import inspect
import io
import linecache
import marshal
import operator
import random
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import cloudpickle
import numpy as np

from nbbench._engine.fingerprint import Fingerprint, fingerprint
from nbbench._engine.patches import notes_on, patches_in
from nbbench._engine.shared_memory import SharedMemory
from nbbench._engine.special_values import reduction_for
from nbbench._model.errors import InputError
from nbbench._model.job import BUILT_INS, PythonFacts, Setup
from nbbench._model.program import SourceFile
from nbbench._source.own_modules import reached_modules
from nbbench._source.python_facts import facts_of_function, facts_of_part, strings_in
from nbbench._system.installation import is_in_library
from nbbench._system.parcel import LargeBuffers, Parcel
from nbbench._system.pickled import Patch


def setup_from_part(part: SourceFile, notebook: Mapping[str, Any], taken_names: list[str]) -> Setup:
    """Snapshot the notebook variables that a Python part reads, except those that `taken_names` hide."""
    facts, unsent = facts_of_part(part), {}
    variables = {
        name: notebook[name]
        for name in sorted(facts.names_read & notebook.keys() - {*taken_names, *BUILT_INS})
    }
    try:
        pickled = _pickled(variables)
    except Exception:
        unsent = {
            name: f"{why}. Create it in the Python part instead."
            for name, why in _unpicklable(variables).items()
        }
        variables = {name: value for name, value in variables.items() if name not in unsent}
        pickled = _pickled(variables)
    setup = Setup(
        part.text, part, facts=facts, variables=pickled, copied_names=tuple(variables), unsent=unsent
    )
    carried = fingerprint(variables, pickled) if variables else Fingerprint()
    # A variable may hold the name of a source file, or of an environment variable.
    names = {str(value) for value in variables.values() if isinstance(value, str | PurePath)}
    return _with_fingerprint(setup, carried._replace(strings=carried.strings | names))


def setup_from_function(function: Callable[..., Any]) -> Setup:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code:
        text, facts = _text_and_facts(code, code.co_filename)
    else:
        text, facts = type(function).__qualname__, PythonFacts(variants=None)
    if hasattr(function, "__wrapped__"):  # A decorator may declare variants of its own.
        facts = replace(facts, variants=None)
    strings: set[str] = set()
    pickled = sendable(function, "The setup function", strings)
    setup = Setup(text, function=pickled, facts=facts, carried_strings=frozenset(strings))
    with _by_value(function):
        return _with_fingerprint(setup, fingerprint(function, pickled))


def with_patches(setup: Setup) -> Setup:
    """Add what the notebook has by now changed in the modules that the set-up uses."""
    modules = reached_modules(setup.modules).values()
    patches = patches_in(modules, setup.modules)
    setup = replace(setup, notes=(*setup.notes, *notes_on(modules, patches)))
    if not patches:
        return setup
    try:
        pickled = _pickled(patches)
    except Exception:
        for name, why in _unpicklable({patch.name: patch.value for patch in patches}).items():
            raise InputError(
                f"The notebook has changed {name}, and the new value cannot be sent to the worker: {why}. "
                "Reload the module, and make the change in the Python part."
            ) from None
        raise
    carried = fingerprint(patches, pickled)
    modules_of_both = setup.modules | (carried.modules - {Patch.__module__})
    return replace(setup, patches=pickled, digest=setup.digest + carried.digest, modules=modules_of_both)


def _with_fingerprint(setup: Setup, carried: Fingerprint) -> Setup:
    modules = frozenset(name for name in carried.modules | setup.facts.imports if name[:1].isidentifier())
    strings = carried.strings | setup.facts.strings
    return replace(setup, digest=carried.digest, modules=modules, all_strings=strings, notes=carried.notes)


@lru_cache(maxsize=8)
def _text_and_facts(code: types.CodeType, file_name: str) -> tuple[str, PythonFacts]:
    """`file_name` is for the cache, since equal code in two files compares equal."""
    try:
        text = inspect.getsource(code)
    except OSError:  # It was typed at a prompt.
        text = repr((code.co_code, code.co_names))
    return text, facts_of_function(code)


def sendable(value: Any, description: str, strings: set[str] | None = None) -> Parcel:
    """Pickle a function or an object with the code of its own script. Add its strings to `strings`."""
    try:
        with _by_value(value):
            return _pickled(value, strings)
    except Exception as error:
        if isinstance(value, types.FunctionType):
            used = inspect.getclosurevars(value)
            if culprits := list(_unpicklable({**used.globals, **used.nonlocals})):
                description += f", which uses {culprits[0]},"
        raise InputError(f"{description} cannot be sent to the worker: {error}") from None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also sends functions' source, for tracebacks and for Triton, whose kernels are rebuilt from it."""

    def __init__(self, file: io.BytesIO, memory: SharedMemory) -> None:
        self.large = LargeBuffers()
        super().__init__(file, buffer_callback=self.large.stays_in_band)
        self.sources: dict[str, list[str]] = {}
        self._memory = memory

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            self.sources[value.co_filename] = linecache.getlines(value.co_filename)
            # cloudpickle would drop the file's name, by which messages and Triton find the source.
            return marshal.loads, (marshal.dumps(value),)
        for module in (random, np.random):
            # A copy of a global generator, as behind ``from random import random``, would miss the seeding.
            if value is module.random.__self__:
                return operator.attrgetter("random.__self__"), (module,)
        return self._memory.reduction_for(value) or reduction_for(value) or super().reducer_override(value)


class _StringNotingPickler(_Pickler):
    """Sees every object that it pickles, which is too slow for a notebook's data."""

    def __init__(self, file: io.BytesIO, memory: SharedMemory, strings: set[str]) -> None:
        super().__init__(file, memory)
        self._strings = strings

    def persistent_id(self, value: Any) -> None:
        if isinstance(value, str) and value.isidentifier():
            self._strings.add(value)
        elif isinstance(value, types.CodeType):
            self._strings |= strings_in(value)


def _pickled(value: Any, strings: set[str] | None = None) -> Parcel:
    memory = SharedMemory()
    while True:
        file = io.BytesIO()
        pickler = _Pickler(file, memory) if strings is None else _StringNotingPickler(file, memory, strings)
        pickler.dump(value)
        if not memory.has_found_overlaps():
            return Parcel(file.getvalue(), pickler.sources, pickler.large)


@contextlib.contextmanager
def _by_value(value: Any) -> Iterator[None]:
    """Spare the worker the import of a script or a test, which it might not find and must not run."""
    module = sys.modules.get(getattr(value, "__module__", ""))
    file = getattr(module, "__file__", None)
    is_own = bool(file) and not is_in_library(file)
    if module is None or not is_own or module.__name__ in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _unpicklable(variables: Mapping[str, Any]) -> dict[str, str]:
    reasons = {}
    for name, value in variables.items():
        try:
            _pickled(value)
        except Exception as error:
            reasons[name] = str(error)
    return reasons
