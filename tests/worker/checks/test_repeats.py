"""What is timed is what was checked: nothing may live on from one run to the next."""

import math
from pathlib import Path

import pytest
from kernels import SCALE, by_variant, cell, checks, elementwise, kinds, notes, only_row, row_kinds

import nbbench

QUEUE = """
__global__ void queue(const float* x, float* y, int n%s) {
    __shared__ unsigned tile;
    if (threadIdx.x == 0) tile = atomicAdd(ticket, 1);
    __syncthreads();
    if (tile < gridDim.x) y[tile * blockDim.x + threadIdx.x] = 2 * x[tile * blockDim.x + threadIdx.x];
}
"""
WITH_VARIABLE = "__device__ unsigned ticket[1];" + QUEUE % ""
WITH_ARRAY = QUEUE % ", unsigned* ticket"
ARRAYS = "x, y, ticket = randn(n), empty(n), zeros(1, dtype='unsigned')\n"
SLOW_TWICE = (
    "float v = 0; for (int k = 0; k < 2048; ++k) v = fmaxf(v, fabsf(x[(i + k) % n])); y[i] = 2 * x[i] + 0 * v"
)


def test_kernel_that_is_right_only_on_its_first_launch_is_wrong(run_cell):
    bench = run_cell(cell("-a n=4096", SCALE + WITH_VARIABLE, ARRAYS + "a = 2\nexpect(y, 2 * x)"))
    assert by_variant(bench) == {"scale": "ok", "queue": "wrong"}
    message = by_variant(bench, "message")["queue"]
    assert message.startswith("Right on its first run, but not on a later one.")
    assert "race" not in row_kinds(bench)[1]
    assert list(bench.best().variant) == ["scale"]


def test_kernel_that_stops_working_among_the_samples_is_wrong(run_cell):
    source = "__device__ int launches;" + elementwise("tires", "if (launches++ < 5) y[i] = a * x[i]")
    row = only_row(run_cell(cell("-a n=1", source, "x, y, a = randn(n), empty(n), 2\nexpect(y, 2 * x)")))
    assert row["status"] == "wrong"


def test_without_expect_a_kernel_that_works_only_once_differs(run_cell):
    row = only_row(run_cell(cell("-a n=4096", WITH_VARIABLE)))
    assert row["check"] == "differs"
    assert "A later run writes nothing to y" in row["message"]


@pytest.mark.parametrize("output", ["empty(n)", "zeros(n)"])
@pytest.mark.parametrize("expect", ["expect(y, 2 * x)", ""])
def test_work_counter_in_an_array_costs_only_the_hot_time(run_cell, output, expect):
    row = only_row(run_cell(cell("-a n=4096", WITH_ARRAY, f"{ARRAYS}y = {output}\n{expect}")))
    assert (row["status"], row["check"]) == ("ok", "passed" if expect else "none")
    assert row["time_s"] > 0
    assert math.isnan(row["hot_time_s"])
    assert row_kinds(nbbench.last()) == [["no-hot-time"]]


@pytest.mark.parametrize(
    ("reset", "check"), [("lambda: ticket.fill(0)", "passed"), ("lambda: None", "weak"), ("False", "weak")]
)
def test_reset_that_forgets_the_counter_does_not_pass(run_cell, reset, check):
    python = f"{ARRAYS}expect(y, 2 * x)\nvariant('v', queue, reset={reset})"
    assert only_row(run_cell(cell("-a n=4096", WITH_ARRAY, python)))["check"] == check


@pytest.mark.parametrize("reset", ["None", "lambda: None"])
def test_every_cold_sample_finds_its_output_poisoned(run_cell, reset):
    source = elementwise("once", "assert(!(fabsf(y[i]) < 1e30f)); y[i] = a * x[i]")
    python = f"x, y, a = randn(n), empty(n), 2\nexpect(y, 2 * x)\nvariant('v', once, reset={reset})"
    assert only_row(run_cell(cell("-a n=99 --no-batch", source, python)))["check"] == "passed"


def test_kernel_that_returns_early_where_its_output_is_filled_has_no_hot_time(run_cell):
    source = elementwise("lazy", f"if (fabsf(y[i]) < 1e30f) return; {SLOW_TWICE}")
    row = only_row(run_cell(cell("-a n=256", source, "x, y = randn(n), empty(n)\nexpect(y, 2 * x)")))
    assert row["check"] == "passed"
    assert math.isnan(row["hot_time_s"])
    assert "skip work" in row["message"]


def test_kernels_that_accumulate_keep_their_hot_time(run_cell):
    source = elementwise(
        "saxpy",
        "y[i] += a * x[i]; atomicAdd(count, 1)",
        "const float* x, float* y, int* count, float a, int n",
    )
    python = "x, y, count, a = randn(n), randn(n), zeros(1, dtype='int'), 2\nexpect(y, 2 * x + y)\n"
    python += "variant('restored', saxpy)\nvariant('left', saxpy, reset=False)"
    df = run_cell(cell("-a n=4096", source, python)).df
    assert set(zip(df.check, df.message, strict=True)) == {("passed", "")}
    assert (df.hot_time_s > 0).all()


RECYCLING = """
def run(blocks):
    out = {library}.empty_like(x)
    scale[blocks, 32](x, out, 2, n)
    return {result}
"""


@pytest.mark.parametrize("order", [("whole", "half"), ("half", "whole")])
@pytest.mark.parametrize(("n", "result"), [(64, "out"), (2**14, "out"), (2**14, "out + 0")])
def test_new_array_does_not_inherit_the_answer_from_a_freed_one(run_cell, order, n, result):
    python = "x = randn(n)\nexpect(empty(n), 2 * x)" + RECYCLING.format(library="xp", result=result)
    for name in order:
        python += f"variant({name!r}, lambda: run(n // {32 if name == 'whole' else 64}))\n"
    assert checks(run_cell(cell(f"-a n={n} --timeout 0.02", SCALE, python))) == {
        "whole": "passed",
        "half": "failed",
    }


@pytest.mark.parametrize("result", ["out", "out + 0"])
def test_new_tensor_does_not_inherit_the_answer_from_a_freed_one(run_gpu_cell, result):
    python = "import torch\nx = torch.randn(n, device='cuda')\nexpect(empty(n), 2 * x)"
    python += RECYCLING.format(library="torch", result=result)
    python += "variant('half', lambda: run(n // 64))\nvariant('whole', lambda: run(n // 32))"
    assert checks(run_gpu_cell(cell("-a n=2^20", SCALE, python))) == {"whole": "passed", "half": "failed"}


def test_cached_answer_is_wrong(run_cell):
    python = """
    import functools
    x = rand(n)
    baseline("plain", lambda: xp.sqrt(x))
    variant("cached", functools.cache(lambda: xp.sqrt(x)))
    expect(empty(n), xp.sqrt(x))
    """
    assert checks(run_cell(cell("-a n=4096", "", python))) == {"plain": "passed", "cached": "failed"}


def test_variant_does_not_inherit_a_result_that_another_has_stored(run_cell):
    python = """
    x, kept = randn(n), {}
    variant("stores", lambda: kept.update(y=2 * x))
    variant("idle", lambda: None)
    expect(lambda: kept["y"], 2 * x)
    """
    assert checks(run_cell(cell("-a n=99 --timeout 0.01", "", python))) == {
        "stores": "passed",
        "idle": "failed",
    }


def test_returned_input_is_not_poisoned(run_cell):
    python = "x = randn(n)\nexpect(x, 2 * x)\nvariant('v', lambda: xp.multiply(x, 2, out=x))"
    assert only_row(run_cell(cell("-a n=99", "", python)))["check"] == "passed"


@pytest.mark.parametrize(
    ("holder", "reach"),
    [
        ("dataclasses.make_dataclass('Box', ['a'], slots=True)(data)", "box.a"),
        ("collections.deque([data])", "box[0]"),
        ("[*range(5000), data]", "box[-1]"),
        ("[[] for _ in range(6000)] + [data]", "box[-1]"),
        ("[[[[[[[[[data]]]]]]]]]", "box[0][0][0][0][0][0][0][0][0]"),
        ("collections.ChainMap({'a': data})", "box['a']"),
    ],
)
def test_array_in_any_container_is_restored(run_cell, holder, reach):
    python = "import collections, dataclasses\ndef step(array):\n    assert array[0] == 0\n    array[0] = 1\n"
    python += f"data = np.zeros(4)\nbox = {holder}\ndel data\nvariant('v', lambda: step({reach}), host=True)"
    assert only_row(run_cell(cell("--no-batch --timeout 0.02", "", python)))["status"] == "ok"


def test_variable_that_is_too_large_to_search_is_named(run_cpu_cell):
    bench = run_cpu_cell(cell("-a n=1", SCALE, "forest = [[] for _ in range(200_000)]"))
    assert ("unsearched" in kinds(bench), "forest" in notes(bench)) == (True, True)


@pytest.mark.parametrize(
    ("work", "words"), [("bytes=1e11", "peak bandwidth"), ("flops=1e10", "peak arithmetic rate")]
)
def test_rate_above_the_peak_carries_a_note(run_gpu_cell, work, words):
    assert words in only_row(run_gpu_cell(cell("-a n=4096", SCALE, f"throughput({work})")))["message"]


def test_tensor_cores_may_exceed_the_float_peak(run_gpu_cell):
    python = "a = randn(n, n, dtype='half')\nthroughput(flops=2 * n**3)\nvariant('v', lambda: a @ a)"
    row = only_row(run_gpu_cell(cell("-a n=4096", "", python)))
    assert row["flops_per_s"] > 0
    assert "peak" not in row["message"]


@pytest.mark.parametrize("scratch", ["empty(n)", "zeros(n)"])
def test_scratch_array_that_the_reference_filled_does_not_hide_a_skipped_stage(run_cell, scratch):
    python = f"""
    x, t, y, wanted = randn(n), {scratch}, empty(n), empty(n)
    def both(first_blocks, out):
        scale[first_blocks, 256](x, t, 2, n)
        scale[16, 256](t, out, 3, n)
    both(16, wanted)
    expect(y, wanted)
    variant("whole", lambda: both(16, y))
    variant("part", lambda: both(1, y))
    variant("precomputed", lambda: scale(t, y, 3, n))
    """
    bench = run_cell(cell("-a n=4096 --timeout 0.01", SCALE.replace("const ", ""), python))
    assert checks(bench) == {"whole": "passed", "part": "weak", "precomputed": "passed"}


@pytest.mark.parametrize(("first", "check"), [("x", "weak"), ("x.copy()", "passed")])
def test_sort_whose_reset_leaves_the_data_sorted_does_not_pass(run_cell, first, check):
    source = """
    __global__ void sort(float* x, int n) {
        for (int i = 1, j; i < n; ++i) {
            float value = x[i];
            for (j = i; j && x[j - 1] > value; --j) x[j] = x[j - 1];
            x[j] = value;
        }
    }
    """
    python = f"x = randn(n)\nfirst = {first}\nexpect(x, xp.sort(x))\n"
    python += "variant('v', sort[1, 1], reset=lambda: xp.copyto(x, first))"
    assert only_row(run_cell(cell("-a n=3000 --timeout 0.05", source, python)))["check"] == check


@pytest.mark.parametrize("number", ["float", "np.float32", "int"])
def test_number_that_another_variant_left_does_not_pass(run_cell, number):
    python = f"""
    x, total = randint(0, 100, 1000), 0
    def right():
        global total
        total = {number}(x.sum().item())
    def forgets_global():
        total = {number}(x[:10].sum().item())
    variant("right", right)
    variant("forgets global", forgets_global)
    expect(lambda: total, x.sum())
    """
    bench = run_cell(cell("--timeout 0.01", "", python))
    assert checks(bench) == {"right": "passed", "forgets global": "weak"}


@pytest.mark.parametrize(("warm_up", "check"), [("", "weak"), ("step()", "passed")])
def test_right_optimizer_that_makes_its_state_on_the_first_step_is_not_wrong(run_cell, warm_up, check):
    python = f"""
    weights, gradient, state = randn(1000), randn(1000), {{}}
    def step():
        momentum = state.setdefault("momentum", xp.zeros(1000, "f4"))
        momentum[:] = 0.5 * momentum + gradient
        weights[:] -= momentum
    {warm_up}
    variant("step", step)
    expect(weights, weights - gradient - 0.5 * state.get("momentum", 0))
    """
    row = only_row(run_cell(cell("--timeout 0.01", "", python)))
    assert row["check"] == check
    assert ("Call it once in the set-up" in row["message"]) == (check == "weak")


def test_cost_that_only_some_launches_pay_is_told(run_gpu_cell):
    source = """__device__ unsigned launches;
__global__ void tidy() {
    const long long cycles = ++launches % 6 ? 20000 : 600000;
    for (long long start = clock64(); clock64() - start < cycles;) {}
}
"""
    bench = run_gpu_cell(cell("-a p=[1,2] --tune p --report r.md", source, "grid = block = 1 + 0 * p"))
    assert bench.df.message.str.contains("only some launches are slow").all()
    assert "The winner's row says: Back to back" in Path("r.md").read_text()
