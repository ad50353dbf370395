"""Without an ``expect``, kernels and the values of tuning axes are judged by each other."""

import pytest
from kernels import SCALE, by_variant, cell, checks, elementwise, kinds

import nbbench

TWIN = elementwise("twin", "y[i] = x[i] * a")
LAZY = elementwise("lazy", "y[i] = a * x[i]", condition="i < n / 100")
NEGATE = elementwise("negate", "y[i] = -x[i]")
# It is right only where WIDTH is at most 64.
TILED = elementwise("tiled", "y[i] = 2 * x[i - i % WIDTH + i % WIDTH % 64]")
PARTIAL_SUMS = elementwise("sums", "atomicAdd(&y[blockIdx.x], x[i])")
QUICK = "--timeout 0.01 -a n=4096"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (SCALE + LAZY, {"scale": "none", "lazy": "differs"}),
        (LAZY + SCALE, {"lazy": "differs", "scale": "none"}),
        (NEGATE + SCALE, {"negate": "differs", "scale": "differs"}),
        (SCALE + LAZY + LAZY.replace("lazy", "too"), {"scale": "none", "lazy": "differs", "too": "differs"}),
        (LAZY + SCALE + TWIN, {"lazy": "differs", "scale": "matches", "twin": "matches"}),
        (NEGATE + SCALE + TWIN, {"negate": "differs", "scale": "matches", "twin": "matches"}),
    ],
)
def test_minority_differs_wherever_it_stands(run_cell, source, expected):
    bench = run_cell(cell(QUICK, source))
    assert checks(bench) == expected
    if set(expected.values()) != {"differs"}:
        assert list(bench.best().check) != ["differs"]
    assert "faster" not in set(bench.compare().query("check == 'differs'").verdict)


def test_declared_baseline_is_the_reference_of_two_kernels(run_cell):
    assert checks(run_cell(cell(QUICK, NEGATE + SCALE, "baseline('scale', scale)"))) == {
        "negate": "differs",
        "scale": "none",
    }


def test_kernels_without_a_majority_get_one_note(run_cell):
    source = SCALE + NEGATE + elementwise("square", "y[i] = x[i] * x[i]")
    bench = run_cell(cell(f"{QUICK} -a a=[2,3]", source))
    assert set(bench.df.check) == {"none"}
    assert kinds(bench).count("no-majority") == 1


@pytest.mark.parametrize("order", [1, -1])
def test_constant_does_not_match_a_nearly_constant_result(run_cell, order):
    parameters = "const float* x, nv_bfloat16* y, int n"
    kernels = [
        elementwise("right", "y[i] = 1 + x[i] / 30", parameters),
        elementwise("flat", "y[i] = 1.016f", parameters),
    ]
    assert set(run_cell(cell(QUICK, "".join(kernels[::order]))).df.check) == {"weak"}


def test_copy_matches_relu_with_a_note_and_differs_in_a_second_trial(run_cell):
    source = elementwise("relu", "y[i] = fmaxf(x[i], 0)") + elementwise("copy", "y[i] = x[i]")
    bench = run_cell(cell(QUICK, source))
    assert set(bench.df.check) == {"matches"}
    assert "positive-inputs" in kinds(bench)
    bench = run_cell(cell(f"{QUICK} --trials 2", source))
    assert checks(bench) == {"relu": "differs", "copy": "differs"}
    assert by_variant(bench, "message")["copy"].startswith("In trial 2: Differs from relu")


@pytest.mark.parametrize(
    ("axis", "source", "python"),
    [
        ("-D WIDTH", TILED, ""),
        ("-a WIDTH", "template <int WIDTH>" + TILED, ""),
        ("-a block", "#define WIDTH blockDim.x\n" + TILED, ""),
        ("-a threads", "#define WIDTH blockDim.x\n" + TILED, "block = threads"),
        ("-D WIDTH", TILED, "x, y = randn(n), empty(n)\nvariant('v', lambda: tiled())"),
        ("-D WIDTH", TILED.replace("float", "int"), "a = 1"),
    ],
)
def test_value_that_breaks_the_kernel_differs_everywhere_that_rows_are_kept(run_cell, axis, source, python):
    bench = run_cell(cell(f"{QUICK} {axis}=[128,16,32,64] --csv rows.csv", source, python))
    for df in (bench.df, bench.history, nbbench.load("rows.csv")):
        assert list(df.check) == ["differs", "none", "none", "none"]
        assert df.message[0].endswith("= 16, 32, 64.")
    assert list(bench.best().check) == ["none"]


def test_marks_follow_the_majority_as_more_values_are_measured(run_cpu_cell):
    bench = run_cpu_cell(cell(f"{QUICK} -D WIDTH=[32,128]", TILED))
    assert (list(bench.df.check), "no-majority" in kinds(bench)) == (["none", "none"], True)
    bench.run(WIDTH=64)
    assert (list(bench.df.check), "no-majority" in kinds(bench)) == (["none", "none", "differs"], False)
    bench.run(WIDTH=[256, 512, 1024])
    assert set(bench.df.check) == set(bench.history.check) == {"none"}


def test_outputs_that_rightly_differ_get_one_note_and_no_mark(run_cell):
    bench = run_cell(cell("--timeout 0.01 -a n=[1024,4096] -a block=[32,64,128]", PARTIAL_SUMS))
    assert set(bench.df.check) == {"none"}
    assert kinds(bench).count("no-majority") == 1


@pytest.mark.parametrize(
    ("axes", "source", "python"),
    [
        ("-a block=[32,64,128] -a a=[1.0,2.0,3.0]", SCALE, ""),
        ("-a block=[32,64,128]", PARTIAL_SUMS, "y = zeros(n // block)"),
        ("-a block=[32,64,128]", PARTIAL_SUMS.replace("blockIdx.x]", "0]"), "y = zeros(1)"),
        ("-D K=[1,2,3]", elementwise("f", "y[i] = x[i] / (K + 6) * (K + 6)"), ""),
        ("-a level=[1,2,3]", SCALE, "x = np.arange(n, dtype='f4') * level"),
    ],
)
def test_right_cell_is_not_nagged(run_cell, axes, source, python):
    bench = run_cell(cell(f"{QUICK} {axes}", source, python))
    assert set(zip(bench.df.check, bench.df.message, strict=True)) == {("none", "")}
    assert "no-majority" not in kinds(bench)


@pytest.mark.parametrize("n", [4098, 4096 + 200])
@pytest.mark.parametrize("axis", ["", "-a WIDTH=[256,512,1,1024]"])
def test_majority_that_drops_the_tail_does_not_beat_the_one_right_kernel(run_cell, axis, n):
    source = "template <int WIDTH>" + elementwise(
        "wide", "y[i] = 2 * x[i]", condition="i < n / WIDTH * WIDTH"
    )
    python = "x, y = randn(n), empty(n)\n"
    if not axis:
        python += "for width in 256, 512, 1, 1024: variant(f'by {width}', wide.template(width))"
    bench = run_cell(cell(f"--timeout 0.01 -a n={n} {axis}", source, python))
    assert list(bench.df.check) == ["differs", "differs", "none", "differs"]


@pytest.mark.parametrize(("axis", "python"), [("per", ""), ("share", "per = share")])
def test_value_that_drops_the_tail_differs_though_it_reaches_a_scalar_argument(run_cell, axis, python):
    source = """__global__ void chunks(const float* x, float* y, int n, int per) {
        for (int i = blockIdx.x * per; i < (blockIdx.x + 1) * per; ++i) y[i] += 2 * x[i];
    }\n"""
    python = f"{python}\nx, y, grid, block = randn(n), randn(n), n // per, 1"
    bench = run_cell(cell(f"--timeout 0.01 -a n=1024 -a {axis}=[1,2,4,100]", source, python))
    assert list(bench.df.check) == ["none", "none", "none", "differs"]


def test_sizes_that_use_part_of_the_same_arrays_do_not_differ(run_cell):
    bench = run_cell(
        cell("--timeout 0.01 -a n=[256,512,1024]", SCALE, "x, y = randn(1024), empty(1024)\ngrid = n // 256")
    )
    assert set(bench.df.check) == {"none"}


def test_fewer_partial_sums_in_the_same_array_are_no_dropped_tail(run_cell):
    source = elementwise("firsts", "if (threadIdx.x == 0) y[blockIdx.x] = x[i]")
    bench = run_cell(cell(f"{QUICK} -a block=[30,31,32,64]", source, "x, y = randn(n), empty(n)"))
    assert set(bench.df.check) == {"none"}


@pytest.mark.parametrize("output", ["empty(n)", "zeros(n)"])
def test_blocks_too_small_for_a_fixed_grid_do_not_win_without_a_majority(run_cell, output):
    python = f"x, y, grid = randn(n), {output}, n // 256"
    bench = run_cell(cell(f"{QUICK} -a block=[64,100,256]", SCALE, python))
    assert list(bench.df.check) == ["differs", "differs", "none"]
    assert list(bench.best().block) == [256]


def test_state_without_an_expect_among_checked_ones_of_its_size_is_told(run_cell, recwarn):
    python = "x, y, a = rand(n), empty(n), 2\nif n % block == 0: expect(y, x + x)"
    with pytest.warns(UserWarning, match="No expect holds for scale at n = 64, block = 48, so it can win"):
        run_cell(cell("-a n=64 -a block=[32,48] --no-batch --timeout 0.002", SCALE, python))
    run_cell(cell("-a n=[64,48] -a block=32 --no-batch --timeout 0.002", SCALE, python))
    assert not [each for each in recwarn if "No expect" in str(each.message)]


@pytest.mark.parametrize("output", ["empty(n)", "zeros(n)", "randn(n)"])
def test_value_that_leaves_gaps_all_over_differs(run_cell, output):
    source = elementwise("gaps", "y[i] = sinf(x[i])", condition="i < n && i % STEP == 0")
    bench = run_cell(cell(f"{QUICK} -D STEP=[3,1]", source, f"x, y = randn(n), {output}"))
    assert list(bench.df.check) == ["differs", "none"]


def test_functions_vote_with_kernels_by_what_they_return_or_write(run_cell):
    python = """x, y, t, a = randn(n), empty(n), empty(n), 2
baseline("library", lambda: 2 * x)
variant("kernel", scale)
variant("two steps", lambda: (scale(x, t, 4, n), scale(t, y, 0.5, n)))
variant("other steps", lambda: (scale(x, t, 1, n), scale(t, y, 2, n)))
variant("negate", negate)
variant("negate too", lambda: -x)
variant("keeps it to itself", lambda: None)"""
    found = run_cell(cell(QUICK, SCALE + NEGATE, python)).df.check
    assert list(found) == ["matches"] * 4 + ["differs"] * 2 + ["none"]


def test_search_over_an_unchecked_function_votes_on_what_it_returns(run_cell):
    python = "x = randn(n)\nvariant('v', lambda: x[: n // chunk * chunk].sum())"
    df = run_cell(cell(f"{QUICK} -a chunk=[64,128,256,3000] --tune chunk", "", python)).df
    assert list(df.check) == ["none", "none", "none", "differs"]


def test_order_that_threads_decide_marks_nobody_but_a_fixed_wrong_order_does(run_cell):
    parameters = "const float* x, float* y, int* count, int n"
    source = elementwise("plain", "y[i] = x[i]; atomicAdd(count, 1)", parameters)
    source += elementwise("atomic", "y[n - 1 - atomicAdd(count, 1)] = x[i]", parameters)
    source += elementwise("swapped", "y[i ^ 1] = x[i]; atomicAdd(count, 1)", parameters)
    python = "x, y, count = randn(n), empty(n), zeros(1, dtype='int')\nbaseline('plain', plain)"
    found = checks(run_cell(cell("-a n=262144 --timeout 0.002 --no-batch", source, python)))
    assert (found["atomic"], found["swapped"]) == ("none", "differs")


@pytest.mark.parametrize("result", ["list(values.reshape(64, 64))", "values.tolist()"])
def test_every_value_of_a_long_returned_list_is_compared(run_cell, result):
    python = f"""x = randn(n)
def twice(last):
    values = 2 * x
    values[-1] += last
    return {result}
baseline("right", lambda: twice(0))
variant("too", lambda: twice(0))
variant("last is off", lambda: twice(1))"""
    assert list(run_cell(cell(QUICK, "", python)).df.check) == ["matches", "matches", "differs"]
