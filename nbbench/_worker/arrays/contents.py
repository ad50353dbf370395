"""Other contents for an input, with which code that suits the first ones can still run."""

from typing import Any

import numpy as np

from nbbench._model.ctype import component, is_floating
from nbbench._worker.arrays.buffer import Buffer

# A prime, so that no two rows or tiles of an array get the same values.
_PERIOD = 65521
# A shorter array of integers tends to hold shapes or strides.
_FEWEST_DATA = 16


def unlike_the_first(buffer: Buffer) -> Any:
    """Return a pattern with another order, sum and range, or `None` where that is not safe."""
    region = buffer.region
    if is_floating(component(region.dtype)):
        with np.errstate(all="ignore"):
            return (buffer.memory.read(region.part(0, _PERIOD))[::-1] * 0.75).astype(region.dtype)
    if region.length < _FEWEST_DATA:
        return None
    start = buffer.memory.read(region.part(0, min(_PERIOD, region.length // 2)))
    # Integers in order, such as the offsets of rows, say where other data lie.
    is_ordered = not region.dtype.names and (start[1:] >= start[:-1]).all()
    return None if is_ordered else start[::-1].copy()


def varied(buffer: Buffer, seed: int) -> Any:
    """Return a pattern for a constant array. With one seed, equal arrays get equal values, in any type.

    They keep the constant's sign and stay within it, as a variance or an index must.
    """
    generator, dtype = np.random.default_rng([seed, buffer.region.length]), buffer.region.dtype
    value, count = buffer.first_ends[0], min(_PERIOD, buffer.region.length)
    if is_floating(component(dtype)):
        eighths = generator.integers(2 if value else -8, 8, count, endpoint=True) / 8
        return (eighths * (value.item() or 1)).astype(dtype)
    whole = int(value)
    low, high = sorted([whole, whole // 2 if abs(whole) > 1 else 1 - abs(whole)])
    return generator.integers(low, high, count, dtype, endpoint=True)


def repeat_into(buffer: Buffer, pattern: Any) -> None:
    """Fill an array with copies of `pattern`."""
    region, filled = buffer.region, pattern.nbytes
    buffer.memory.copy(region.address, pattern.ctypes.data, filled)
    while count := min(filled, region.nbytes - filled):
        buffer.memory.copy(region.address + filled, region.address, count)
        filled += count
