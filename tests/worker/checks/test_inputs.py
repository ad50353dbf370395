"""Checks that the inputs make too easy, or too strict."""

import pytest
from kernels import SCALE, by_variant, cell, checks, elementwise, only_row, row_kinds

QUICK = "-a n=4096 --timeout 0.002"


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


@pytest.mark.parametrize(
    ("dtype", "factor", "check"),
    [("float8_e4m3fn", 1.001, "weak"), ("float8_e4m3fn", 1.02, "failed"), ("float", 1.001, "failed")],
)
def test_small_error_from_8_bit_inputs_may_be_the_tensor_cores(run_cell, dtype, factor, check):
    python = f"""a = randn(64, 64, dtype="{dtype}")
wide = asarray(a, dtype="float")
expect(empty(64, 64), wide @ wide)
variant("v", lambda: asarray(a, dtype="float") @ wide * {factor})"""
    assert only_row(run_cell(cell("", "", python)))["check"] == check


def test_few_gross_errors_are_not_the_tensor_cores(run_cell):
    python = """a = randn(1 << 20, dtype="float8_e4m3fn")
wide = asarray(a, dtype="float")
expect(empty(1 << 20), wide)
variant("v", lambda: wide * (xp.arange(1 << 20) >= 8))"""
    assert only_row(run_cell(cell("", "", python)))["check"] == "failed"


@pytest.mark.parametrize(
    ("inputs", "operation", "check"),
    [
        ("-xp.random.rand(n).astype('f')", "xp.minimum(x, 0)", "weak"),
        ("randn(n)", "xp.clip(x.astype('d'), -9, 9)", "weak"),
        ("xp.arange(n, dtype='i')", "xp.sort(x)", "weak"),
        ("randn(n)", "x", "passed"),
        ("asarray(host := np.random.rand(n))", "host", "passed"),
    ],
)
def test_copy_passes_only_where_a_copy_was_asked_for(run_cell, inputs, operation, check):
    python = f"x = {inputs}\nexpect({operation})\nvariant('copy', lambda: x.copy())"
    assert only_row(run_cell(cell(QUICK, "", python)))["check"] == check


SUMS = elementwise("right", "y[i] = a[i] + b[i]", "const float* a, const float* b, float* y, int n")
SUMS += SUMS.replace("right", "twice_a").replace("b[i]", "a[i]")
SUMS += SUMS.replace("right", "first_b").replace("b[i]", "b[0]").partition("\n")[0] + "\n"


@pytest.mark.parametrize("make", ["zeros(n)", "zeros(n) + 3", "np.full(n, -2, 'f4')"])
@pytest.mark.parametrize(("baseline", "check"), [("", "weak"), ("baseline('sum', lambda: a + b)", "passed")])
def test_constant_inputs_hide_no_bug_and_a_baseline_clears_right_code(run_cell, make, baseline, check):
    python = f"a, b, y = {make}, {make}, empty(n)\nexpect(y, a + b)\n{baseline}"
    bench = run_cell(cell(QUICK, SUMS, python))
    assert list(bench.df.check[:3]) == [check, "weak", "weak"]
    assert by_variant(bench, "message")["twice_a"].startswith("a and b are constant")


def test_constant_integers_stay_valid_indices(run_cell):
    python = """x, at = randn(8), xp.full(n, 7)
expect(x[at])
baseline("index", lambda: x[at])
variant("take", lambda: xp.take(x, at))
variant("first", lambda: x[at[:1].repeat(n)])"""
    assert checks(run_cell(cell(QUICK, "", python))) == {"index": "passed", "take": "passed", "first": "weak"}


def test_search_holds_every_state_against_its_baseline_on_varied_constants(run_cell):
    python = "a, b, y = randn(n), zeros(n) + 1, empty(n)\nexpect(y, a + b)\nbaseline('sum', lambda: a + b)"
    df = run_cell(cell(f"{QUICK} -a block=[32,64,128] --tune block -k right -k first_b", SUMS, python)).df
    assert set(zip(df.variant, df.check, strict=True)) == {
        ("right", "passed"),
        ("first_b", "weak"),
        ("sum", "passed"),
    }


def test_zeroed_accumulator_and_lock_are_no_constant_inputs(run_cell):
    body = "atomicAdd(&y[i % 8], x[i]); atomicAdd(&lock[0], 0)"
    source = elementwise("k", body, "const float* x, float* y, int* lock, int n")
    python = "x, y, lock = randn(n), zeros(8), zeros(8, dtype='int')\nexpect(y, x.reshape(-1, 8).sum(0))"
    assert only_row(run_cell(cell(QUICK, source, python)))["check"] == "passed"


@pytest.mark.parametrize(
    ("make", "words"), [("zeros(n)", "x is constant"), ("empty(n)", "x is never filled")]
)
def test_unchecked_row_names_an_input_that_flatters_it(run_cell, make, words):
    assert words in only_row(run_cell(cell(QUICK, SCALE, f"x, y = {make}, empty(n)")))["message"]


@pytest.mark.parametrize(
    ("second", "check"), [("b * y[i] + a * x[i]", "matches"), ("b * x[i] + a * y[i]", "differs")]
)
def test_guessed_numbers_hide_no_swap(run_cell, second, check):
    parameters = "const float* x, float* y, float a, float b, int n"
    source = elementwise("one", "y[i] = a * x[i] + b * y[i]", parameters)
    source += elementwise("two", f"y[i] = {second}", parameters)
    assert set(run_cell(cell(QUICK, source)).df.check) == {check}


@pytest.mark.parametrize(
    ("python", "noted"),
    [
        ("x = xp.random.randn(n).astype('f'); expect(y, 2 * x)", ["overwrites-input"]),
        ("x = randn(n); expect(y, 2 * x); expect(x, 2 * x)", []),
    ],
)
def test_input_that_is_used_as_scratch_is_named(run_cell, python, noted):
    source = elementwise("k", "t[i] = 2; y[i] = x[i] *= t[i]", "float* x, float* t, float* y, int n")
    bench = run_cell(cell(QUICK, source, f"y, t = empty(n), xp.random.rand(n).astype('f')\n{python}"))
    assert (only_row(bench)["check"], row_kinds(bench)) == ("passed", [noted])


def test_kernel_that_writes_nothing_says_so(run_cell):
    assert row_kinds(run_cell(cell(QUICK, elementwise("k", "if (x[i] > 9) y[i] = 0")))) == [
        ["writes-nothing"]
    ]


def test_function_that_does_not_name_a_constant_input_is_weak_too(run_cell):
    python = "x, w = randn(n), {'weight': zeros(n) + 1}\nexpect(2 * x * w['weight'])\n"
    python += "variant('right', lambda: 2 * x * w['weight'])\nvariant('forgets', lambda: 2 * x)"
    assert all(each.startswith("weight is constant") for each in run_cell(cell(QUICK, "", python)).df.message)


def test_checked_kernel_that_ignores_a_guessed_number_which_another_uses_is_weak(run_cell):
    source = elementwise("uses", "y[i] = 2 * a * x[i]") + elementwise("forgets", "y[i] = 2 * x[i]")
    bench = run_cell(cell(QUICK, source, "x, y = randn(n), empty(n)\nexpect(y, 2 * x)"))
    assert checks(bench) == {"uses": "passed", "forgets": "weak"}


def test_unchecked_variants_must_also_match_on_other_values_of_a_constant_input(run_cell):
    python = "x, w = randn(n), zeros(n) + 1\nbaseline('library', lambda: 2 * x * w)\n"
    python += "variant('right', lambda: w * x * 2)\nvariant('forgets', lambda: 2 * x)"
    found = checks(run_cell(cell(QUICK, "", python)))
    assert found == {"library": "matches", "right": "matches", "forgets": "differs"}
