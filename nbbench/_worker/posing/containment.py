"""A solution's patches and flags hold while it runs, and never for the reference."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from time import perf_counter
from typing import Any

from nbbench._system import library_settings
from nbbench._worker.launch.kernels import binding_time

_ABSENT = object()
_Place = tuple[Any, str]


class Containment:
    def __init__(self) -> None:
        # For each attribute that it has replaced, the usual value and its own.
        self._patches: dict[_Place, tuple[Any, Any]] = {}
        self._settings: dict[str, Any] = {}

    @contextlib.contextmanager
    def watching(self, problems_modules: Sequence[str]) -> Iterator[None]:
        """Return a context for the solution's code, which learns what that changes and undoes it."""
        owners = [*_owners(), *(sys.modules[name] for name in problems_modules)]
        settings, usual = library_settings.read_settings(), {each: dict(vars(each)) for each in owners}
        self._apply()
        try:
            yield
        finally:
            self._settings = library_settings.changed_since(settings)
            library_settings.apply_settings(settings)
            self._patches = {
                (owner, name): (before.get(name, _ABSENT), value)
                for owner, before in usual.items()
                for name, value in vars(owner).items()
                # A class may get what it used to inherit.
                if callable(value) and value is not before.get(name, value if _is_new(owner, name) else None)
            }
            self._undo()

    def around(self, call: Callable[[], Any]) -> Callable[[], Any]:
        """The settings need no undoing here, since each variant's turn starts with the state's."""
        return partial(self._contained, call) if self._patches or self._settings else call

    def _contained(self, call: Callable[[], Any]) -> Any:
        _uncounted(self._apply)
        try:
            return call()
        finally:
            _uncounted(self._undo)

    def _apply(self) -> None:
        library_settings.put_settings(self._settings)
        for (owner, name), (_, own) in self._patches.items():
            setattr(owner, name, own)

    def _undo(self) -> None:
        for (owner, name), (usual, _) in self._patches.items():
            if usual is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, usual)


def _uncounted(step: Callable[[], None]) -> None:
    """A step takes microseconds, which must not count against the solution's loop time."""
    start = perf_counter()
    step()
    binding_time.seconds += perf_counter() - start


def _is_new(owner: Any, name: str) -> bool:
    return not any(hasattr(base, name) for base in getattr(owner, "__bases__", ()))


def _owners() -> list[Any]:
    """List the public modules and classes that a reference may call into."""
    torch = sys.modules["torch"]
    modules = [torch, torch.nn, torch.nn.functional, torch.nn.init, torch.linalg, torch.fft, torch.special]
    classes = (each for each in vars(torch.nn).values() if isinstance(each, type))
    return [*modules, torch.cuda, torch.testing, torch.Tensor, *classes]
