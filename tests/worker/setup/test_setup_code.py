import threading

import pytest
from kernels import SCALE, by_variant, cell, only_row, printed

import nbbench


def test_notebook_imports_functions_and_variables_are_copies_from_when_the_cell_ran(run_cell, shell):
    shell.run_cell(
        "import math\nfactors = [3]\ndef root(value): return math.sqrt(value) * offset\noffset = 10"
    )
    bench = run_cell(cell("-a n=[1,2]", SCALE, "factors.append(1)\nsummary('v', root(4) + sum(factors))"))
    shell.run_cell("factors[0] = 100")
    with pytest.warns(UserWarning, match="still uses the earlier value of factors"):
        assert list(bench.run(n=[1, 2, 3]).summary_v) == [24, 24, 24]


def test_axes_kernels_and_built_ins_hide_notebook_variables(run_cell, shell):
    shell.user_ns |= {"n": 99, "scale": "text", "rand": None}
    assert (
        only_row(run_cell(cell("-a n=7", SCALE, "summary('n', rand(n).size)\nvariant('v', scale)")))[
            "summary_n"
        ]
        == 7
    )


def test_variable_that_cannot_be_sent_is_named_only_if_it_is_read(run_cell, shell):
    shell.user_ns["lock"] = threading.Lock()
    assert only_row(run_cell(cell("-a n=1", SCALE, "for lock in [1]: a = lock")))["status"] == "ok"
    with pytest.raises(nbbench.InputError, match="line 4: The notebook variable lock cannot be sent"):
        run_cell(cell("-a n=1", SCALE, "lock.acquire()"))


def test_large_data_is_unpickled_once_per_run(run_cell, shell, tmp_path):
    shell.run_cell(
        "class Data:\n"
        "    def __getstate__(self): return 1\n"
        "    def __setstate__(self, _): print('.', end='', file=open('loads', 'a'), flush=True)\n"
        "data = Data()"
    )
    run_cell(cell("-a n=[1:5]", SCALE, "data"))
    assert (tmp_path / "loads").read_text() == "."


def test_exception_gives_its_message_and_the_cells_line(run_cell):
    df = run_cell(cell("-a n=[1,2]", SCALE, "def half(k):\n    return 1 / (k - 2)\na = half(n)")).df
    assert list(df.status) == ["ok", "error"]
    assert df.message[1] == "line 5: ZeroDivisionError: division by zero\n    return 1 / (k - 2)"


def test_variant_that_raises_fails_alone(run_cell):
    python = """
    import itertools
    calls = itertools.count()
    def later():
        scale()
        if next(calls) == 8: raise ValueError("late")
    variant("first", lambda: {}["key"])
    variant("later", later)
    variant("fine", scale)
    """
    bench = run_cell(cell("-a n=8", SCALE, python))
    assert by_variant(bench) == {"first": "error", "later": "error", "fine": "ok"}
    assert "ValueError: late" in by_variant(bench, "message")["later"]


@pytest.mark.parametrize(
    ("python", "words"),
    [
        ("x = (", "line 4: SyntaxError"),
        ("rand(n / 2)", "whole numbers"),
        ("rand(n, dtype='int')", "Use randint"),
        ("zeros(n, dtype='flaot')", "Did you mean float"),
        ("randint(0, 300, n, dtype='uint8')", "high <= 256"),
        ("expect(rand(4, 2), rand(2, 4))", r"shape \(4, 2\).*shape \(2, 4\)"),
        ("expect(3, 3)", "array or a function"),
        ("variant('v', scale())", "without calling it"),
        ("variant('v', scale); variant('v', scale)", "Two variants"),
        ("variant('v', lambda: scale[1, 256])", "ran nothing"),
        ("throughput(items=1); variant('v', scale); throughput(items=2)", "all of a state's variants"),
        ("throughput(bytes=-1)", "0 or more"),
        ("options(min_sample=3)", "Did you mean min_samples"),
        ("scale.template(T=3)", "no template parameters"),
    ],
)
def test_misused_built_in_says_how_to_mend_it(run_cpu_cell, python, words):
    with pytest.raises(nbbench.InputError, match=words):
        run_cpu_cell(cell("-a n=4", SCALE, python))


def test_printf_shows_one_launchs_output(run_cell):
    source = '__global__ void talk(int n) { printf("n is %d\\n", n); }\n'
    bench = run_cell(cell("-a n=[1,2] -a block=1 -a grid=1 --timeout 0.05", source, "print('set up')"))
    lines = [line for line in printed(bench).splitlines() if not line.startswith("[")]
    assert lines == ["set up", "n is 1", "set up", "n is 2"]


def test_output_is_cut_at_the_limit(run_cell):
    output = printed(run_cell(cell("-a n=1", SCALE, "print('x' * 1_000_000)")))
    assert output.count("x") == 64 * 1024
    assert "Output cut at 64 KiB" in output


def test_skipped_first_state_takes_the_variants_of_a_later_one(run_cpu_cell):
    python = "if n == 1: skip('small')\nfor b in (32, 64): variant(f'b{b}', scale[1, b])"
    assert list(run_cpu_cell(cell("-a n=[1,2]", SCALE, python)).df.variant) == ["b32", "b64"] * 2


def test_constant_cannot_differ_between_variants(run_cpu_cell):
    source = "__constant__ int c;\n__global__ void f(int* y) { y[0] = c; }\n"
    with pytest.raises(nbbench.InputError, match="all variants share it"):
        run_cpu_cell(cell("", source, "for v in (1, 2):\n    constant('c', v)\n    variant(f'c{v}', f)"))


@pytest.mark.parametrize(
    "draw",
    ["numpy.random.rand()", "random.random()", "normal()", "uniform(0, 1)", "float(xp.random.rand(1)[0])"],
)
def test_a_notebook_helper_draws_the_same_numbers_in_every_state(run_cell, shell, draw):
    shell.run_cell(
        f"import numpy, random\nfrom numpy.random import normal\nfrom random import uniform\n"
        f"def noise(xp): return {draw}"
    )
    df = run_cell(cell("-a n=[1,2]", SCALE, "summary('drawn', noise(xp))")).df
    assert df.summary_drawn.notna().all()
    assert df.summary_drawn.nunique() == 1


@pytest.mark.gpu
def test_pytorch_is_seeded_even_if_only_a_helper_imports_it(run_gpu_cell, shell):
    nbbench.shutdown()
    shell.run_cell("def noise():\n    import torch\n    return torch.rand(1, device='cuda').item()")
    df = run_gpu_cell(cell("-a n=[1,2]", SCALE, "summary('drawn', noise())")).df
    assert df.summary_drawn[0] == df.summary_drawn[1]


def test_state_cannot_change_a_notebook_object_for_the_next(run_cell, shell):
    shell.run_cell(
        "import types\nconfig = types.SimpleNamespace(k=1)\ndef bump(): config.k += 1; return config.k"
    )
    assert list(run_cell(cell("-a n=[1,2,3]", SCALE, "summary('v', bump())")).df.summary_v) == [2, 2, 2]


def test_state_cannot_change_the_type_of_a_notebook_model_or_tensor_for_the_next(run_cell, shell):
    torch = pytest.importorskip("torch")
    shell.user_ns |= {"model": torch.nn.Linear(32, 32), "t": torch.ones(999)}
    for tensor, change in (("model.weight", "model.half()"), ("t", "t.data = t.half()")):
        python = (
            f"summary('v', {tensor}.element_size())\n{change}\nvariant('v', lambda: {tensor} + 1, host=True)"
        )
        assert list(run_cell(cell("-a _n=[1,2,3] --timeout 0.01", "", python)).df.summary_v) == [4, 4, 4]


def test_cached_notebook_function_travels(run_cpu_cell, shell):
    shell.run_cell(
        "import functools\n@functools.cache\ndef fib(i): return i if i < 2 else fib(i - 1) + fib(i - 2)"
    )
    assert list(run_cpu_cell(cell("-a n=[10,50]", SCALE, "summary('v', fib(n))")).df.summary_v) == [
        55,
        12586269025,
    ]


IN_A_LOOP = "for u in 1, 2: variant(f'v{u}', lambda: x * u)"


@pytest.mark.parametrize(
    "python",
    [
        IN_A_LOOP,
        f"def declare():\n    {IN_A_LOOP}\ndeclare()",
        IN_A_LOOP.replace("x * u", "sum(x * u for _ in 'a')"),
        "def helper(): return x * u\n" + IN_A_LOOP.replace("x * u", "helper()"),
    ],
)
def test_lambdas_that_all_see_a_loops_last_value_are_refused(run_cpu_cell, python):
    with pytest.raises(nbbench.InputError, match="v1 and v2 would run the same code, since both read u"):
        run_cpu_cell(cell("", "", f"x = rand(4)\n{python}"))


@pytest.mark.parametrize(
    "python",
    [
        IN_A_LOOP.replace("lambda", "lambda u=u"),
        IN_A_LOOP.replace("x * u", "x * 2"),
        "def times(u): return lambda: x * u\nfor u in 1, 2: variant(f'v{u}', times(u))",
    ],
    ids=["a default", "twins on purpose", "a factory"],
)
def test_lambdas_from_a_loop_that_lose_nothing_are_timed(run_cpu_cell, python):
    assert list(run_cpu_cell(cell("", "", f"x = rand(4)\n{python}")).df.status) == ["ok", "ok"]


@pytest.mark.parametrize("attribute", ["", "kept = 0"])
def test_state_cannot_leave_something_on_a_notebook_class(run_cpu_cell, shell, attribute):
    shell.run_cell(f"class Plan:\n    other = 1\n    {attribute}")
    python = "Plan.kept = getattr(Plan, 'kept', 0) or n\nsummary('v', Plan.kept)"
    for sizes in [1, 2], [3, 4]:
        assert list(run_cpu_cell(cell(f"-a n={sizes}", SCALE, python)).df.summary_v) == sizes
