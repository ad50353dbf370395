"""Tell whether what travels with a set-up has changed. Its pickle cannot: equal values pickle unequally."""

import dis
import hashlib
import pickle
import types
from functools import lru_cache
from typing import Any, NamedTuple

import cloudpickle

from nbbench._backends.seeding import loaded_torch
from nbbench._engine.special_values import reduction_for, surprise_in
from nbbench._source.python_facts import meaning_of, strings_in
from nbbench._system.parcel import Parcel


class Fingerprint(NamedTuple):
    """A value's hash, the modules that it refers to, the strings in its code, and notes on its copy."""

    digest: str = ""
    modules: frozenset[str] = frozenset()
    strings: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()


def fingerprint(value: Any, pickled: Parcel | bytes) -> Fingerprint:
    """Describe a value. Its pickle stands in if it holds something that cannot be hashed."""
    hasher = _Hasher()
    try:
        hasher.dump(value)
    except Exception:
        hasher.hash.update(pickle.dumps(pickled))
    notes = tuple(sorted(hasher.notes - {""}))
    return Fingerprint(hasher.hash.hexdigest(), frozenset(hasher.modules), frozenset(hasher.strings), notes)


class _Hasher(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles into a hash, without what depends on where a value was made. Nothing could load the result."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.modules: set[str] = set()
        self.strings: set[str] = set()
        self.notes: set[str] = set()
        # As a buffer, an array is not copied first.
        file = types.SimpleNamespace(write=self.hash.update)
        super().__init__(file, protocol=5, buffer_callback=self._take_buffer)

    def persistent_id(self, value: Any) -> list[str] | None:
        """Put a set of texts in order, since each process keeps it in another."""
        if type(value) in (set, frozenset) and all(isinstance(each, str | bytes | tuple) for each in value):
            return [type(value).__name__, *sorted(map(repr, value))]
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            self.modules |= _imported_by(value)
            self.strings |= strings_in(value)
            return _standing_for(repr(meaning_of(value)))
        self.notes.add(surprise_in(value))
        if (torch := loaded_torch()) and isinstance(value, torch.UntypedStorage):
            # PyTorch's own pickle holds the address.
            data = torch.empty(0, dtype=torch.uint8, device="cpu").set_(value.cpu())
            return _standing_for(value.device.type, data.numpy())
        if torch and isinstance(value, torch.storage.TypedStorage):
            return _standing_for(value.dtype, value._untyped_storage)  # noqa: SLF001
        if isinstance(value, types.ModuleType):
            self.modules.add(value.__name__)
        if reduction := reduction_for(value):
            return _standing_for(*reduction)
        reduced = super().reducer_override(value)
        if isinstance(value, type | types.FunctionType) and reduced is NotImplemented:
            self.modules.add(value.__module__ or "")
        elif isinstance(value, types.FunctionType):
            attributes, slots = reduced[2]
            # cloudpickle also lists whichever submodules happen to be loaded.
            own = {name: each for name, each in slots.items() if name.startswith("__")}
            return _standing_for(value.__code__, attributes, own)
        elif isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            # cloudpickle gives each class a random id, and Python notes its line.
            members = {name: each for name, each in reduced[2][0].items() if name != "__firstlineno__"}
            return _standing_for(value.__name__, value.__bases__, members)
        return reduced

    def _take_buffer(self, buffer: pickle.PickleBuffer) -> None:
        self.hash.update(buffer.raw())


def _standing_for(*parts: Any) -> tuple[Any, ...]:
    """Return a reduction in which `parts` are the state, since only that may refer back to the value."""
    return object, (), parts


@lru_cache(maxsize=256)
def _imported_by(code: types.CodeType) -> frozenset[str]:
    names, module = set(), ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            module = instruction.argval
            names.add(module)
        elif instruction.opname == "IMPORT_FROM":
            names.add(f"{module}.{instruction.argval}")
    inner = (_imported_by(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return frozenset(names.union(*inner))
