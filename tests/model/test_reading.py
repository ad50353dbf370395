import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernels import only_row

import nbbench
from nbbench._system.reading import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text("µ×²ßéü“”–…± \xa0abc", max_size=12))
def test_short_text_is_read_as_it_was_written(tmp_path_factory, encoding, word):
    path, text = tmp_path_factory.getbasetemp() / "text", f"benchmark,variant\nb,é {word}\n"
    path.write_bytes(text.encode(encoding))
    assert read_text(path) == text


@pytest.mark.parametrize(
    ("comment", "encoding"),
    [("能", "cp932"), ("性能", "cp932"), ("行列の計算、性能", "cp932"), ("成功", "big5")],
)
def test_comment_that_ends_in_a_backslashs_byte_hides_no_code(run_cpu_cell, tmp_path, comment, encoding):
    source = f"__global__ void f(float* y) {{\n    // {comment}\n    y[0] = 7;\n}}\n"
    (tmp_path / "f.cu").write_bytes(source.encode(encoding))
    bench = run_cpu_cell("%%nbbench --source f.cu\n--- python\ny, grid, block = empty(1), 1, 1\nexpect(y, 7)")
    assert only_row(bench)["check"] == "passed"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_source_comes_back_as_it_was_written(tmp_path, encoding):
    source = "#define ONE \\\n    1\n__global__ void f(float* y) {\n// Größe\n\xa0\xa0y[0] = ONE;\n}\n"
    (tmp_path / "f.cu").write_bytes(source.encode(encoding))
    assert nbbench.Benchmark(source=tmp_path / "f.cu").source() == source.replace("\xa0", " ")


def test_utf_16_that_was_cut_short_is_refused_by_name(tmp_path):
    (tmp_path / "cut.csv").write_bytes("benchmark".encode("utf-16")[:-1])
    with pytest.raises(nbbench.InputError, match=r"cut\.csv: it is not valid utf-16"):
        nbbench.load(tmp_path / "cut.csv")
