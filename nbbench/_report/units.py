"""Numbers as people read them."""

import math
import numbers
from typing import Any

_PREFIXES = {-3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M", 3: "G", 4: "T", 5: "P"}
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
# Blocks, tiles and a matrix's sides are known by their digits; larger powers of two by their exponent.
_LARGEST_IN_DIGITS = 8192


def significant(value: float, digits: int = 3) -> str:
    """Round to `digits` significant digits, keeping trailing zeros."""
    rounded = float(f"{value:.{digits}g}")
    if rounded == 0 or not 1e-4 <= abs(rounded) < 1e9:
        return f"{rounded:g}"
    return f"{rounded:,.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"


def quantity(value: float, unit: str, *, short: bool = False, digits: int = 3) -> str:
    """Return "1.50 µs" or "2.10 TB/s", and nothing for NaN. `short` drops trailing zeros, for ticks."""
    if not math.isfinite(value):
        return ""
    if unit in ("", "B") and _is_whole(value) and abs(value) < 10_000:
        return f"{int(value)} {unit}".strip()
    digits = 5 if short else digits
    value = float(f"{value * (100 if unit == '%' else 1):.{digits}g}")
    step = 0
    if value and unit not in ("%", "×", ""):
        lowest, highest = (-3, 0) if unit in ("s", "J") else (0, 5)
        step = min(max(math.floor(math.log10(abs(value)) / 3 + 1e-9), lowest), highest)
    number = f"{value / 1000.0**step:g}" if short else significant(value / 1000.0**step, digits)
    if unit in ("%", "×", ""):
        return number + unit
    return f"{number} {_PREFIXES[step]}{unit}" if value else "0"


def is_power_of_two(value: Any) -> bool:
    return _is_whole(value) and value >= 1 and int(value).bit_count() == 1


def power_label(value: Any) -> str:
    """Return "2¹⁶" for 65536."""
    return "2" + str(int(value).bit_length() - 1).translate(_SUPERSCRIPTS)


def value_label(value: Any) -> str:
    if is_power_of_two(value) and value > _LARGEST_IN_DIGITS:
        return power_label(value)
    if _is_whole(value):
        return f"{int(value):,}" if abs(value) >= 10_000 else str(int(value))
    if isinstance(value, float):
        return "–" if math.isnan(value) else f"{value:.10g}"
    return str(value)


def value_labels(values: list[Any]) -> list[str]:
    """Label the values of one axis in one style."""
    if all(map(is_power_of_two, values)):
        return list(map(value_label, values))
    return [f"{int(each):,}" if _is_whole(each) and each > 9999 else value_label(each) for each in values]


def duration(seconds: float) -> str:
    """Return a wall time, no finer than a person who waits cares about."""
    if seconds < 10:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _is_whole(value: Any) -> bool:
    if isinstance(value, bool):
        return False
    return isinstance(value, numbers.Integral) or (
        isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    )
