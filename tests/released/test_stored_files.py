"""Files as a release wrote them. They are never written again, and every later release must read them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from kernels import cell, elementwise

import nbbench
from nbbench._results.journal.reading import read_runs

DATA = Path(__file__).parent / "data"


@pytest.mark.parametrize("name", ["export_v1.csv", "export_v1.json"])
def test_version_1_export_stays_readable(name):
    df = nbbench.load(DATA / name)
    assert df[["variant", "n", "T", "status"]].to_numpy().tolist() == [
        ["=1+1", 1, "half", "skipped"],
        ["größe", 1, "half", "skipped"],
        ["=1+1", 64, "half", "ok"],
        ["größe", 64, "half", "wrong"],
    ]
    assert df.summary_label[2] == "007"
    assert df.items_per_s[2] == pytest.approx(64 / df.time_s[2])


def test_both_version_1_exports_hold_the_same():
    pd.testing.assert_frame_equal(nbbench.load(DATA / "export_v1.csv"), nbbench.load(DATA / "export_v1.json"))


def test_version_1_journal_is_found_and_read_whole():
    shutil.copytree(DATA / "journal_folder_v1", ".nbbench")
    bench = nbbench.Benchmark("Twice", "__global__ void other() {}")
    history = bench.history
    assert history[["variant", "n", "T", "status", "message", "check"]].to_numpy().tolist() == [
        ["twice", 1, "half", "skipped", "too small", "none"],
        ["twice", 64, "half", "ok", "", "passed"],
    ]
    assert history.summary_label[1] == "größe"
    assert history.time_low_s[1] < history.time_s[1] < history.time_high_s[1]
    assert "expect(y, x + x)" in bench.source(history.revision[1])


@pytest.mark.parametrize("name", ["export_v1.csv", "export_v1.json"])
def test_export_from_before_check_error_has_none(name):
    assert nbbench.load(DATA / name).check_error.isna().all()


@pytest.mark.parametrize("name", ["export_v1.csv", "export_v1.json", "export_v2.csv"])
def test_export_from_before_disturbed_has_no_such_row(name):
    assert set(nbbench.load(DATA / name).disturbed) == {False}


@pytest.mark.parametrize("name", ["export_v1.csv", "export_v1.json", "export_v3.csv"])
def test_export_from_before_paired_margin_has_none(name):
    assert nbbench.load(DATA / name).paired_margin_s.isna().all()


def test_journal_with_the_lines_for_resuming_is_read_whole():
    shutil.copytree(DATA / "journal_folder_v1_with_states", ".nbbench")
    history = nbbench.history("Resumable")
    assert history[["WIDTH", "check"]].to_numpy().tolist() == [[1, "none"], [2, "none"], [3, "differs"]]
    pd.testing.assert_frame_equal(nbbench.load(next(Path(".nbbench").rglob("*.jsonl"))), history)


@pytest.mark.parametrize("folder", ["with_resources", "with_final", "with_lists"])
def test_journal_of_a_search_has_all_its_rows(folder):
    shutil.copytree(DATA / f"journal_folder_v1_{folder}", ".nbbench")
    [path] = Path(".nbbench").glob("searched*/*.jsonl")
    written = [line["row"] for line in map(json.loads, path.read_text().splitlines()) if "row" in line]
    assert nbbench.history("Searched").time_s.tolist() == [row["time_s"] for row in written] != []


@pytest.mark.parametrize("folder", ["with_recipe", "with_lists", "with_named_keys"])
def test_journal_says_how_its_rows_were_launched(folder):
    [run] = read_runs(DATA / f"journal_folder_v1_{folder}", "Twice")
    state = run.states[0]
    [launch] = state.recipe(state.rows[0]).launches
    assert (launch.expression, launch.geometry.block) == ("twice", (256, 1, 1))
    assert [(each.name, each.addresses[0].array) for each in launch.arguments[:2]] == [("x", 0), ("y", 1)]


def test_edit_is_judged_against_a_journal_with_lists(run_cpu_cell):
    shutil.copytree(DATA / "journal_folder_v1_with_lists", ".nbbench")
    source = elementwise("twice", "y[i] = 2 * x[i]", "const float* x, float* y, int n")
    python = "x, y, block = randn(n), empty(n), 64\nexpect(y, x + x)"
    bench = run_cpu_cell(cell("Twice -a n=64", source, python))
    assert "block 256 → 64" in bench.compare_previous().changes[0]


def test_files_with_a_record_and_a_loop_time_hold_the_same():
    shutil.copytree(DATA / "journal_folder_v1_with_record", ".nbbench")
    history = nbbench.history("Recorded").drop(columns="run_started")
    assert (history.timed_by[0], history.loop_time_s[0] > 0, history.peak_bytes[0] > 0) == (
        "host",
        True,
        True,
    )
    for name in ("export_v4_with_timed_by.csv", "export_v1_with_timed_by.json"):
        pd.testing.assert_frame_equal(nbbench.load(DATA / name), history)
    [run] = read_runs(Path(".nbbench"), "Recorded")
    assert run.states[0].recipe(run.rows[0]).launched.shapes == (("twice", (2, 1, 1), (32, 1, 1), 2),)


def test_files_with_a_paired_margin_and_a_recipe_hold_the_same():
    shutil.copytree(DATA / "journal_folder_v1_with_recipe", ".nbbench")
    history = nbbench.history("Twice").drop(columns="run_started")
    assert 0 < history.paired_margin_s[0] < history.time_high_s[0] - history.time_s[0]
    for name in ("export_v4.csv", "export_v1_with_paired_margin.json"):
        pd.testing.assert_frame_equal(nbbench.load(DATA / name), history)


def test_files_with_a_disturbed_row_and_settings_hold_the_same():
    shutil.copytree(DATA / "journal_folder_v1_with_settings", ".nbbench")
    history = nbbench.Benchmark("Shared", "__global__ void other() {}").history.drop(columns="run_started")
    assert history[["cycles", "disturbed"]].to_numpy().tolist() == [[1000, False], [2000, True]]
    for name in ("export_v3.csv", "export_v1_with_disturbed.json"):
        pd.testing.assert_frame_equal(nbbench.load(DATA / name), history)


def test_files_with_check_error_and_a_corrected_row_hold_the_same():
    shutil.copytree(DATA / "journal_folder_v1_with_correction", ".nbbench")
    history = nbbench.Benchmark("Tiles", "__global__ void other() {}").history.drop(columns="run_started")
    assert list(history.query("WIDTH == 64").check) == ["differs", "passed"]
    assert history.check_error[1] == pytest.approx(2.399937e-08)
    for name in ("export_v2.csv", "export_v1_with_check_error.json"):
        pd.testing.assert_frame_equal(nbbench.load(DATA / name), history)


NAMED_AXES = [
    DATA / "export_v4_with_named_axes.csv",
    DATA / "export_v1_with_named_axes.json",
    *(DATA / "journal_folder_v1_with_named_axes").rglob("*.jsonl"),
]


@pytest.mark.parametrize("path", NAMED_AXES, ids=lambda path: path.suffix)
def test_axes_that_are_named_like_later_columns_get_an_underscore(path):
    df = nbbench.load(path)
    assert list(df.columns[2:8]) == [
        "n",
        "disturbed_",
        "energy_j_",
        "check_error_",
        "paired_margin_s_",
        "status",
    ]
    assert df.iloc[:, 2:7].to_numpy().tolist() == [
        [64, word, number, 7, "wide"] for word in ("no", "yes") for number in (1.5, 2)
    ]
    assert (df.disturbed.any(), df.check_error.notna().any()) == (False, False)
    pd.testing.assert_frame_equal(
        df.drop(columns="run_started", errors="ignore"), nbbench.load(NAMED_AXES[0])
    )
    assert nbbench.compare(df, df).speedup.tolist() == [1] * 4


def test_history_has_such_axes_even_if_the_first_line_is_lost():
    shutil.copytree(DATA / "journal_folder_v1_with_named_axes", ".nbbench")
    whole = nbbench.history("Named")
    [path] = Path(".nbbench").rglob("*.jsonl")
    path.write_text(path.read_text()[20:])
    pd.testing.assert_frame_equal(nbbench.history("Named"), whole)
    assert whole.disturbed_.tolist() == ["no", "no", "yes", "yes"]


@pytest.mark.parametrize(
    ("other_axis", "names"),
    [("disturbed_", ["disturbed_", "disturbed__"]), ("Check_Error", ["Check_Error", "disturbed_"])],
)
def test_renamed_axis_takes_no_other_axis_with_it(other_axis, names):
    Path("old.csv").write_text(f"benchmark,variant,{other_axis},disturbed,status,time_s\nb,k,1,2,ok,0.5\n")
    assert nbbench.load("old.csv")[names].to_numpy().tolist() == [[1, 2]]


def test_files_with_an_energy_hold_the_same():
    shutil.copytree(DATA / "journal_folder_v1_with_energy", ".nbbench")
    history = nbbench.history("Sustained").drop(columns="run_started")
    assert history.energy_j[0] == pytest.approx(history.power_w[0] * history.sustained_time_s[0])
    for name in ("export_v4_with_energy.csv", "export_v1_with_energy.json"):
        pd.testing.assert_frame_equal(nbbench.load(DATA / name), history)
