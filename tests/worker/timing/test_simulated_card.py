"""The real sampler, on simulated cards of kinds that the tests cannot borrow."""

import itertools
import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from nbbench._backends.protocol import Round, Timed, Watch
from nbbench._benchmark import efforts
from nbbench._model.effort import Effort, TimeToBeat
from nbbench._model.options import Options
from nbbench._model.statistics import SMALLEST_CHANGE_S, speedup, tick_of
from nbbench._model.tuning import Tuning
from nbbench._worker.building.pipeline import Pipeline
from nbbench._worker.timing.sampling import Sampler
from nbbench._worker.timing.series import Series
from nbbench._worker.timing.warm_up import warm_up

PEAK_HZ, IDLE_HZ = 1590e6, 585e6
EVENT_COST, FLOOR = 2.3e-6, 0.9e-6
COARSE, FINE = 1.024e-6, 32e-9


class Card:
    """Implements `Timer`. A variant's `run` holds its true time at the peak clock.

    Once busy, the clock stays idle for `delay` seconds, and then rises to `top_hz` within `ramp` seconds.
    `jitter` is the standard deviation of a sample, before it is rounded to a tick.
    """

    sample_overhead = 50e-6
    finest_precision = 0.0

    def __init__(self, tick, seed=0, delay=0.0, ramp=0.0, top_hz=PEAK_HZ, jitter=0.05e-6):
        self.true_tick, self.delay, self.ramp, self.top_hz = tick, delay, ramp, top_hz
        self.random = np.random.default_rng(seed)
        self.busy = self.watched = self.steady_clock_hz = 0.0
        self.share_of_neighbour = 0.0
        self.is_kept_busy = False
        self.empty = Timed(FLOOR, is_kernel=True)
        self.update_floor(self.clock_hz)
        self.jitter = jitter
        self.tick = tick_of([self.reading(spin) for spin in np.linspace(0, 4e-6, 200)])

    @property
    def clock_hz(self):
        risen = np.clip((self.busy - self.delay) / self.ramp, 0, 1) if self.ramp else 1
        return IDLE_HZ + risen * (self.top_hz - IDLE_HZ)

    def reading(self, time):
        duration = EVENT_COST + time * PEAK_HZ / self.clock_hz + self.random.normal(0, self.jitter)
        self.busy += duration
        return math.floor(self.random.random() + duration / self.true_tick) * self.true_tick

    def recent_clock_hz(self):
        return self.clock_hz if self.is_kept_busy else math.nan

    def update_floor(self, clock_hz):
        self.floor = FLOOR * PEAK_HZ / clock_hz

    def cold(self, slots, flush):
        return Round(
            [self.reading(slot.run) for slot in slots], self.clock_hz, 2e-3 * self.share_of_neighbour
        )

    def watch(self, seconds):
        self.busy += seconds
        self.watched += seconds
        gaps = int(seconds / 4e-3) if self.share_of_neighbour else 0
        return Watch(seconds, self.clock_hz, gaps, seconds * self.share_of_neighbour)


def use_time_of(card, monkeypatch):
    """Make timeouts count the card's simulated seconds."""
    monkeypatch.setattr("nbbench._worker.timing.sampling.perf_counter", lambda: card.busy)


FEW_STATES, SEARCH = Effort(), efforts.for_a_search(Tuning(("block",)), [])


def sweep_of(states):
    return efforts.for_a_sweep(states, SimpleNamespace(entries=list, task_axes=list))


def sampled(card, *times, is_kernel=True, paired=False, best=None, effort=FEW_STATES, **options):
    to_beat = best and TimeToBeat(best, PEAK_HZ)
    group = [Series(str(i), Timed(time, is_kernel=is_kernel), best=to_beat) for i, time in enumerate(times)]
    warm_up(card, PEAK_HZ, lambda: None)
    sampler = Sampler(card, Options().updated(options), effort, lambda *_: None)
    sampler._random.seed(0)
    sampler.run(group, [tuple(group)] if paired else [])
    return group


@pytest.mark.parametrize("seed", range(5))
def test_tick_is_measured(seed):
    assert Card(COARSE, seed).tick == pytest.approx(COARSE)
    assert Card(0.5e-6, seed).tick == pytest.approx(0.5e-6)
    assert FINE * 0.99 < Card(FINE, seed).tick < 0.1e-6


def assert_intervals_hold_without_false_verdicts(card, times, paired=False):
    held = false_verdicts = 0
    for time in times:
        first, second = (series.estimate for series in sampled(card, time, time, paired=paired))
        held += abs(first.time - time) <= first.margin
        false_verdicts += speedup(first, second).verdict in ("faster", "slower")
    assert held >= 0.93 * len(times)
    assert false_verdicts < 0.01 * len(times)


@pytest.mark.parametrize("tick", [COARSE, FINE])
def test_intervals_hold_and_identical_kernels_get_no_verdict(tick):
    assert_intervals_hold_without_false_verdicts(Card(tick), np.geomspace(1e-6, 300e-6, 1000))


@pytest.mark.parametrize("jitter", [0.6e-6, 1e-6])
def test_scatter_of_about_a_tick_does_not_snap_a_time_to_either_side(monkeypatch, jitter):
    card = Card(COARSE, jitter=jitter)
    use_time_of(card, monkeypatch)
    assert_intervals_hold_without_false_verdicts(card, np.linspace(5e-6, 25e-6, 200), paired=True)


def paired_verdicts(card, time, other_time, runs=200):
    pairs = (sampled(card, time, other_time, paired=True) for _ in range(runs))
    return Counter(speedup(first.estimate, second.estimate).verdict for first, second in pairs)


@pytest.mark.parametrize("time", [3e-6, 6e-6, 100e-6])
def test_sampling_goes_on_until_identical_kernels_are_the_same(time):
    verdicts = paired_verdicts(Card(FINE), time, time)
    assert verdicts["faster"] + verdicts["slower"] == 0
    assert verdicts["same"] >= 190


@pytest.mark.parametrize(("change", "verdict"), [(0.11e-6, "unclear"), (0.3e-6, "slower")])
def test_verdict_that_no_samples_could_change_gets_few(change, verdict):
    pairs = [sampled(Card(FINE, seed), 3e-6, 3e-6 + change, paired=True) for seed in range(50)]
    assert {speedup(first.estimate, second.estimate).verdict for first, second in pairs} == {verdict}
    assert np.median([len(first.samples) for first, _ in pairs]) < 60


@pytest.mark.parametrize(("time", "factor"), [(3e-6, 1.08), (100e-6, 1.015)])
def test_sampling_goes_on_until_a_small_change_is_found(time, factor):
    assert paired_verdicts(Card(FINE), time, time * factor)["slower"] >= 190


def test_step_of_a_cards_own_is_no_change():
    verdicts = paired_verdicts(Card(FINE), 3e-6, 3.15e-6)
    assert verdicts["faster"] + verdicts["slower"] <= 2


def test_looking_again_and_again_finds_no_change_on_a_coarse_timer():
    verdicts = paired_verdicts(Card(COARSE), 3e-6, 3e-6)
    assert verdicts["faster"] + verdicts["slower"] <= 2


def test_sampling_for_a_verdict_has_limits():
    def counts(time, other_time, **options):
        return [len(each.samples) for each in sampled(Card(FINE), time, other_time, paired=True, **options)]

    assert counts(3e-6, 30e-6) == [10, 10]
    on_the_line = counts(3e-6, 3e-6 + SMALLEST_CHANGE_S)
    assert 100 < on_the_line[0] == on_the_line[1] <= 200
    assert max(counts(5e-3, 5.05e-3)) == 10
    assert counts(3e-6, 3.2e-6, stopping_criterion="sample-count", target_samples=12) == [12, 12]


def test_coarse_ticks_still_show_a_change_of_less_than_one():
    card = Card(COARSE)
    pairs = (
        [series.estimate for series in sampled(card, time, time + 0.8e-6)] for time in np.arange(3, 23) * 1e-6
    )
    assert sum(speedup(*pair).verdict == "slower" for pair in pairs) >= 18


def test_samples_from_before_the_timer_changed_its_method_are_dropped():
    class Yielding(Card):
        def cold(self, slots, flush):
            own = [slot for slot in slots if slot is not self.empty]
            if own[0].is_gated:
                own[0].timed_by = "record"
                return Round([1.0 if slot in own else EVENT_COST for slot in slots])
            return super().cold(slots, flush)

    [series] = sampled(Yielding(FINE), 100e-6)
    assert max(series.samples) < 110e-6
    assert series.full_estimate.margin > 0.03 * series.estimate.time


def test_error_of_a_record_costs_no_samples():
    card, series = Card(FINE), Series("waits", Timed(100e-6, timed_by="record"))
    Sampler(card, Options(), FEW_STATES, lambda *_: None).run([series])
    assert (series.stop_reason, len(series.samples)) == ("interval", 10)


@pytest.mark.parametrize(("delay", "ramp"), [(0, 0.03), (0, 0.5), (0.4, 0.001), (0.2, 1.0)])
def test_idle_card_is_warmed_before_its_first_sample_and_after_a_pause(delay, ramp):
    card = Card(COARSE, delay=delay, ramp=ramp)
    for _ in range(2):
        card.busy = 0.0
        [series] = sampled(card, 100e-6)
        assert series.estimate.time == pytest.approx(100e-6, rel=0.012)


def test_warm_card_is_only_glanced_at():
    card = Card(FINE, ramp=0.1)
    sampled(card, 10e-6)
    card.watched = 0.0
    sampled(card, 10e-6)
    assert card.watched < 1e-3


def test_card_that_has_just_worked_needs_no_glance_once_its_clock_is_steady():
    card = Card(FINE, ramp=0.1)
    card.is_kept_busy = True
    assert sampled(card, 100e-6)[0].estimate.time == pytest.approx(100e-6, rel=0.012)
    card.watched = 0.0
    sampled(card, 10e-6)
    assert card.watched == 0


def test_card_that_never_speeds_up_is_waited_for_once_and_not_for_long():
    card = Card(FINE, top_hz=IDLE_HZ)
    for _ in range(3):
        [series] = sampled(card, 10e-6)
    assert 1 < card.watched < 2.1
    assert series.clocks[0] == IDLE_HZ


@pytest.mark.parametrize(
    ("time", "share", "is_disturbed"),
    [
        (10e-6, 0, False),
        (10e-6, 0.08, False),
        (10e-6, 0.5, True),
        (5e-3, 0, False),
        (5e-3, 0.02, False),
        (5e-3, 0.3, True),
    ],
)
def test_neighbour_counts_only_if_it_takes_enough_time_to_matter(time, share, is_disturbed):
    card = Card(FINE)
    card.share_of_neighbour = share
    assert sampled(card, time)[0].is_disturbed == is_disturbed


class CardWithDisplay(Card):
    """Sixty times a second, a desktop takes its turn."""

    def reading(self, time):
        frames = math.floor(self.random.random() + time * 60)
        return super().reading(time + frames * self.share_of_neighbour / 60)


@pytest.mark.parametrize("time", [2e-3, 9e-3, 30e-3])
def test_card_with_a_display_gives_verdicts_whose_intervals_allow_for_it(time):
    for seed in range(20):
        card = CardWithDisplay(FINE, seed)
        card.share_of_neighbour = 0.03
        group = sampled(card, time, time, 1.5 * time)
        first, twin, slower = (series.full_estimate for series in group)
        assert not any(series.is_disturbed for series in group)
        assert abs(first.time - time) <= first.margin
        assert speedup(first, twin).verdict in ("same", "unclear")
        assert speedup(first, slower).verdict == "slower"


@pytest.mark.parametrize("tick", [FINE, COARSE])
@pytest.mark.parametrize("best", [1.5e-6, 100e-6])
def test_search_drops_a_clear_loser_after_three_samples_and_never_a_close_one(tick, best):
    for seed in range(50):
        close, loser = sampled(Card(tick, seed), 1.2 * best, 1.5 * best + 4e-6, best=best, effort=SEARCH)
        assert (close.stop_reason, loser.stop_reason, len(loser.samples)) == ("interval", "outrun", 3)


def test_search_drops_no_configuration_for_a_clock_that_has_fallen():
    close, loser = sampled(Card(FINE, top_hz=0.7 * PEAK_HZ), 100e-6, 150e-6, best=100e-6, effort=SEARCH)
    assert (close.stop_reason, loser.stop_reason) == ("interval", "outrun")


def test_samples_that_the_user_asks_for_are_taken_of_a_loser_too():
    [loser] = sampled(Card(FINE), 100e-6, best=10e-6, effort=SEARCH, min_samples=20)
    assert (loser.stop_reason, len(loser.samples)) == ("interval", 20)


def noisy_card(monkeypatch, jitter):
    card = Card(FINE)
    card.jitter, card.empty = jitter, None
    use_time_of(card, monkeypatch)
    return card


@pytest.mark.parametrize(
    ("time", "effort", "options", "seconds"),
    [
        (1e-3, sweep_of(1), {}, 1.0),
        (1e-3, sweep_of(120), {}, 0.5),
        (1e-3, sweep_of(5000), {}, 0.05),
        (1e-3, sweep_of(5000), {"timeout": 0.7}, 0.7),
        (1e-3, SEARCH, {}, 0.1),
        (1e-3, efforts.FOR_A_FINAL, {}, 1.0),
        (50e-3, SEARCH, {}, 0.5),
        (1e-3, sweep_of(120), {"best": 0.9e-3}, 0.5),
        (1e-3, sweep_of(120), {"best": 0.1e-3, "timeout": 0.7}, 0.7),
        (1e-3, sweep_of(60), {"best": 0.1e-3}, 1.0),
    ],
)
def test_noisy_kernel_gets_less_time_among_many_but_always_its_fewest_samples(
    monkeypatch, time, effort, options, seconds
):
    [series] = sampled(noisy_card(monkeypatch, time / 5), time, effort=effort, **options)
    assert (series.stop_reason, len(series.samples) >= 10) == ("timeout", True)
    assert series.spent == pytest.approx(seconds, rel=0.25)


@pytest.mark.parametrize(
    ("other_time", "reason", "is_spared"), [(1.01e-3, "timeout", False), (0.3e-3, "outrun", True)]
)
def test_loser_of_a_large_sweep_gets_more_samples_only_for_a_close_verdict(
    monkeypatch, other_time, reason, is_spared
):
    card = noisy_card(monkeypatch, 0.1e-3)
    loser, _ = sampled(card, 1e-3, other_time, paired=True, best=0.1e-3, effort=sweep_of(120))
    assert (loser.stop_reason, len(loser.samples) == 10) == (reason, is_spared)


@pytest.mark.parametrize("noise", [0.005, 0.01, 0.03])
def test_interval_of_a_loser_holds_with_its_few_samples(monkeypatch, noise):
    card, runs = Card(FINE), 300
    read = card.reading
    card.reading = lambda time: read(time * card.random.normal(1, noise))
    use_time_of(card, monkeypatch)
    rows = [sampled(card, 1e-3, best=0.5e-3, effort=sweep_of(5000))[0].full_estimate for _ in range(runs)]
    assert max(row.samples for row in rows) <= 11
    assert sum(abs(row.time - 1e-3) <= row.margin for row in rows) >= 0.93 * runs
    verdicts = Counter(speedup(*pair).verdict for pair in itertools.pairwise(rows))
    assert verdicts["faster"] + verdicts["slower"] <= 0.01 * runs


@pytest.mark.parametrize(("time", "is_taken_again"), [(10e-6, True), (1e-3, False)])
def test_short_samples_that_were_taken_beside_the_compilers_are_dropped(monkeypatch, time, is_taken_again):
    card, pipeline = Card(FINE), Pipeline()
    pipeline._helpers = [SimpleNamespace(send_signal=lambda number: None)]
    monkeypatch.setattr("nbbench._worker.timing.host_load.pipeline", pipeline)
    read = card.reading
    monkeypatch.setattr(card, "reading", lambda own: read(own) + 3e-6 * (own == time and pipeline.is_running))
    [series] = sampled(card, time)
    assert pipeline.is_running != is_taken_again
    assert series.samples == pytest.approx([time + EVENT_COST] * 10, rel=0.03)


def with_second_hump(card, share, factor):
    read = card.reading
    card.reading = lambda time: read(time * factor if time > FLOOR and card.random.random() < share else time)
    return card


@pytest.mark.parametrize(("share", "factor"), [(0.35, 1.5), (0.45, 1.5), (0.35, 0.6)])
def test_interval_holds_though_a_second_hump_shows_late(monkeypatch, share, factor):
    card, runs = with_second_hump(Card(FINE), share, factor), 200
    use_time_of(card, monkeypatch)
    typical = 20e-6 * (1 + (factor - 1) * (share - 0.25) / 0.5)
    rows = [sampled(card, 20e-6, timeout=0.005)[0].estimate for _ in range(runs)]
    assert sum(abs(row.time - typical) <= row.margin for row in rows) >= 0.9 * runs


@pytest.mark.parametrize(
    ("time", "settings"),
    [
        (2.5e-3, {"effort": sweep_of(5000)}),
        (1e-3, {"effort": sweep_of(5000), "best": 0.5e-3}),
        (5e-3, {"effort": SEARCH}),
        (100e-3, {}),
        (1e-3, {"stopping_criterion": "sample-count", "target_samples": 20}),
    ],
)
def test_interval_leaves_room_for_a_second_hump_when_sampling_ends_early(monkeypatch, time, settings):
    card, runs = with_second_hump(Card(FINE), 0.35, 1.5), 300
    use_time_of(card, monkeypatch)
    rows = [sampled(card, time, **settings)[0].full_estimate for _ in range(runs)]
    assert sum(abs(row.time - 1.1 * time) <= row.margin for row in rows) >= 0.93 * runs
    verdicts = Counter(speedup(*pair).verdict for pair in itertools.pairwise(rows))
    assert verdicts["faster"] + verdicts["slower"] <= 0.01 * runs


@pytest.mark.parametrize("time", [1e-3, 5.3e-3, 6e-3, 12e-3, 16e-3])
def test_steady_kernel_gets_no_more_than_its_fewest_samples_however_they_fall_into_rounds(time):
    assert len(sampled(Card(FINE), time)[0].samples) == 10


@pytest.mark.parametrize("criterion", ["stdrel", "entropy"])
def test_nvbench_criterion_is_met_with_its_default_bounds(monkeypatch, criterion):
    [series] = sampled(noisy_card(monkeypatch, 1e-6), 1e-3, stopping_criterion=criterion)
    assert series.stop_reason == criterion


def test_rare_outliers_cost_few_samples():
    card = with_second_hump(Card(FINE), 0.02, 3)
    assert np.mean([len(sampled(card, 20e-6)[0].samples) for _ in range(200)]) < 14
