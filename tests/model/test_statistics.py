"""The statistics, on seeded samples whose true centre is known."""

import math
from collections import Counter

import numpy as np
import pytest

from nbbench._model.statistics import Estimate, centre, relative_noise, speedup, without_event_cost

TRIALS = 400
EVENT_COST = 3e-6
FLOOR = 0.9e-6


def normal(rng, time, count):
    return rng.normal(time, 0.1e-6 + 0.004 * time, count)


def quantised(rng, time, count):
    return np.round(rng.normal(time, 40e-9, count) / 32e-9) * 32e-9


def drifting(rng, time, count):
    return normal(rng, time, count) + np.linspace(-0.01, 0.01, count) * time


def two_peaked(rng, time, count):
    return normal(rng, time, count) + rng.choice([-1, 1], count) * (0.2e-6 + 0.01 * time)


def with_outliers(rng, time, count):
    return normal(rng, time, count) + (rng.random(count) < 0.02) * 1e-3


SHAPES = [normal, quantised, drifting, two_peaked, with_outliers]


def measure(rng, shape, time, count):
    own, empty = (centre(shape(rng, each + EVENT_COST, count)) for each in (time, FLOOR))
    return without_event_cost(own, empty, FLOOR)


def verdicts(shape, reference, other, count):
    rng = np.random.default_rng(1)
    return Counter(
        speedup(measure(rng, shape, reference, count), measure(rng, shape, other, count)).verdict
        for _ in range(TRIALS)
    )


def test_the_centre_is_the_mean_of_the_middle_half():
    assert centre([100, 1, 4, 3, 6, 5, 2, 7]).time == 4.5


def test_the_margin_is_yuens_error_times_students_quantile():
    # Winsorised to 6..15, the squared deviations sum to 285. Ten values remain, and t(9) is 2.262.
    assert centre(range(1, 21)).margin == pytest.approx(2.262 * math.sqrt(285 / 90), rel=1e-3)


def test_noise_is_the_standard_deviation_over_the_mean():
    assert relative_noise([9, 10, 11]) == pytest.approx(0.1)
    assert math.isnan(relative_noise([10]))


def test_too_few_samples_give_a_time_but_no_interval_or_verdict():
    few = centre([1.0, 1.0, 1.0, 1.0])
    assert math.isnan(few.margin)
    assert speedup(Estimate(2.0, 0.001, 50), few).verdict == "unclear"


def test_the_events_cost_is_removed_but_never_below_the_floor():
    empty = Estimate(4e-6, 0.0, 20)
    assert without_event_cost(Estimate(13e-6, 0.0, 20), empty, 1e-6).time == pytest.approx(10e-6)
    assert without_event_cost(Estimate(3.5e-6, 0.0, 20), empty, 1e-6).time == 1e-6


def test_the_centre_resolves_finer_than_the_events_steps():
    samples = quantised(np.random.default_rng(1), 3216e-9, 1000)
    assert centre(samples).time == pytest.approx(3216e-9, abs=4e-9)


@pytest.mark.parametrize(("slow", "expected"), [(200, 10), (350, 12), (450, 14), (650, 18), (800, 20)])
def test_a_second_hump_counts_by_its_share_of_the_middle_half(slow, expected):
    samples = [10.0] * (1000 - slow) + [20.0] * slow
    assert centre(samples, tick=0.03).time == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("scatter", [0.05, 0.3, 0.6, 1, 3])
@pytest.mark.parametrize("time", [10, 10.25, 10.45, 10.55])
def test_the_centre_is_true_wherever_the_time_lies_between_two_ticks(time, scatter):
    rng, count = np.random.default_rng(1), 50_000
    readings = np.floor(rng.normal(time, scatter, count) + rng.random(count))
    assert centre(readings, tick=1).time == pytest.approx(time, abs=0.04)


@pytest.mark.parametrize("count", [10, 64])
def test_the_samples_interval_covers_95_percent_and_no_more(count):
    rng = np.random.default_rng(1)
    estimates = [centre(rng.normal(1, 0.01, count)) for _ in range(2000)]
    assert np.mean([abs(each.time - 1) <= each.margin for each in estimates]) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("time", [5e-6, 100e-6])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_reported_interval_covers_the_true_time(shape, time):
    rng = np.random.default_rng(1)
    estimates = [measure(rng, shape, time, 20) for _ in range(TRIALS)]
    # Two equal peaks are the worst case for a trimmed mean: about 94% here, and 90% with 10 samples.
    assert np.mean([abs(each.time - time) <= each.margin for each in estimates]) >= 0.9


@pytest.mark.parametrize("count", [10, 20])
@pytest.mark.parametrize("time", [5e-6, 20e-6, 100e-6])
@pytest.mark.parametrize("shape", SHAPES)
def test_identical_kernels_are_rarely_told_apart(shape, time, count):
    counts = verdicts(shape, time, time, count)
    # The nominal rate is 0.5%, which is 2 of these trials, give or take 1.4.
    assert counts["faster"] + counts["slower"] <= 6


@pytest.mark.parametrize(
    ("shape", "count"), [(normal, 20), (quantised, 10), (drifting, 20), (two_peaked, 128)]
)
def test_two_percent_at_100_microseconds_is_found(shape, count):
    assert verdicts(shape, 102e-6, 100e-6, count)["faster"] >= 0.95 * TRIALS


def test_identical_kernels_are_called_the_same_given_enough_samples():
    assert verdicts(normal, 100e-6, 100e-6, 64)["same"] >= 0.95 * TRIALS


@pytest.mark.parametrize(
    ("reference", "other", "verdict"),
    [(100, 99.5, "same"), (100, 98, "faster"), (98, 100, "slower"), (2, 1.9, "same"), (2, 1.7, "faster")],
)
def test_a_change_must_exceed_one_percent_and_200_nanoseconds(reference, other, verdict):
    assert speedup(Estimate(reference * 1e-6, 0, 99), Estimate(other * 1e-6, 0, 99)).verdict == verdict
