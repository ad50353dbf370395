"""The names that parameters bind to in one state, and the defaults for those that nothing binds."""

import itertools
import types
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nbbench._backends.protocol import Seeded
from nbbench._model.axes import Values
from nbbench._model.ctype import DType, is_floating, limits
from nbbench._model.errors import InputError
from nbbench._model.notes import Note
from nbbench._model.options import USUAL
from nbbench._model.program import KernelSource, python_name
from nbbench._model.sizes import declared_sizes
from nbbench._source.parameter_types import ParameterType
from nbbench._worker.arrays.buffers import Buffers
from nbbench._worker.arrays.values import change_values

MISSING: Any = object()
_NEVER_BOUND = types.ModuleType, types.FunctionType
DEFAULT_SIZE = 1 << 20
# Its first powers are exact in any float type.
OTHER_GUESS = 0.75
# Well away from the seeds of the built-ins, which count from 0.
_FIRST_DEFAULT_SEED = 1 << 32
_SEEDS_PER_TRIAL = 1 << 33


class Draw(NamedTuple):
    """Which inputs a run of the set-up gets."""

    seed: int = 0
    # Whether the arrays that nothing binds have both signs, and whether such numbers are other than 1.
    has_both_signs: bool = False
    varies_guesses: bool = False
    # If set, the random floats are off by this share, or by a rounding error if that is more.
    nudge: float | None = None


class Scope:
    def __init__(
        self, axes: Values, kernels: Sequence[KernelSource], buffers: Buffers, draw: Draw, inputs: str
    ) -> None:
        self.axes = axes
        self._draw, self._inputs = draw, inputs
        self._seeds = itertools.count(draw.seed * _SEEDS_PER_TRIAL)
        self.variables: dict[str, Any] = {}
        # The notebook's variables that the Python part reads.
        self.notebook: Mapping[str, Any] = {}
        self.guessed_numbers: set[str] = set()
        self.used_names: set[str] = set()
        # Each default that was used, with the name that it stands in for as its kind.
        self.defaults: list[Note] = []
        self._kernels = kernels
        self._buffers = buffers
        self._default_arrays: dict[tuple[Any, ...], Any] = {}

    def lookup(self, name: str) -> Any:
        """Return the variable, the axis or else the notebook's variable called `name`, or `MISSING`."""
        name = python_name(name)
        value = self.variables.get(name, MISSING)
        if value is MISSING or isinstance(value, _NEVER_BOUND):
            self.used_names.add(name)
            value = self.axes.get(name, self.notebook.get(name, MISSING))
        return MISSING if isinstance(value, _NEVER_BOUND) else value

    def size(self) -> Any:
        """Return ``n``, else the only integer axis that a kernel takes, else `MISSING`."""
        if (size := self.lookup("n")) is not MISSING:
            return size
        taken = declared_sizes(self.axes, self._kernels)
        if len(taken) > 1:
            raise InputError(f"the size could be {' or '.join(taken)}. Assign n in the Python part")
        return self.lookup(taken[0]) if taken else MISSING

    def note_default(self, name: str, value: object) -> None:
        """Record that nothing has bound `name`, so that it got `value`."""
        self.defaults.append(Note(name, f"{name} = {value}"))

    def default_number(self, name: str, rank: int) -> float:
        """Guess the float that comes at `rank` among those of a kernel, in the order of their names."""
        self.note_default(name, 1)
        self.guessed_numbers.add(name)
        return OTHER_GUESS ** (rank + 1) if self._draw.varies_guesses else 1

    def next_seed(self) -> int:
        return next(self._seeds)

    def random_array(self, shape: tuple[int, ...], dtype: DType, contents: Seeded, name: str = "") -> Any:
        """Return an input with the values that ``--inputs`` asks for."""
        array = self._buffers.create(shape, dtype, contents, name)
        if self._inputs != USUAL or self._draw.nudge is not None:
            *_, buffer = self._buffers
            change_values(buffer, contents, self._inputs, self._draw.nudge)
        return array

    def default_array(self, name: str, kind: ParameterType, size: int) -> Any:
        """Return seeded random elements, the same for every variant."""
        assert kind.dtype is not None
        key = name, kind.dtype, kind.lanes, size
        if key not in self._default_arrays:
            # Integers below the size are safe to use as indices.
            high = None if is_floating(kind.dtype) else max(min(size, int(limits(kind.dtype)[1]) + 1), 1)
            seed = self._draw.seed * _SEEDS_PER_TRIAL + _FIRST_DEFAULT_SEED + zlib.crc32(name.encode())
            # Values in [0, 1) suit every kernel, so they are timed. Later trials try both signs.
            contents = Seeded(seed, 0, high, is_normal=high is None and self._draw.has_both_signs)
            self._default_arrays[key] = self.random_array((size * kind.lanes,), kind.dtype, contents, name)
        return self._default_arrays[key]

    def close(self) -> None:
        self.variables.clear()
        self.notebook = {}
        self._default_arrays.clear()
