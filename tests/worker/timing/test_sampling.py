import numpy as np
import pytest
from kernels import SCALE, SCALE_SETUP, by_variant, cell, elementwise, only_row

import nbbench
from nbbench._model.options import Options
from nbbench._model.statistics import Estimate, placement_margin
from nbbench._worker.timing.criteria import make_criterion


def test_row_has_times_rates_and_its_raw_samples(run_cell):
    python = SCALE_SETUP + "throughput(items=n, bytes=8 * n, flops=2 * n)\nsummary('note', 'text')"
    bench = run_cell(cell("-a n=4096", SCALE, python))
    row = only_row(bench)
    assert row["time_low_s"] <= row["time_s"] <= row["time_high_s"]
    assert row["hot_time_s"] > 0
    rates = row["items_per_s"], row["bytes_per_s"], row["flops_per_s"]
    assert rates == pytest.approx(np.array([1, 8, 2]) * 4096 / row["time_s"])
    assert (len(bench.samples), row["summary_note"]) == (row["samples"], "text")
    assert bench.samples.event_time_s.median() == pytest.approx(row["event_time_s"])


def test_bytes_and_flops_are_never_guessed(run_cell):
    row = only_row(run_cell(cell("-a n=64", SCALE)))
    assert np.isnan([row["bytes_per_s"], row["flops_per_s"], row["bandwidth_util"]]).all()


def test_same_kernel_under_two_names_has_no_winner(run_gpu_cell):
    bench = run_gpu_cell(cell("-a n=65536", SCALE + elementwise("twin", "y[i] = a * x[i]"), SCALE_SETUP))
    assert set(bench.compare().verdict) <= {"same", "unclear"}


def test_sample_count_takes_exactly_its_target_and_a_state_can_change_it(run_cell):
    python = "if n == 2: options(target_samples=17, no_batch=True)"
    df = run_cell(cell("-a n=[1,2] --stopping-criterion sample-count", SCALE, python)).df
    assert list(df.samples) == [100, 17]
    assert list(df.hot_time_s.isna()) == [False, True]


@pytest.mark.parametrize(
    ("criterion", "bounds"), [("stdrel", "--max-noise 1000"), ("entropy", "--max-angle 90 --min-r2 0")]
)
def test_nvbench_criterion_stops_the_sampling_by_its_own_bounds(run_cell, criterion, bounds):
    row = only_row(
        run_cell(cell(f"-a n=65536 --stopping-criterion {criterion} --min-time 0 {bounds}", SCALE))
    )
    assert (row["stop_reason"], row["samples"]) == (criterion, 10)


def test_own_criterion_gets_the_samples(run_cell, shell):
    shell.user_ns["enough"] = lambda samples: len(samples) >= 40 and samples.min() > 0
    row = only_row(run_cell(cell("-a n=64 --stopping-criterion $enough", SCALE)))
    assert row["stop_reason"] == "custom"
    assert 40 <= row["samples"] < 100


def test_min_time_adds_samples(run_cell):
    assert run_cell(cell("-a n=65536 --min-time 0.01", SCALE)).samples.event_time_s.sum() >= 0.01


def test_budget_overrides_the_minimum_and_leaves_no_interval(run_cell):
    python = "import time\nvariant('slow', lambda: time.sleep(0.05), host=True)"
    row = only_row(run_cell(cell("--timeout 0.01", "", python)))
    assert (row["samples"], row["stop_reason"]) == (1, "timeout")
    assert row["time_s"] >= 0.05
    assert np.isnan([row["time_low_s"], row["time_high_s"], row["hot_time_s"]]).all()


def test_skip_and_skip_time_give_skipped_rows(run_cell):
    df = run_cell(cell("-a n=[1,2] --skip-time 5", SCALE, "if n == 1: skip('too small')")).df
    assert list(df.status) == ["skipped", "skipped"]
    assert df.message[0] == "too small"
    assert "--skip-time" in df.message[1]


def test_warm_up_runs_and_profile_set_the_number_of_calls(run_cell, tmp_path):
    python = (
        "def call():\n    with open('calls', 'a') as file: file.write('.')\nvariant('v', call, host=True)"
    )
    run_cell(cell("--profile", "", python))
    assert (tmp_path / "calls").read_text() == "."
    run_cell(
        cell(
            "--cold-warmup-runs 4 --no-batch --stopping-criterion sample-count --target-samples 10",
            "",
            python,
        )
    )
    assert len((tmp_path / "calls").read_text()) == 1 + 1 + 4 + 10  # The second is recorded.


def test_variant_that_fetches_a_value_is_measured(run_cell, backend):
    python = SCALE_SETUP + "variant('fetch', lambda: (scale(), y[0].item()))\nvariant('plain', scale)"
    bench = run_cell(cell("-a n=64 --timeout 0.3", SCALE, python))
    assert by_variant(bench) == {"fetch": "ok", "plain": "ok"}
    assert list(bench.df.timed_by) == (["record", "gate"] if backend == "cuda" else ["host", "host"])


def test_a_state_cannot_choose_the_backend(run_cpu_cell):
    with pytest.raises(nbbench.InputError, match="--backend holds for the whole benchmark"):
        run_cpu_cell(cell("-a n=1", SCALE, "options(backend='cuda')"))


def is_met(name, samples, **options):
    criterion = make_criterion(Options().updated({"stopping_criterion": name, **options}))[1]
    return criterion(list(samples), Estimate(np.mean(samples), np.nan, len(samples)))


def test_stdrel_stops_on_low_noise_or_on_noise_that_has_settled():
    normal = np.random.default_rng(0).normal
    assert is_met("stdrel", normal(1, 0.001, 20))
    assert not is_met("stdrel", normal(1, 0.05, 20))
    assert is_met("stdrel", normal(1, 0.05, 2000))
    assert not is_met("stdrel", np.concatenate([normal(1, 0.01, 1900), normal(1, 0.2, 100)]))


def test_entropy_stops_once_new_samples_tell_nothing_new():
    steps = np.random.default_rng(0).integers(0, 60, 1000)
    assert not is_met("entropy", steps[:50])
    assert is_met("entropy", steps[:600])
    assert not is_met("entropy", np.arange(600))


def test_time_from_the_hosts_clock_has_the_fixed_part_of_the_interval(run_cell, backend):
    python = "import time\nvariant('v', lambda: time.sleep(0.002), host=True)"
    row = only_row(run_cell(cell("--min-samples 100", "", python)))
    fixed = 0.65 * row["host_time_s"] if backend == "cuda" else placement_margin(row["time_s"])
    assert row["time_high_s"] - row["time_s"] > fixed
    assert row["paired_margin_s"] < row["time_high_s"] - row["time_s"]


QUICK_THEN_NOISY = """
import itertools, time
is_first = (n, T.name, mode) == (64, "float", 0)
if mode != 1 and not is_first:
    skip("Only the number of states matters.")
x, y, pauses = rand(n, dtype=T), empty(n, dtype=T), itertools.cycle([0.004, 0.03])
expect(y, x + x)
def double():
    time.sleep(0 if is_first else next(pauses))
    y[:] = x + x * (mode or factor)
variant("double", double, host=True)
"""


@pytest.mark.parametrize(("factor", "is_outrun"), [(1, True), (2, False)])
def test_large_sweep_spares_a_loser_only_to_a_right_row_of_its_size_and_type(run_cell, factor, is_outrun):
    axes = f"-a n=[64,65] -a T=[float,double] -a mode=[0:74] -a factor={factor}"
    noisy = run_cell(cell(axes, "", QUICK_THEN_NOISY)).df.query("mode == 1")
    assert (noisy.stop_reason == "outrun").tolist() == [is_outrun, False, False, False]
    assert noisy.samples.min() >= 10
