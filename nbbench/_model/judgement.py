"""What a check found, and how errors compare."""

import math
from typing import NamedTuple

# From the best to the worst. A row shows the worst that any of its checks found.
_CHECKS = ("none", "matches", "passed", "weak", "differs", "failed")
# Right kernels differ up to tenfold in error, by their order of summation alone.
_MUCH_LARGER = 20
# A float has about seven digits, so a smaller error is rounding.
_NEGLIGIBLE_ERROR = 1e-6
# Less exact arithmetic stays below this.
_GROSS_ERROR = 0.05


class Judgement(NamedTuple):
    """A value for the ``check`` column, the reason for it, and a value for ``check_error``."""

    check: str = "none"
    message: str = ""
    error: float | None = None
    # The error that rounding to the results' type may cause by itself.
    precision: float = 0.0
    # Whether it has failed by so little that less exact arithmetic would explain it.
    is_near_miss: bool = False

    def with_worst_of(self, other: "Judgement") -> "Judgement":
        """Return the worse check, or else this one, with the larger error. NaN is the largest."""
        worst = other if _CHECKS.index(other.check) > _CHECKS.index(self.check) else self
        worst = worst._replace(precision=max(self.precision, other.precision))
        errors = [each.error for each in (self, other) if each.error is not None]
        if any(map(math.isnan, errors)):
            return worst._replace(error=math.nan)
        return worst._replace(error=max(errors, default=None))

    def has_gone_wrong(self, usual: "Judgement") -> bool:
        """Tell whether an experiment has spoiled the result. Within a loose tolerance, that is only weak."""
        error = self.error or 0
        is_gross = error > _GROSS_ERROR and is_much_less_accurate(error, usual.error or 0)
        return self.check in ("failed", "differs") or (self.check == "weak" and is_gross)

    def with_prefix(self, prefix: str) -> "Judgement":
        """Return this judgement with `prefix` before its message, if it has one."""
        return self._replace(message=f"{prefix}{self.message}") if self.message else self


def is_much_less_accurate(error: float, reference_error: float) -> bool:
    """Tell whether a speed-up over the reference should mention the error. NaN gives `False`."""
    return error > _NEGLIGIBLE_ERROR and error > _MUCH_LARGER * reference_error


def error_factor(error: float, reference_error: float) -> str:
    """Return "60" or "1,200": the ratio of two errors, to two digits."""
    return f"{float(f'{error / reference_error:.2g}'):,.0f}"
