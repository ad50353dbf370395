import json
import math
from pathlib import Path

import numpy as np
import psutil
import pytest

from nbbench._results.journal.reading import history_frame, read_runs
from nbbench._results.journal.record import RunRecord
from nbbench._results.journal.states import StateRecord
from nbbench._results.journal.writing import Journal

VERSION_1 = Path(__file__).parents[1] / "released" / "data" / "journal_v1.jsonl"


def record(second=0, benchmark="b", axes=("n",)):
    started = f"2026-01-02T03:04:{second:02}.000006+00:00"
    return RunRecord(
        benchmark, "r3fa9c01b2d", started, list(axes), {"b.cu": "// µ"}, "x = 1", ["-O3"], [], []
    )


def write(folder, rows, **fields):
    journal = Journal(folder, record(**fields))
    for each in rows:
        journal.add_state(StateRecord({}, [each]))
    return journal


def only_file(folder):
    (path,) = folder.rglob("*.jsonl")
    return path


def test_a_run_is_read_back_whole(tmp_path, row):
    journal = write(tmp_path, [row(n=1), row(n=2, message="two\nlines \u2028")])
    journal.add_environment({"driver": "13.0"})
    assert list(read_runs(tmp_path, "b")) == [journal.record]


def test_version_1_stays_readable(tmp_path, row):
    write(tmp_path, [row()], benchmark="scale")
    only_file(tmp_path).write_bytes(VERSION_1.read_bytes())
    (run,) = read_runs(tmp_path, "scale")
    assert (list(run.files), run.python, run.flags) == (["scale.cu", "a.h"], "block = 128\n", ["-O3"])
    assert run.environments[0]["driver"] == "13.0"
    df = history_frame([run])
    assert (df.n.tolist(), df.status.tolist(), df.time_s[0]) == ([1024, 2048], ["ok", "skipped"], 1.5e-6)


def test_nothing_is_created_before_the_first_write_or_left_open_after(tmp_path, row):
    journal = Journal(tmp_path / ".nbbench", record())
    assert list(read_runs(tmp_path / ".nbbench", "b")) == list(tmp_path.iterdir()) == []
    journal.add_state(StateRecord({}, [row()]))
    assert not [file for file in psutil.Process().open_files() if file.path.endswith(".jsonl")]


def test_every_line_is_strict_json(tmp_path, row):
    write(tmp_path, [row(noise=math.nan, summary_x=np.float32("inf"), samples=np.int64(3))])
    header, line, _ = (
        json.loads(line, parse_constant=pytest.fail) for line in only_file(tmp_path).read_text().splitlines()
    )
    assert (header["format"], header["version"], line["row"]["samples"]) == ("nbbench-journal", 1, 3)
    assert math.isnan(next(read_runs(tmp_path, "b")).rows[0]["noise"])


def test_a_file_torn_at_any_byte_keeps_its_finished_rows(tmp_path):
    write(tmp_path, [{"status": "ok", "n": n} for n in range(3)])
    path = only_file(tmp_path)
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        finished = content[: length + 1].count(b"\n") // 2
        assert [row["n"] for run in read_runs(tmp_path, "b") for row in run.rows] == list(range(finished))


@pytest.mark.parametrize("damage", [b"\xff\x00\x00", b"[1]", b'{"row": {"status": "ok", "time_s": "x"}}'])
@pytest.mark.parametrize(("line", "kept"), [(0, [0, 1, 2]), (3, [0, 2])])
def test_a_damaged_line_loses_only_itself(tmp_path, row, damage, line, kept):
    write(tmp_path, [row(n=n) for n in range(3)])
    lines = only_file(tmp_path).read_bytes().splitlines()
    lines[line] = damage
    only_file(tmp_path).write_bytes(b"\n".join(lines))
    (run,) = read_runs(tmp_path, "b")
    assert ([row["n"] for row in run.rows], run.axes, run.started) == (kept, ["n"], record().started)


def test_a_newer_format_is_skipped_and_left_alone_and_old_runs_are_read_on_demand(tmp_path, row, recwarn):
    write(tmp_path, [row(n=1)])
    path = only_file(tmp_path)
    path.write_text('{"format": "nbbench-journal", "version": 2}\n')
    write(tmp_path, [row(n=2)], second=1)
    runs = read_runs(tmp_path, "b")
    assert next(runs).rows[0]["n"] == 2
    assert not recwarn
    with pytest.warns(UserWarning, match="version 2"):
        assert list(runs) == []
    assert path.read_text() == '{"format": "nbbench-journal", "version": 2}\n'


def test_two_notebooks_that_start_at_the_same_instant_lose_nothing(tmp_path, row):
    journals = [Journal(tmp_path, record()), Journal(tmp_path, record())]
    for n in range(6):
        journals[n % 2].add_state(StateRecord({}, [row(n=n)]))
    assert sorted([row["n"] for row in run.rows] for run in read_runs(tmp_path, "b")) == [
        [0, 2, 4],
        [1, 3, 5],
    ]


def test_a_folder_that_cannot_be_written_keeps_the_run_in_memory(tmp_path, row):
    (tmp_path / "taken").touch()
    journal = write(tmp_path / "taken", [row(n=1), row(n=2)])
    assert "Cannot write to" in journal.flush()
    assert not journal.flush()
    assert history_frame(read_runs(tmp_path / "taken", "b")).n.tolist() == [1, 2]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_disk_that_fills_up_neither_loses_nor_doubles_a_row(tmp_path, row):
    journal = write(tmp_path, [row(n=1)])
    path = only_file(tmp_path)
    path.unlink()
    path.symlink_to("/dev/full")
    journal.add_state(StateRecord({}, [row(n=2)]))
    assert "No space left" in journal.flush()
    assert history_frame(read_runs(tmp_path, "b")).n.tolist() == [1, 2]
    path.unlink()
    assert not journal.flush()
    assert [json.loads(line)["row"]["n"] for line in path.read_text().splitlines()[1::2]] == [1, 2]


def test_a_line_that_a_full_disk_cut_short_is_written_again(tmp_path, row):
    journal = write(tmp_path, [row(n=1)])
    with only_file(tmp_path).open("a") as file:
        file.write('{"row": {"benchm')
    journal.add_state(StateRecord({}, [row(n=2)]))
    assert history_frame(read_runs(tmp_path, "b")).n.tolist() == [1, 2]


def test_any_name_stays_inside_the_folder_and_apart_from_the_others(tmp_path, row):
    names = ["", "..", "../up", "a/b", "a_b", "A_B", "x" * 1000, "行列\0*"]
    for name in names:
        assert not write(tmp_path / "in", [row()], benchmark=name).flush()
    assert [run.benchmark for name in names for run in read_runs(tmp_path / "in", name)] == names
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_history_is_oldest_first_with_the_axes_of_all_runs(tmp_path, row):
    write(tmp_path, [row(n=2, block=64)], second=9, axes=["n", "block"])
    write(tmp_path, [row(n=1)], second=3)
    df = history_frame(read_runs(tmp_path, "b"))
    assert list(df.columns[:5]) == ["benchmark", "variant", "n", "block", "status"]
    assert (df.n.tolist(), df.block.isna().tolist()) == ([1, 2], [True, False])
    assert df.run_started.tolist() == [record(3).started, record(9).started]
