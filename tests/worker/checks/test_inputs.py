"""Checks that the inputs make too easy, or too strict."""

import pytest
from kernels import by_variant, cell, checks, only_row


def test_array_with_other_strides_is_no_transpose(run_cell):
    python = """x, y = randn(48, 64), empty(64, 48)
expect(y, x.T)
variant("moved", lambda: xp.ascontiguousarray(x.T))
variant("view", lambda: x.T)
variant("clone", lambda: x.T.copy(order="K"))"""
    bench = run_cell(cell("", "", python))
    assert checks(bench) == {"moved": "passed", "view": "weak", "clone": "weak"}
    assert "x with other strides" in by_variant(bench, "message")["clone"]


def test_computed_result_may_have_any_strides(run_cell):
    python = "x, y = randn(48, 64), empty(64, 48)\nexpect(y, 2 * x.T)\nvariant('v', lambda: 2 * x.T)"
    assert only_row(run_cell(cell("", "", python)))["check"] == "passed"


@pytest.mark.parametrize("output", ["empty(n)", "x"])
def test_sort_that_swaps_near_neighbours_is_weak(run_cell, output):
    python = f"""x = randn(n)
y = {output}
expect(y, xp.sort(x))
def by(keys):
    y[:] = x[xp.argsort(keys)]
variant("right", lambda: by(x))
variant("coarse", lambda: by((x.view("i") & ~255).view("f")))"""
    bench = run_cell(cell("-a n=65536", "", python))
    assert checks(bench) == {"right": "passed", "coarse": "weak"}
    assert "values of x in another order" in by_variant(bench, "message")["coarse"]


def test_round_trip_may_round(run_cell):
    python = "x, y = randn(4096), empty(4096)\nexpect(y, x)\nvariant('v', lambda: x * 1.000001)"
    assert only_row(run_cell(cell("", "", python)))["check"] == "passed"


@pytest.mark.parametrize(
    ("dtype", "factor", "check"),
    [("float8_e4m3fn", 1.001, "weak"), ("float8_e4m3fn", 1.02, "failed"), ("float", 1.001, "failed")],
)
def test_small_error_from_8_bit_inputs_may_be_the_tensor_cores(run_cell, dtype, factor, check):
    python = f"""a = randn(64, 64, dtype="{dtype}")
wide = asarray(a, dtype="float")
expect(empty(64, 64), wide @ wide)
variant("v", lambda: wide @ wide * {factor})"""
    assert only_row(run_cell(cell("", "", python)))["check"] == check
