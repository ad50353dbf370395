"""Where a search spends its samples. The kernels wait on the clock, for times far beyond any noise."""

import math
from pathlib import Path

import pytest
from kernels import cell, kinds

import nbbench
from nbbench._benchmark.search.finals import _retimed
from nbbench._model.job import VariantResult
from nbbench._model.notes import Note

WAIT = """
__global__ void wait(const float* x, float* y, long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
    *y = 2 * *x;
}
"""
SETUP = "x, y, grid, block = randn(1), empty(1), 1, 1\nexpect(y, x + x)\n"
EVEN = SETUP + "cycles = 1000 + p\n"
IS_REPEAT = "from pathlib import Path\nis_repeat = Path(f'seen{p}').exists()\nPath(f'seen{p}').touch()\n"


@pytest.fixture
def all_tied(run_cell, monkeypatch):
    """Search six states, which all count as tied, since three samples give no interval."""
    monkeypatch.setattr("nbbench._results.ranking.far_behind", lambda _: math.inf)
    few = "--stopping-criterion sample-count --target-samples 3 --min-samples 3"

    def run(python, source=WAIT, options=""):
        return run_cell(cell(f"b -a p=[1:6] --tune p {few} --report r.md {options}", source, python))

    return run


def test_clear_losers_are_checked_but_get_three_samples_and_are_not_tied(run_cell):
    bench = run_cell(cell("b -a p=[1:24] --tune p", WAIT, SETUP + "cycles = 10 if p % 2 else 3_000_000"))
    dropped = bench.df.query("stop_reason == 'outrun' and p % 2 == 0")
    assert len(dropped) >= 12 - 7
    assert (set(dropped.samples), set(dropped.check)) == ({3}, {"passed"})
    assert dropped.hot_time_s.isna().all()
    assert not bench.top(24).query("p in @dropped.p").tied.any()


def test_tied_rows_are_timed_again_and_keep_their_own_work(all_tied):
    bench = all_tied(EVEN + "throughput(items=p)")
    df = bench.df
    assert df.samples.tolist() == bench.samples.groupby("p").size().tolist() == [30] * 6
    assert (df.items_per_s * df.time_s).tolist() == pytest.approx(df.p.tolist())
    assert "in the same rounds as 5 rivals" in Path("r.md").read_text()
    assert len(bench.run()) == 6
    assert len(bench.history) == 12


def test_resume_keeps_the_final_and_its_winner(all_tied):
    first, again = all_tied(EVEN), all_tied(EVEN, options="--resume")
    assert again.top().time_s.tolist() == first.top().time_s.tolist()
    assert again.samples.empty
    assert "in the same rounds as 5 rivals" in Path("r.md").read_text()


def test_lucky_first_time_does_not_win(all_tied):
    python = SETUP + IS_REPEAT + "cycles = 1_000_000 if p > 1 else 9_000_000 if is_repeat else 0"
    assert all_tied(python).best().p.tolist() != [1]


def test_lucky_leader_with_no_rival_in_sight_does_not_win(run_cell):
    python = SETUP + IS_REPEAT + "cycles = 1_000_000 if p > 1 else 9_000_000 if is_repeat else 0"
    assert run_cell(cell("b -a p=[1:6] --tune p", WAIT, python)).best().p.tolist() != [1]


def test_each_rival_keeps_its_own_constants(all_tied):
    source = "__constant__ long long own;\n" + WAIT.replace("*y =", "if (own != cycles) __trap(); *y =")
    assert all_tied(EVEN + "constant('own', cycles)", source).df.samples.tolist() == [30] * 6


@pytest.mark.parametrize(
    "python",
    [EVEN.replace("randn(1)", "randn(1) + p"), EVEN + "variant('f', lambda: wait(x, y, cycles))"],
    ids=["other inputs", "a function"],
)
def test_row_that_cannot_run_in_the_leaders_state_stays_out_of_the_final(all_tied, python):
    assert (all_tied(python).df.samples == 3).sum() >= 3
    assert "in the same rounds" not in Path("r.md").read_text()


def test_rival_is_not_moved_onto_an_array_that_is_aligned_otherwise(all_tied):
    source = WAIT.replace("*y =", "if (((size_t)x & 15) != 4 * (cycles % 2)) __trap(); *y =")
    bench = all_tied(EVEN.replace("randn(1)", "xp.asarray(np.float32([0.3, 0.3]))[p % 2:][:1]"), source)
    assert (set(bench.df.status), "no-rivals" in kinds(bench)) == ({"ok"}, False)
    assert "in the same rounds as 2 rivals" in Path("r.md").read_text()


def test_leader_that_fails_its_second_check_does_not_win(all_tied):
    bench = all_tied(EVEN + IS_REPEAT + "if is_repeat: expect(y, x)")
    wrong = bench.df.query("status == 'wrong'").p.tolist()
    assert len(wrong) == 3
    assert bench.best().p.iloc[0] not in wrong


def test_rival_that_crashes_in_the_final_costs_no_row(all_tied):
    # Only a rival is launched so often from one module.
    source = "__device__ int launches;" + WAIT.replace(
        "*y =", "if (cycles == 3000002 && ++launches > 20) __trap(); *y ="
    )
    bench = all_tied(SETUP + "cycles = (p > 1) * 3_000_000 + p", source, "--no-batch")
    assert set(bench.df.status) == {"ok"}
    assert bench.df.samples.tolist() == [30, 3, 3, 3, 3, 3]
    assert "no-rivals" in kinds(bench)


def test_retimed_rival_has_the_warnings_of_its_new_samples():
    def result(time, *kinds):
        return VariantResult("ok", [Note(kind, "") for kind in kinds], figures={"time_s": time})

    retimed = _retimed(result(2.0, "less-accurate", "disturbed"), result(1.0, "no-record", "throttled"))
    assert [note.kind for note in retimed.notes] == ["less-accurate", "throttled"]


def test_journal_ends_with_the_times_of_the_final(all_tied):
    df = all_tied(EVEN).df
    latest = nbbench.history("b").drop_duplicates("p", keep="last").sort_values("p")
    assert latest.time_s.tolist() == df.time_s.tolist()


@pytest.mark.parametrize(("traffic", "is_warned"), [("8 * p", True), ("8", False)])
def test_rate_that_grows_with_a_tuned_axis_is_doubted(all_tied, traffic, is_warned):
    all_tied(EVEN + f"throughput(bytes={traffic})", options="--objective bytes_per_s")
    assert ("best rate may not be the best time" in Path("r.md").read_text()) == is_warned
