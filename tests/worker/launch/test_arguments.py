import numpy as np
import pytest
from kernels import SCALE, SCALE_SETUP, cell, elementwise, only_row

import nbbench


@pytest.mark.parametrize("value", ["2", "2.0", "np.float64(2)", "np.int8(2)", "np.array(2.0)"])
def test_any_number_arrives_as_the_parameters_float(run_cell, value):
    bench = run_cell(cell("-a n=300", SCALE, f"{SCALE_SETUP}a = {value}"))
    assert only_row(bench)["check"] == "passed"


def test_every_scalar_type_arrives_whole(run_cell):
    source = """
    enum class Mode : short { A, B };
    __global__ void echo(double* out, bool b, signed char c, unsigned short s, long long l, size_t z,
                         double d, half h, nv_bfloat16 g, Mode m, int2 v, float* nothing) {
        double all[] = {double(b), double(c), double(s), double(l), double(z), d, float(h), float(g),
                        double(short(m)), double(v.y), double(nothing == nullptr)};
        for (int i = 0; i < 11; ++i) out[i] = all[i];
    }
    """
    python = """
    out, grid, block = empty(11, dtype="double"), 1, 1
    b, c, s, l, z, d, h, g, m, v, nothing = True, -128, 65535, -2**40, 2**63, 0.1, 1.5, -3, 1, (4, 5), None
    expect(out, [1, -128, 65535, -2**40, 2.0**63, 0.1, 1.5, -3, 1, 5, 1], rtol=0)
    """
    assert only_row(run_cell(cell("", source, python)))["check"] == "passed"


@pytest.mark.parametrize(
    ("python", "words"),
    [
        ("n = 2**31", r"parameter n \(line 2\).*int32.*-2147483648 to 2147483647.*2147483648"),
        ("n = 2.5", r"parameter n.*whole number.*2\.5"),
        ("n = float('nan')", r"parameter n.*whole number"),
        ("a = 1e39", r"parameter a.*float32 from"),
        ("a = 'two'", r"parameter a.*needs a number.*'two'"),
        ("a = x", r"parameter a.*needs a number.*array"),
        ("x = [1, 2]", r"parameter x.*needs an array"),
        (
            "x = rand(n, dtype='double')",
            r"parameter x.*needs float32.*float64.*asarray\(x, dtype=\"float\"\)",
        ),
        ("x = rand(2 * n)[::2]", r"parameter x.*contiguous"),
        ("x = rand(8, 8).T", r"parameter x.*transposed"),
        ("scale[1, 64](x, y)", r"parameter a.*scale\(const float\* x, float\* y, float a, int n\)"),
        ("scale[1, 64](x, y, 2, n, 5)", r"scale\(const float\* x.*takes 4 arguments, but got 5"),
        ("scale[1, 64](x, x=y)", r"x both by position and by keyword"),
        ("scale[1, 64](aa=1)", r"no parameter aa.*Did you mean a\?"),
        ("scale[1]", r"Write scale\[grid, block\]"),
    ],
)
def test_bad_arguments_are_refused_by_name(run_cell, python, words):
    setup = "x, y, grid = rand(n), empty(n), 1\n" + python + "\n" + "a = 2" * ("a = " not in python)
    with pytest.raises(nbbench.InputError, match=words):
        run_cell(cell("-a n=64", SCALE, setup))


def test_negative_value_for_unsigned_is_refused(run_cell):
    with pytest.raises(nbbench.InputError, match=r"parameter k.*uint32.*0 to 4294967295.*-1"):
        run_cell(cell("-a k=-1 -a n=1", "__global__ void f(unsigned k) {}\n"))


def test_float_array_serves_a_float4_pointer_if_aligned(run_cell):
    source = elementwise("wide", "y[i] = x[i]", "const float4* x, float4* y, int n", "i < n / 4")
    python = "x, y = rand(n + 4)[shift:][:n], empty(n)\nexpect(y, x)"
    aligned, shifted = run_cell(cell("-a n=64 -a shift=[4,1]", source, python)).df.itertuples()
    assert aligned.check == "passed"
    assert "aligned to 16 bytes" in shifted.message


def test_struct_is_checked_by_size(run_cell):
    source = "struct P { char tag; double scale; };\n" + elementwise(
        "f", "y[i] = p.scale", "P p, float* y, int n"
    )
    python = """
    p = np.array((1, 2.5), np.dtype([("tag", "i1"), ("scale", "f8")], align=aligned))[()]
    y = empty(n)
    expect(y, 2.5)
    """
    good, packed = run_cell(cell("-a n=8 -a aligned=[true,false]", source, python)).df.itertuples()
    assert good.check == "passed"
    assert "needs 16 bytes, but got a struct of 9" in packed.message


def test_numpy_arrays_from_the_notebook_are_arguments_and_stay_unchanged(run_cell, shell):
    shell.user_ns |= {"data": np.arange(100, dtype="f4"), "out": np.zeros(100, "f4")}
    python = "assert not out.any()\nx, y, a = data, out, 3\nexpect(y, 3 * data)\ndata += 0"
    df = run_cell(cell("-a n=100 -a block=[32,64]", SCALE, python)).df
    assert list(df.check) == ["passed", "passed"]
    assert not shell.user_ns["out"].any()


@pytest.mark.parametrize("protocol", ["dlpack", "cuda_array_interface"])
def test_arrays_of_other_libraries_are_arguments(run_cell, backend, protocol):
    if (backend, protocol) == ("cpu", "cuda_array_interface"):
        pytest.skip("that interface describes GPU memory")
    python = f"""
    inner, y, a = rand(n), empty(n), 2
    class dlpack:
        __dlpack__ = lambda self, **keywords: inner.__dlpack__(**keywords)
        __dlpack_device__ = lambda self: inner.__dlpack_device__()
    class cuda_array_interface:
        __cuda_array_interface__ = property(lambda self: inner.__cuda_array_interface__)
    x = {protocol}()
    expect(y, inner + inner)
    """
    assert only_row(run_cell(cell("-a n=100", SCALE, python)))["check"] == "passed"


@pytest.mark.parametrize(
    ("python", "words"),
    [
        ("block = 2048", "block = 2048, but its x extent must be from 1 to 1024"),
        ("block, grid = (64, 32), 1", "2048 threads, but the limit is 1024"),
        ("grid = 0", "grid = 0"),
        ("grid = 1, 70000", "65535"),
        ("grid = n / 256", "grid = 1.171875"),
        ("shared = 10**6", "limit"),
    ],
)
def test_impossible_launch_is_an_error_row(run_cell, python, words):
    row = only_row(run_cell(cell("-a n=300", SCALE, python)))
    assert row["status"] == "error"
    assert words in row["message"]


def test_large_dynamic_shared_memory_is_opted_in(run_cell):
    source = "__global__ void f(float* y) { extern __shared__ float s[]; s[25599] = 7; y[0] = s[25599]; }\n"
    row = only_row(
        run_cell(cell("", source, "y, grid, block, shared = empty(1), 1, 1, 102400\nexpect(y, 7)"))
    )
    assert (row["check"], row["shared_bytes"]) == ("passed", 102400)


def test_denormals_are_not_flushed(run_cell):
    python = (
        "x, y, a = asarray([1e-40], dtype='float'), empty(1), 2\nexpect(y, np.float32([2e-40]), rtol=0.01)"
    )
    assert only_row(run_cell(cell("-a n=1", SCALE, python)))["check"] == "passed"


def test_constant_is_converted_and_shared_by_all_specialisations(run_cell):
    source = """
    __constant__ float weights[4];
    __device__ float carried;
    template <int K> __global__ void store() { carried = weights[K]; }
    template <int K> __global__ void fetch(float* y) { y[0] = carried + K; }
    """
    python = """
    constant("weights", [1, 2, 3.5])
    y, grid, block = empty(1), 1, 1
    variant("both", lambda: (store.template(2)(), fetch.template(K=10)()))
    expect(y, 13.5)
    """
    assert only_row(run_cell(cell("", source, python)))["check"] == "passed"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("'weights', np.zeros(4)", "needs float32 elements, but got a float64"),
        ("'weights', [0] * 5", "has 16 bytes, but got 20"),
        ("'wieghts', 1", "Did you mean weights"),
    ],
)
def test_constant_refuses_what_does_not_fit(run_cell, call, words):
    source = "__constant__ float weights[4];\n__global__ void f(float* y) { y[0] = weights[0]; }\n"
    with pytest.raises(nbbench.InputError, match=words):
        run_cell(cell("", source, f"constant({call})"))
