"""Where a slider can stop: an axis's values, and a few steps past them."""

import math
from collections.abc import Sequence
from itertools import pairwise

from nbbench._model.axes import MAX_EXPONENT
from nbbench._report.units import is_power_of_two

_STEPS_BEYOND = 3
_LARGEST_BLOCK = 1024


def extended(name: str, values: Sequence[float]) -> list[float]:
    """Continue sorted `values` both ways in their own pattern. Values above zero stay above it."""
    first, last = values[0], values[-1]
    steps = range(1, _STEPS_BEYOND + 1)
    if ratio := _ratio(values):
        reach = steps if ratio < 4 else steps[:-1]
        beyond = [first / ratio**step for step in reach] + [last * ratio**step for step in reach]
    else:
        below, above = (values[1] - first, last - values[-2]) if len(values) > 1 else (abs(first) or 1,) * 2
        beyond = [first - below * step for step in steps] + [last + above * step for step in steps]
    if type(first) is int:
        beyond = [int(value) for value in beyond if value == int(value)]
    else:
        beyond = [float(f"{value:.12g}") for value in beyond]
    highest = _LARGEST_BLOCK if name == "block" else 2**MAX_EXPONENT
    # A float that should be zero may miss it by a rounding error.
    lowest = first * 1e-9 if first >= 0 else -highest
    return sorted({*values, *(value for value in beyond if lowest < value <= highest)})


def _ratio(values: Sequence[float]) -> float | None:
    """Return the factor to continue by, or None to continue by equal steps."""
    if values[0] <= 0:
        return None
    if len(values) == 1:
        return 2
    first_step, ratio = values[1] - values[0], values[1] / values[0]
    if len(values) == 2 and not ratio.is_integer():
        return None
    if len(values) > 2 and all(math.isclose(b - a, first_step) for a, b in pairwise(values)):
        return None
    if ratio.is_integer() and all(math.isclose(b / a, ratio) for a, b in pairwise(values)):
        return 2 if len(values) == 2 and is_power_of_two(ratio) else int(ratio)
    return 2
