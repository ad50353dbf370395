"""Rows are ranked only against rows that solve the same problem."""

from pathlib import Path

import pytest
from kernels import SCALE, cell, elementwise, kinds

QUICK = "-a n=4096 --timeout 0.002"
SHIFT = elementwise("shift", "y[i] = x[(i + by) % n]", "const float* x, float* y, int by, int n")


@pytest.mark.parametrize(
    ("axis", "source", "python", "count"),
    [
        ("-a by=[1,9]", SHIFT, "x, y = randn(n), empty(n)\nexpect(y, xp.roll(x, -by))", 2),
        ("-D A=[2,3]", SCALE.replace("a *", "A *"), "x, y = randn(n), empty(n)\nexpect(y, A * x)", 2),
        ("-a order=[up,mixed]", SCALE, "x = randn(n)\nif order == 'up': x.sort()", 2),
        ("-a threads=[32,64]", SCALE, "x, y, a, block = randn(n), empty(n), 2, threads\nexpect(y, 2 * x)", 1),
        ("-a threads=[32,64]", SCALE, "x, y, block = randn(n), xp.full(n, threads, 'f'), threads", 1),
    ],
)
def test_axis_that_changes_the_problem_has_a_best_row_for_each_value(run_cell, axis, source, python, count):
    bench = run_cell(cell(f"{QUICK} {axis} -a _again=[1,2]", source, python))
    assert (len(bench.best()), len(bench.best(by="n"))) == (count, 1)


def test_search_in_which_some_rows_do_less_has_no_winner(run_cell):
    python = "x, m = randn(n), n // chunk * chunk\nexpect(2 * x[:m])\nvariant('v', lambda: 2 * x[:m])"
    with pytest.warns(UserWarning, match="There is no winner"):
        bench = run_cell(cell(f"{QUICK} -a chunk=[64,3000] --tune chunk --report r.md", "", python))
    with pytest.warns(UserWarning, match="There is no winner"):
        assert bench.best().empty
    assert "There is no winner" in Path("r.md").read_text()
    assert len(bench.best(by="chunk")) == 2


@pytest.mark.parametrize(
    "result",
    [
        "xp.pad(2 * x, (0, -n % tile))",
        "xp.pad(x, (0, -n % tile)).reshape(-1, tile).sum(1)",
        "xp.pad(2 * x, (0, 704)).reshape(-1, tile).T.copy()",
    ],
)
def test_search_over_padded_tiles_partial_sums_or_layouts_has_its_winner(run_cell, result):
    python = f"x = randn(n)\nexpect({result})\nvariant('v', lambda: {result})"
    assert len(run_cell(cell(f"{QUICK} -a tile=[64,96,100] --tune tile", "", python)).best()) == 1


def test_variants_with_other_references_are_not_ranked_against_each_other(run_cell):
    python = """x = randn(n)
expect(xp.sin(x), variant=["sin", "sin too"])
expect(2 * x, variant="twice")
variant("sin", lambda: xp.sin(x)); variant("sin too", lambda: -xp.sin(-x)); variant("twice", lambda: x + x)"""
    bench = run_cell(cell(QUICK, "", python))
    assert list(bench.compare().verdict == "unmatched") == [False, True]
    assert "other-problem" in kinds(bench)
    assert (len(bench.best()), list(bench.best().columns)) == (2, list(bench.df.columns))


def test_edit_that_checks_less_gets_no_verdict(run_cell):
    python = "x, y, a = randn(n), zeros(n), 2\ngrid = {0} // 256\nexpect(lambda: y[:{0}], 2 * x[:{0}])"
    run_cell(cell(f"b {QUICK}", SCALE, python.format(4096)))
    [row] = run_cell(cell(f"b {QUICK}", SCALE, python.format(512))).compare_previous().to_dict("records")
    assert (row["verdict"], "another problem" in row["message"]) == ("unclear", True)
