"""Memory that cannot be restored must not let one run's right values cover for another."""

import pytest
from kernels import SCALE, SCALE_SETUP, cell, checks, elementwise, kinds, only_row, row_kinds

TWO_PASSES = (
    "__device__ float scratch[1024];\n"
    + elementwise("first", "scratch[i] = 2 * x[i]", "const float* x, int n")
    + elementwise("second", "y[i] = scratch[i]", "float* y, int n")
)
ARRAYS = "x, y = randn(n), empty(n)\nexpect(y, 2 * x)\n"
BOTH = ARRAYS + "def both(blocks):\n    first[blocks, 256]()\n    second[4, 256]()\n"


def test_variant_that_leaves_part_of_a_device_variable_to_another_is_wrong(run_cell):
    python = BOTH + "for name, count in ('whole', 4), ('part', 3), ('again', 4):\n"
    python += "    variant(name, lambda count=count: both(count))"
    bench = run_cell(cell("-a n=1024", TWO_PASSES, python))
    assert checks(bench) == {"whole": "passed", "part": "failed", "again": "passed"}


def test_table_that_a_variant_fills_on_its_first_call_outlasts_the_others_checks(run_cell):
    source = f"__device__ float table[256];\n__global__ void init() {{ {LOAD_TABLE} }}"
    source += elementwise("looks_up", LOOK_UP) + elementwise("computes", "y[i] = x[i] * (i % 256)")
    python = f"""{TIMES_INDEX}import functools
once = functools.cache(lambda: init[1, 256]())
variant("lazy", lambda: (once(), looks_up()))
variant("forgets", looks_up)
variant("computes", computes)"""
    found = checks(run_cell(cell("-a n=1024 --timeout 0.002", source, python)))
    assert found == {"lazy": "passed", "forgets": "failed", "computes": "passed"}


def test_kernel_that_keeps_its_answer_in_a_device_variable_is_weak(run_cell):
    body = "if (!kept[i]) kept[i] = a * x[i]; y[i] = kept[i]"
    source = "__device__ float kept[1024];" + elementwise("k", body)
    row = only_row(run_cell(cell("-a n=1024 --timeout 0.002", source, SCALE_SETUP)))
    assert (row["check"], "prepare it in the set-up" in row["message"]) == ("weak", True)


def test_function_that_remembers_its_inputs_is_weak_but_may_keep_a_table_or_its_result(run_cell):
    python = """x, kept, own = randn(99), {}, {}
expect(2 * x)
def remembers():
    if not (kept and (kept["x"] == x).all()):
        kept.update(x=x.copy(), y=2 * x)
    return kept["y"].copy()
def right():
    if not own:
        own["table"] = xp.full(99, 2, x.dtype)
    own["y"] = own["table"] * x
    return own["y"].copy()
variant("remembers", remembers); variant("right", right)"""
    assert checks(run_cell(cell("--timeout 0.002", "", python))) == {"remembers": "weak", "right": "passed"}


def test_loose_tolerance_does_not_hide_a_kept_answer(run_cell):
    python = """x, kept = rand(n), {}
share = lambda: x / x.sum()
expect(share(), atol=1e-2)
variant("keeps", lambda: (kept.get(0) if kept else kept.setdefault(0, share())) + 0)
variant("right", lambda: x * (1 / x.sum()))
"""
    bench = run_cell(cell("-a n=1024 --timeout 0.01", "", python))
    assert checks(bench) == {"keeps": "weak", "right": "passed"}
    assert row_kinds(bench) == [[], []]


def test_unchecked_function_that_keeps_its_answer_differs(run_cell):
    python = """import functools
x = randn(99)
answer = functools.cache(lambda: xp.sort(x))
baseline("sort", lambda: xp.sort(x))
variant("right", lambda: -xp.sort(-x)[::-1])
variant("cached", lambda: answer().copy())"""
    found = checks(run_cell(cell("--timeout 0.002", "", python)))
    assert found == {"sort": "matches", "right": "matches", "cached": "differs"}


@pytest.mark.parametrize(
    "inputs", ["xp.arange(99)", "randn(99); assert np.random.rand() == 0.5488135039273248"]
)
def test_row_says_when_its_inputs_could_not_be_changed(run_cell, inputs):
    bench = run_cell(cell("--timeout 0.002", "", f"x = {inputs}\nexpect(2 * x)\nvariant('v', lambda: x + x)"))
    assert (only_row(bench)["check"], row_kinds(bench)) == ("passed", [["same-inputs"]])


def test_crash_on_changed_inputs_costs_no_row(run_cpu_cell):
    python = """import os
x = randn(99)
first = float(x[0])
expect(2 * x)
variant("v", lambda: 2 * x if x[0] == first else os.abort())"""
    bench = run_cpu_cell(cell("--timeout 0.002", "", python))
    assert (only_row(bench)["check"], row_kinds(bench)) == ("passed", [["same-inputs"]])


def test_state_that_leaves_it_to_an_earlier_state_fails(run_cell):
    python = BOTH + "variant('v', lambda: both(blocks))"
    assert run_cell(cell("-a n=1024 -a blocks=[4,3]", TWO_PASSES, python)).df.check.tolist() == [
        "passed",
        "failed",
    ]


LOAD_TABLE = "if (threadIdx.x < 256) table[threadIdx.x] = threadIdx.x;"
LOOK_UP = "y[i] = x[i] * table[i % 256]"
TIMES_INDEX = "x, y = randn(n), empty(n)\nexpect(y, x * (xp.arange(n) % 256).astype('f'))\n"


def test_table_that_depends_on_no_input_is_not_left_to_the_next_state(run_cell):
    source = f"__device__ float table[256];\n__global__ void init() {{ {LOAD_TABLE} }}" + elementwise(
        "k", LOOK_UP
    )
    python = TIMES_INDEX + "init[1, block]()\nvariant('k', k)"
    df = run_cell(cell("-a n=1024 -a block=[256,128,512]", source, python)).df
    assert df.check.tolist() == ["passed", "failed", "passed"]


@pytest.mark.parametrize("room", ["__shared__ float room[8192]", "extern __shared__ float room[]"])
def test_shared_memory_is_not_left_to_the_next_state(run_cell, room):
    source = elementwise("k", f"{room}; float* table = room + 4096; {LOAD_TABLE} __syncthreads(); {LOOK_UP}")
    python = TIMES_INDEX + f"shared = {32768 if 'extern' in room else 0}"
    df = run_cell(cell("-a n=262144 -a block=[256,128,512]", source, python)).df
    assert df.check.tolist() == ["passed", "failed", "passed"]


def test_static_variable_starts_afresh_in_each_state_and_is_named(run_cell):
    source = elementwise("k", "static float first = 0; if (!first) first = a; y[i] = first * x[i]")
    python = "x, y = randn(n), empty(n)\nexpect(y, a * x)"
    bench = run_cell(cell("-a n=1 -a a=[2,3]", source, python))
    assert bench.df.check.tolist() == ["passed", "passed"]
    assert "unrestored" in kinds(bench)


def test_static_that_nothing_can_change_is_not_named(run_cell):
    statics = "static const int one = 1; static constexpr int two{2}; __shared__ static float own[256];"
    helper = "static __device__ float times(float a, float x) { return static_cast<float>(a * x); }\n"
    body = f"{statics} own[threadIdx.x] = one * two; y[i] = times(own[threadIdx.x], x[i])"
    bench = run_cell(cell("-a n=64", helper + elementwise("k", body), SCALE_SETUP))
    assert (only_row(bench)["check"], "unrestored" in kinds(bench)) == ("passed", False)


def test_function_that_leaves_part_of_a_cached_array_to_another_is_weak(run_cell):
    python = f"""{ARRAYS}cache = {{}}
def double(count):
    scratch = cache.setdefault(n, xp.empty_like(x))
    scratch[:count] = 2 * x[:count]
    y[:] = scratch
for name, count in ('whole', n), ('part', n // 2), ('again', n):
    variant(name, lambda count=count: double(count))"""
    bench = run_cell(cell("-a n=1024", "", python))
    assert checks(bench) == {"whole": "passed", "part": "weak", "again": "passed"}


def test_table_that_a_kernel_only_reads_passes(run_cell):
    source = "__device__ float factor = 2;\n" + SCALE.replace("a * x", "factor * x")
    assert only_row(run_cell(cell("-a n=1024", source, SCALE_SETUP)))["check"] == "passed"


@pytest.mark.parametrize(("variable", "set_ups"), [("", 1), ("__device__ int unused;", 2)])
def test_set_up_runs_again_only_where_something_can_be_left(run_cell, tmp_path, variable, set_ups):
    source = variable + SCALE.replace("y[i] =", "(void)unused; y[i] =" if variable else "y[i] =")
    run_cell(cell("-a n=64", source, SCALE_SETUP + "with open('count', 'a') as file: file.write('|')"))
    assert (tmp_path / "count").read_text() == "|" * set_ups


@pytest.mark.parametrize(
    ("imports", "call"), [("import {0}", "{0}.double"), ("from {0} import double", "double")]
)
def test_cache_in_a_module_does_not_carry_an_answer_to_the_next_state(
    run_cell, tmp_path, monkeypatch, imports, call
):
    module = f"cache_{tmp_path.name}"
    (tmp_path / f"{module}.py").write_text("""cache = {}
def double(x, y, count):
    scratch = cache.setdefault(len(x), x.copy())
    scratch[:count] = 2 * x[:count]
    y[:] = scratch
""")
    monkeypatch.syspath_prepend(tmp_path)
    python = f"{imports}\n{ARRAYS}variant('v', lambda: {call}(x, y, count))".format(module)
    df = run_cell(cell("-a n=1024 -a count=[1024,512]", "", python)).df
    assert df.check.tolist() == ["passed", "failed"]


def test_function_that_needs_another_to_have_run_is_weak_and_keeps_its_time(run_cell):
    python = f"""{ARRAYS}saved = {{}}
variant("forward", lambda: saved.update(x=x.copy()) or x * 2)
variant("backward", lambda: saved["x"] * 2)"""
    bench = run_cell(cell("-a n=64", "", python))
    assert (checks(bench), bench.df.time_s.notna().all()) == ({"forward": "passed", "backward": "weak"}, True)


def test_stored_reference_is_not_blamed_on_leftovers(run_cell):
    source = "__device__ float factor = 2;\n" + SCALE.replace("a * x", "factor * x")
    python = """import os
x, y, a = randn(n), empty(n), 2
if not os.path.exists("right.npy"):
    xp.save("right.npy", 2 * x)
expect(y, xp.load("right.npy"))"""
    bench = run_cell(cell("-a n=1024", source, python))
    assert (only_row(bench)["check"], row_kinds(bench)) == ("passed", [["same-inputs"]])


@pytest.mark.parametrize("variant", ["saxpy", "lambda: saxpy(x, y, 2, n)"])
def test_numpy_arrays_of_a_kernel_get_their_first_contents_back(run_cell, variant):
    python = "x, y = (np.float32(np.random.randn(n)) for _ in 'xy')\n"
    python += f"a = 2\nexpect(y, y + 2 * x)\nvariant('v', {variant})"
    row = only_row(
        run_cell(cell("-a n=99 --timeout 0.002", elementwise("saxpy", "y[i] += a * x[i]"), python))
    )
    assert (row["check"], row["message"]) == ("passed", "")


BLOCKS_BEST = """
    %%nbbench best -a n=2000
    __global__ void best(const {kind}* x, {kind}* y, int n) {{
        __shared__ {kind} so_far;
        if (threadIdx.x == 0) {{
            {start}
            for (int i = 0; i < n; ++i) so_far = {step};
            *y = so_far;
        }}
    }}
    --- python
    x, y, grid = asarray(randint(0, 1000, n), "{kind}"), empty(1, dtype="{kind}"), 1
    expect(y, x.{name}())
"""


@pytest.mark.parametrize(
    ("kind", "step", "name"),
    [
        ("int", "max(so_far, x[i])", "max"),
        ("float", "fmaxf(so_far, x[i])", "max"),
        ("float", "fminf(so_far, x[i])", "min"),
        ("int", "so_far + x[i]", "sum"),
    ],
)
def test_shared_variable_needs_a_first_value_even_where_one_poison_does_no_harm(run_cell, kind, step, name):
    def row(start):
        return run_cell(BLOCKS_BEST.format(kind=kind, step=step, name=name, start=start)).df.iloc[0]

    assert row("so_far = 0;" if name == "sum" else "so_far = x[0];").check == "passed"
    wrong = row("")
    assert (wrong.check, "shared memory" in wrong.message, "race" in wrong.message) == ("failed", True, False)
