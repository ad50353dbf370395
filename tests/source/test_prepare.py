"""What nbbench finds in pasted source, and what it leaves for the compiler."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbbench._model.errors import CompileError, InputError, NbbenchError
from nbbench._model.program import SourceFile
from nbbench._source.includes import MAX_SOURCE_BYTES, read_source
from nbbench._source.prepare import prepare

KERNEL = "__global__ void k(float* y) { y[0] = 1; }"
PROGRAMS = sorted((Path(__file__).parents[1] / "programs").glob("*/*.cu"))


def prepared(text, folder=Path("no such folder"), **options):
    return prepare(SourceFile("cell", text), folder, **options)


def device_lines(program):
    return program.device_code["main.cu"].partition('#line 1 "cell"\n')[2].split("\n")


@pytest.mark.parametrize(
    "host",
    [
        "int main() { k<<<1,\n 2>>>(0); }",
        "auto main() -> int try { } catch (...) { }",
        'void f() { puts("}"); putchar(\'{\'); auto s = R"x(")})x"; int i = 1\'000; }',
        "void f(char c) { switch (c) { case'{': break; } }",
        "class Timer { public: Timer() : a{1}, b(2) {} int a, b; };\nTimer timer;",
        "const std::vector<float> y = load();",
        "using namespace std::chrono;\nusing std::cout;",
        "using namespace at;",
        'PYBIND11_MODULE(name, m) { m.def("k", &k); }',
        "template <class T, int N = 1 << 4> typename std::enable_if<sizeof(T) == 4>::type f(T) {}",
        "std::ostream& operator<<(std::ostream& out, float2 v) { return out; }",
        "void (*callback)(int) = nullptr;",
        "auto f = [](int i) { return i; };",
        "template __global__ void k<float>(float*);",
        "struct NoSemicolon { int a; }",
    ],
)
def test_host_code_is_blanked_and_the_kernel_keeps_its_line(host):
    lines = device_lines(prepared(f"{host}\n{KERNEL}"))
    assert lines == [""] * (host.count("\n") + 1) + [KERNEL]


@pytest.mark.parametrize(
    ("text", "qualified_name", "names"),
    [
        ('extern "C" __global__ void k(int n, float x[]) {}', "k", ["n", "x"]),
        ("static void __global__ k(void) {}", "k", []),
        ("int no_semicolon = 3\n__global__ void k(int n) {}", "k", ["n"]),
        ("__launch_bounds__(256, 2) __global__ void k(float (*rows)[4], int) {}", "k", ["rows", ""]),
        ("#define LB(n) __launch_bounds__(n)\n__global__ void LB(64) FFT(int n) noexcept {}", "FFT", ["n"]),
        ("#define G __global__\n#define R __restrict__\nG void k(const int* const R x) {}", "k", ["x"]),
        ("__global__ void k(const __grid_constant__ P p, unsigned n = 4) {}", "k", ["p", "n"]),
        ("__global__ void k(int a, // first\n /* second, */ Pair<int, 2> b) {}", "k", ["a", "b"]),
        ("namespace a::b { namespace { __global__ void k(int n) {} } }", "a::b::k", ["n"]),
        ("namespace a { __global__ void k(int); }\n__global__ void a::k(int n) {}", "a::k", ["n"]),
        ("#define MAKE(op, T) __global__ void op##_kernel(T* x) {}\nMAKE(add, int)", "add_kernel", ["x"]),
        (
            "template <int N> __global__ void k(int n) {}\ntemplate <> __global__ void k<1>(int) {}",
            "k",
            ["n"],
        ),
    ],
)
def test_kernel_is_found_with_its_parameter_names(text, qualified_name, names):
    (kernel,) = prepared(text).kernels
    assert kernel.qualified_name == qualified_name
    assert [parameter.name for parameter in kernel.parameters] == names


def test_template_defaults_fill_the_gaps_before_a_bound_argument():
    (kernel,) = prepared("template <class T, int A = 4, int B = A * 2, bool C = false> " + KERNEL).kernels
    assert kernel.expression({"T": "float"}) == "k<float>"
    assert kernel.expression({"T": "float", "A": 3, "C": True}) == "k<float, 3, (3 * 2), true>"
    with pytest.raises(InputError, match="nothing binds the template parameter class T"):
        kernel.expression({})
    with pytest.raises(InputError, match="needs an integer or a boolean"):
        kernel.expression({"T": "float", "A": 0.5})


def test_kernels_in_comments_strings_and_dead_branches_are_not_found():
    assert not prepared(f'// {KERNEL}\n/* {KERNEL} */\nauto s = "{KERNEL}";\n#if 0\n{KERNEL}\n#endif').kernels


@pytest.mark.parametrize(
    ("body", "trait", "expected"),
    [
        ("return threadIdx.y;", "uses_y_or_z", True),
        ("return threadIdx.x; // not threadIdx.y", "uses_y_or_z", False),
        ("extern __shared__ int s[]; return *s;", "uses_dynamic_shared", True),
        ("__shared__ int s[4]; return *s;", "uses_dynamic_shared", False),
        ("cg::this_grid().sync(); return 0;", "uses_grid_sync", True),
        ("return cg::this_grid().thread_rank();", "uses_grid_sync", False),
    ],
)
def test_a_kernel_has_the_traits_of_what_it_calls(body, trait, expected):
    text = f"__device__ int f() {{ {body}\n}}\n__global__ void caller(int* y) {{ *y = f(); }}\n{KERNEL}"
    assert [getattr(kernel, trait) for kernel in prepared(text).kernels] == [expected, False]


def test_choosing_a_kernel_drops_the_others():
    program = prepared(f"__global__ void other() {{ nonsense; }}\n{KERNEL}", only_kernels=["k"])
    assert device_lines(program) == ["", KERNEL]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"\nvoid f() {{\n{KERNEL}", "line 2: this { is never closed"),
        ("\n\n__global__ void k(float* y {}", r"line 3: this \( is never closed"),
        (f"{KERNEL}\n/* and then", "line 2: error: this comment is never closed"),
    ],
)
def test_text_that_hides_a_kernel_is_refused_with_its_line(text, message):
    with pytest.raises(CompileError, match=message):
        prepared(text)


def test_headers_that_include_each_other_are_read_once(tmp_path):
    (tmp_path / "a.h").write_text('#pragma once\n#include "b.h"')
    (tmp_path / "b.h").write_text('#pragma once\n#include "a.h"')
    program = prepared(f'#include "a.h"\n#include "gone.h"\n#include <vector>\n{KERNEL}', tmp_path)
    assert [file.name for file in program.files] == ["cell", "a.h", "b.h"]
    assert program.missing_headers == ("gone.h",)


def test_own_header_wins_over_a_toolkit_header_of_the_same_name(tmp_path):
    (tmp_path / "mma.h").write_text(KERNEL)
    assert prepared('#include "mma.h"', tmp_path).kernels[0].in_header


def test_source_over_the_limit_is_refused_with_its_headers_counted(tmp_path):
    (tmp_path / "big.h").write_text(" " * (MAX_SOURCE_BYTES - 10))
    with pytest.raises(InputError, match="limit of 2 MiB"):
        prepared(f'#include "big.h"\n{KERNEL}', tmp_path)


@pytest.mark.parametrize(
    ("comment", "encoding"),
    [
        ("ядро 内核 نواة", "utf-8"),
        ("ядро 内核", "utf-8-sig"),
        ("ядро 内核", "utf-16"),
        ("Größe", "cp1252"),
        ("размер массива", "cp1251"),
        ("每个线程计算一个元素", "gbk"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_file_reads_the_same_however_it_was_saved(tmp_path, comment, encoding, line_end):
    path = tmp_path / "k.cu"
    path.write_bytes(f"// {comment}{line_end}{KERNEL}{line_end}".encode(encoding))
    assert device_lines(prepared(read_source(path, "k.cu").text)) == ["", KERNEL, ""]


def test_spaces_from_a_web_page_are_plain_spaces(tmp_path):
    path = tmp_path / "k.cu"
    path.write_text("\u200b" + KERNEL.replace(" ", "\u00a0"), encoding="utf-8")
    assert read_source(path, "k.cu").text == KERNEL


FRAGMENTS = [
    *"{}()[]<>;,=:*\"'\\#\n\n\n",
    *["__global__ void k", "__global__", "__device__", "template", "struct S", "namespace n", 'extern "C"'],
    *["using", "namespace", "typedef", "operator", "const", "int x", "enum", "public", "/*", "*/", "//", "M"],
    *[
        "\n#if A\n",
        "\n#if 0\n",
        "\n#else\n",
        "\n#endif\n",
        "\n#define M",
        '\n#include "',
        "##",
        'R"(',
        KERNEL,
    ],
    "\n#define M(x) __global__ void x() {}\n",
]


@st.composite
def damaged_programs(draw):
    text = draw(st.sampled_from(PROGRAMS)).read_text(encoding="utf-8")
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(st.sampled_from(["", *FRAGMENTS])) + text[start + draw(st.integers(0, 40)) :]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map(" ".join) | damaged_programs() | st.text())
def test_any_text_gives_our_error_or_device_code_with_as_many_lines(text):
    try:
        program = prepared(text, macros=["A"])
    except NbbenchError:
        return
    assert len(device_lines(program)) == text.count("\n") + 1
