"""``best(across=)`` and ``dispatch``. A summary serves as the objective, so that the winners are certain."""

import json
import runpy
import subprocess
from pathlib import Path

import pytest
from kernels import SCALE, SCALE_SETUP, cell, elementwise

import nbbench

QUICK = "--no-batch --timeout 0.002"
# The best p is 2, 8 and 16 for the three sizes.
SPACE = "-a n=[16,64,128] -a p=[0:19] --tune p --objective summary_cost"
BOWL = SCALE_SETUP + "summary('cost', 10 + abs(p - n // 8))\n"
WITH_P = "template <int p>" + elementwise("scale", "y[i] = WRONG ? 0 : a * x[i]")
TYPED = """template <typename T, int P> __global__ void scale(const T* x, T* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}
"""
TYPED_SPACE = "-a n=[16,1024] -a T=[float,double] -a P=[1:4] --tune P --objective summary_cost"
TYPED_SETUP = """x, y = randn(n, dtype=T), empty(n, dtype=T)
expect(y, x + x)
summary("cost", 1 + abs(P - 1 - (n > 16) - 2 * (x.itemsize == 8)))"""
# Each with the P that wins at the nearest size.
ASKED = [(1, "float", 1), (100, "float", 1), (200, "float", 2), (16, "double", 3), (10**9, "double", 4)]


@pytest.fixture
def tune(run_cpu_cell):
    def run(options=SPACE, python=BOWL, source=SCALE):
        return run_cpu_cell(cell(f"b {QUICK} {options}", source, python))

    return run


def test_one_configuration_has_the_least_worst_ratio(tune):
    rows = tune().best(across="n")
    assert rows[["n", "p"]].to_numpy().tolist() == [[16, 9], [64, 9], [128, 9]]
    assert rows.ratio_to_best.tolist() == pytest.approx([1.7, 1.1, 1.7])


def test_what_a_search_left_out_is_measured_and_no_more_than_once(run_cell):
    space = SPACE.replace("0:19", "0:99") + " --budget 12"
    bench = run_cell(cell(f"b {QUICK} {space}", SCALE, BOWL))
    rows, measured = bench.best(across="n"), len(bench.df)
    assert (rows.n.tolist(), rows.p.nunique()) == ([16, 64, 128], 1)
    least = {n: own.summary_cost.min() for n, own in bench.df.groupby("n")}
    worst = {p: max((10 + abs(p - n // 8)) / least[n] for n in least) for p in bench.df.p}
    assert rows.ratio_to_best.max() == pytest.approx(min(worst.values()))
    assert not bench.df.duplicated(["n", "p"]).any()
    assert (bench.best(across="n").p.tolist(), len(bench.df)) == (rows.p.tolist(), measured)


@pytest.mark.parametrize(
    ("options", "source"),
    [
        ("--where 'p != 9 or n < 100'", SCALE),
        ("", WITH_P.replace("WRONG", "p == 9 && n > 100")),
    ],
)
def test_configuration_must_be_right_and_allowed_at_every_size(tune, options, source):
    assert set(tune(f"{SPACE} {options}", source=source).best(across="n").p) in ({8}, {10})


def test_type_that_is_not_named_keeps_its_own_winner(tune):
    bench = tune(TYPED_SPACE, TYPED_SETUP, TYPED)
    assert bench.best(across="n").groupby("T").P.nunique().tolist() == [1, 1]
    assert bench.best(across="n").P.nunique() == 2
    assert bench.best(across="n, T").P.nunique() == 1


def test_sweep_gets_one_configuration_by_its_times(tune):
    rows = tune("-a n=[64,4096] -a block=[32,64]", SCALE_SETUP).best(across=["n"])
    assert (rows.n.tolist(), rows.block.nunique(), rows.ratio_to_best.min() >= 1) == ([64, 4096], 1, True)


@pytest.mark.parametrize(
    ("options", "across", "words"),
    [
        ("", "size", "size"),
        ("", "", "names of axes"),
        ("", "p", "p is tuned"),
        ("--where 'p == n // 8'", "n", "No configuration"),
    ],
)
def test_choice_that_cannot_be_made_says_why(tune, options, across, words):
    with pytest.raises(nbbench.InputError, match=words):
        tune(f"{SPACE} {options}").best(across=across)


def test_module_picks_the_winners(tune):
    tune(TYPED_SPACE, TYPED_SETUP, TYPED).dispatch("table.py")
    lookup = runpy.run_path("table.py")["lookup"]
    assert [lookup(n, T) for n, T, _ in ASKED] == [{"variant": "scale", "P": p} for *_, p in ASKED]
    with pytest.raises(LookupError, match="half"):
        lookup(n=16, T="half")


def test_header_picks_the_winners_and_gives_template_arguments(tune):
    name = 'a "quoted" ??/ name, größe \\'
    tune(TYPED_SPACE, f"{TYPED_SETUP}\nvariant({name!r}, scale)", TYPED).dispatch("table.h")
    calls = "".join(f'with_constant(lookup({n}, "{T}"), call);' for n, T, _ in ASKED)
    Path("main.cpp").write_text(f"""#define n 7
#include "table.h"
#include <cstdio>
using namespace b_dispatch;
template <int P> void launch() {{ std::printf("%d ", P); }}
int main() {{
    auto call = [](auto place) {{ launch<table[place].P>(); }};
    {calls}
    std::printf("%d %d %s", lookup(16, "half") == nullptr, n, table[0].variant);
}}""")
    subprocess.run(["c++", "-std=c++17", "-Wall", "-Werror", "main.cpp", "-o", "main"], check=True)
    printed = subprocess.run(["./main"], capture_output=True, text=True, check=True).stdout
    assert printed == f"1 1 2 3 4 1 7 {name}"


def test_table_holds_only_what_passed_at_its_size(tune):
    source = WITH_P.replace("WRONG", "n == 64 && p < 9")
    with pytest.warns(UserWarning, match="No row has passed at n ?= ?128"):
        tune(python=BOWL + "if n == 128: skip('too large')", source=source).dispatch("table.json")
    winners = json.loads(Path("table.json").read_text())["winners"]
    assert [(each["at"], each["configuration"]["p"]) for each in winners] == [({"n": 16}, 2), ({"n": 64}, 9)]
    assert [each["summary_cost"] for each in winners] == [10, 11]


def test_size_at_which_all_fails_is_not_passed_over(tune):
    bench = tune(SPACE.replace("0:19", "0:2"), source=WITH_P.replace("WRONG", "n == 64"))
    for ship in lambda: bench.best(across="n"), lambda: bench.dispatch("table.h"):
        with pytest.raises(nbbench.InputError, match=r"No configuration is right at n ?= ?64\."):
            ship()


def test_zipped_sizes_go_together(tune):
    options = SPACE + " -a rows=[1,2,3] --zip n,rows"
    assert tune(options, BOWL + "rows").best(across="rows").p.tolist() == [9, 9, 9]


def test_axis_that_is_no_size_must_match(tune):
    options = "-a n=64 -a p=[1,2] -a block=[32,64] --tune block"
    tune(options, SCALE_SETUP, WITH_P.replace("WRONG", "false")).dispatch("table.py")
    with pytest.raises(LookupError, match=r"The table has .*\[1, 2\]"):
        runpy.run_path("table.py")["lookup"](n=64, p=3)


@pytest.mark.parametrize(
    ("python", "path", "words"),
    [("x, y, a = rand(n), empty(n), 2.0", "table.h", "expect"), (SCALE_SETUP, "table.txt", ".py, .json, .h")],
)
def test_table_that_cannot_be_made_leaves_the_file_alone(tune, python, path, words):
    Path(path).write_text("kept")
    with pytest.raises(nbbench.InputError, match=words):
        tune("-a n=64", python).dispatch(path)
    assert Path(path).read_text() == "kept"
