"""From samples to a time with an interval, and from two times to a verdict."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FEWEST_FOR_INTERVAL = 5
# A change counts only if it is above both of these. Even in the same rounds, identical kernels
# come that far apart on some cards, as benchmarks/edits.py shows: a short kernel's time climbs in
# stairs there, and now and then only one of the two takes a step.
SMALLEST_CHANGE = 0.01
SMALLEST_CHANGE_S = 0.2e-6
# What differs between workers but not between one worker's samples, such as where the arrays lie.
_PLACEMENT_ERROR = 0.0025
_PLACEMENT_ERROR_S = 0.13e-6
# Likewise on the host: a launch with a wait for the device, and the host's own work.
_HOST_ERROR_S = 2e-6
_HOST_WORK_ERROR = 0.65
# What is left of those two shares between variants in the same rounds. With these, the interval held 99.5%
# of the differences between identical kernels on the noisiest of three H200s.
_PAIRED_PLACEMENT_SHARE = 0.5
_PAIRED_HOST_WORK_ERROR = 0.05
# How far a time from a record may lie from the gated one, as benchmarks/functions.py shows.
_RECORD_ERROR, _RECORD_ERROR_S = 0.04, 1e-6
# How far a card's speed may move between two runs, through temperature and clocks.
DRIFT_BETWEEN_RUNS = 0.005
# Two runs whose clocks are further apart than this get no verdict.
MOST_CLOCK_CHANGE = 0.03
# A reading may be up to a tick off either way. These offsets, in ticks, cover that span evenly.
# The price: where a fifth of the launches are far slower, a time reads a quarter of a tick too long.
_ROUNDING_ERRORS = np.linspace(-7 / 8, 7 / 8, 8)
# A normal error's 99.5% interval over its 95% one.
_STRICTER = 1.43


class Estimate(NamedTuple):
    """A time in seconds, the half-width of its 95% interval, and the number of samples behind it."""

    time: float
    margin: float
    samples: int
    # The part of the margin that is not common to all variants in the same rounds.
    paired_margin: float = math.nan


class Speedup(NamedTuple):
    """A ratio of two times, its 99.5% interval, and what to make of it."""

    speedup: float
    speedup_low: float
    speedup_high: float
    verdict: str


def tick_of(readings: Sequence[float]) -> float:
    """Return the step of a timer, from its readings of evenly spread durations."""
    outliers = len(readings) // 10
    gaps = np.sort(np.diff(np.sort(readings)[outliers : len(readings) - outliers]))
    # Half of the range lies in gaps of this length or less.
    return float(gaps[np.searchsorted(np.cumsum(gaps), gaps.sum() / 2)])


def centre(samples: Sequence[float], tick: float = 0.0) -> Estimate:
    """Return the interquartile mean, which resolves finer than the timer's `tick`."""
    count, trimmed = len(samples), len(samples) // 4
    kept = count - 2 * trimmed
    unrounded = _unrounded(samples, tick)
    spread = unrounded.shape[1]
    middle = np.sort(unrounded, axis=None)[trimmed * spread : (count - trimmed) * spread]
    time = float(middle.sum()) / middle.size
    if count < FEWEST_FOR_INTERVAL:
        return Estimate(time, math.nan, count)
    # Yuen's standard error of a trimmed mean. NumPy's mean, std and clip would take most of the time.
    winsorised = np.minimum(np.maximum(unrounded, middle[0]), middle[-1]).sum(axis=1) / spread
    deviations = winsorised - winsorised.sum() / count
    error = math.sqrt(float(deviations @ deviations) / (kept * (kept - 1)))
    # Equal readings prove nothing finer than a tick, to which both events are rounded.
    error = max(error, tick / math.sqrt(6 * count))
    return Estimate(time, error * _student(0.975, count), count)


def with_hump_error(own: Estimate, samples: Sequence[float], tick: float) -> Estimate:
    """Widen the interval of `centre` to hold the time of a second hump, of which chance showed too little.

    Yuen's error is blind to how far the outer quarters lie. This adds how far they would move the time, if
    the middle half were to shift into them.
    """
    ordered, count, trimmed = sorted(samples), len(samples), len(samples) // 4
    # Twice the standard deviation of how many samples lie beyond a true quartile.
    beyond = [max(trimmed - step, 0) for step in range(1, round(2 * math.sqrt(count * 3 / 16)) + 1)]
    below = sum(max(ordered[trimmed] - ordered[each] - tick, 0) for each in beyond)
    above = sum(max(ordered[-1 - each] - ordered[-1 - trimmed] - tick, 0) for each in beyond)
    return own._replace(margin=math.hypot(own.margin, max(below, above) / (count - 2 * trimmed)))


def with_placement_error(own: Estimate) -> Estimate:
    """Widen the interval of a time from the host's clock, from which nothing is subtracted."""
    fixed = placement_margin(own.time)
    return own._replace(
        margin=math.hypot(own.margin, fixed),
        paired_margin=math.hypot(own.margin, _PAIRED_PLACEMENT_SHARE * fixed),
    )


def with_host_error(own: Estimate, host_work: float) -> Estimate:
    """Widen the interval of a time that includes the host's share, with `host_work` seconds of its work."""
    return own._replace(
        margin=math.hypot(own.margin, _HOST_ERROR_S, _HOST_WORK_ERROR * host_work),
        paired_margin=math.hypot(own.paired_margin, _HOST_ERROR_S, _PAIRED_HOST_WORK_ERROR * host_work),
    )


def with_neighbour_error(own: Estimate, share_lost: float) -> Estimate:
    """Widen the interval of samples that another process cuts. A typical one can lose twice its share."""
    error = 2 * share_lost * own.time
    return own._replace(margin=own.margin + error, paired_margin=own.paired_margin + error)


def with_record_error(own: Estimate) -> Estimate:
    """Widen the interval of a time from a record. The error follows the launches, so no rival shares it."""
    margin = math.hypot(own.margin, _RECORD_ERROR * own.time + _RECORD_ERROR_S)
    return own._replace(margin=margin, paired_margin=margin)


def without_event_cost(own: Estimate, empty: Estimate, floor: float) -> Estimate:
    """Subtract what an empty kernel reads, and add back `floor`, the time that it really takes."""
    net = with_placement_error(own._replace(time=max(own.time - empty.time + floor, floor)))
    return net._replace(margin=math.hypot(net.margin, empty.margin))


def relative_noise(samples: Sequence[float]) -> float:
    """Return the standard deviation over the mean, as NVBench does."""
    if len(samples) < 2 or not any(samples):
        return math.nan
    return float(np.std(samples, ddof=1)) / fmean(samples)


def speedup(reference: Estimate, other: Estimate, drift: float = 0.0) -> Speedup:
    """Judge `other` against `reference`, allowing for a relative `drift`. No drift means one worker."""
    if not (reference.time > 0 and other.time > 0):
        return Speedup(math.nan, math.nan, math.nan, "unclear")
    ratio = reference.time / other.time
    spread, bound = _spread_and_bound(reference, other, drift)
    low, high = ratio * math.exp(-min(spread, 50)), ratio * math.exp(min(spread, 50))
    if low > 1 and ratio > bound:
        verdict = "faster"
    elif high < 1 and ratio < 1 / bound:
        verdict = "slower"
    else:
        verdict = "same" if low >= 1 / bound and high <= bound else "unclear"
    return Speedup(ratio, low, high, verdict)


def is_settled(reference: Estimate, other: Estimate, scatters: Sequence[float], growth: float) -> bool:
    """Tell whether `growth` times as many samples would leave the verdict as it is.

    `scatters` are the parts of the two margins that samples shrink. A change must clear the smallest that
    counts by all of that. This is more than a verdict asks, so looking again and again finds none by chance.
    """
    spread, bound = _spread_and_bound(reference, other, 0.0)
    change, smallest = abs(math.log(reference.time / other.time)), math.log(bound)
    scatter = math.hypot(*map(_strict_error, (reference, other), scatters))
    spread_at_last = math.sqrt(max(spread**2 - scatter**2 * (1 - 1 / growth), 0))
    if change + spread <= smallest or change - scatter > max(smallest, spread_at_last):
        return True
    # To miss a ``same`` costs less than to miss a change, so that is given up sooner.
    may_be_same = change - scatter / 2 + spread_at_last <= smallest
    return not may_be_same and change + scatter < max(smallest, spread_at_last)


def is_as_quick(time: float, other: float) -> bool:
    """Tell whether `time` is above `other` by no more than the smallest change that counts."""
    return time <= other + max(SMALLEST_CHANGE * other, SMALLEST_CHANGE_S)


def clock_handicap(clock_hz: float, reference_hz: float) -> float:
    """Return the most that a lower clock than the reference's may have added to a time, as a factor."""
    return reference_hz / clock_hz if reference_hz > clock_hz * (1 + MOST_CLOCK_CHANGE) > 0 else 1.0


def far_behind(best: float) -> float:
    """Return the time from which neither noise nor drift could make a row as quick as `best`."""
    return 1.25 * best + 2e-6


def placement_margin(time: float) -> float:
    """Return the part of a 95% margin that more samples do not shrink."""
    return math.hypot(_PLACEMENT_ERROR * time, _PLACEMENT_ERROR_S)


def _unrounded(samples: Sequence[float], tick: float) -> NDArray[np.float64]:
    """Give each reading a row of what it may stand for. Trimming bare readings would snap to a tick."""
    return np.add.outer(samples, tick * _ROUNDING_ERRORS)


def _spread_and_bound(reference: Estimate, other: Estimate, drift: float) -> tuple[float, float]:
    """Return the half-width of the interval of the ratio's logarithm, and the least ratio that counts."""
    sides = reference, other
    if drift:
        errors = [drift, *(_strict_error(each, each.margin) for each in sides)]
    elif any(math.isnan(each.paired_margin) for each in sides):
        errors = [_strict_error(each, _margin_within_worker(each)) for each in sides]
    else:
        # An error that both times share leaves their difference alone, but still moves their ratio.
        shared = _STRICTER * _PLACEMENT_ERROR_S * (1 / reference.time - 1 / other.time)
        errors = [shared, *(_strict_error(each, each.paired_margin) for each in sides)]
    return math.hypot(*errors), 1 + max(SMALLEST_CHANGE, SMALLEST_CHANGE_S / min(reference.time, other.time))


def _margin_within_worker(estimate: Estimate) -> float:
    """Stand in for the paired margin of rows that share their worker, but perhaps not their rounds."""
    fixed = min(placement_margin(estimate.time), estimate.margin)
    return math.sqrt(estimate.margin**2 - (1 - _PAIRED_PLACEMENT_SHARE**2) * fixed**2)


def _strict_error(estimate: Estimate, margin: float) -> float:
    """Widen a 95% margin to 99.5%, as a share of the time."""
    if estimate.samples < FEWEST_FOR_INTERVAL:
        return math.nan
    widening = _student(0.9975, estimate.samples) / _student(0.975, estimate.samples)
    return margin * widening / estimate.time


@cache
def _student(probability: float, samples: int) -> float:
    """Return Student's quantile for an interquartile mean. A series spares the worker SciPy's import."""
    freedom = samples - 2 * (samples // 4) - 1
    z = NormalDist().inv_cdf(probability)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + math.fsum(term / freedom**power for power, term in enumerate(terms, 1))
