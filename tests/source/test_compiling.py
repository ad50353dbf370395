"""Pasted code under the real NVRTC: what must compile, and what its errors say."""

import importlib.util
import os
from pathlib import Path

import pytest

from nbbench._backends.compiling.binary import Unit
from nbbench._model.errors import CompileError, InputError
from nbbench._model.program import SourceFile
from nbbench._source.parameter_types import decode
from nbbench._source.prepare import prepare

pytestmark = pytest.mark.nvrtc


@pytest.fixture
def build(tmp_path):
    from nbbench._backends.cuda.nvrtc import Nvrtc

    def build(text, kernel="k", **macros):
        program = prepare(SourceFile("cell", text, 2), tmp_path, macros=list(macros))
        return Nvrtc("sm_90").compile(program, Unit(tuple(macros.items()), (kernel,)))

    return build


def source(above, value):
    return f"{above}\n__global__ void k(float* y) {{ *y = {value}; }}"


# What stands above the kernel, and an expression that must come to 2.
ACCEPTED = {
    "own uint64_t": (
        "typedef unsigned long uint64_t;\nusing int64_t = long;",
        "sizeof(uint64_t) / int64_t(4)",
    ),
    "own uint": ("typedef unsigned int uint;\ntypedef unsigned long long ulong;", "uint(1) + ulong(1)"),
    "uint macro": ("#define uint unsigned int\n#define uint64_t unsigned long", "(uint)(uint64_t)2"),
    "own M_PI macro": ("#define M_PI 2.0f", "M_PI"),
    "own constants": ("const float M_PI = 1;\nconstexpr float FLT_MAX = 1;", "M_PI + FLT_MAX"),
    "guarded constant": ("#ifndef M_PI\nconst double M_PI = 3;\n#endif", "int(M_PI) - 1"),
    "variable named half": ("const int half = 2;", "half"),
    "function named half": ("__device__ float half(float x) { return x / 2; }", "half(4)"),
    "own half type": ("typedef unsigned short half;", "half(2)"),
    "infinity": ("constexpr float low = -INFINITY;", "(NAN != NAN) + (low < -FLT_MAX)"),
    "limits": ("#include <limits>", "std::numeric_limits<uint8_t>::max() - INT8_MAX * 2 + 1"),
    "min and max": ("#include <algorithm>", "std::min<int>(std::max(1, 2), std::clamp(9, 0, 3))"),
    "using namespace std": (
        "using namespace std;\nconst int one = numeric_limits<bool>::max();",
        "max(min(sqrt(1.0f), std::abs(-4.0f)), 0.0f) + min(one, 2)",
    ),
    "type traits": ("using T = std::conditional_t<std::is_same_v<int, int>, short, char>;", "sizeof(T)"),
    "toolkit version": ("#if CUDART_VERSION >= 11000 && CUDA_VERSION >= 11000\n#define V 2\n#endif", "V"),
    "offsetof": ("struct S { short a, b; };", "offsetof(S, b)"),
    "register": ("__device__ int f() { register int i = 2; return i; }", "f()"),
    "PyTorch's half": ("#include <ATen/ATen.h>\nusing fp16 = at::Half;", "sizeof(fp16)"),
    "operators": (
        "struct V { int x; __device__ int operator[](int i) const { return x + i; } };\n"
        "__device__ V operator<<(V a, int b) { return {a.x << b}; }\n"
        "__device__ bool operator==(V a, V b) { return a.x == b.x; }",
        "(V{1} << 1)[V{1} == V{2}]",
    ),
    "constant in parentheses": ("const float two(2.0f);", "two"),
    "aligned struct": (
        "#define ALIGN(n) __align__(n)\nstruct ALIGN(8) S { ALIGN(8) char a[9]; void print(); };",
        "sizeof(S) / 8",
    ),
    "members that look like methods": (
        "#define FIELD(name) long name;\nstruct S { FIELD(a) float (*f)(float); void print() { puts(0); } };",
        "sizeof(S) / 8",
    ),
    "function pointer type": ("typedef int (*Op)(int);\n__device__ int id(int i) { return i; }", "Op(id)(2)"),
    "macro that defines functions": (
        "#define GET(name, v) __device__ int get_##name() { return v; }\n"
        "GET(two, 2)\nvoid host() { puts(0); }",
        "get_two()",
    ),
    "macro that pastes a call": (
        "#define CALL(x) get_##x()\n__device__ int get_a() { return 2; }",
        "CALL(a)",
    ),
    "namespace macros": (
        "#define BEGIN namespace n {\n#define END }\n"
        "BEGIN\nvoid f() {}\nconst int two = 2;\nEND\nint main() {}",
        "n::two",
    ),
    "macros that define a type and a launcher": (
        "#define TRAIT(T) struct T##_trait { static const int two = 2; };\nTRAIT(float)\n"
        "#define LAUNCHER(T) void run(T* y) { using U = T; k<<<1, 1>>>(y); }\nLAUNCHER(float)",
        "float_trait::two",
    ),
    "comment inside a macro": ("#define TWO 1 /* and\n\n another */ + 1", "TWO"),
    "heads under #if": (
        "#ifdef A\n__device__ int f(int a) {\n#else\n__device__ int f() {\n#endif\n"
        "return 2; }\nint main() {}",
        "f()",
    ),
    "enable_if": (
        "template <class T> __device__ std::enable_if_t<sizeof(T) == 4, int> f(T) { return 2; }",
        "f(1)",
    ),
    "unnamed struct and enum": (
        "typedef struct { char c; } S;\nenum class E : int { a = 1 };",
        "sizeof(S) + int(E::a)",
    ),
    "count to unroll by": (
        "constexpr int U = 2;\nconst int V = 2;\n__device__ int f() { int s = 0;\n#pragma unroll (U)\n"
        'for (int i = 0; i < 1; i++) s++;\n_Pragma("unroll V") for (int i = 0; i < 1; i++) s++; return s; }',
        "f()",
    ),
    "host operators in a base class": (
        "struct Managed { void operator delete(void* p) { cudaFree(p); } Managed() = default; };\n"
        "struct Item : Managed { short value; Item(const Item&) = delete; };",
        "sizeof(Item)",
    ),
    "classes of floats": ("#include <math.h>", "FP_ZERO + FP_NAN"),
    "host overload": ("float f(std::string s);\n__device__ float f(int i) { return i; }", "f(2)"),
}


@pytest.mark.parametrize(("above", "value"), ACCEPTED.values(), ids=ACCEPTED)
def test_code_means_what_it_means_under_nvcc(build, above, value):
    assert str(0x40000000) in build(source(above, value)).ptx  # The bits of 2.0f.


@pytest.mark.parametrize(
    ("macro", "use"),
    [
        ("K(name) __global__ void name(float* y)", "K(k) { *y = 2; }"),
        ("K(name) __global__ void __launch_bounds__(64) name", "K(k)(float* y) { *y = 2; }"),
        ('K(name, ...) extern "C" __global__ void name(__VA_ARGS__)', "K(k, float* y,\n int n) { *y = 2; }"),
        ("HEAD void __global__ k(float* y)", "HEAD;\nHEAD { *y = 2; }"),
        ("K(name) __global__ void name(float* y) { *y = 2; }\n#define ALL(F) F(k)", "ALL(K)"),
        ("K(name) __global__ void name(float* y) { *y = 2; }\n#define ALL() K(k)", "ALL()"),
        ("BEGIN(name) __global__ void name(float* y) {\n#define END }", "BEGIN(k) *y = 2; END"),
        ("KERNEL __global__ void", "KERNEL k(float* y) { *y = 2; }"),
    ],
)
def test_macro_may_write_a_kernels_head(build, tmp_path, macro, use):
    text = f"#define {macro}\n{use}"
    [kernel] = prepare(SourceFile("cell", text), tmp_path).kernels
    assert (kernel.name, kernel.parameters[0].name) == ("k", "y")
    assert str(0x40000000) in build(text).ptx


def test_macro_may_open_a_kernels_namespace(tmp_path):
    text = "#define BEGIN namespace n {\n#define END }\nBEGIN\n__global__ void k() {}\nEND"
    assert [each.qualified_name for each in prepare(SourceFile("cell", text), tmp_path).kernels] == ["n::k"]


def test_macro_that_leads_to_itself_is_left_to_the_compiler(build):
    with pytest.raises(CompileError):
        build("#define K(name) __global__ void name() {} K(name) K(name)\nK(k)")


@pytest.mark.parametrize(
    "text",
    [
        "#include <cuda/std/cmath>\n#include <cutlass/half.h>\n__global__ void k(int* y) { *y = FP_NAN; }",
        "#include <cute/tensor.hpp>\nCUTE_HOST_DEVICE int twice(int x) { return 2 * x; }\n"
        "__global__ void k(int* y) { *y = twice(cute::size(cute::make_shape(2, 3))); }",
    ],
)
def test_cutlass_compiles_with_its_own_macros(tmp_path, text):
    """CUTLASS_PATH may name a checkout of another version."""
    from nbbench._backends.cuda.nvrtc import Nvrtc

    root = os.environ.get("CUTLASS_PATH")
    if not root:
        package = importlib.util.find_spec("cutlass_library") or pytest.skip("needs nvidia-cutlass")
        root = Path(package.origin).parent / "source"
    program = prepare(SourceFile("cell", text), tmp_path, flags=[f"-I{root}/include"])
    assert Nvrtc("sm_80").compile(program, Unit(kernels=("k",))).kernels["k"].registers


def test_prototype_that_only_a_type_names_is_kept(build):
    text = "template <class T> T widen(T);\n"
    text += "template <class T> struct W { using type = decltype(::widen(T{})); };"
    assert build(f"{text}\n__global__ void k(W<float>::type* y) {{ *y = 1; }}").kernels


def test_unnamed_template_parameter_is_given_a_name_in_the_advice(tmp_path):
    [kernel] = prepare(SourceFile("cell", "template <typename> __global__ void k() {}"), tmp_path).kernels
    with pytest.raises(InputError, match=r"as in typename T\. Then add -a T="):
        kernel.expression({})


def test_log_has_the_users_warnings_and_none_on_our_headers(build):
    log = build(source("#include <cuda/std/climits>\n#define M_PI 3", "2; int unused")).log
    assert log.startswith('cell(4): warning #177-D: variable "unused"')
    assert "nbbench" not in log
    assert "\0" not in log


def test_macro_axis_wins_over_the_source(build):
    assert str(0x40000000) in build(source("#undef TILE\n#define TILE \\\n 16", "TILE"), TILE="2").ptx


def test_macro_axis_does_not_reach_into_library_headers(build):
    assert str(0x40000000) in build(source("#include <mma.h>", "n"), n="2").ptx


def test_changed_header_is_compiled_again(build, tmp_path):
    for value, bits in [(2, 0x40000000), (4, 0x40800000)]:
        (tmp_path / "value.h").write_text(f"const int value = {value};")
        assert str(bits) in build(source('#include "value.h"', "value")).ptx


def test_marker_tells_which_conditional_kernel_was_kept(build, tmp_path):
    text = "#if FAST\n__global__ void k(int* y) {}\n#else\n__global__ void k(float* y) {}\n#endif"
    markers = [kernel.marker.encode() for kernel in prepare(SourceFile("cell", text), tmp_path).kernels]
    assert [marker in build(text, FAST="0").image for marker in markers] == [False, True]


def test_parameter_types_come_from_the_compiler(build):
    text = "template <class T> __global__ void k(const T* a, float4* b, size_t c, bool d) {}"
    types = map(decode, build(text, "k<half>").kernels["k<half>"].parameter_codes)
    assert [(str(each.dtype), each.lanes, each.is_pointer) for each in types] == [
        ("float16", 1, True),
        ("float32", 4, True),
        ("uint64", 1, False),
        ("bool", 1, False),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("int main() {\n}\n__global__ void k() {\n  oops = 1;\n}", r"line 5: error: .*oops.*\n +oops = 1;"),
        (
            "__global__ void k(int* y) {\n  if (y) *y = 1; }\n  y[1] = 2;\n}",
            r"line 5: error: expected a decl",
        ),
        (
            "__global__ void k(int* y) {\n  if (y) {\n}\n",
            r"(?s)line 3: this \{ is never closed.*line 4: error",
        ),
        ("__global__ void k() {}\nblock = 128", r"line 3: error"),
        (
            '__global__ void k(int* y) {\n asm(\n "oops;"\n : "=r"(*y)\n ); }',
            r"^line 3: error: .*oops.*\n +asm",
        ),
        (source("#include <cuda/std/climits>", "__any(*y < INT_MAX)"), r"^line 3: error: Instruction 'vote'"),
        (
            source('__device__ int f() {\n asm("oops;"); return 1; }', "f()"),
            r"^line 3: error: .*oops.*\n +asm",
        ),
        (
            "__global__ void k(int* y) { __shared__ volatile int s[20000]; s[*y] = 1; }",
            r"^error: .* too much shared data \(80,000 bytes, 49,152 max\)$",
        ),
        (source("float f() { return 1; }", "f()"), "f is host code here"),
        (source('#include "gone.h"', "f()"), r"Not found: gone\.h"),
        (source("#include <glm/glm.hpp>", "glm::abs(1)"), r"Not found: glm/glm\.hpp"),
        (source("const int TILE = 16;", "TILE"), "(?s)line 2: error.*-D makes TILE a macro"),
    ],
)
def test_error_names_the_cells_line_or_the_cause(build, text, message):
    with pytest.raises(CompileError, match=message):
        build(text, TILE="8")


def test_error_in_a_header_names_that_header(build, tmp_path):
    (tmp_path / "größe.h").write_text("\n__device__ int f() { return oops; }")
    with pytest.raises(CompileError, match=r"größe\.h, line 2: error: .*\n.*return oops"):
        build(source('#include "größe.h"', "f()"))
