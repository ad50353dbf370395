import csv
import io
import re

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from nbbench import InputError, load
from nbbench._results.formats.files import write_csv
from nbbench._results.frame import to_frame

HEADER = "benchmark;variant;n;status;time_s\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.csv"


def saved_again(path, delimiter=",", cell=str, above="", between="", encoding="utf-8"):
    text = io.StringIO()
    text.write(above)
    for cells in csv.reader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline="")):
        csv.writer(text, delimiter=delimiter).writerow(map(cell, cells))
        text.write(between)
    path.write_bytes(text.getvalue().encode(encoding))


def german(cell):
    if re.fullmatch(r"-?[\d.]+(e[+-]\d+)?", cell):
        return cell.removesuffix(".0").replace(".", ",").upper()
    return {"True": "WAHR", "False": "FALSCH"}.get(cell, cell)


@pytest.mark.parametrize("rows", [slice(None), slice(0)], ids=["full", "empty"])
def test_load_returns_what_was_saved(results, path, rows):
    write_csv(results[rows], path)
    assert_frame_equal(load(path), results[rows], check_exact=True, check_dtype=rows.stop is None)


def test_pandas_reads_the_same_values(row, path):
    rows = [
        row("two pass", float(f"{1.23456789 * 7.0**power:.9g}"), n=2**40 + power) for power in range(-9, 2)
    ]
    df = to_frame(rows, ["n"]).drop(columns=["message", "stop_reason"])
    write_csv(df, path)
    assert_frame_equal(pd.read_csv(path), df, check_exact=True)


@settings(deadline=None, max_examples=60, derandomize=True, database=None)
@given(st.text(st.characters(codec="utf-8")) | st.text("'=-+1.,e \r\n\"NA"))
@example("<b>x</b>")
@example("NA")
@example("007")
@example("2²")
@example("'quoted")
@example("True")
@example("")
def test_any_text_loads_as_typed(tmp_path_factory, row, text):
    path = tmp_path_factory.mktemp("text") / "results.csv"
    df = to_frame([row(text, mode=text, message=text, summary_note=text)], ["mode"])
    write_csv(df, path)
    assert_frame_equal(load(path), df)


@pytest.mark.parametrize(
    "text", ["=1+1", "+x", "-x", "@SUM(A1)", "\t=1", "007", "1e5", "3/4", "MAR1", "TRUE"]
)
def test_text_that_a_spreadsheet_would_convert_gets_an_apostrophe(row, path, text):
    write_csv(to_frame([row(text)], []), path)
    assert pd.read_csv(path).variant[0] == "'" + text


@pytest.mark.parametrize(
    "changes",
    [
        {"encoding": "utf-8-sig"},
        {"encoding": "cp1252"},
        {"encoding": "utf-16", "delimiter": "\t"},
        {"delimiter": ";"},
        {"delimiter": ";", "cell": german},
        {"cell": german},
        {"cell": lambda cell: cell.upper() if cell in ("True", "False") else cell},
        {"above": 'Results, "final\r\n,,,\r\n'},
        {"above": "sep=;\r\n", "delimiter": ";"},
        {"between": ",,,,\r\n\r\n"},
    ],
)
def test_a_file_saved_again_by_a_spreadsheet_loads_the_same(results, path, changes):
    write_csv(results, path)
    saved_again(path, **changes)
    assert_frame_equal(load(path), results, check_exact=True)


def test_a_file_that_pandas_wrote_with_its_index_loads(results, path):
    df = results[:1].drop(columns="mode").assign(mine=3)
    df.to_csv(path)
    assert load(path).iloc[0].dropna().to_dict() == df.iloc[0].dropna().to_dict()


@pytest.mark.parametrize(
    ("cells", "n", "time"),
    [("1.024;ok;2,5E-06", 1024, 2.5e-6), ("1,024;ok;0.5", 1024, 0.5), ("1,024;ok;0,5", 1.024, 0.5)],
)
def test_the_times_tell_the_decimal_mark(path, cells, n, time):
    path.write_text(f"{HEADER}b;k;{cells}\n")
    assert load(path)[["n", "time_s"]].iloc[0].tolist() == [n, time]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "b;k;1.024;ok;\n", "line 2: n is '1.024'.*without thousands separators"),
        (HEADER + "\nb;k;1;ok;0,5\nb;k;2;ok;0.25\n", "line 4: time_s is '0.25'.*decimal comma"),
        (HEADER + "b;k;1;ok;#VALUE!\n", "line 2: time_s is '#VALUE!'"),
        (HEADER + "b;k;1.09951E+12;ok;0.5\n", "line 2: n is '1.09951E.12'.*lost digits"),
        (HEADER + "b;k;1;ok;0.5\nb;k;#REF!;ok;0.5\n", "line 3: n is '#REF!', among numbers"),
        ("Benchmark,Device,Device Name,Skipped,GPU Time (sec)\nTotal,,,,3\n", "line 2: Skipped is ''"),
        ("GPU Time (sec),Benchmark,Device,Device Name,Skipped\n", "columns were moved"),
        (HEADER + "Total;;;;0.5\n", "line 2: status is ''"),
        (HEADER + "b;k;1;o", "line 2 has 4 cells.*cut short"),
        (HEADER + "b;k;1;2;ok;0.5\n", "line 2 has 6 cells"),
        ("benchmark,variant,n,n,status,time_s\n", "2 columns are named n"),
        ("status,time_s,benchmark,variant\n", "in that order"),
        ("a,b\n1,2\n", "no line names the columns"),
        ("", "empty"),
    ],
)
def test_a_doubtful_file_gets_a_message_that_names_the_cause(path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=f"results.csv: .*{message}"):
        load(path)


def test_retyped_check_keeps_its_meaning(tmp_path):
    (tmp_path / "rows.csv").write_text("benchmark,variant,status,check,time_s\nb,v,OK,Weak ,1\n")
    assert list(load(tmp_path / "rows.csv").check) == ["weak"]
