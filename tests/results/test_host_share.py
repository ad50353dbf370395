"""Verdicts and winners where the host sets the pace."""

import subprocess
import sys

import pytest

import nbbench
from nbbench._report.tables.table import text_table
from nbbench._results.comparison import against_baseline
from nbbench._results.formats.files import write_csv
from nbbench._results.frame import to_frame
from nbbench._results.ranking import best


@pytest.fixture
def timed(row):
    def make(variant, time, loop, **fields):
        return row(variant, time * 1e-6, loop_time_s=loop * 1e-6, **fields)

    return make


@pytest.mark.parametrize(
    ("time", "loop", "verdict", "winner"),
    [
        (5, 60, "mixed", "old"),
        (10, 60, "mixed", "old"),
        (5, 26, "faster", "new"),
        (5, float("nan"), "faster", "new"),
        (20, 60, "slower", "old"),
        (20, 20, "slower", "old"),
    ],
)
def test_row_that_is_quicker_only_on_the_gpu_is_mixed_and_does_not_win(timed, time, loop, verdict, winner):
    df = to_frame([timed("old", 10, 20), timed("new", time, loop)], [])
    assert (against_baseline(df).verdict[1], best(df, []).variant.item()) == (verdict, winner)


def test_long_host_time_without_a_loop_time_is_not_faster(timed):
    df = to_frame(
        [timed("old", 10, 20, host_time_s=2e-5), timed("new", 5, float("nan"), host_time_s=1e-3)], []
    )
    assert against_baseline(df).verdict[1] == "unclear"


def test_table_shows_the_loop_times_of_a_state_that_the_host_binds(timed):
    rows = [timed("old", 100, 103, n=1), timed("new", 50, 222, n=1), timed("old", 700, 707, n=2)]
    text = text_table(to_frame(rows, ["n"]))
    assert [each in text for each in ("103 µs", "222 µs", "2.00× ◆", "707 µs")] == [True, True, True, False]


@pytest.mark.parametrize(("loop", "threshold", "code"), [(60, 0, 1), (60, 250, 0), (30, 0, 0)])
def test_command_fails_on_mixed_by_the_loops_ratio(timed, loop, threshold, code):
    write_csv(to_frame([timed("k", 10, 20)], []), "old.csv")
    write_csv(to_frame([timed("k", 5, loop)], []), "new.csv")
    command = [sys.executable, "-m", "nbbench", "compare", "old.csv", "new.csv", f"--threshold={threshold}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == code
    assert ("2.00x as quick on the GPU, but bound by the host and 3.00x slower" in done.stderr) == (
        loop == 60
    )


@pytest.mark.parametrize(
    ("fields", "method"),
    [
        ({"hot_time_s": 9e-5, "host_time_s": 2e-5}, "gate"),
        ({"host_time_s": 2e-5}, "gate"),
        ({"message": "It synchronises or blocks the host, so it was timed ungated."}, "host"),
        ({"host_time_s": 9e-5, "event_time_s": 1e-4}, "host"),
        ({"host_time_s": 9e-5, "time_high_s": 1.6e-4}, "host"),
    ],
)
def test_older_file_says_how_it_was_timed_and_gives_no_false_faster(row, timed, fields, method):
    write_csv(to_frame([row(**fields)], []).drop(columns="timed_by"), "old.csv")
    old, new = nbbench.load("old.csv"), to_frame([timed("k", 20, 20, timed_by="record")], [])
    assert old.timed_by.item() == method
    if method == "host":
        with pytest.warns(UserWarning, match="only one side's time includes the host's share"):
            assert nbbench.compare(old, new).verdict.item() == "unclear"
