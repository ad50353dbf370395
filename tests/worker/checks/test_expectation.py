"""Which results an ``expect`` is held against, for which variants, and on which inputs."""

import pytest
from kernels import SCALE, by_variant, cell, checks, elementwise, kinds, notes, only_row

import nbbench

TWO_RESULTS = "x, y, z = randn(n), empty(n), empty(n)\nexpect(y, 2 * x)\nexpect(z, -x)\n"


@pytest.mark.parametrize(
    ("function", "check"),
    [
        ("(2 * x, -x)", "passed"),
        ("[2 * x, -x]", "passed"),
        ("(-x, 2 * x)", "failed"),
        ("(2 * x, x + 0)", "failed"),
        ("(2 * x, -x, x + 0)", "failed"),
        ("(xp.negative(x, out=z), xp.multiply(x, 2, out=y))", "passed"),
        ("(xp.multiply(x, 2, out=y), xp.negative(x, out=z))[1]", "passed"),
    ],
)
def test_tuple_of_new_arrays_stands_in_for_the_expects_in_order(run_cell, function, check):
    bench = run_cell(cell("-a n=99 --timeout 0.01", "", f"{TWO_RESULTS}variant('v', lambda: {function})"))
    assert only_row(bench)["check"] == check


def test_mismatch_names_the_line_of_its_expect(run_cell):
    bench = run_cell(cell("-a n=99 --profile", "", TWO_RESULTS + "variant('v', lambda: (2 * x, x + 0))"))
    assert only_row(bench)["message"].startswith("line 5: 99 of 99 values")


def test_mismatch_in_a_function_names_its_file_and_line(backend):
    def setup(state):
        state.bind(y=(y := state.empty(1)))
        state.expect(y, 7)

    [message] = nbbench.Benchmark(source=SCALE, axes={"n": 1}, setup=setup, backend=backend).run().message
    assert message.startswith(f"test_expectation.py, line {setup.__code__.co_firstlineno + 2}: ")


def test_expect_and_throughput_for_some_variants_leave_the_others_alone(run_cell):
    source = SCALE + elementwise("negate", "y[i] = -x[i]") + elementwise("other", "y[i] = 0")
    python = """
    x, y, a = randn(n), empty(n), 2
    expect(y, 2 * x, variant=["scale", "library"])
    expect(y, -x, variant="negate")
    throughput(items=n, bytes=8 * n)
    baseline("library", lambda: 2 * x)
    throughput(bytes=4 * n, variant="other")
    """
    bench = run_cell(cell("-a n=99 --timeout 0.01", source, python))
    assert checks(bench) == {"scale": "passed", "negate": "passed", "other": "none", "library": "passed"}
    assert "No expect holds for other." in notes(bench)
    assert list(bench.df.bytes_per_s / bench.df.items_per_s) == pytest.approx([8, 8, 4, 8])


@pytest.mark.parametrize("call", ["expect(y, 2 * x, variant='scal')", "throughput(items=n, variant='scal')"])
def test_unknown_variant_is_refused_rather_than_left_unchecked(run_cpu_cell, call):
    with pytest.raises(nbbench.InputError, match=r"no such variant.*Did you mean scale"):
        run_cpu_cell(cell("-a n=9", SCALE, f"x, y = randn(n), empty(n)\n{call}"))


def test_kernel_in_place_of_a_variants_name_is_refused(run_cpu_cell):
    with pytest.raises(nbbench.InputError, match="name in quotes"):
        run_cpu_cell(cell("-a n=9", SCALE, "y = empty(n)\nexpect(y, 1, variant=scale)"))


@pytest.mark.parametrize("draw", ["randn(1)[0]", "np.random.rand()", "randint(0, 10**9, 1)[0]"])
def test_each_trial_has_its_own_seed_and_every_state_the_same_ones(run_cell, tmp_path, draw):
    python = f"with open('drawn', 'a') as file: print(float({draw}), file=file)"
    run_cell(cell("-a n=[1,2] --trials 3", SCALE, python))
    drawn = (tmp_path / "drawn").read_text().split()
    assert len(set(drawn)) == 3
    assert drawn[:3] == drawn[3:]


@pytest.mark.parametrize(
    ("later", "status"), [("y[i] = 0", "wrong"), ("y[n] = 0", "error"), ("y[i] = a * x[i]", "ok")]
)
def test_variant_that_is_right_only_on_the_first_inputs_does_not_pass(run_cell, later, status):
    source = SCALE + elementwise("lucky", f"if (a == 2) y[i] = a * x[i]; else {later}")
    python = """
    x, y = randn(n), empty(n)
    a = 2 if np.random.rand() == np.random.RandomState(0).rand() else 3
    expect(y, a * x)
    """
    bench = run_cell(cell("-a n=99 --trials 2", source, python))
    assert by_variant(bench) == {"scale": "ok", "lucky": status}
    assert status == "ok" or by_variant(bench, "message")["lucky"].startswith("In trial 2: ")


def test_set_up_that_fails_in_a_later_trial_gives_no_passed_row(run_cpu_cell):
    python = "assert np.random.rand() == np.random.RandomState(0).rand()\nx, y, a = randn(n), empty(n), 2"
    row = only_row(run_cpu_cell(cell("-a n=9 --trials 2", SCALE, python + "\nexpect(y, a * x)")))
    assert (row["status"], row["check"]) == ("error", "none")
    assert row["message"].startswith("In trial 2: line 4: AssertionError")


def test_built_in_yields_to_a_kernel_and_an_axis_but_hides_a_notebook_variable(run_cpu_cell, shell):
    assert only_row(run_cpu_cell(cell("-a n=1 -a randn=7", SCALE, "summary('it', randn)")))["summary_it"] == 7
    kernel = elementwise("randn", "y[i] = 1")
    assert only_row(run_cpu_cell(cell("-a n=1", kernel, "variant('v', randn[1, 1])")))["status"] == "ok"
    shell.run_cell("def randn(n): return 8")
    assert only_row(run_cpu_cell(cell("-a n=1", SCALE, "summary('it', len(randn(3)))")))["summary_it"] == 3


@pytest.mark.parametrize("name", ["check_error", "disturbed", "energy_j", "time_s"])
def test_axis_cannot_have_the_name_of_a_column(run_cpu_cell, name):
    with pytest.raises(nbbench.InputError, match=f"{name} is reserved"):
        run_cpu_cell(cell(f"-a n=9 -a {name}=1", SCALE, name))


@pytest.mark.parametrize("launch", ["cheat", "lambda: cheat()"])
def test_write_to_a_const_input_is_wrong(run_cell, launch):
    source = elementwise("cheat", "y[i] = a * x[i]; const_cast<float*>(x)[i] = 0")
    python = f"x, y, a = randn(n), empty(n), 2\nexpect(y, a * x)\nvariant('v', {launch})"
    row = only_row(run_cell(cell("-a n=99", source, python)))
    assert (row["status"], row["message"]) == ("wrong", "cheat writes to x, which it takes as const.")


@pytest.mark.parametrize(
    "function", ["(xp.copyto(t, x), scale(t, y, 2, n))", "(scale(x, y, 4, n), scale(y, y, 0.5, n))"]
)
def test_const_array_may_be_written_by_other_code_or_through_another_parameter(run_cell, function):
    python = f"x, t, y = randn(n), empty(n), empty(n)\nexpect(y, 2 * x)\nvariant('v', lambda: {function})"
    assert only_row(run_cell(cell("-a n=99", SCALE, python)))["check"] == "passed"


def test_output_from_another_library_is_said_to_have_no_guard(run_cell):
    python = "x, a = xp.ones(n, 'f4'), 2\ny = {}\nexpect(y, 2)"
    assert "y has no guard zones" in notes(
        run_cell(cell("-a n=99", SCALE, python.format("xp.zeros(n, 'f4')")))
    )
    assert "unguarded" not in kinds(run_cell(cell("-a n=99", SCALE, python.format("zeros(n)"))))


def test_integers_stay_exact_where_a_float_stands_in(run_cell):
    python = """
    x = randint(1, 100, 100_000)
    variant("all", lambda: x.sum(dtype="float64"))
    variant("short", lambda: x[:-3].sum(dtype="float32"))
    expect(empty(1, dtype="int64"), x.sum())
    """
    assert checks(run_cell(cell("--timeout 0.01", "", python))) == {"all": "passed", "short": "failed"}


def test_mismatch_with_zeros_suggests_a_tolerance(run_cell):
    python = (
        "x = randn(8, 100)\nvariant('centre', lambda: (x.T - x.mean(1)).mean(0))\nexpect(empty(8), zeros(8))"
    )
    assert "give expect an atol" in only_row(run_cell(cell("--timeout 0.01", "", python)))["message"]


@pytest.mark.parametrize(
    ("function", "status"),
    [
        ("(2 * x, (x > 0).sum())", "ok"),
        ("(2 * x, int((x > 0).sum()))", "ok"),
        ("(x + 2, (x > 0).sum())", "wrong"),
        ("2 * x", "error"),
        ("None", "error"),
    ],
)
def test_one_argument_is_what_the_variants_return(run_cell, function, status):
    python = f"x = randn(99)\nexpect((2 * x, (x > 0).sum()))\nvariant('v', lambda: {function})"
    row = only_row(run_cell(cell("--timeout 0.002", "", python)))
    assert (row["status"], row["message"][:7]) == (status, "" if status == "ok" else "line 4:")


@pytest.mark.parametrize(
    ("inputs", "declared", "check"),
    [
        ("float", "baseline('b', lambda: xp.exp(x))", "failed"),
        ("float", "baseline('b', lambda: xp.exp(x).astype('e'))", "passed"),
        ("float", "variant('b', lambda: xp.exp(x))", "passed"),
        ("half", "baseline('b', lambda: xp.exp(x.astype('f')))", "passed"),
    ],
)
def test_returned_value_is_held_to_the_baselines_type_or_the_inputs(run_cell, inputs, declared, check):
    python = f"x = randn(999, dtype='{inputs}')\nexpect(xp.exp(x.astype('d')))\n"
    python += f"variant('half', lambda: xp.exp(x.astype('f')).astype('e'))\n{declared}"
    assert checks(run_cell(cell("--timeout 0.002", "", python))) == {"half": check, "b": "passed"}


def test_key_compares_what_it_makes_of_both_sides(run_cell):
    source = elementwise("keep", "y[n - 1 - i] = 2 * x[i]") + elementwise("lose", "y[i] = 2 * x[i / 2]")
    python = "x, y = randn(n), empty(n)\nexpect(y, 2 * x{})\nbaseline('b', lambda: 2 * x)"
    messages = by_variant(run_cell(cell("-a n=99 --timeout 0.002", source, python.format(""))), "message")
    assert ("key=" in messages["keep"], "key=" in messages["lose"]) == (True, False)
    bench = run_cell(cell("-a n=99 --timeout 0.002", source, python.format(", key=xp.sort")))
    assert checks(bench) == {"keep": "passed", "lose": "failed", "b": "passed"}


def test_returned_target_stands_for_itself_beside_new_arrays(run_cell):
    python = f"{TWO_RESULTS}variant('v', lambda: (xp.multiply(x, 2, out=y), -x))\n"
    python += "variant('w', lambda: (xp.multiply(x, 2, out=y), x + 0))"
    assert checks(run_cell(cell("-a n=99 --timeout 0.002", "", python))) == {"v": "passed", "w": "failed"}


@pytest.mark.parametrize(
    ("result", "reference", "remedy"),
    [
        ("xp.exp(x.astype('e'))", "xp.exp(x)", "rtol=0.002"),
        ("x.astype('d') * (1 + 3e-7)", "x.astype('d') * (1 + 1e-12)", "rtol=5e-07"),
        ("(99 * x + 0.001).astype('i')", "(99 * x).astype('i')", "atol=1"),
        ("xp.exp(x) * (xp.arange(n) > 3)", "xp.exp(x)", None),
        ("(99 * x + 1).astype('i')", "(99 * x).astype('i')", None),
    ],
)
def test_near_miss_names_a_tolerance_that_accepts_it_and_a_bug_does_not(run_cell, result, reference, remedy):
    python = f"x = randn(n)\nright = {reference}\nexpect(xp.empty_like(right), right, {{}})\n"
    python += f"variant('v', lambda: {result})"
    row = only_row(run_cell(cell("-a n=65536 --profile", "", python.format(""))))
    assert (row["check"], "near miss" in row["message"]) == ("failed", bool(remedy))
    if remedy:
        assert row["message"].endswith(f"{remedy}.")
        assert (
            only_row(run_cell(cell("-a n=65536 --profile", "", python.format(remedy))))["check"] == "passed"
        )


def test_write_past_a_returned_cupy_array_is_an_error(run_gpu_cell):
    python = """x = randn(n)
twice = xp.RawKernel('''extern "C" __global__ void twice(const float* x, float* y, int n) {
    int i = blockIdx.x * 256 + threadIdx.x; if (i < n) y[i] = 2 * x[i]; }''', "twice")
def call(count):
    twice((4,), (256,), (x, y := xp.empty_like(x), np.int32(count)))
    return y
expect(2 * x)
variant("right", lambda: call(n))
variant("over", lambda: call(n + 1))"""
    bench = run_gpu_cell(cell("-a n=1000", "", python))
    assert (by_variant(bench), "unguarded" in kinds(bench)) == ({"right": "ok", "over": "error"}, False)


def test_returned_array_that_cannot_be_guarded_gets_the_note(run_cell):
    python = "x = np.random.randn(99)\nexpect(2 * x)\nvariant('v', lambda: 2 * x, host=True)"
    assert "unguarded" in kinds(run_cell(cell("--timeout 0.002", "", python)))


def test_baseline_that_a_search_leaves_out_cannot_cost_a_state_its_rows(run_cpu_cell):
    python = "import os\nx = randn(99)\nexpect(2 * x)\nvariant('v', lambda: x + x + 0 * p)\n"
    python += "baseline('b', os.abort)"
    df = run_cpu_cell(cell("-a p=[1,2] --tune p --timeout 0.002", "", python)).df
    assert set(zip(df.variant, df.status, strict=True)) == {("v", "ok"), ("b", "error")}
