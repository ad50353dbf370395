"""Reports for people, from benchmarks and from files."""

import re
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from kernels import SCALE, SCALE_SETUP, cell, elementwise
from report.frames import frame, wrong_if

import nbbench
from nbbench._cli.main import main
from nbbench._report.summary import sections
from nbbench._report.summary.document import to_markdown
from nbbench._results.formats.files import write_csv

AWKWARD = ["<script>alert(1)</script>", "a|b", "**bold** [x](y)", "1. first", "`code`", "$x$ ~~gone~~"]


def table(text):
    """Return the cells of all tables in some Markdown, without the rules."""
    lines = [line for line in text.splitlines() if line.startswith("|") and not line.startswith("|--")]
    return [[each.strip() for each in line.split("|")[1:-1]] for line in lines]


def results(df):
    return to_markdown([*sections.results(df, str), *sections.checks(df)])


def timed(times):
    """Return a `change` that gives each (variant, n) its time in µs."""

    def change(row):
        time = times[row["variant"], row["n"]] * 1e-6
        return {"time_s": time, "time_low_s": 0.999 * time, "time_high_s": 1.001 * time}

    return change


TIMES = {("naive", 1): 100, ("tiled", 1): 25, ("naive", 2): 2000, ("tiled", 2): 2000}


def test_table_has_states_by_variants_with_marks_and_a_geometric_mean():
    assert table(results(frame(change=timed(TIMES), n=[1, 2]))) == [
        ["n", "naive", "tiled"],
        ["1", "100 µs", "25.0 µs (4.00× ▲)"],
        ["2", "2.00 ms", "2.00 ms (1.00× =)"],
        ["Geometric mean", "", "2.00×"],
    ]


@pytest.mark.parametrize(
    ("trouble", "shown"),
    [({"status": "wrong"}, "wrong"), ({"check": "weak"}, "weak"), ({"disturbed": True}, "disturbed")],
)
def test_row_in_doubt_is_named_wins_nothing_and_stays_out_of_the_mean(trouble, shown):
    def change(row):
        return timed(TIMES)(row) | (trouble if (row["variant"], row["n"]) == ("tiled", 1) else {})

    _, first, _, mean = table(results(frame(change=change, n=[1, 2])))
    assert shown in first[2]
    assert "▲" not in first[2]
    assert mean[2] == "1.00× (1 of 2 states)"


def test_wrong_baseline_gives_no_speed_up():
    text = results(frame(change=wrong_if("naive"), n=[1, 2]))
    assert "×" not in text
    assert "2 passed, 2 ended as wrong" in text
    assert "y differs in" in text


def test_large_sweep_fits_into_a_comment_and_says_what_it_leaves_out():
    text = results(frame(n=range(1, 2001)))
    assert len(text) < 65_536
    assert "leaves out 1,750 states" in text


def test_report_on_an_edit_has_the_device_the_versions_the_changes_and_the_diff(run_cell):
    for factor in "2.0", "3.0":
        bench = run_cell(
            cell("b -a n=[64,256] --report r.md", SCALE, f"x, y, a = randn(n), zeros(n), {factor}")
        )
    text = Path("r.md").read_text()
    for fact in bench.df.device[0], nbbench.__version__, *set(bench.history.revision), "a 2.0 → 3.0":
        assert fact in text
    assert "Of 2 rows, 2 differed from other outputs." in text
    assert "-x, y, a = randn(n), zeros(n), 2.0\n+x, y, a = randn(n), zeros(n), 3.0" in text


def test_page_needs_no_other_file_and_shows_users_text_as_text(run_cpu_cell):
    python = SCALE_SETUP + f"for name in {AWKWARD!r}: variant(name, scale)"
    for comment in "", "// </pre><img src=x> ```\n":
        bench = run_cpu_cell(cell("b -a n=[64,256] --timeout 0.01", comment + SCALE, python))
    bench.report("r.html")
    page = BeautifulSoup(Path("r.html").read_text(), "html.parser")
    assert [each.text for each in page.find_all("th")] == ["n", *AWKWARD]
    assert [each["src"][:22] for each in page.find_all(src=True)] == ["data:image/png;base64,"]
    assert not page.find_all(["script", "link"])
    assert "+// </pre><img src=x> ```" in page.pre.text


def test_markdown_shows_users_text_as_text(run_cpu_cell):
    mistune = pytest.importorskip("mistune")
    python = SCALE_SETUP + f"for name in {AWKWARD!r}: variant(name, scale)"
    for comment in "", "/*\n```\n<b>\n*/\n":
        bench = run_cpu_cell(cell("b -a n=64 --timeout 0.01", comment + SCALE, python))
    bench.report("r.md")
    page = BeautifulSoup(mistune.html(Path("r.md").read_text()), "html.parser")
    assert [each.text for each in page.find_all("th")] == ["n", *AWKWARD]
    assert not page.find_all(["script", "b", "strong", "a", "ol", "del"])


def test_report_says_that_a_sweep_is_unfinished():
    bench = nbbench.Benchmark("b", SCALE, {"n": [1, 2, 3]}, backend="cpu")
    bench.report("r.md")
    assert "No rows yet." in Path("r.md").read_text()
    bench.run(n=[1])
    bench.report("r.md")
    assert "Unfinished: 2 of 3 declared states not measured." in Path("r.md").read_text()


def test_name_of_another_format_is_refused_before_the_run(run_cpu_cell):
    with pytest.raises(nbbench.InputError, match=re.escape("so it cannot be r.pdf")):
        run_cpu_cell(cell("b -a n=1 --report r.pdf", SCALE))
    assert not list(Path().iterdir())


def test_run_writes_one_report_on_all_benchmarks_failures_too():
    wrong = elementwise("scale", "y[i] = 0")
    Path("suite.py").write_text(
        "import nbbench\n"
        "def setup(s):\n    x, y = s.randn(8), s.empty(8)\n"
        "    s.bind(x=x, y=y, a=2.0)\n    s.expect(y, x + x)\n"
        f"first = nbbench.Benchmark('first', {SCALE!r}, {{'n': [8]}}, setup)\n"
        f"second = nbbench.Benchmark('second', {wrong!r}, {{'n': [8]}}, setup)\n"
    )
    assert main(["run", "suite.py", "--backend", "cpu", "--report", "r.md"]) == 1
    text = Path("r.md").read_text()
    assert re.findall("(?m)^## .*|^Of .*", text) == [
        "## first",
        "Of 1 row, 1 passed.",
        "## second",
        "Of 1 row, 1 ended as wrong.",
    ]


@pytest.mark.parametrize("name", ["r.md", "r.html"])
def test_compare_writes_a_report_also_when_it_finds_a_regression(name):
    write_csv(frame(change=timed(TIMES), n=[1, 2]), "before.csv")
    write_csv(frame(change=timed(TIMES | {("tiled", 1): 50}), n=[1]), "after.csv")
    assert main(["compare", "before.csv", "after.csv", "--report", name]) == 1
    text = Path(name).read_text()
    assert "50.0 µs (0.500× ▼)" in text
    assert "The new file lacks 2 rows." in text


def test_name_with_an_at_sign_notifies_nobody():
    assert "@octocat" not in results(frame(["a@b", "@octocat"], n=[1]))
