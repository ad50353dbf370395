import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from kernels import SCALE, SCALE_SETUP, cell, elementwise

import nbbench
from nbbench._cli.main import main
from nbbench._results.formats.files import write_csv
from nbbench._results.frame import to_frame

SCRIPT = f"""
import nbbench
first = nbbench.Benchmark("first", {SCALE!r}, {{"n": [1, 2]}})
second = nbbench.Benchmark("second", {SCALE!r}, {{"n": [3], "block": [32]}})
"""


def command(*arguments):
    return [sys.executable, "-m", "nbbench", *arguments]


def test_run_measures_a_scripts_benchmarks_and_exports_them(backend, capsys):
    Path("suite.py").write_text(SCRIPT)
    assert main(["run", "suite.py", "--backend", backend, "--csv", "a.csv", "--json", "a.json"]) == 0
    assert "# second" in capsys.readouterr().out
    for name in ("a.csv", "a.json"):
        df = nbbench.load(name)
        assert list(zip(df.benchmark, df.n, strict=True)) == [("first", 1), ("first", 2), ("second", 3)]


def test_profiled_rows_are_listed_without_times(capsys):
    Path("suite.py").write_text(SCRIPT)
    assert main(["run", "suite.py", "-b", "second", "--profile", "--csv", "a.csv"]) == 0
    assert "scale" in capsys.readouterr().out
    assert nbbench.load("a.csv").time_s.isna().all()


def test_run_selects_overrides_and_lists(capsys):
    Path("suite.py").write_text(SCRIPT)
    assert main(["run", "suite.py", "-b", "1", "-a", "n[pow2]=[9:10]", "--list"]) == 0
    assert capsys.readouterr().out.split() == ["#", "second", "n", "block", "512", "32", "1024", "32"]
    assert not Path(".nbbench").exists()


def test_run_takes_a_notebook_and_skips_cells_that_use_results():
    Path("folder").mkdir()
    Path("folder/scale.cu").write_text(SCALE)
    cells = [
        "%load_ext nbbench\nsizes = [4, 8]",
        cell("good -a n=$sizes --source scale.cu", "", SCALE_SETUP),
        "fastest = good.best()",
        "print(fastest)",
        cell("bad -a n=4", elementwise("scale", "y[i] = 0"), SCALE_SETUP),
        "raise SystemExit('not needed')",
    ]
    write_notebook("folder/n.ipynb", cells)
    done = subprocess.run(command("run", "folder/n.ipynb", "--csv", "a.csv"), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert list(nbbench.load("a.csv").status) == ["ok", "ok", "wrong"]


def test_ctrl_c_still_writes_the_finished_rows():
    setup = "lambda state: state['n'] == 3 and (open('third', 'w'), __import__('time').sleep(600))"
    Path("suite.py").write_text(
        f"import nbbench\nb = nbbench.Benchmark('b', {SCALE!r}, {{'n': [1, 2, 3]}}, {setup})"
    )
    with subprocess.Popen(
        command("run", "suite.py", "--csv", "a.csv"),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not Path("third").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert len(process.stderr.readlines()) == 1
    assert process.returncode == 130
    assert list(nbbench.load("a.csv").n) == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run missing.py", "no file missing.py"),
        ("run suite.py -b frist", "Did you mean first"),
        ("run suite.py -a m=1", "has an axis m"),
        ("run broken.py", "broken.py, line 2: ZeroDivisionError"),
        ("run empty.py", "no %%nbbench cell"),
        ("run broken.ipynb", "not a Jupyter notebook"),
        ("compare missing.csv missing.csv", "missing.csv"),
        ("compare a.csv b.csv --threshold nan", "percentage"),
        ("frobnicate", "invalid choice"),
    ],
)
def test_bad_input_exits_with_a_message(arguments, words, capsys):
    for name, text in {
        "suite.py": SCRIPT,
        "broken.py": "\n1 / 0",
        "empty.py": "",
        "broken.ipynb": json.dumps([]),
    }.items():
        Path(name).write_text(text)
    assert main(arguments.split()) == 2
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(
    ("seconds", "status", "options", "code"),
    [
        (1.0, "ok", [], 0),
        (0.5, "ok", [], 0),
        (1.1, "ok", [], 1),
        (1.1, "ok", ["--threshold", "20"], 0),
        (0.5, "wrong", [], 1),
    ],
)
def test_compare_fails_on_a_regression_or_a_wrong_result(seconds, status, options, code):
    for name, time_s, row_status in (("old.csv", 1.0, "ok"), ("new.csv", seconds, status)):
        row = {"benchmark": "b", "variant": "v", "status": row_status, "backend": "cuda", "samples": 50}
        row |= {"time_s": time_s, "time_low_s": time_s - 0.001, "time_high_s": time_s + 0.001}
        write_csv(to_frame([row], []), name)
    assert main(["compare", "old.csv", "new.csv", *options]) == code


def test_doctor_reports_each_part_and_a_remedy_for_what_is_missing(capsys, monkeypatch, tmp_path):
    assert main(["doctor"]) == 0
    report = capsys.readouterr().out
    assert all(part in report for part in ("Driver", "GPUs", "CuPy", "NVRTC", "CUDA headers", "C++ compiler"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("CXX", raising=False)
    assert main(["doctor"]) == 1
    assert "Install g++" in capsys.readouterr().out


def write_notebook(path, cells):
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))), path)


def test_every_magic_of_a_notebook_is_found_and_sees_the_latest_variables():
    Path("k.cu").write_text(SCALE)
    cells = [
        "%load_ext nbbench\nsizes = [4]\n%nbbench one --source k.cu -a n=$sizes --csv kept.csv",
        "import asyncio\nawait asyncio.sleep(0)\nsizes = [8]\n[one.df for _ in sizes]",
        "# Two without names.\n%nbbench --source k.cu -a n=$sizes\n%nbbench --source k.cu -a n=9",
    ]
    write_notebook("n.ipynb", cells)
    subprocess.run(command("run", "n.ipynb", "--csv", "a.csv"), check=True)
    assert nbbench.load("a.csv")[["benchmark", "n"]].to_numpy().tolist() == [
        ["one", 4],
        ["scale", 8],
        ["scale_2", 9],
    ]
    assert not Path("kept.csv").exists()


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ({"v": "passed", "w": "weak"}, "is weak"),
        ({"v": "differs", "w": "none"}, "is differs"),
        ({"v": "passed"}, "lacks 1 row"),
        ({"v": "passed", "w": "none"}, "has no expect for 1 row"),
        ({"v": "passed", "w": ""}, "skips 1 row"),
    ],
)
def test_strict_compare_also_fails_on_a_doubtful_or_a_missing_row(new, words, capsys):
    for name, checks in (("old.csv", {"v": "passed", "w": "passed"}), ("new.csv", new)):
        rows = [
            {"benchmark": "b", "variant": v, "status": "ok" if c else "skipped", "check": c, "time_s": 1}
            for v, c in checks.items()
        ]
        write_csv(to_frame(rows, []), name)
    assert main(["compare", "old.csv", "new.csv"]) == 0
    assert main(["compare", "old.csv", "old.csv", "--strict"]) == 0
    assert main(["compare", "old.csv", "new.csv", "--strict"]) == 1
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(("y", "code"), [("state.empty(9)", 0), ("2 * x", 1)])
def test_strict_run_also_fails_on_a_weak_row(y, code):
    Path("suite.py").write_text(f"""
import nbbench
def setup(state):
    x = state.randn(9)
    y = {y}
    state.expect(y, 2 * x)
    state.variant("v", lambda: state.xp.multiply(x, 2, out=y))
bench = nbbench.Benchmark(setup=setup)
""")
    assert main(["run", "suite.py", "--trials", "2"]) == 0
    assert main(["run", "suite.py", "--strict"]) == code


@pytest.mark.parametrize("rewritten", ["k.cu", "factors.py"])
def test_notebook_that_rewrites_a_file_between_benchmarks_runs_as_in_jupyter(rewritten):
    Path("k.cu").write_text(SCALE)
    Path("factors.py").write_text("a = 2")
    wrong, right = {"k.cu": (elementwise("scale", "y[i] = 0"), SCALE), "factors.py": ("a = 3", "a = 2")}[
        rewritten
    ]
    python = SCALE_SETUP + "from factors import a"
    cells = [f"%%writefile {rewritten}\n{wrong}", cell("first --source k.cu -a n=9", "", python)]
    cells += [f"%%writefile {rewritten}\n{right}", cell("second --source k.cu -a n=9", "", python)]
    write_notebook("n.ipynb", cells)
    assert subprocess.run(command("run", "n.ipynb", "--csv", "a.csv"), capture_output=True).returncode == 1
    assert list(nbbench.load("a.csv").status) == ["wrong", "ok"]


@pytest.mark.parametrize(
    ("change", "words"),
    [({"disturbed": True}, "another process"), ({"clock_hz": 1e9}, "MHz"), ({"samples": 3}, "fewer than 5")],
)
def test_compare_says_why_it_gives_no_verdict_and_strict_fails(change, words, capsys):
    row = {
        "benchmark": "b",
        "variant": "v",
        "status": "ok",
        "backend": "cuda",
        "samples": 50,
        "clock_hz": 2e9,
    }
    write_csv(to_frame([row | {"time_s": 1, "time_high_s": 1.001}], []), "old.csv")
    write_csv(to_frame([row | {"time_s": 2, "time_high_s": 2.001} | change], []), "new.csv")
    assert main(["compare", "old.csv", "new.csv"]) == 0
    assert words in capsys.readouterr().err
    assert main(["compare", "old.csv", "new.csv", "--strict"]) == 1


def test_function_that_reads_results_does_not_leave_an_older_one_to_be_timed():
    cells = [cell("one -a n=1", SCALE), "def size(): return 1", "def size(): return len(one.df)"]
    write_notebook("n.ipynb", [*cells, cell("two -a n=1", SCALE, "summary('v', size())")])
    done = subprocess.run(command("run", "n.ipynb"), capture_output=True, text=True)
    assert done.returncode == 1
    assert "size is not set, since it comes from a benchmark's results" in done.stderr
