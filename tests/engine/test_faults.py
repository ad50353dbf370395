import os
import sys

import psutil
import pytest
from kernels import SCALE, SCALE_SETUP, by_variant, cell, elementwise, only_row

import nbbench


def statuses(bench, variant):
    return list(bench.df.query("variant == @variant").status)


@pytest.mark.parametrize(
    ("fault", "words"),
    [("((volatile float*)(size_t(n) * 8))[0] = 1", "illegal"), ("assert(n != 2)", "n != 2")],
)
def test_fault_in_one_state_costs_only_that_row(run_cell, fault, words):
    source = elementwise("risky", f"y[i] = a * x[i]; if (n == 2) {fault}") + SCALE
    bench = run_cell(cell("-a n=[1,2,3]", source, SCALE_SETUP))
    assert statuses(bench, "risky") == ["ok", "error", "ok"]
    assert statuses(bench, "scale") == ["ok", "ok", "ok"]
    assert words in bench.df.message[2]
    assert only_row(run_cell(cell("-a n=5", SCALE)))["status"] == "ok"


@pytest.mark.parametrize(
    ("python", "words"),
    [
        ("rand(2**44)", "Out of memory"),
        ("import os; os._exit(3)", "status 3"),
        ("raise SystemExit", "SystemExit"),
    ],
)
def test_set_up_that_dies_costs_only_its_state(run_cell, python, words):
    df = run_cell(cell("-a n=[1,2,3]", SCALE, f"if n == 2:\n    {python}")).df
    assert list(df.status) == ["ok", "error", "ok"]
    assert words in df.message[1]


@pytest.mark.parametrize("fault", ["((volatile float*)(size_t(n) * 8))[0] = 1", "y[n] = 1"])
def test_variant_that_faults_on_its_fifth_launch_is_the_only_error(run_cell, fault):
    late = elementwise("late", f"y[i] = a * x[i]; if (i == 0 && ++launches >= 5) {fault}")
    source = "__device__ int launches;\n" + SCALE + late + elementwise("twin", "y[i] = x[i] * a")
    bench = run_cell(cell("-a n=64", source, SCALE_SETUP))
    assert by_variant(bench) == {"scale": "ok", "late": "error", "twin": "ok"}


def test_endless_kernel_times_out_twice_and_is_then_skipped(run_cell):
    source = elementwise("endless", "while (((volatile float*)x)[0] >= 0) {}") + SCALE
    bench = run_cell(cell("-a n=[1:4] --hang-timeout 1", source, SCALE_SETUP))
    assert statuses(bench, "endless") == ["timeout", "timeout", "skipped", "skipped"]
    assert statuses(bench, "scale") == ["ok"] * 4
    assert "timed out" in bench.df.message[4]


def test_endless_launch_in_the_set_up_times_out(run_cell):
    source = elementwise("endless", "while (((volatile float*)x)[0] >= 0) {}")
    assert only_row(run_cell(cell("-a n=1 --hang-timeout 0.3", source, "endless()")))["status"] == "timeout"


def test_syntax_error_raises_with_the_cells_line_and_text(run_cell):
    source = "// a comment\n__global__ void f(float* y) {\n    y[0] = oops;\n}\n"
    with pytest.raises(nbbench.CompileError, match=r"line 5: error: .*oops.*\n    y\[0\] = oops;"):
        run_cell(
            cell("\n-a n=[1,2]", source, "baseline('fine', lambda: None, host=True)\noptions(timeout=0.01)")
        )


def test_static_assert_fails_only_its_states(run_cell):
    source = 'template <int K> __global__ void f() { static_assert(K != 2, "not two"); }\n'
    df = run_cell(cell("-a K=[1,2,3] -a n=1", source)).df
    assert list(df.status) == ["ok", "error", "ok"]
    assert "not two" in df.message[1]


def test_worker_that_cannot_start_gives_one_error(run_cpu_cell, monkeypatch):
    nbbench.shutdown()
    monkeypatch.setattr(sys, "executable", "/bin/false")
    with pytest.raises(nbbench.BackendError, match="worker process does not start"):
        run_cpu_cell(cell("-a n=[1:100]", SCALE))
    assert nbbench.last().df.empty


def test_worker_stays_warm_until_it_is_shut_down(run_cell):
    text = cell("-a n=1", SCALE, "import os\nsummary('pid', os.getpid())")
    first, second = (only_row(run_cell(text))["summary_pid"] for _ in range(2))
    assert first == second != os.getpid()
    nbbench.shutdown()
    assert not psutil.pid_exists(first)
    assert only_row(run_cell(text))["summary_pid"] != first


def test_worker_imports_no_pandas_or_notebook_libraries(run_cell):
    nbbench.shutdown()
    python = "import sys\nsummary('heavy', len({'pandas', 'matplotlib', 'IPython'} & set(sys.modules)))"
    assert only_row(run_cell(cell("-a n=1", SCALE, python)))["summary_heavy"] == 0


def test_unwritable_journal_gives_one_warning_and_all_rows(run_cell, tmp_path):
    (tmp_path / ".nbbench").write_text("a file, where the folder should be")
    with pytest.warns(UserWarning, match="journal") as caught:
        bench = run_cell(cell("-a n=[1:3]", SCALE))
    assert len(caught) == 1
    assert len(bench.run(n=[1, 2, 3, 4])) == len(bench.history) == 4


def test_unwritable_cache_costs_no_rows(run_cell, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NBBENCH_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert only_row(run_cell(cell("-a n=1", SCALE)))["status"] == "ok"


def test_worker_imports_nothing_from_the_notebooks_side(run_cell, shell):
    shell.run_cell("def helper(): pass\ndef enough(samples): return True")
    python = "import sys\nhelper()\nsummary('modules', ' '.join(sys.modules))"
    nbbench.shutdown()
    modules = only_row(run_cell(cell("-a n=1 --stopping-criterion $enough", SCALE, python)))[
        "summary_modules"
    ]
    folders = {name.split(".")[1] for name in modules.split() if name.startswith("nbbench.")}
    assert folders == {"_worker", "_backends", "_source", "_system", "_model"}
