"""Other values for the random built-ins, made from their usual ones: for ``--inputs``, or nudged."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nbbench._backends.protocol import Seeded
from nbbench._model.ctype import component, epsilon, is_floating, limits
from nbbench._worker.arrays.buffer import Buffer

# A float's exp overflows beyond 88. A spike stands out in a sum of thousands, and its exp is finite in half.
_LARGE, _TINY, _SPIKE = 100, 1e-3, 10
_TIED_VALUES = 4
# Long sums and fast functions err by many roundings, but short types are computed in wider ones.
_ROUNDINGS_OF_WIDE_TYPES = 16


def _with_ends_of_rows(values: Any, end: float) -> Any:
    values[..., -1] = end
    return values


_OF_FLOATS: dict[str, Callable[[Any], Any]] = {
    "negative": lambda values: -np.abs(values),
    "large": lambda values: values * _LARGE,
    "tiny": lambda values: values * _TINY,
    "spikes": lambda values: _with_ends_of_rows(values, _SPIKE),
    "ties": lambda values: np.floor(values * _TIED_VALUES) / _TIED_VALUES,
}


def _of_integers(inputs: str, values: Any, low: int, high: int) -> Any:
    """They may be indices, so they stay from `low` up to `high`."""
    half = (high - low) // 2
    if inputs == "negative" and low < 0 < high:
        return np.where(values < 0, values, low + values % -low)
    if inputs == "large":
        return np.where(values < low + half, values + half, values)
    if inputs == "spikes":
        return _with_ends_of_rows(values, high - 1)
    if inputs == "ties":
        return np.resize(values.ravel()[:_TIED_VALUES], values.shape)
    return values


def change_values(buffer: Buffer, contents: Seeded, inputs: str, nudge: float | None) -> None:
    """Rewrite a buffer that has just got its `contents`. A `nudge` moves each float by that share or more."""
    region, dtype = buffer.region, component(buffer.region.dtype)
    if not region.length:
        return
    values = buffer.memory.read(region).view(dtype).reshape(*buffer.shape[:-1], -1)
    if contents.high is not None:
        values = _of_integers(
            inputs, values.astype(np.uint64 if dtype == np.uint64 else np.int64), contents.low, contents.high
        )
    elif is_floating(dtype):
        values = _OF_FLOATS.get(inputs, np.asarray)(values.astype(float))
        if nudge is not None:
            nudge = max(nudge, epsilon(dtype) * (_ROUNDINGS_OF_WIDE_TYPES if dtype.itemsize > 2 else 1))
            values *= 1 + nudge * np.random.default_rng(contents.seed).choice([-1, 1], values.shape)
        values = values.clip(*limits(dtype))
    changed = np.ascontiguousarray(values.astype(dtype))
    buffer.memory.copy(region.address, changed.ctypes.data, region.nbytes)
