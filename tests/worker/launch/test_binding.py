import pytest
from kernels import SCALE, SCALE_SETUP, by_variant, cell, details, elementwise, only_row

import nbbench
from nbbench._model.notes import text_of


def test_bare_kernel_runs_on_defaults_and_says_so(run_cell):
    bench = run_cell(
        cell("", elementwise("f", "y[i] = a", "float* y, float a, int count", "i < count") + "int main() {}")
    )
    assert only_row(bench)["status"] == "ok"
    notes = text_of(details(bench).notes)
    for default in ("size = 2^20", "a = 1", "y = random float32", "count = the size", "block = 256", "main"):
        assert default in notes


def test_size_is_the_only_integer_axis_that_a_kernel_takes(run_cell):
    source = elementwise("f", "y[i] = 1", "float* y, int length", "i < length")
    assert (
        only_row(run_cell(cell("-a length=1000", source, "y = empty(length)\nexpect(y, 1)")))["check"]
        == "passed"
    )


@pytest.mark.parametrize(
    ("options", "source", "python", "words"),
    [
        ("-a n=8", "__global__ void f(int n, int stride) {}", "", r"stride.*f\(int n, int stride\)"),
        ("-a a=8 -a b=8", "__global__ void f(float* x, int a, int b) {}", "", "size could be a or b"),
        ("", "__global__ void f(float* x, int n) {}", "x = rand(10)", "size is not known"),
        ("-a n=8", "__global__ void f(int* x) { x[threadIdx.y] = 0; }", "", r"\.y or \.z"),
        ("-a n=8", "__global__ void f() { extern __shared__ int s[]; }", "", "extern __shared__"),
        ("-a blockSize=64", "template <int blockSize> __global__ void f() {}", "", "block = blockSize"),
        ("-a n=8", "template <int K> __global__ void f() {}", "", "template parameter int K"),
        ("-a K=1.5", "template <int K> __global__ void f() {}", "", "needs an integer"),
        ("-a n=8", "__global__ void f(void* p) {}", "", "nothing binds it"),
    ],
)
def test_it_asks_where_a_default_would_mislead(run_cell, options, source, python, words):
    with pytest.raises(nbbench.InputError, match=words):
        run_cell(cell(options, source + "\n", python))


def test_keyword_parameter_binds_with_an_underscore(run_cell):
    source = elementwise("f", "out[i] = in[i]", "const float* in, float* out, int n")
    python = "in_, out = rand(n), empty(n)\nexpect(out, in_)"
    assert only_row(run_cell(cell("-a n=9", source, python)))["check"] == "passed"


def test_default_argument_beats_the_default_of_one(run_cell):
    source = elementwise("f", "y[i] = a", "float* y, int n, float a = 2.5f")
    assert only_row(run_cell(cell("-a n=9", source, "y = empty(n)\nexpect(y, 2.5)")))["check"] == "passed"


def test_notebook_variable_binds_only_if_the_python_part_names_it(run_cell, shell):
    shell.user_ns["a"] = 5.0
    for reference in ("x", "a * x"):
        python = f"x, y = rand(n), empty(n)\nexpect(y, {reference})"
        assert only_row(run_cell(cell("-a n=9", SCALE, python)))["check"] == "passed"


def test_launch_binds_when_declared_and_a_function_when_called(run_cell):
    python = SCALE_SETUP + "variant('launch', scale)\nvariant('function', lambda: scale())\na = 3"
    assert by_variant(run_cell(cell("-a n=9", SCALE, python))) == {"launch": "ok", "function": "wrong"}


def test_repeated_launch_sees_changed_variables_and_new_arrays(run_cell):
    source = elementwise("add", "y[i] += a * x[i]")
    python = """
    y = zeros(n)
    def steps():
        global a
        for a in (1.0, 2.0):
            for value in (1, 10):
                add(x=asarray([value] * n, dtype="float"))
    variant("steps", steps)
    expect(y, 33)
    options(timeout=0.05)
    """
    assert only_row(run_cell(cell("-a n=4", source, python)))["check"] == "passed"


def test_templates_take_types_integers_booleans_and_defaults(run_cell):
    source = "template <class T, int TIMES = 3, bool NEGATE = false>\n" + elementwise(
        "f", "y[i] = T((NEGATE ? -TIMES : TIMES) * int(sizeof(T)))", "T* y, int n"
    )
    python = "y = empty(n, dtype=T)\nexpect(y, (-3 if NEGATE else 3) * T.size)"
    df = run_cell(cell("-a n=5 -a T=[F32,I64,half,bf16] -a NEGATE=[false,true]", source, python)).df
    assert list(df["T"].unique()) == ["float", "int64_t", "half", "nv_bfloat16"]
    assert set(df.check) == {"passed"}


def test_template_type_is_deduced_from_the_array(run_cell):
    source = "template <class T>\n" + elementwise("f", "y[i] = sizeof(T)", "T* y, int n")
    python = "y = empty(n, dtype='double')\nexpect(y, 8)"
    assert only_row(run_cell(cell("-a n=5", source, python)))["check"] == "passed"


def test_macro_axis_beats_the_sources_define_and_picks_kernels(run_cell):
    source = "#define TILE 16\n#if TILE > 8\n" + elementwise("large", "y[i] = TILE", "float* y, int n")
    source += "#else\n" + elementwise("small", "y[i] = TILE", "float* y, int n") + "#endif\n"
    df = run_cell(cell("-a n=5 -D TILE=[8,32]", source, "y = empty(n)\nexpect(y, TILE)")).df
    assert list(zip(df.variant, df.check, strict=True)) == [("small", "passed"), ("large", "passed")]


def test_k_keeps_only_the_named_kernels(run_cell):
    source = "".join(elementwise(name, "y[i] = x[i]") for name in ("one", "two", "three"))
    assert list(run_cell(cell("-a n=5 -k one -k three", source)).df.variant) == ["one", "three"]
    with pytest.raises(nbbench.InputError, match="Did you mean three"):
        run_cell(cell("-k thre", source))


def test_axis_that_an_explicit_launch_overrides_gives_a_warning(run_cell):
    with pytest.warns(UserWarning, match="Nothing used the axis block"):
        run_cell(cell("-a n=5 -a block=[32,64]", SCALE, "variant('fixed', scale[1, 256])"))


def test_k_keeps_the_functions_that_launch_the_kernel_and_the_baseline(run_cell):
    source = "".join(elementwise(name, "y[i] = x[i]") for name in ("one", "two"))
    python = "variant('a', lambda: two())\nvariant('b', lambda: one())\nvariant('c', two)\nbaseline('d', two)"
    assert list(run_cell(cell("-a n=5 -k one", source, python)).df.variant) == ["b", "d"]


def test_octal_default_argument_is_read_as_c_reads_it(run_cpu_cell):
    source = elementwise("f", "y[i] = k", "float* y, int n, int k = 010")
    assert only_row(run_cpu_cell(cell("-a n=1", source, "y = empty(n)\nexpect(y, 8)")))["check"] == "passed"
