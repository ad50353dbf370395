"""The poison of an empty array must not stand in for a value that a kernel fails to write."""

import pytest
from kernels import by_variant, cell, checks, elementwise, only_row, row_kinds

ROWS = "x, y = randn(n, n), empty(n)\nexpect(y, x.{0}(1))"
ONE = "x, y = randint(1, 999, n, dtype='{1}'), empty(1, dtype='{1}')\nexpect(y, x.{0}())"
FLAGS = "x, y = randn(n), empty(n, dtype='bool')\nexpect(y, x > 0)"
ROOTS = "x, y = randn(n) + 1, empty(n)\nexpect(y, xp.sqrt(x))"
FILTERED = "x, y = randn(n), empty(n)\nexpect(lambda: y[~xp.isnan(y)], x[x > 0])"
OWN_OUTPUT = """x = randn(n, n)
expect(empty(n), x.max(1))
def call():
    y = empty(n)
    k[1, n](x, y, n)
    return y
variant("v", call)"""


def row_of(run_cell, body, types, python):
    source = elementwise("k", body, "const {}* x, {}* y, int n".format(*types.split()))
    return only_row(run_cell(cell("-a n=64", source, python)))


@pytest.mark.parametrize(
    ("body", "types", "python", "check"),
    [
        (
            "for (int j = 0; j < n; ++j) y[i] = fmaxf(y[i], x[i * n + j])",
            "float float",
            ROWS.format("max"),
            "failed",
        ),
        (
            "for (int j = 0; j < n; ++j) y[i] = fminf(y[i], x[i * n + j])",
            "float float",
            ROWS.format("min"),
            "failed",
        ),
        ("atomicMax(y, x[i])", "int int", ONE.format("max", "int"), "failed"),
        ("atomicMin(y, x[i])", "unsigned unsigned", ONE.format("min", "unsigned"), "failed"),
        ("if (x[i] >= 0) y[i] = sqrtf(x[i])", "float float", ROOTS, "weak"),
        ("if (x[i] > 0) y[i] = x[i]", "float float", FILTERED, "weak"),
        ("for (int j = 0; j < n; ++j) y[i] = fmaxf(y[i], x[i * n + j])", "float float", OWN_OUTPUT, "failed"),
    ],
)
def test_kernel_that_relies_on_the_poison_does_not_pass(run_cell, body, types, python, check):
    row = row_of(run_cell, body, types, python)
    assert (row["check"], "only with the poison" in row["message"]) == (check, True)


@pytest.mark.parametrize("extreme", ["max", "min"])
@pytest.mark.parametrize("length", [16, 4096])
def test_function_that_builds_on_a_librarys_new_array_is_wrong(run_cell, extreme, length):
    python = f"""x = randn({length})
expect(empty({length}), x)
def fold(y):
    return xp.f{extreme}(y, x, out=y)
variant("started", lambda: fold(x.copy()))
variant("left out", lambda: fold(xp.empty_like(x)))"""
    bench = run_cell(cell("", "", python))
    assert checks(bench) == {"started": "passed", "left out": "failed"}
    assert "poison that was in the memory that it allocates" in by_variant(bench, "message")["left out"]


@pytest.mark.parametrize(("dtype", "lowest"), [("float", -9), ("int", -9), ("unsigned", 0), ("bool", 0)])
def test_function_must_start_its_scratch_array(run_cell, dtype, lowest):
    python = f"""x = asarray(xp.arange(4096) % 7 + {lowest}, dtype="{dtype}")
y = empty(4096, dtype="{dtype}")
expect(y, x)
def into_y(scratch):
    xp.fmin(scratch, x, out=y)
variant("started", lambda: into_y(x.copy()))
variant("left out", lambda: into_y(xp.empty_like(x)))"""
    assert checks(run_cell(cell("", "", python))) == {"started": "passed", "left out": "failed"}


def test_poisoned_bool_does_not_count_as_true(run_cell):
    assert row_of(run_cell, "if (x[i] <= 0) y[i] = false", "float bool", FLAGS)["check"] == "failed"


@pytest.mark.parametrize(
    ("body", "types", "python"),
    [
        ("y[i] = x[i] > 0", "float bool", FLAGS),
        ("y[i] = sqrtf(x[i])", "float float", ROOTS),
        (
            "atomicMax(y, x[i])",
            "int int",
            ONE.format("max", "int") + "\nvariant('v', k, reset=lambda: y.fill(0))",
        ),
        (
            "if (i) y[i] = x[i - 1]",
            "float float",
            "x, y = randn(n), empty(n)\nz = y.copy()\nz[1:] = x[:-1]\nexpect(y, z)",
        ),
        ("if (x[i] > 0) y[i] = x[i]", "float float", FILTERED + "\ny.fill(np.nan)"),
    ],
)
def test_kernel_that_writes_all_that_is_expected_passes(run_cell, body, types, python):
    assert row_of(run_cell, body, types, python)["check"] == "passed"


@pytest.mark.parametrize(
    ("grid", "is_told"), [("", True), ("expect(y, x)", True), ("grid = n * n // 256", False)]
)
def test_default_grid_that_covers_little_of_a_matrix_is_told(run_cell, grid, is_told):
    source = elementwise("k", "y[i] = x[i]", "const float* x, float* y, int n", "i < n * n")
    [noted] = row_kinds(run_cell(cell("-a n=256", source, f"x, y = randn(n, n), empty(n, n)\n{grid}")))
    assert ("small-grid" in noted) == is_told
