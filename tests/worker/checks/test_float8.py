"""8-bit floats: their arrays, their checks, and our own conversions."""

from pathlib import Path

import pytest
from kernels import by_variant, cell, elementwise

import nbbench._backends
from nbbench._backends.compiling.binary import Unit
from nbbench._backends.discovery import gpu_compiler
from nbbench._model.program import SourceFile
from nbbench._source.parameter_types import decode
from nbbench._source.prepare import prepare

TYPES = "-a T=[float8_e4m3fn,__nv_fp8_e5m2] --no-batch --timeout 0.001"
QUANTISE = "template <class T> " + elementwise("quantise", "q[i] = T(x[i])", "const float* x, T* q, int n")


def outcomes(bench):
    return set(zip(bench.df.variant, bench.df.check, strict=True))


def test_our_conversions_agree_with_ml_dtypes(run_cell):
    source = (Path(nbbench._backends.__file__).parent / "cuda/float8.cu").read_text() + (
        "template <int DIGITS> "
        + elementwise(
            "both",
            "codes[i] = Float8<DIGITS>::from(x[i]); values[i] = Float8<DIGITS>::value_of(i)",
            "const float* x, unsigned char* codes, float* values, int n",
        )
    )
    python = """DIGITS, n = round(-np.log2(T.eps)), 1 << 14
every = np.arange(n).astype(np.uint8).view(T.dtype).astype(np.float32)
finite = np.unique(every[np.isfinite(every)])
ties = (finite[1:] + finite[:-1]) / 2
x = np.float32(np.random.randn(n) * 2.0 ** np.random.randint(-20, 6, n))
x[: len(ties) + len(finite)] = [*ties, *finite]
codes, values = empty(n, dtype="uint8"), empty(n)
expect(codes, x.astype(T.dtype).view(np.uint8))
expect(values, every, rtol=0, atol=0)"""
    assert outcomes(run_cell(cell(TYPES, source, python))) == {("both", "passed")}


def test_built_ins_make_them(run_cell):
    python = """wide = lambda x: np.array(asarray(x, dtype="float").tolist())
uniform, normal = wide(rand(9999, dtype=T)), wide(randn(9999, dtype=T))
assert uniform.min() == 0 and 0.8 < uniform.max() < 1
assert abs(normal.mean()) < 0.05 and abs(normal.std() - 1) < 0.05
assert set(wide(randint(-3, 4, 999, dtype=T))) == set(range(-3, 4))
assert np.isnan(wide(empty(3, dtype=T))).all() and not wide(zeros(3, dtype=T)).any()
assert wide(asarray([0.5, -3.01], dtype=T)).tolist() == [0.5, -3]
variant("nothing", lambda: None)"""
    assert by_variant(run_cell(cell(TYPES, "", python))) == {"nothing": "ok"}


@pytest.mark.parametrize("reference", ["x", "x.astype(T.dtype)"])
@pytest.mark.parametrize(("scale", "outlier"), [(1, 1), (1, 400), (0.006, 0)])
def test_rounding_passes_and_mistakes_do_not(run_cell, reference, scale, outlier):
    python = f"""x = np.float32(np.random.randn(4096) * {scale})
x[::1024] = {outlier}
expect(empty(4096, dtype=T), {reference})
wrong = dict(no_small=x * (abs(x) > {scale}), tail=np.append(x[:-99], [0] * 99))
# Among subnormals, a step is a larger share of a value.
wrong["scaled"] = x * (1 + T.eps / (4 if {scale} == 1 else 0.5))
variant("other format", lambda: asarray(x, dtype="float8_e5m2" if T.eps < 0.2 else "float8_e4m3fn"))
for name, values in (wrong | dict(right=x)).items():
    variant(name, lambda values=values: values.astype(T.dtype))"""
    found = outcomes(run_cell(cell(TYPES, "", python)))
    assert {name for name, check in found if check == "passed"} == {"right"}
    assert {check for name, check in found if name == "right"} == {"passed"}


def test_reference_in_8_bits_hides_no_error_of_a_wider_result_and_no_overflow(run_cell):
    python = """x = np.float32(np.random.randn(4096)).astype(T.dtype)
expect(empty(4096), x, variant=["exact", "scaled"])
variant("exact", lambda: x.astype("f")); variant("scaled", lambda: x.astype("f") * 1.04)
large = np.float32(np.random.randn(4096) * T.max / 2)
expect(empty(4096, dtype=T), large.astype(T.dtype), variant=["overflows", "saturates"])
variant("overflows", lambda: large.astype(T.dtype))
variant("saturates", lambda: large.clip(T.min, T.max).astype(T.dtype))"""
    bench = run_cell(cell(TYPES, "", python))
    expected = {"exact": "passed", "scaled": "weak", "overflows": "weak", "saturates": "failed"}
    assert outcomes(bench) == set(expected.items())
    assert "clip the reference to ±" in by_variant(bench, "message")["saturates"]


def test_tensors_have_those_types(run_cell):
    pytest.importorskip("torch")
    python = """x, q = randn(4096), empty(4096, dtype=T)
assert q.dtype == T.torch
expect(q, x.to(T.torch))
variant("copy", lambda: q.copy_(x))"""
    assert outcomes(run_cell(cell(f"{TYPES} --arrays torch", "", python))) == {("copy", "passed")}


@pytest.mark.parametrize(
    "python",
    [
        "q = empty(n, dtype=T)\nexpect(q, x)",
        "q = empty(n, dtype='uint8')\nexpect(q, asarray(x, dtype=T).view('uint8'))",
    ],
)
def test_kernel_takes_them_or_their_bytes(run_gpu_cell, python):
    bench = run_gpu_cell(cell(f"{TYPES} -a n=65536", QUANTISE, f"x = randn(n)\n{python}"))
    assert outcomes(bench) == {("quantise", "passed")}


@pytest.mark.nvrtc
def test_compiler_reports_their_types():
    program = prepare(SourceFile("cell", QUANTISE), Path.cwd())
    names = tuple(f"quantise<{name}>" for name in ("__nv_fp8_e4m3", "__nv_fp8_e5m2"))
    kernels = gpu_compiler(None).compile(program, Unit((), names)).kernels.values()
    assert [decode(each.parameter_codes[1]).dtype.name for each in kernels] == [
        "float8_e4m3fn",
        "float8_e5m2",
    ]
