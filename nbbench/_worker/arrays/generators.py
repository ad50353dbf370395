"""The libraries' random generators, which a run changes as it does arrays."""

import contextlib
import os
import pickle
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nbbench._backends.seeding import loaded_torch


class _Access(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], Any]


@dataclass
class Draws:
    """Once a run has ended, this tells whether it drew random numbers."""

    any: bool = False


def is_generator(value: Any) -> bool:
    kinds = np.random.Generator, np.random.RandomState, random.Random
    is_torchs = (torch := loaded_torch()) and isinstance(value, torch.Generator)
    return bool(is_torchs) or (isinstance(value, kinds) and not isinstance(value, random.SystemRandom))


class Generators:
    """Records the states of the libraries' default generators, and of the user's `own`."""

    def __init__(self, own: Iterable[Any]) -> None:
        accesses = [*map(_access_to, (random, np.random, *own))]
        if torch := loaded_torch():
            accesses.append(_access_to(torch.default_generator))
            if torch.cuda.is_initialized():
                accesses.append(_access_to(torch.cuda.default_generators[torch.cuda.current_device()]))
        self._states = [(each, each.get()) for each in accesses]
        # cuRAND does not tell its place in the sequence, so CuPy's generator can only be seeded again.
        self._cupys_seeds = [str(each._rk_seed) for each in _cupys_generators().values()]  # noqa: SLF001

    @contextlib.contextmanager
    def restored(self) -> Iterator[Draws]:
        """Return a context that starts from the recorded states."""
        for access, state in self._states:
            access.set(state)
        earlier, draws = _cupys_generators().copy(), Draws()
        if self._cupys_seeds:
            os.environ["CUPY_SEED"] = self._cupys_seeds[0]
        _cupys_generators().clear()
        yield draws
        has_moved = (_comparable(access.get()) != _comparable(state) for access, state in self._states)
        draws.any = bool(_cupys_generators()) or any(has_moved)
        # Making a generator must not fall into a sample.
        _cupys_generators().update(earlier | _cupys_generators())


def _access_to(generator: Any) -> _Access:
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        return _Access(lambda: bits.state, lambda state: setattr(bits, "state", state))
    if hasattr(generator, "getstate"):
        return _Access(generator.getstate, generator.setstate)
    return _Access(generator.get_state, generator.set_state)


def _comparable(state: Any) -> bytes:
    return pickle.dumps(state.numpy() if hasattr(state, "numpy") else state)


def _cupys_generators() -> dict[int, Any]:
    """Return CuPy's own table, by device. It makes an entry at the first draw, from ``CUPY_SEED``."""
    return getattr(sys.modules.get("cupy.random._generator"), "_random_states", {})
