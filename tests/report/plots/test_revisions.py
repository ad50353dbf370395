"""The time across revisions."""

import pandas as pd
import pytest
from kernels import SCALE, SCALE_SETUP, cell
from report.frames import frame
from report.plots.test_plot import line, texts

import nbbench
from nbbench._benchmark.benchmark import controller_of
from nbbench._notebook.view import Rendering, Selection


def history(*revisions, **axes):
    """Each revision is its name and the time in µs at n = 1."""
    runs = [
        frame(["k"], lambda row, name=name, us=us: {"revision": name, "time_s": us * 1e-6 * row["n"]}, **axes)
        for name, us in revisions
    ]
    return pd.concat(runs, ignore_index=True)


def test_each_revision_is_a_step_at_the_largest_size_and_its_last_run_counts():
    figure = nbbench.plot(history(("a", 9), ("b", 5), ("b", 4), ("a", 8), n=[1, 1000]), kind="revisions")
    steps, times = line(figure.axes[0], "k").get_data()
    assert (list(steps), list(times)) == ([1, 2, 3], pytest.approx([9e-3, 4e-3, 8e-3]))
    assert any(
        "Only n = 1,000 is shown" in text or "Only n = 1000 is shown" in text for text in texts(figure)
    )


def test_revision_with_other_sizes_does_not_look_like_a_gain():
    rows = pd.concat([history(("a", 9), n=[1000]), history(("b", 9), ("c", 9), n=[1, 10])], ignore_index=True)
    steps, times = line(nbbench.plot(rows, kind="revisions").axes[0], "k").get_data()
    assert (list(steps), list(times)) == ([2, 3], pytest.approx([90e-6] * 2))


def test_benchmark_draws_its_journal(run_cpu_cell):
    for comment in "", "// Second.\n", "// Third.\n":
        bench = run_cpu_cell(cell("b -a n=[64,128]", comment + SCALE, SCALE_SETUP))
    times = line(bench.plot(kind="revisions").axes[0], "scale").get_ydata()
    assert list(times) == list(bench.history.query("n == 128").time_s)


def test_notes_name_what_is_left_out_and_what_is_unchecked():
    rows = pd.concat([history(("a", 9), n=[1000]), history(("b", 9), ("c", 1), n=[10])], ignore_index=True)
    rows.loc[2, ["status", "time_s"]] = "error", float("nan")
    notes = " ".join(texts(nbbench.plot(rows.assign(check="none"), kind="revisions"))).replace("\n", " ")
    assert "The latest revision has no time" in notes
    assert "Left out: 1 revision with other states" in notes
    assert "may come from doing less" in notes


def test_panel_counts_the_revisions_from_before_an_axis_was_added(run_cpu_cell):
    for number, axes in enumerate(["", "", "-a block=[32,64]"]):
        bench = run_cpu_cell(cell(f"bench -a n=64 {axes}", SCALE, f"{SCALE_SETUP}_ = {number}"))
    card = Rendering(controller_of(bench), Selection(kind="revisions"))._card()
    assert "Left out: 2 revisions with other states." in " ".join(texts(card))
