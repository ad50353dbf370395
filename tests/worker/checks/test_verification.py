import numpy as np
import pytest
from kernels import SCALE, SCALE_SETUP, by_variant, cell, elementwise, kinds, notes, only_row, row_kinds

import nbbench

IDLE = "__global__ void idle(float* y) {}\n"
COUNT_DIRTY_STARTS = """
__global__ void mark(int* data, int n) {
    assert(data[n - 1] >= 0);
    data[n - 1] = -1;
}
"""


def test_idle_variant_does_not_inherit_the_previous_output(run_cell):
    assert by_variant(run_cell(cell("-a n=500", SCALE + IDLE, SCALE_SETUP))) == {
        "scale": "ok",
        "idle": "wrong",
    }


def test_in_place_kernels_are_judged_on_one_run(run_cell):
    source = elementwise("first", "y[i] += x[i]") + elementwise("second", "y[i] = x[i] + y[i]")
    bench = run_cell(cell("-a n=500 --min-samples 30", source, "x, y = rand(n), rand(n)\nexpect(y, y + x)"))
    assert by_variant(bench, "check") == {"first": "passed", "second": "passed"}


@pytest.mark.parametrize(
    "data",
    [
        "randint(0, 9, n)",
        "randint(0, 9, 5 * 2**20)",
        "zeros(n, dtype='int')",
        "xp.ones(n, 'int32')",
        "np.ones(n, 'int32')",
        "empty(n, dtype='int'); data[...] = 1",
        "randint(-9, -1, 5 * 2**20); data[...] = 1",
    ],
)
def test_every_cold_sample_starts_from_the_original_inputs(run_cell, data):
    python = f"data = {data}\ngrid = block = 1\nvariant('a', mark)\nvariant('b', lambda: mark())"
    df = run_cell(cell("-a n=100 --no-batch", COUNT_DIRTY_STARTS, python)).df
    assert list(df.status) == ["ok", "ok"]
    assert (df.samples >= 10).all()


def test_host_sort_never_sees_sorted_data(run_cell):
    python = """
    data = np.random.rand(1000)
    def sort():
        assert (np.diff(data) < 0).any()
        data.sort()
    variant("sort", sort, host=True)
    """
    row = only_row(run_cell(cell("--no-batch --timeout 0.1", "", python)))
    assert row["status"] == "ok"
    assert row["samples"] >= 10


def test_compaction_keeps_its_cold_time_when_the_hot_run_overflows(run_cell):
    source = elementwise("compact", "out[atomicAdd(count, 1)] = 1", "int* out, int* count, int n")
    python = "out, count = empty(n, dtype='int'), zeros(1, dtype='int')\nexpect(count, n)"
    df = run_cell(cell("-a n=[64,128]", source, python)).df
    assert list(df.status) == ["ok", "ok"]
    assert df.time_s.notna().all()
    assert df.hot_time_s.isna().all()
    assert row_kinds(nbbench.last()) == [["no-hot-time"]] * 2


def test_reset_replaces_restoring(run_cell):
    python = """
    data, grid, block = randint(0, 9, n), 1, 1
    variant("own", mark, reset=lambda: data.fill(0))
    variant("none", mark, reset=False)
    """
    bench = run_cell(cell("-a n=10", COUNT_DIRTY_STARTS, python))
    assert by_variant(bench) == {"own": "ok", "none": "error"}
    assert np.isnan(by_variant(bench, "hot_time_s")["own"])


def test_long_float32_matmul_and_its_baseline_pass_default_tolerances(run_cell):
    source = """
    __global__ void matmul(const float* a, const float* b, float* c, int K) {
        float sum = 0;
        for (int k = 0; k < K; ++k) sum += a[blockIdx.x * K + k] * b[k * 16 + threadIdx.x];
        c[blockIdx.x * 16 + threadIdx.x] = sum;
    }
    """
    python = """
    a, b, c, grid, block = rand(16, K), rand(K, 16), empty(16, 16), 16, 16
    expect(c, a.astype("float64") @ b.astype("float64"))
    baseline("library", lambda: a @ b)
    """
    bench = run_cell(cell("-a K=4096", source, python))
    assert by_variant(bench, "check") == {"matmul": "passed", "library": "passed"}
    assert by_variant(bench, "baseline") == {"matmul": False, "library": True}


def test_wrong_kernels_are_described_and_timed_but_never_win(run_cell):
    source = elementwise("slow", "for (int k = 0; k < 99; ++k) ((volatile float*)y)[i] = a * x[i]")
    source += elementwise("misses", "y[i] = a * x[i]", condition="i < n - 1")
    source += elementwise("poisons", "y[i] = i % 100 == 7 ? NAN : a * x[i]")
    bench = run_cell(
        cell("-a n=500", source, "x, y, a = asarray([1.5] * n, 'float'), zeros(n), 2\nexpect(y, 3)")
    )
    messages = by_variant(bench, "message")
    assert (
        messages["misses"] == "line 7: 1 of 500 values in y differ. The first is [499]: got 0.0, expected 3."
    )
    assert (
        messages["poisons"] == "line 7: 5 of 500 values in y differ. The first is [7]: got nan, expected 3."
    )
    assert bench.df.time_s.notna().all()
    assert list(bench.best().variant) == ["slow"]
    assert list(bench.compare().verdict) == ["failed", "failed"]


@pytest.mark.parametrize(
    ("dtype", "actual", "expected", "tolerances", "check"),
    [
        ("int64", "[2**60]", "[2**60 + 1]", "", "failed"),
        ("uint8", "[255]", "255", "", "passed"),
        ("int8", "[-3]", "[-3.0]", "", "passed"),
        ("bool", "[True, False]", "[True, True]", "", "failed"),
        ("float", "[1.00001]", "[1]", "", "passed"),
        ("float", "[1.001]", "[1]", "", "failed"),
        ("float", "[1.001]", "[1]", "rtol=1e-2", "passed"),
        ("float", "[1000, 0.01]", "[1000, 0]", "", "passed"),
        ("float", "[1000, 0.01]", "[1000, 0]", "atol=0", "failed"),
        ("float", "[np.inf, 1]", "[np.inf, 1]", "", "passed"),
        ("float", "[np.inf, 1]", "[np.inf, 2]", "", "failed"),
        ("double", "[1.000001]", "[1]", "", "failed"),
        ("half", "[1.002]", "[1]", "", "passed"),
        ("bfloat16", "[1.01]", "[1]", "", "passed"),
        ("bfloat16", "[1.025]", "[1]", "", "weak"),
        ("bfloat16", "[1.025]", "[1]", "rtol=0.03", "passed"),
        ("double", "[1e300, -1e300]", "[1e300, -1e300]", "", "passed"),
        ("float", "[]", "[]", "", "passed"),
        ("bfloat16", "[1.25]", "[1]", "", "failed"),
        ("complex64", "[1 + 2j]", "[1 + 2j]", "", "passed"),
        ("complex64", "[1 + 2j]", "[1 + 3j]", "", "failed"),
    ],
)
def test_tolerance_follows_the_dtype(run_cell, dtype, actual, expected, tolerances, check):
    python = f"x = asarray({actual}, dtype='{dtype}')\nexpect(lambda: x, {expected}, {tolerances})\n"
    python += "variant('v', lambda: x.copy())"
    assert only_row(run_cell(cell("--profile", "", python)))["check"] == check


def test_expect_takes_a_function_and_a_returned_array_stands_in(run_cell):
    python = """
    x, y, a = rand(n), empty(n), 2
    expect(lambda: y.sum(), 2 * x.sum())
    variant("kernel", scale)
    variant("right", lambda: 2 * x.sum())
    variant("wrong", lambda: x.sum())
    variant("misshapen", lambda: x)
    """
    bench = run_cell(cell("-a n=100 --timeout 0.05", SCALE, python))
    assert by_variant(bench) == {"kernel": "ok", "right": "ok", "wrong": "wrong", "misshapen": "wrong"}


def test_without_expect_kernels_are_compared_with_the_first(run_cell):
    source = SCALE + elementwise("twin", "y[i] = x[i] * a") + elementwise("other", "y[i] = -x[i]") + IDLE
    bench = run_cell(cell("-a n=500", source))
    assert list(bench.df.check) == ["matches", "matches", "differs", "differs"]
    assert set(bench.df.status) == {"ok"}


@pytest.mark.parametrize(
    ("body", "condition", "words"),
    [
        ("y[i] = a * x[i]", "i <= n", "past the end of y"),
        ("y[i] = x[i]", "i <= n", "past the end of y"),
        ("y[i] += x[i]", "i <= n", "past the end of y"),
        ("y[i - 1] = x[i]", "i < n", "before the start of y"),
    ],
)
def test_write_outside_an_array_is_an_error(run_cell, body, condition, words):
    bench = run_cell(cell("-a n=1001", elementwise("stray", body, condition=condition) + SCALE, SCALE_SETUP))
    assert by_variant(bench) == {"stray": "error", "scale": "ok"}
    assert words in by_variant(bench, "message")["stray"]


def test_built_in_arrays_are_seeded_aligned_and_in_range(run_cell):
    python = """
    def host(array):
        return array.get() if hasattr(array, "get") else array
    x, k = rand(100, 100, dtype=T), randint(-5, 5, (10000,), dtype="int8")
    values = host(x).astype("float64")
    assert x.shape == (100, 100) and x.dtype == np.dtype(T) == xp.empty(1, dtype=T).dtype
    assert 0 <= values.min() < 0.01 and 0.99 < values.max() < 1 and abs(values.mean() - 0.5) < 0.02
    assert set(host(k)) == set(range(-5, 5))
    assert (x.ctypes.data if xp is np else x.data.ptr) % 256 == 0
    assert np.isnan(host(empty(3, dtype=T)).astype("float64")).all()
    assert (host(rand(100, 100, dtype=T)) != host(x)).any()
    summary("sum", values.sum())
    variant("v", lambda: None)
    """
    df = run_cell(cell("-a T=[float,double,half,bfloat16] -a _again=[1,2] --profile", "", python)).df
    assert set(df.status) == {"ok"}, df.message.tolist()
    assert (df.groupby("T").summary_sum.nunique() == 1).all()


@pytest.mark.parametrize(
    "holder",
    [
        "box = {'a': [data]}; fn = lambda: step(box['a'][0])",
        "import types; box = types.SimpleNamespace(a=data); fn = lambda: step(box.a)",
        "fn = lambda kept=data: step(kept)",
        "import functools; fn = functools.partial(step, data)",
        "fn = (lambda kept: lambda: (lambda: step(kept))())(data)",
    ],
)
def test_arrays_held_indirectly_are_restored(run_cell, holder):
    python = "def step(array):\n    assert array[0] == 0\n    array[0] = 1\n"
    python += f"data = np.zeros(4)\n{holder}\ndel data\nvariant('v', fn, host=True)"
    assert only_row(run_cell(cell("--no-batch --timeout 0.05", "", python)))["status"] == "ok"


def test_notebook_function_and_python_part_share_their_array_in_every_state(run_cell, shell):
    shell.run_cell("import numpy\nout = numpy.zeros(4)\ndef bump(): out[:] += 1")
    python = "bump()\nexpect(out, 2)\nvariant('v', bump, host=True)"
    assert list(run_cell(cell("-a _again=[1,2] --timeout 0.05", "", python)).df.check) == ["passed"] * 2


def test_device_variable_is_restored_once_constant_fills_it(run_cell):
    source = "__device__ int count;\n" + elementwise("f", "y[atomicAdd(&count, 1)] = 1", "float* y, int n")
    bench = run_cell(
        cell("-a n=[64,128] --no-batch", source, "y = empty(n)\nconstant('count', 0)\nexpect(y, 1)")
    )
    assert list(bench.df.status) == ["ok", "ok"]
    assert "unrestored" not in kinds(bench)
    assert "count keeps its value" in notes(run_cell(cell("-a n=64 --list", source)))


@pytest.mark.parametrize(
    "python",
    [
        "expect(lambda: y.sum(), n)",
        "expect(y[:10], 1)",
        "expect(y, 1); baseline('host', lambda: y.fill(1), host=True)",
        "add(); assert y[0] == 1; y[:] = 5; expect(y, 6)",
        "variant('v', add, reset=lambda: y.fill(7)); expect(y, 8)",
        "variant('v', lambda: (add(y[:32], 32), add(y[32:], 32), add())); expect(y, 2)",
    ],
)
def test_numpy_array_and_what_kernels_see_of_it_stay_alike(run_cell, python):
    source = elementwise("add", "y[i] += 1", "float* y, int n")
    df = run_cell(cell("-a n=64 --timeout 0.05", source, f"y = np.zeros(n, 'f4')\n{python}")).df
    assert set(df.check) == {"passed"}, list(df.message)


def test_idle_kernel_is_pointed_out_when_it_comes_first(run_cell):
    bench = run_cell(cell("-a n=500", IDLE + SCALE))
    assert by_variant(bench, "check") == {"idle": "differs", "scale": "none"}
    assert by_variant(bench, "message")["idle"].startswith("It changes no array, unlike scale.")


@pytest.mark.parametrize(
    "later_fill", ["pass", "constant('taps', [2])"], ids=["not filled", "filled in part"]
)
def test_state_does_not_pass_on_the_constants_of_an_earlier_one(run_cell, later_fill):
    source = "__constant__ float taps[2];" + elementwise("affine", "y[i] = taps[0] * x[i] + taps[1]")
    python = "x, y = randn(n), empty(n)\nexpect(y, 2 * x + 3)\n"
    python += f"if p % 2: constant('taps', [2, 3])\nelse: {later_fill}"
    df = run_cell(cell("-a n=64 -a p=[1:4] --no-batch --timeout 0.002", source, python)).df
    assert list(df.check) == ["passed", "failed", "passed", "failed"]


def test_state_that_fills_no_constant_gets_its_initial_value(run_cell):
    source = "__constant__ float factor = 2;" + elementwise("times", "y[i] = factor * x[i]")
    python = "x, y = randn(n), empty(n)\nexpect(y, p * x)\nif p != 2: constant('factor', p)"
    df = run_cell(cell("-a n=64 -a p=[3,2] --no-batch --timeout 0.002", source, python)).df
    assert list(df.check) == ["passed", "passed"]
