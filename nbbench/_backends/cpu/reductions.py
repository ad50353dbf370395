"""Passes over the host's arrays, for checks. ``cuda/checking.cu`` does the same on a GPU."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nbbench._backends.protocol import PARTS, STRETCH, Comparison, Rules, Stretch, Summary

# Going through an array in pieces keeps the float64 copies small, and in the cache.
_PIECE = 1 << 16


def _pieces(length: int) -> Iterator[slice]:
    for start in range(0, length, _PIECE):
        yield slice(start, start + _PIECE)


def _squares(values: Any) -> float:
    return float(np.square(values).sum())


@np.errstate(all="ignore")
def summarise(elements: Any) -> Summary:
    found = Summary(0, 0.0, 0.0, math.inf, -math.inf, 0)
    for piece in _pieces(len(elements)):
        values = elements[piece].astype(float)
        finite = values[np.isfinite(values)]
        found = Summary(
            finite=found.finite + len(finite),
            total=found.total + float(finite.sum()),
            squares=found.squares + _squares(finite),
            lowest=float(finite.min(initial=found.lowest)),
            highest=float(finite.max(initial=found.highest)),
            overflowed=found.overflowed + int(np.count_nonzero(np.isnan(values) | np.isposinf(values))),
        )
    return found


@np.errstate(all="ignore")
def compare(actual: Any, expected: Any, rules: Rules, is_exact: bool) -> Comparison:
    found = Comparison(0, 0, 0.0, 0.0, 0.0, 0.0, 0, 0, 0.0)
    for piece in _pieces(len(actual)):
        got, wanted = actual[piece].astype(float), expected[piece].astype(float)
        before = np.append(float(expected[max(piece.start - 1, 0)]), wanted[:-1])
        magnitudes = np.abs(wanted)
        counts = magnitudes < rules.ceiling
        if is_exact:
            wrong = actual[piece] != expected[piece]
        else:
            wrong = ~np.isclose(got, wanted, rules.rtol, rules.atol, equal_nan=True)
            wrong &= counts | ~np.isfinite(wanted)
        small = (magnitudes >= rules.least_small) & (magnitudes < rules.atol)
        errors = np.abs(got - wanted)
        found = Comparison(
            mismatches=found.mismatches + int(np.count_nonzero(wrong)),
            first_mismatch=found.first_mismatch if found.mismatches else piece.start + int(wrong.argmax()),
            expected_sum=found.expected_sum + _squares(wanted[counts] / rules.scale),
            error_sum=found.error_sum + _squares(errors[counts] / rules.scale),
            mean_error_sum=found.mean_error_sum + _squares((wanted[counts] - rules.mean) / rules.scale),
            shift_error_sum=found.shift_error_sum
            + _squares((wanted - before)[counts & np.isfinite(before)] / rules.scale),
            small=found.small + int(np.count_nonzero(small)),
            small_lost=found.small_lost + int(np.count_nonzero(small & (errors >= magnitudes / 2))),
            largest_small=float(magnitudes.max(initial=found.largest_small, where=small)),
        )
    return found


@np.errstate(all="ignore")
def worst_stretch(actual: Any, expected: Any, scale: float, floor: float) -> Stretch:
    found = Stretch(0.0, 0)
    for piece in _pieces(len(actual)):
        got, wanted = actual[piece].astype(float) / scale, expected[piece].astype(float) / scale
        starts, is_finite = np.arange(0, len(got), STRETCH), np.isfinite(wanted)
        errors, sizes = (
            np.add.reduceat(np.where(is_finite, np.square(each), 0), starts)
            for each in (got - wanted, wanted)
        )
        least = (floor / scale) ** 2 * np.diff(starts, append=len(got))
        shares = np.nan_to_num(np.sqrt(errors / np.maximum(sizes, least)))
        found = max(found, Stretch(float(shares.max()), piece.start + int(starts[shares.argmax()])))
    return found


@np.errstate(all="ignore")
def sketch(elements: Any) -> Any:
    found, signs = np.zeros((3, PARTS)), np.random.default_rng(0)
    for piece in _pieces(len(elements)):
        values = elements[piece].astype(float)
        values = np.append(values, np.zeros(-len(values) % PARTS)).reshape(-1, PARTS)
        is_finite = np.isfinite(values)
        values[~is_finite] = 0
        values *= signs.choice((-1, 1), values.shape)
        found += values.sum(0), np.square(values).sum(0), (~is_finite).sum(0)
    return found
