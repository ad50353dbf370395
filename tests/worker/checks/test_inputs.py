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
    python = """x, y = randn(48, 64), empty(64, 48)
right = 2 * x
expect(y, right.T)
variant("v", lambda: 2 * x.T)"""
    assert only_row(run_cell(cell("", "", python)))["check"] == "passed"


@pytest.mark.parametrize(("output", "wide"), [("empty(n)", "f"), ("x", "f"), ("empty(n)", "d")])
def test_sort_that_swaps_near_neighbours_is_weak(run_cell, output, wide):
    python = f"""x = randn(n)
y = {output}
expect(y, xp.sort(x.astype("{wide}")))
def by(keys):
    y[:] = x[xp.argsort(keys)]
variant("right", lambda: by(x))
variant("coarse", lambda: by((x.view("i") & ~15).view("f")))"""
    bench = run_cell(cell("-a n=65536", "", python))
    assert checks(bench) == {"right": "passed", "coarse": "weak"}
    assert "values of x in another order" in by_variant(bench, "message")["coarse"]


@pytest.mark.parametrize("wide", "fd")
def test_round_trip_may_round(run_cell, wide):
    python = (
        f"x, y = randn(4096), empty(4096)\nexpect(y, x.astype('{wide}'))\nvariant('v', lambda: x * 1.000001)"
    )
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


def test_few_gross_errors_are_not_the_tensor_cores(run_cell):
    python = """a = randn(1 << 20, dtype="float8_e4m3fn")
wide = asarray(a, dtype="float")
expect(empty(1 << 20), wide)
variant("v", lambda: wide * (xp.arange(1 << 20) >= 8))"""
    assert only_row(run_cell(cell("", "", python)))["check"] == "failed"


def test_update_in_place_is_no_reordering_of_its_own_result(run_cell):
    python = """x, y = randn(4096), randn(4096)
expect(y, xp.clip(x + y, -1, 1))
variant("v", lambda: xp.clip((x + 9 + y) - 9, -1, 1, out=y))"""
    assert only_row(run_cell(cell("", "", python)))["check"] == "passed"
