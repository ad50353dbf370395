import contextlib
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kernels import SCALE, SCALE_SETUP, cell, only_row

import nbbench
from nbbench._model.options import Options
from nbbench._syntax.cell import parse_cell


def parsed(line, body=SCALE, **variables):
    return parse_cell(line, body, variables, Options())


@pytest.mark.parametrize(
    ("line", "below"),
    [
        ("-a n=[1,2] -a block=64", ""),
        ("-a n=[1, 2]", "  -a block=64\n"),
        ("", "-a n = [ 1 , 2 ] \\\n--axis block=2^6  # one warp's double\n"),
        ('-a "n=[1, 2]" --axis=block=64', ""),
        ("–a n=$sizes\u00a0-a block=64", ""),
    ],
)
def test_options_may_be_typed_in_many_ways(line, below):
    space = parsed(line, below + SCALE, sizes=range(1, 3)).definition.space
    assert space.states() == [{"n": 1, "block": 64}, {"n": 2, "block": 64}]


def test_quotes_keep_spaces_commas_and_dashes():
    definition = parsed(
        """-a _s=["a, b",'c–d'] -X -arch=sm_90a -X "-DA -DB" --where "_s != 'x'" """
    ).definition
    assert list(definition.space.axes[0].values) == ["a, b", "c–d"]
    assert definition.flags == ("-arch=sm_90a", "-DA", "-DB")


def test_text_from_the_web_gives_the_same_result_as_clean_text(run_cell):
    clean = cell("-a n=9", "/* 缩放\n--- python\n*/\n" + SCALE, SCALE_SETUP)
    rows = [only_row(run_cell(text)) for text in (clean, clean.replace("\n", "\r\n").replace(" ", "\u00a0"))]
    assert [row["check"] for row in rows] == ["passed", "passed"]
    assert rows[0]["revision"] == rows[1]["revision"]


@pytest.mark.parametrize("separator", ["--- python\n", ""])
def test_cell_may_be_python_alone(run_cpu_cell, separator):
    bench = run_cpu_cell(f"%%nbbench -a n=4\n{separator}x = rand(n)\nvariant('sum', lambda: x.sum())")
    assert only_row(bench)["status"] == "ok"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("-a blok=[64,128]", "Nothing uses the axis blok.*Did you mean block"),
        ("-D TILE=[8,16]", "Nothing uses the axis TILE"),
        ("-a n=[4,4] -a blok=[32,64] --zip n,blok", "Did you mean block"),
        ("-a status=1", "column of the results"),
        ("-a time_s=1", "column of the results"),
        ("-a n=[1:1000000000000]", "limit is 100,000 states"),
        ("-a n=[1:1000] -a block=[1:1000]", "limit is 100,000 states"),
        ("-a n=[5:1]", "empty"),
        ("-a n=[1:5:0]", "step is 0"),
        ("-a n=[1,2", r"closing \] is missing"),
        ("-a n=1 --where 'n > 1'", "No combination"),
        ("n=[1,2]", "write -a n="),
        ("--min-sample 3", "Did you mean --min-samples"),
        ("--min-samples 2.5", "whole number"),
        ("--timeout soon", "--timeout.*soon"),
        ("--flush all", "one of write, read, none"),
        ("-d first", "device numbers"),
        ("--where 'n", "closing quote"),
        ("--csv missing/rows.csv", "folder that exists"),
        ("-I missing", "no such folder"),
        ("--source f.cu", "both --source and CUDA text"),
        ("taken", "variable taken holds"),
    ],
)
def test_bad_line_is_refused_before_anything_runs(line, words):
    with pytest.raises(nbbench.InputError, match=words):
        parsed(line, taken=[1]).benchmark()


def test_axis_for_a_macro_suggests_capital_d():
    with pytest.raises(nbbench.InputError, match="write -D TILE"):
        parsed("-a TILE=[8,16]", "#define TILE 8\n__global__ void f(int* y) { y[0] = TILE; }").benchmark()


def test_oversized_source_names_the_limit():
    with pytest.raises(nbbench.InputError, match="2 MiB"):
        parsed("", SCALE + " " * 2**21)


def test_name_is_bound_and_may_be_bound_again(run_cpu_cell, shell):
    first = run_cpu_cell(cell("mine -a n=1", SCALE))
    second = run_cpu_cell(cell("mine -a n=2", SCALE))
    assert first is not second is shell.user_ns["mine"]
    assert (list(second.df.n), list(second.history.n)) == ([2], [1, 2])


def test_line_magic_runs_a_file_and_exports(shell):
    Path("my kernel.cu").write_text(SCALE)
    shell.run_line_magic(
        "nbbench", '--source "my kernel.cu" -a n=[1,2] -q --csv a.csv --json a.json --md a.md'
    )
    assert list(pd.read_csv("a.csv").n) == list(nbbench.load("a.json").n) == [1, 2]
    assert Path("a.md").read_text().count("scale") >= 2


def test_list_measures_nothing(run_cpu_cell, capsys):
    assert run_cpu_cell(cell("-a n=[17,42] --list", SCALE)).df.empty
    assert "42" in capsys.readouterr().out


def test_config_sets_defaults_that_the_line_overrides(run_cpu_cell, shell):
    shell.run_line_magic("config", "NBBench.stopping_criterion = 'sample-count'")
    try:
        assert only_row(run_cpu_cell(cell("-a n=1", SCALE)))["samples"] == 100
        assert (
            only_row(run_cpu_cell(cell("-a n=1 --stopping-criterion interval", SCALE)))["stop_reason"]
            != "sample-count"
        )
    finally:
        shell.run_line_magic("config", "NBBench.stopping_criterion = None")


LINE_PIECES = "-a |-D |n|=|[|]|:|,|1|2^4|1e99|T|float|$x|\"|'| |#|\\"
LINE_PIECES += "|--where |--zip |-k |-X |--timeout |-d |--source |-I "
BODY_PIECES = [
    SCALE,
    "--- python\n",
    "-a n=1\n",
    "x = (",
    "variant('v', f)\n",
    "/*",
    "*/",
    "}",
    "\n",
    "\t",
    "return\n",
]


def texts(pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=10).map("".join)


@settings(
    derandomize=True, max_examples=400, deadline=None, suppress_health_check=list(HealthCheck), database=None
)
@given(texts(LINE_PIECES.split("|")), texts(BODY_PIECES))
def test_any_cell_gives_a_benchmark_or_one_of_our_errors(line, body):
    with contextlib.suppress(nbbench.NbbenchError):
        assert len(parsed(line, body, x=[1, 2]).benchmark().df) == 0


@pytest.mark.parametrize(
    "body",
    [
        f"\n# sizes\n-a n=2\n{SCALE}--- python\na = 1",
        f"-a n=2\n```cuda\n{SCALE}```\n-- python\n```python\na = 1\n```",
    ],
)
def test_blank_lines_comments_and_code_fences_do_no_harm(body):
    definition = parsed("", body).definition
    assert (definition.space.states(), definition.setup.text.strip()) == ([{"n": 2}], "a = 1")


def test_where_reads_a_power_as_an_axis_does():
    assert parsed("-a n=[64,1024] --where 'n >= 2^10'").definition.space.states() == [{"n": 1024}]


def test_macro_that_clashes_with_a_constant_names_its_line():
    with pytest.raises(nbbench.InputError, match="line 2 declares TILE"):
        parsed("-D TILE=8", "constexpr int TILE = 4;\n__global__ void f(int* y) { y[0] = TILE; }").benchmark()


def test_compile_error_leaves_the_last_export_alone(run_cpu_cell):
    run_cpu_cell(cell("-a n=1 --csv rows.csv", SCALE))
    with pytest.raises(nbbench.CompileError):
        run_cpu_cell(cell("-a n=1 --csv rows.csv", SCALE.replace("a *", "oops *")))
    assert list(nbbench.load("rows.csv").status) == ["ok"]
