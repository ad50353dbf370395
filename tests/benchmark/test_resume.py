"""``--resume`` and ``nbbench.history``: after a restart, nothing has to be measured again."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from kernels import SCALE, SCALE_SETUP, cell, elementwise, kinds, notes, row_kinds

import nbbench
from nbbench._benchmark.benchmark import controller_of

LOGGED = SCALE_SETUP + "with open('began', 'a') as file: print(n, file=file)\nsummary('label', '007')\n"
TWO = SCALE + SCALE.replace("scale", "other")


def measured():
    """List the states that have been set up since the last call."""
    path = Path("began")
    found = [int(each) for each in path.read_text().split()] if path.exists() else []
    path.unlink(missing_ok=True)
    return found


def journal_file():
    return max(Path(".nbbench").rglob("*.jsonl"))


def test_resume_takes_the_earlier_rows_and_measures_only_the_rest(run_cell):
    before = run_cell(cell("b -a n=[64,128]", TWO, LOGGED)).df
    measured()
    bench = run_cell(cell("b -a n=[64,128,256] --resume", TWO, LOGGED))
    assert measured() == [256]
    pd.testing.assert_frame_equal(bench.df[:4], before)
    assert "--resume took 2 states" in notes(bench)
    assert len(bench.compare()) == len(bench.best()) == 3
    bench.to_json("b.json")
    pd.testing.assert_frame_equal(nbbench.load("b.json"), bench.df)
    pd.testing.assert_frame_equal(nbbench.load(journal_file()).drop(columns="run_started"), bench.df)


def test_state_comes_back_with_all_that_it_had_beside_its_rows(run_cell):
    def kept(bench):
        [entry] = controller_of(bench).measurements.entries()
        digest, lost = entry.result.digest, {"digest": None, "figures": {}, "samples": (), "timeline": None}
        outputs = {name: (each.parts, each.sketch.tolist()) for name, each in digest.outputs.items()}
        result = replace(entry.result, **lost)
        return repr(
            [result, replace(digest, outputs=outputs), replace(entry.outcome, variants={}, files_read={})]
        )

    python = "x, y = rand(4096), zeros(4096)"
    first, again = (run_cell(cell(f"b -a n=4 -a block=1 {flag}", SCALE, python)) for flag in ("", "--resume"))
    assert (row_kinds(again), "resumed" in kinds(again)) == ([["small-grid"]], True)
    assert kept(again) == kept(first)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"nbbench": "', '"nbbench": "earlier ', "another version of nbbench"),
        ('"precision"', '"other"', "damaged (precision is missing)"),
        ('"block": [256', '"block": ["256"', "damaged ('256' is out of place)"),
    ],
)
def test_state_of_another_version_or_with_a_damaged_line_is_measured_again(run_cpu_cell, old, new, reason):
    run_cpu_cell(cell("b -a n=64", SCALE, LOGGED))
    journal_file().write_text(journal_file().read_text().replace(old, new))
    bench = run_cpu_cell(cell("b -a n=64 --resume", SCALE, LOGGED))
    assert measured() == [64, 64]
    assert reason in notes(bench)


@pytest.mark.parametrize(
    ("options", "source", "reason"),
    [
        ("", TWO.replace("a * x[i]", "x[i] * a"), "no rows of this revision"),
        ("--flush none", TWO, "another --flush"),
        ("--trials 2", TWO, "another --trials"),
        ("-k other", TWO, "another -k"),
        ("-a block=64", TWO, "no usable rows of these states"),
    ],
)
def test_rows_of_other_code_or_other_options_are_never_taken(run_cpu_cell, options, source, reason):
    run_cpu_cell(cell("b -a n=64", TWO, LOGGED))
    measured()
    bench = run_cpu_cell(cell(f"b -a n=64 --resume {options}", source, LOGGED))
    assert set(measured()) == {64}
    assert "not-resumed" in kinds(bench)
    assert reason in notes(bench)


@pytest.mark.parametrize(
    ("file", "factor"),
    [
        ("factor.txt", "float(open(f'factor.{\"txt\"}').read().partition('=')[2])"),
        ("late/factor.py", "__import__('sys').path.append('late') or __import__('factor').F"),
    ],
)
def test_rows_are_not_taken_once_a_file_that_the_set_up_read_has_changed(run_cpu_cell, file, factor):
    text = cell("b -a n=64 --resume", SCALE, f"x, y, a = rand(n), empty(n), 2.0\nexpect(y, ({factor}) * x)")
    Path("late").mkdir()
    for content, status, note in (
        ("2", "ok", "nothing"),
        ("2", "ok", "1 state"),
        ("3", "wrong", f"{file} has changed"),
    ):
        Path(file).write_text(f"F = {content}")
        bench = run_cpu_cell(text)
        assert (bench.df.status[0], note in notes(bench)) == (status, True)


@pytest.mark.parametrize(
    "listing", ["glob.glob('*.txt')", "Path().glob('*.txt')", "[f for f in os.listdir() if '.txt' in f]"]
)
def test_rows_are_not_taken_once_a_folder_that_the_set_up_lists_has_another_such_file(run_cpu_cell, listing):
    python = f"import glob, os\nfrom pathlib import Path\na = float(open(max({listing})).read())"
    for new_file, note in ("1.txt", "nothing"), ("other.csv", "1 state"), ("2.txt", "*.txt has changed"):
        Path(new_file).write_text("2")
        assert note in notes(run_cpu_cell(cell("b -a n=64 --resume", SCALE, python)))


def test_new_file_beside_one_that_is_read_by_name_changes_nothing(run_cpu_cell):
    python = "import importlib.util\nimportlib.util.find_spec('absent')\na = float(open('1.txt').read())"
    for new_file, note in ("1.txt", "nothing"), ("2.txt", "1 state"):
        Path(new_file).write_text("2")
        assert note in notes(run_cpu_cell(cell("b -a n=64 --resume", SCALE, python)))


@pytest.mark.parametrize("is_imported_in_notebook", [False, True])
def test_file_that_a_module_read_for_an_earlier_cell_is_read_again_once_it_changes(
    run_cpu_cell, shell, monkeypatch, is_imported_in_notebook
):
    name = f"workload_{is_imported_in_notebook}"
    Path(f"{name}.py").write_text("with open('rows.txt') as file:\n    ROWS = int(file.read())\n")
    Path("rows.txt").write_text("1")
    monkeypatch.syspath_prepend(Path.cwd())
    python = f"summary('rows', {name}.ROWS)"
    if is_imported_in_notebook:
        shell.run_cell(f"import {name}")
    else:
        python = f"import {name}\n{python}"
    for benchmark in "first", "second":
        run_cpu_cell(cell(f"{benchmark} -a n=64", SCALE, python))
    Path("rows.txt").write_text("4")
    bench = run_cpu_cell(cell("second -a n=64 --resume", SCALE, python))
    assert (bench.df.summary_rows[0], "rows.txt has changed" in notes(bench)) == (4, True)


def test_copy_of_a_folder_looks_at_its_own_files(run_cpu_cell, monkeypatch):
    text = cell("b -a n=64 --resume", SCALE, "a = float(open('factor.txt').read())")
    Path("first").mkdir()
    monkeypatch.chdir("first")
    Path("factor.txt").write_text("2")
    run_cpu_cell(text)
    monkeypatch.chdir(shutil.copytree(".", "../second"))
    Path("factor.txt").write_text("3")
    assert "factor.txt has changed" in notes(run_cpu_cell(text))


def test_set_of_texts_gives_one_revision_in_every_process():
    script = (
        "import nbbench\nwords = {'aa', 'bb', 'cc', ('dd', 1)}\n"
        "bench = nbbench.Benchmark('b', setup=lambda state: len(words))\n"
        "print(bench._controller.measurements.revision.id)"
    )
    environments = (os.environ | {"PYTHONHASHSEED": seed} for seed in "12")
    assert (
        len({subprocess.check_output([sys.executable, "-c", script], env=each) for each in environments}) == 1
    )


def test_journal_file_loads_with_other_line_ends_and_warns_of_a_damaged_line(run_cpu_cell):
    df = run_cpu_cell(cell("b -a n=[64,128]", SCALE)).df
    text = journal_file().read_text()
    Path("copy.jsonl").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r").encode())
    pd.testing.assert_frame_equal(nbbench.load("copy.jsonl").drop(columns="run_started"), df)
    Path("copy.jsonl").write_text(text.replace('"n": 64,', '"n": 64,,'))
    with pytest.warns(UserWarning, match="left out 1 damaged line, the first at line 3"):
        assert list(nbbench.load("copy.jsonl").n) == [128]


def test_rows_of_another_device_are_never_taken(run_cpu_cell):
    name = run_cpu_cell(cell("b -a n=64", SCALE, LOGGED)).df.device[0]
    journal_file().write_text(journal_file().read_text().replace(name, "Another CPU"))
    assert list(run_cpu_cell(cell("b -a n=64 --resume", SCALE, LOGGED)).df.device) == [name]


def test_macro_that_is_equal_only_in_python_is_another_state(run_cpu_cell):
    source = elementwise("halve", "y[i] = x[i] * (1 / DIVISOR)", "const float* x, float* y, int n")
    python = "x, y = rand(n), empty(n)\nexpect(y, x / 2)"
    assert run_cpu_cell(cell("b -a n=64 -D DIVISOR=2.0", source, python)).df.status[0] == "ok"
    assert run_cpu_cell(cell("b -a n=64 -D DIVISOR=2 --resume", source, python)).df.status[0] == "wrong"


@pytest.mark.parametrize("lost_line", [-1, -2, -3])
def test_state_that_lacks_a_line_is_measured_again_whole(run_cpu_cell, lost_line):
    run_cpu_cell(cell("b -a n=[64,128]", TWO, LOGGED))
    lines = journal_file().read_text().splitlines()
    lines[lost_line] = lines[lost_line][:40]
    journal_file().write_text("\n".join(lines))
    measured()
    assert len(run_cpu_cell(cell("b -a n=[64,128] --resume", TWO, LOGGED)).df) == 4
    assert measured() == [128]


def test_state_whose_latest_run_failed_is_measured_again(run_cpu_cell):
    python = LOGGED + "import os\nassert n == 64 or not os.path.exists('broken')"
    run_cpu_cell(cell("b -a n=[64,128]", SCALE, python))
    Path("broken").touch()
    assert list(run_cpu_cell(cell("b -a n=[64,128]", SCALE, python)).df.status) == ["ok", "error"]
    measured()
    run_cpu_cell(cell("b -a n=[64,128] --resume", SCALE, python))
    assert measured() == [128]


def test_resumed_states_still_expose_a_value_that_computes_something_else(run_cell):
    source = elementwise("copy", "y[i] = x[i] + (WIDTH == 3)", "const float* x, float* y, int n")
    run_cell(cell("b -a n=256 -D WIDTH=[1,2]", source))
    nbbench.shutdown()
    bench = run_cell(cell("b -a n=256 -D WIDTH=[1,2,3] --resume", source))
    assert "took 2 states" in notes(bench)
    assert list(bench.df.check) == ["none", "none", "differs"]


def test_history_needs_no_cell_and_names_what_the_journal_has(run_cpu_cell):
    for _ in range(2):
        bench = run_cpu_cell(cell("saxpy -a n=[64,128]", SCALE))
    pd.testing.assert_frame_equal(nbbench.history("saxpy"), bench.history)
    assert list(nbbench.history("saxpy").n) == [64, 128, 64, 128]
    with pytest.raises(nbbench.InputError, match=r"no run of sapxy \(it has: saxpy\). Did you mean saxpy"):
        nbbench.history("sapxy")
    with pytest.raises(nbbench.InputError, match="name as text"):
        nbbench.history(bench)
