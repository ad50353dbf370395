"""The worker's half of pickling the user's Python. `nbbench._engine.pickling` is the other."""

import linecache
import pickle
from typing import Any


def load_with_sources(sources: dict[str, list[str]], pickled: bytes) -> Any:
    """Unpickle functions, and keep their source where tracebacks and Triton look for it."""
    for name, lines in sources.items():
        linecache.cache[name] = (0, None, lines, name)
    return pickle.loads(pickled)


class PickledCriterion:
    """A user's stopping criterion, in a form that ordinary pickling can carry."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled
        self._function: Any = None

    def __call__(self, samples: Any) -> bool:
        if self._function is None:
            self._function = pickle.loads(self._pickled)
        return bool(self._function(samples))
