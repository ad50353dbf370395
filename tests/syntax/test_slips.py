"""Ordinary slips in a cell get a hint with the right line, and no text is dropped without a word."""

import pytest
from kernels import SCALE, cell, notes

import nbbench
from nbbench._model.options import Options
from nbbench._syntax.cell import parse_cell


def parsed(line, body=SCALE, **variables):
    return parse_cell(line, body, variables, Options())


PYTHON = [
    "x = rand(n);",
    "x, y = rand(n), empty(n)",
    "block = 64",
    "grid = n // 256",
    "x = rand(n); // inputs",
    "x = rand(n)  # the kernel's input",
    "# Make the inputs.\n\nx = rand(n)",
    "# inputs come later",
    "x = rand(\n    n,\n)",
    "y[:] = 0",
    "a: float = 2",
    "n *= 2",
    "import torch",
    "from math import pi;",
    "expect(y, 3 * x);",
    "    expect(y,\n        3 * x)",
    "print(n)",
    "torch.manual_seed(0)",
    "scale[grid, block](x, y)",
    "prepare_inputs()",
    "def reference(x):\n    return 2 * x",
    "def reference(\n    x,\n):\n    return 2 * x",
    "for i in range(3):\n    variant(str(i), scale)",
    "if n > 4: skip('large')",
    "@triton.jit\ndef k(): pass",
    "class Inputs:\n    n = 3",
    "names = {'a': 1}",
    "--- pyhton\nx = rand(n)",
]


@pytest.mark.parametrize("python", PYTHON)
@pytest.mark.parametrize("after", ["", "\n--- python\na = 2"])
def test_python_above_its_separator_is_refused_at_its_first_line(python, after):
    with pytest.raises(nbbench.InputError, match=r"^line 4: .*Python belongs below a line --- python"):
        parsed("", f"{SCALE}\n{python}{after}", prepare_inputs=print)


def test_python_before_or_between_kernels_is_refused():
    for body, line in (("block = 64\n" + SCALE, 2), (SCALE + "block = 64\n" + SCALE, 3)):
        with pytest.raises(nbbench.InputError, match=f"^line {line}: Python belongs"):
            parsed("", body)


def test_python_comment_above_a_kernel_names_the_cuda_form():
    with pytest.raises(nbbench.InputError, match=r"^line 2: In CUDA, a comment starts with //"):
        parsed("", "# My kernel\n" + SCALE)


@pytest.mark.parametrize(
    "cuda",
    [
        "#define summary(T) template struct Box<T>;\nsummary(float)",
        "INSTANTIATE(float)\nregister_kernel(scale);",
        "#if 0\nx = rand(n)\n#endif",
        "/*\nx = rand(n)\n*/",
        "const int a = 1,\n    b = 2;",
        "const int\n    a = 1;",
        "#define SET \\\n    a = 1",
        "struct { int a; }\nconfig = {1};",
        "class Derived :\n    public Base {};",
        "class Derived : Base\n{};",
        "float* pointer;\nfloat (*function)(int);",
        '#  pragma once\n#\n# 5 "file.cu"',
        'const char* text = R"(\nx = rand(n)\n)";',
        "int main() {\n    x = rand(n);\n    print(x);\n}",
        "#ifdef A\nvoid f(int a) {\n#else\nvoid f() {\n#endif\n    a = 1;\n}",
        "enum Mode {\n    fast = 1\n};",
    ],
)
def test_cuda_that_reads_like_python_is_left_alone(cuda):
    assert cuda in parsed("", f"{SCALE}{cuda}\n").definition.source.text


@pytest.mark.parametrize("spec", ["n=[1,2]", "n[pow2]=[4:8]", "n=$sizes"])
def test_axis_without_its_flag_gets_the_hint_wherever_it_stands(spec):
    for line, above in ((spec, ""), (f"name {spec}", ""), (f"name -a m=1 {spec}", ""), ("name", spec + "\n")):
        with pytest.raises(nbbench.InputError) as error:
            parsed(line, above + SCALE)
        assert f"For an axis, write -a {spec}." in str(error.value)


@pytest.mark.parametrize("word", ["__global", "_global_", "global", "global__", "__Global__", "__gloabl__"])
def test_misspelt_global_names_its_line_even_beside_a_whole_kernel(run_cpu_cell, word):
    with pytest.raises(
        nbbench.CompileError, match=f"^line 3: {word} is unknown. A kernel starts with __global__"
    ):
        run_cpu_cell(cell("-a n=64", SCALE + f"{word} void other(float* y) {{}}"))


def test_words_like_global_are_fine_where_they_are_no_slip(run_cpu_cell):
    others = "#define __global\n__global void host() {}\nvoid global() {}\nint globals(int a) { return a; }\n"
    assert list(run_cpu_cell(cell("-a n=64", others + SCALE)).df.status) == ["ok"]


@pytest.mark.parametrize(
    "line",
    [
        "-a rows,cols=[(32,768),(8192,4096)]",
        "-a rows, cols = [ (32, 768), (2^13, 4096), ]",
        "-a (rows,cols)=[(32,768),(8192,4096)]",
        "-a rows,cols=[[32,768],[8192,4096]]",
        "-D rows,cols=$shapes --zip rows,cols",
    ],
)
def test_pairs_make_one_state_each(line):
    space = parsed(line, shapes=[(32, 768), (8192, 4096)]).definition.space
    assert space.states() == [{"rows": 32, "cols": 768}, {"rows": 8192, "cols": 4096}]


def test_pairs_may_hold_exponents_types_and_text_and_be_zipped_further():
    space = parsed(
        "-a m,n[pow2]=(1,2) -a T,mode=[(float,'a, (b)'),(half,c)] -a k=[5,6] --zip k,T"
    ).definition.space
    assert [list(map(str, state.values())) for state in space.states()] == [
        ["2", "4", "float", "a, (b)", "5"],
        ["2", "4", "half", "c", "6"],
    ]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("-a shape=[(32,768),(8192,4096)]", "-a rows,cols="),
        ("-a shape=(32, 768)", "-a rows,cols="),
        ("-a shape=[[32,768],[8192,4096]]", "-a rows,cols="),
        ("-a shape=$shapes", "-a rows,cols="),
        ("-a m,n=[(1,2),(3,4,5)]", "Each step needs 2 values"),
        ("-a m,n=[1,2]", "Each step needs 2 values"),
        ("-D F=[max(a,b),min(a,b)]", "Quote a value that holds a comma"),
    ],
)
def test_values_are_never_torn_at_a_comma_within_brackets(line, words):
    with pytest.raises(nbbench.InputError, match=words):
        parsed(line, shapes=[(32, 768)])


@pytest.mark.parametrize(
    "source",
    [
        "__global__ void k(float* y, int n) {\n  if (n) { y[0] = 1;\n}",
        "template <int N = 1> __global__ void k(float* y, int n) {\n  for (;;) { y[0] = 1;\n}",
        "__global__ void k(float* y, int n) {\n  y[0] = 1;",
        "__global__ void k(float* y, int n) {\n  if (n) { y[0] = 1;\n}\n--- python\ny = zeros(n)",
    ],
)
def test_missing_brace_blames_only_the_cell(run_cell, source):
    line = 1 + source.count("{")
    with pytest.raises(nbbench.CompileError, match=rf"^line {line}: this \{{ is never closed") as error:
        run_cell(cell("-a n=64", source))
    assert "nbbench" not in str(error.value)


def test_missing_semicolon_before_a_kernel_names_the_cells_line(run_cell):
    with pytest.raises(nbbench.CompileError, match=r"^line [23]: error: expected"):
        run_cell(cell("-a n=64", "const int TILE = 16\n__global__ void k(float* x, int n) { x[0] = TILE; }"))


def test_kernel_without_its_mark_is_named_in_a_note(run_cpu_cell):
    bench = run_cpu_cell(cell("-a n=64", SCALE + "void forgotten(float* y) { y[threadIdx.x] = 1; }"))
    assert "forgotten reads a thread's index, but is ignored" in notes(bench)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (SCALE + "--- Python ---\na = 1", "^line 3: .*written just so"),
        (SCALE + "# --- python\na = 1", "^line 3: .*written just so"),
        (SCALE + "--- python\na = 1\n--- python\nb = 1", "^line 5: a cell has only one"),
        ("--- python\na = 1\n" + SCALE, "(?s)^line 4: .*CUDA and its comments belong above"),
        ("// Mine\n-a n=1\n" + SCALE, "^line 3: Options belong at the top"),
        ("# define S 3\n-a n=1\n" + SCALE, "^line 3: Options belong at the top"),
        ("-a n=[1,000,10,000]\n" + SCALE, "write 1,000 as 1_000"),
        ('-a n=[1,2] --where "n > 1 & n < 4"\n' + SCALE, "write && or"),
    ],
)
def test_other_slips_name_their_cause(body, words):
    with pytest.raises(nbbench.InputError, match=words):
        parsed("", body).definition.space.states()


@pytest.mark.parametrize(
    ("test", "kept"),
    [
        ("T != float", ["double", "int"]),
        ("T in (int, double)", ["double", "int"]),
        ("0 < (int(T.size) & 8) < 9", ["double"]),
    ],
)
def test_where_takes_a_bare_type_as_the_axis_does(test, kept):
    space = parsed(f'-a T=[float,double,int] --where "{test}"').definition.space
    assert [state["T"] for state in space.states()] == kept
