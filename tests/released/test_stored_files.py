"""Files as a release wrote them. They are never written again, and every later release must read them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import nbbench
from nbbench._benchmark.revision.resume import _result
from nbbench._model.recipe import recipe_from_json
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


def test_journal_of_a_search_gives_its_states_back_with_their_resources():
    shutil.copytree(DATA / "journal_folder_v1_with_resources", ".nbbench")
    assert list(nbbench.history("Searched").WIDTH) == [1, 2]
    [run] = read_runs(Path(".nbbench"), "Searched")
    assert (run.conditions["--tune"], run.conditions["--objective"]) == (["WIDTH"], "registers")
    first, second = (_result(run.states[i], {"n": 4, "WIDTH": i + 1}).variants["copy"] for i in (0, 1))
    [launch] = first.resources
    assert (launch.block, launch.registers, launch.arithmetic) == ((256, 1, 1), 14, "float32")
    assert first.digest.input_arrays == second.digest.input_arrays != first.digest.inputs


@pytest.mark.parametrize(
    ("folder", "has_final", "used_names"),
    [("with_resources", False, {"n", "WIDTH"}), ("with_final", True, {"n"})],
)
def test_journal_of_a_search_gives_back_its_final_and_the_axes_it_used(folder, has_final, used_names):
    [run] = read_runs(DATA / f"journal_folder_v1_{folder}", "Searched")
    result = _result(run.states[-1], {"n": 4, "WIDTH": run.states[-1].rows[0]["WIDTH"]})
    assert (bool(result.variants["copy"].final), result.used_names) == (has_final, used_names)


def test_files_with_a_paired_margin_and_a_recipe_hold_the_same():
    shutil.copytree(DATA / "journal_folder_v1_with_recipe", ".nbbench")
    history = nbbench.history("Twice").drop(columns="run_started")
    assert 0 < history.paired_margin_s[0] < history.time_high_s[0] - history.time_s[0]
    [path] = Path(".nbbench").rglob("*.jsonl")
    state = json.loads(path.read_text().splitlines()[-1])["state"]
    assert recipe_from_json(state["variants"]["twice"]["recipe"]).launches[0].expression == "twice"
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
