"""The worker's half of pickling the user's Python. `nbbench._engine.pickling` is the other."""

import contextlib
import importlib
import pkgutil
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nbbench._model.job import Pickled


def view_in(block: Any, offset: int, shape: tuple[int, ...], dtype: Any, strides: tuple[int, ...]) -> Any:
    """Return an array in the bytes of `block`, which is NumPy's or CuPy's."""
    if isinstance(block, np.ndarray):
        return np.ndarray(shape, dtype, block, offset, strides)
    return type(block)(shape, dtype, block.data + offset, strides)


def storage_in(block: Any, offset: int, size: int) -> Any:
    return importlib.import_module("torch").from_dlpack(block[offset : offset + size]).untyped_storage()


def typed_storage(storage: Any, dtype: Any) -> Any:
    """Give a storage another type, or its first."""
    untyped = getattr(storage, "_untyped_storage", storage)
    kind = importlib.import_module("torch").storage.TypedStorage
    return kind(wrap_storage=untyped, dtype=dtype, _internal=True)


class Patch(NamedTuple):
    """A value that the notebook has put into a module, at a `path` such as "TILE" or "Layer.forward"."""

    module: str
    path: str
    value: Any

    @property
    def name(self) -> str:
        return f"{self.module}.{self.path}"

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        inner, _, name = self.path.rpartition(".")
        owner = pkgutil.resolve_name(f"{self.module}:{inner}")
        before = dict(vars(owner))
        setattr(owner, name, self.value)
        try:
            yield
        finally:
            if name in before:
                setattr(owner, name, before[name])
            else:
                delattr(owner, name)


class PickledCriterion:
    """A user's stopping criterion, in a form that ordinary pickling can carry."""

    def __init__(self, pickled: Pickled) -> None:
        self._pickled = pickled
        self._function: Any = None

    def __call__(self, samples: Any) -> bool:
        if self._function is None:
            self._function = self._pickled.load()
        return bool(self._function(samples))
