"""Fuzzing real cells: what it finds, what it leaves alone, and how it says so."""

import re
import signal
import threading
from pathlib import Path

import fuzzing
import pandas as pd
import pytest
from kernels import cell

import nbbench
from nbbench._cli.main import main

PROGRAMS = {name: (right, bugs) for name, right, bugs in fuzzing.programs()}
TWICE = """
__global__ void twice(const float* x, float* y, int n) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {{ {body} }}
}}
"""
RIGHT, DROPS_TAIL = (
    TWICE.format(body="y[i] = 2 * x[i];"),
    TWICE.format(body="if (i < n / 4 * 4) y[i] = 2 * x[i];"),
)
PYTHON = "x, y = randn(n), empty(n)\nexpect(y, 2 * x)\n"


def smallest(found):
    return found.failures.drop(columns=["check", "message"]).values.tolist()


def with_bug(name, number=0):
    return "%%nbbench " + list(PROGRAMS[name][1].values())[number]


def test_dropped_tail_is_shrunk_and_the_advice_works(run_cell):
    bench = run_cell(cell("-a n=[1024,4096]", DROPS_TAIL, PYTHON))
    before = bench.df
    found = bench.fuzz(150)
    assert smallest(found) == [["twice", 1, "usual"]]
    assert list(found.df.columns) == ["variant", "n", "inputs", "check", "message"]
    assert found.df.n.between(1, 4096).all()
    assert "It passed whenever n was a multiple of 4." in repr(found)
    pd.testing.assert_frame_equal(bench.df, before)

    [options], [where] = (re.findall(f"{start}: (.*)", repr(found)) for start in ("with", "add"))
    assert list(run_cell(cell(options, DROPS_TAIL, PYTHON)).df.check) == ["failed"]
    limited = run_cell(cell(f"-a n=4096 {where}", DROPS_TAIL, PYTHON)).fuzz(40)
    assert (smallest(limited), set(limited.df.n % 4)) == ([], {0})
    assert "No failure in 40 cases" in repr(limited)


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("rowmax", "negative"),
        ("tanh", "large"),
        ("layernorm", "tiny"),
        ("ranksort", "ties"),
        ("peers", "usual"),
    ],
)
def test_failure_on_other_values_can_be_repeated_in_the_cell(run_cell, name, inputs):
    text = with_bug(name)
    bench = run_cell(text)
    assert bench.df.check.isin(["passed", "matches"]).all()
    found = bench.fuzz(60)
    assert found.failures.inputs[0] == inputs
    options = re.search("with: (.*)", repr(found))[1]
    again = run_cell(f"%%nbbench {options}\n" + text.partition("\n")[2]).df
    assert again.check.isin(["failed", "differs"]).any()


@pytest.mark.parametrize("name", ["histogram", "argmax", "root", "waves", "attention", "gather", "pairs"])
def test_right_code_that_other_values_do_not_suit_is_left_alone(run_cell, name):
    found = run_cell("%%nbbench " + PROGRAMS[name][0]).fuzz(60)
    assert smallest(found) == []
    assert (found.df.check == "passed").sum() > 25


def test_shapes_need_not_be_square_and_the_limit_says_if_they_must(run_cell):
    found = run_cell(with_bug("transpose")).fuzz(300)
    assert sorted(found.failures.loc[0, ["rows", "cols"]]) == [1, 2]
    assert '--where "rows == cols"' in repr(found)


def test_read_past_the_end_is_found_though_the_result_is_right(run_cell):
    source = RIGHT.replace("if (i < n)", "float v = *(const volatile float*)(x + i); if (i < n)")
    found = run_cell(cell("-a n=1024", source, PYTHON)).fuzz(30)
    assert smallest(found) == [["twice", 1, "usual"]]
    assert "line 5: A read past the end of x" in found.failures.message[0]


@pytest.mark.gpu
def test_sanitizer_stands_in_where_the_trace_cannot_run(run_gpu_cell):
    found = run_gpu_cell(with_bug("in_triton")).fuzz(10)
    assert list(found.failures.variant) == ["scale"], found
    assert "Compute Sanitizer" in repr(found)


@pytest.mark.parametrize(
    "body", ["*(volatile float*)(size_t)(n % 2 * 8) = 0", "while (*(const volatile float*)x < 99) {}"]
)
def test_crash_or_hang_is_a_failure_that_spares_the_other_variants(run_cell, body):
    source = RIGHT + TWICE.replace("twice", "wild").format(body=f"if (n == 33) {body}; y[i] = 2 * x[i];")
    found = run_cell(cell("-a n=64 --hang-timeout 0.5", source, PYTHON)).fuzz(50)
    # Beside a GPU's crash, the trace may name the access.
    assert set(map(tuple, smallest(found))) == {("wild", 33, "usual")}
    assert "failed" not in set(found.df.query("variant == 'twice'").check)


@pytest.mark.parametrize(
    ("source", "python"),
    [
        (DROPS_TAIL, "assert n % 4 == 0\n" + PYTHON),
        (
            DROPS_TAIL,
            PYTHON + "def checked():\n    assert n % 4 == 0\n    twice()\nvariant('checked', checked)",
        ),
        (
            DROPS_TAIL,
            PYTHON + "baseline('alike', lambda: xp.multiply(x[: n // 4 * 4], 2, out=y[: n // 4 * 4]))",
        ),
        (
            TWICE.format(body="y[i] = 2 * fabsf(x[i]);"),
            PYTHON.replace("randn", "rand") + "assert (x >= 0).all()",
        ),
        (
            TWICE.format(body="y[i] = fminf(expf(x[i]), 1e30f);"),
            PYTHON.replace("2 * x", "xp.exp(x) * xp.exp(x) / xp.exp(x)"),
        ),
    ],
)
def test_case_that_the_cell_itself_cannot_handle_says_nothing(run_cell, source, python):
    found = run_cell(cell("-a n=1024", source, python)).fuzz(30)
    assert smallest(found) == []
    assert "said nothing" in repr(found)


def test_search_has_its_winner_tried(run_cell):
    bench = run_cell(cell("-a n=1024 -a block=[32,64,128] --tune block", DROPS_TAIL, PYTHON))
    assert set(bench.fuzz(20).df.block) == set(bench.best().block)


def test_only_axes_that_change_the_arrays_are_varied(run_cell):
    python = "n = batch * 64\n" + PYTHON.replace("2 * x", "(2 + 0 * mode) * x")
    df = run_cell(cell("-a batch=40 -a mode=[3,5] -a block=64", RIGHT, python)).fuzz(30).df
    assert (df.batch.nunique() > 10, set(df.block)) == (True, {64})
    assert set(df["mode"][3:]) == {3, 5}


def test_cell_without_a_size_or_an_expect_is_told_so(run_cell):
    text = repr(run_cell(cell("", RIGHT, "n = 100")).fuzz())
    assert "no result was checked" in text
    assert "-a n=4096" in text


def test_same_budget_gives_the_same_cases_also_before_any_run(backend):
    bench = nbbench.Benchmark("twice", RIGHT, {"n": 999}, backend=backend)
    first, second = (bench.fuzz(25).df.sort_values(["n", "inputs"], ignore_index=True) for _ in range(2))
    pd.testing.assert_frame_equal(first[["n", "inputs"]], second[["n", "inputs"]])
    assert bench.df.empty


def test_integers_stay_within_their_range_and_floats_in_their_type(run_cell):
    python = """
    a, b = randint(-3, 9, 5, 40, dtype="int8"), randint(0, 2**64, 50, dtype="uint64")
    c = randn(50, dtype="float8_e4m3fn")
    assert -3 <= a.min() < a.max() < 9 and b.max() > b.min() and bool(xp.isfinite(asarray(c, "float")).all())
    randn(dtype="complex64"), randn(0, 3), randint(0, 1, 4, dtype="bool"), randint(0, 5, 9, dtype="float")
    variant("nothing", lambda: None)
    """
    for inputs in ("negative", "large", "tiny", "spikes", "ties"):
        bench = run_cell(
            f"%%nbbench --inputs {inputs} --timeout 0.01\n--- python\n{python}".replace("\n    ", "\n")
        )
        assert list(bench.df.status) == ["ok"]


def test_bad_budget_and_bad_source_are_errors(backend):
    with pytest.raises(nbbench.InputError, match="number of cases"):
        nbbench.Benchmark("twice", RIGHT, {"n": 9}, backend=backend).fuzz("soon")
    with pytest.raises(nbbench.CompileError):
        nbbench.Benchmark("twice", RIGHT.replace("2 *", "two *"), {"n": 9}, backend=backend).fuzz()


def test_interrupt_says_what_was_tried(run_cpu_cell):
    bench = run_cpu_cell(cell("-a n=100000", RIGHT, PYTHON + "if n == 33: open('reached', 'w')"))

    def interrupt():
        while not Path("reached").exists():
            threading.Event().wait(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(nbbench.Interrupted, match=r"No failure in \d+ cases .* until it was stopped"):
        bench.fuzz("1h")


def test_command_fails_on_a_finding_and_reports_it(capsys):
    Path("bench.py").write_text(
        f"import nbbench\ndef setup(s):\n    x, y = s.randn(s['n']), s.empty(s['n'])\n"
        f"    s.variant('<b>', lambda: s.kernels.twice(x, y))\n    s.expect(y, 2 * x)\n"
        f"b = nbbench.Benchmark('twice', {DROPS_TAIL!r}, {{'n': 64}}, setup, backend='cpu')"
    )
    assert main(["run", "bench.py"]) == 0
    assert main(["run", "bench.py", "--fuzz", "--report", "report.html"]) == 1
    assert "<b> is wrong at n = 1" in capsys.readouterr().out
    assert "&lt;b&gt; is wrong at n = 1" in Path("report.html").read_text()


def test_reference_of_zeros_allows_for_rounding_but_not_for_nan(run_cell):
    python = """x = randn(n)
positive = xp.maximum(x, 0)
variant("divides by zero", lambda: positive.sum() / (x > 0).sum().astype("f"))
variant("rounds", lambda: positive.sum() / xp.maximum((x > 0).sum(), 1).astype("f") + 1e-12 * x[0])
expect(positive.sum() / max(int((x > 0).sum()), 1))"""
    found = run_cell(cell("-a n=256", "", python)).fuzz(40)
    assert set(found.failures.variant) == {"divides by zero"}


def test_float_result_counts_on_ties_beside_an_integer_one(run_cell):
    python = """x = randn(n)
variant("keeps zeros", lambda: (xp.where(x >= 0, x + 1, 0), (x >= 0).sum()))
expect((xp.where(x > 0, x + 1, 0), (x > 0).sum()))"""
    assert list(run_cell(cell("-a n=256", "", python)).fuzz(30).failures.inputs) == ["ties"]


def test_answer_says_why_values_outside_the_range_of_rand_did_not_count(run_cell):
    python = "x = rand(n)\nvariant('no abs', lambda: (x * 99).astype('i'))\nexpect((abs(x) * 99).astype('i'))"
    found = run_cell(cell("-a n=256", "", python)).fuzz(20)
    assert (smallest(found), "use randn" in repr(found)) == ([], True)


def test_bug_that_follows_the_values_gets_no_limit_on_sizes(run_cell):
    python = """x = randn(rows, cols)
variant("starts at zero", lambda: xp.maximum(x.max(axis=1), 0))
expect(x.max(axis=1))"""
    found = repr(run_cell(cell("-a rows=64 -a cols=256", "", python)).fuzz(150))
    assert ("negative values" in found, "rows <= cols" in found) == (True, False)
