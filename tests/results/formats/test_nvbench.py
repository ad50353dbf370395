"""The nvbench_h100 files are NVBench's output (the JSON cut to one state). The others imitate its layouts."""

import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from nbbench import Device, InputError, compare, load
from nbbench._model.columns import axis_names
from nbbench._results.formats.files import write_csv, write_json
from nbbench._results.frame import to_frame

DATA = Path(__file__).parent / "data"
H100 = Device(backend="cuda", id=0, name="H100", arch="sm_90")


def export(df, path):
    spread = np.linspace(0.999, 1.001, 41)
    samples = [time * spread if time > 0 else np.empty(0) for time in df.event_time_s]
    write_json(df, path, samples=samples, devices=[H100], pow2_axes={"n"})
    return path


def run_tool(name, *arguments):
    tool = shutil.which(name, path=sysconfig.get_path("scripts")) or pytest.skip("needs cuda-bench")
    done = subprocess.run([tool, *arguments], capture_output=True, text=True, check=False)
    assert done.stderr == ""
    assert "WARNING" not in done.stdout
    return done.stdout


def test_repeated_csv_columns_give_the_cold_gpu_figures():
    spin = load(DATA / "nvbench_h100.csv").set_index("case").loc["spin100us"]
    assert (spin.samples, spin.noise) == (4836, 0.0009971876543626256)
    assert (spin.event_time_s, spin.hot_time_s) == (0.00010339437305273865, 0.00010215512115573867)


def test_csv_and_json_of_one_run_agree():
    from_json, from_csv = load(DATA / "nvbench_h100.json"), load(DATA / "nvbench_h100.csv")
    assert list(from_json.columns) == list(from_csv.columns)
    assert (from_json.device[0], from_json.samples[0]) == ("NVIDIA H100 80GB HBM3", 4836)
    assert compare(from_csv, from_json).verdict[0] == "same"


def test_csv_with_several_benchmarks_and_devices():
    df = load(DATA / "nvbench_several.csv")
    assert axis_names(df.columns) == ["T", "Elements", "Duration", "samples_"]
    assert df.status.tolist() == ["ok", "skipped", "ok", "ok", "skipped"]
    assert df.loc[2, ["T", "Elements", "device", "device_id"]].tolist() == ["float", 1024, "Card B", 1]
    assert df.loc[0, ["bytes_per_s", "bandwidth_util", "summary_Size"]].tolist() == [819200000, 0.25, 4096]
    assert df.loc[3, ["Duration", "samples_", "samples", "summary_Hits"]].tolist() == [0.001, 4, 100, 7]
    assert df.loc[2, ["noise", "time_high_s"]].isna().all()


def test_early_csv_percentages_become_ratios(tmp_path):
    (tmp_path / "old.csv").write_text(
        "Benchmark,Device,Device Name,Skipped,Samples,CPU Time (sec),Noise (%),GPU Time (sec),Noise (%),"
        "BWPeak (%),Batch GPU (sec),Batch\ncopy,0,Card A,No,500,2e-05,30,1e-05,2,75,8e-06,9000\n"
    )
    df = load(tmp_path / "old.csv")
    assert df.loc[0, ["samples", "noise", "bandwidth_util"]].tolist() == [500, 0.02, 0.75]
    assert axis_names(df.columns) == []


def test_unversioned_json():
    df = load(DATA / "nvbench_unversioned.json")
    assert df.loc[0, ["T", "Elements", "time_s", "noise", "samples"]].tolist() == [
        "double",
        1024,
        1e-5,
        0.01,
        500,
    ]
    assert df.loc[1, ["status", "message", "device"]].tolist() == ["skipped", "No doubles.", "Card B"]
    assert df.loc[2, ["variant", "time_s"]].tolist() == ["idle", 0.001]
    assert [name for name in df.columns if name.startswith("summary_")] == ["summary_Size"]


@pytest.mark.parametrize("name", ["nvbench_h100.json", "nvbench_several.csv", "nvbench_unversioned.json"])
def test_nvbench_rows_survive_our_own_formats(tmp_path, name):
    df = load(DATA / name)
    write_csv(df, tmp_path / "again.csv")
    assert_frame_equal(load(tmp_path / "again.csv"), df, check_exact=True)
    assert_frame_equal(load(export(df, tmp_path / "again.json")), df, check_exact=True)


def test_our_json_is_strict_and_holds_the_whole_dataframe(results, tmp_path):
    path = export(results, tmp_path / "results.json")
    json.loads(path.read_text(), parse_constant=pytest.fail)
    assert_frame_equal(load(path), results, check_exact=True)


def test_our_json_has_nvbenchs_names_and_raw_times(row, tmp_path):
    rows = [row("a", n=1024, T="float"), row("b", 1e-6, n=1024, T="float", status="wrong", message="y[0]")]
    path = export(to_frame(rows, ["n", "T"]), tmp_path / "results.json")
    document = json.loads(path.read_text())
    assert document["benchmarks"][0]["states"][0]["name"] == "Device=0 variant=a n=2^10 T=F32"
    del document["nbbench"]
    path.write_text(json.dumps(document))
    df = load(path)
    assert df.loc[0, ["variant", "n", "T", "time_s"]].tolist() == ["a", 1024, "float", pytest.approx(103e-6)]
    assert df.loc[1, ["status", "message"]].tolist() == ["skipped", "wrong: y[0]"]


@pytest.mark.parametrize("tool", ["nvbench-compare-legacy", "nvbench-compare-robust"])
def test_nvbenchs_tools_find_a_change_between_our_files(results, tmp_path, tool):
    before = results.assign(clock_hz=1.98e9)
    after = before.assign(event_time_s=before.event_time_s * [0.5, 1, 1, 1, 2])
    output = run_tool(
        tool, "--no-color", export(before, tmp_path / "a.json"), export(after, tmp_path / "b.json")
    )
    lines = {line.split("|")[1].strip(): line for line in output.splitlines() if line.startswith("|")}
    assert all(text in lines["naive"] for text in ("2^20", "FAST"))
    assert "SAME" in lines["=1+1"]
    assert "SLOW" in lines["1,5"]


@pytest.mark.parametrize("tool", ["nvbench-compare-legacy", "nvbench-compare-robust"])
def test_nvbenchs_tools_match_our_file_with_one_of_theirs(row, tmp_path, tool):
    df = to_frame([row("f", 50e-6, benchmark="f", case="spin100us", clock_hz=1.98e9)], ["case"])
    ours = export(df, tmp_path / "ours.json")
    assert "FAST" in run_tool(tool, "--no-color", "--ignore-devices", DATA / "nvbench_h100.json", ours)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"benchmarks": [\n{"na', "line 2, column 2 is not valid JSON"),
        ('{"cells": []}', "'benchmarks' is missing"),
        ('{"benchmarks": 3}', "not the JSON that"),
        ('{"nbbench": {"version": 2}}', "newer nbbench"),
        ('{"meta": {"version": {"json": {"major": 2}}}}', "newer nbbench"),
    ],
)
def test_other_json_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "results.json")
