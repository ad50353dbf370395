"""``--problem``: a problem and a solution are an ordinary benchmark."""

from pathlib import Path

import pytest
from kernels import INDEX, elementwise, notes
from posed import GPU_MODE, LAYER, LEETGPU, RELU, model, write

import nbbench

torch = pytest.importorskip("torch")
NEGATE = (
    f"__global__ void solve(const float* a, float* b, int N) {{{{ {INDEX} if (i < {{}}) b[i] = -a[i]; }}}}"
)


@pytest.fixture
def solve(run_cell):
    write(".", {"relu.py": RELU, "layer.py": LAYER, **GPU_MODE, **LEETGPU})

    def run(options, solution):
        """Return the benchmark, and its solution's rows."""
        bench = run_cell(f"%%nbbench b --timeout 0.01 --problem {options}\n{solution}")
        assert set(bench.df.query("variant == 'reference'").check) == {"passed"}, bench.df.message.tolist()
        return bench, bench.df.query("variant == 'solution'")

    return run


def test_size_is_overridden_and_what_follows_from_it_too(solve):
    bench, rows = solve(
        "relu.py -a rows=[2,8]", model("assert x.shape == (rows, 64 * rows)\nreturn x.clamp(0)")
    )
    assert (rows.rows.tolist(), rows.check.tolist(), set(rows.message)) == ([2, 8], ["passed"] * 2, {""})
    assert bench.compare().speedup.notna().all()


def test_file_is_read_again_at_each_run(solve):
    Path("mine.py").write_text(model("return x.clamp(0)"))
    bench, rows = solve("relu.py --source mine.py", "")
    Path("mine.py").write_text(model("return x.clone()"))
    assert (rows.check.tolist(), bench.run().check.tolist()) == (["passed"], ["failed", "passed"])


def test_solution_is_imported_again_after_an_edit_of_a_file_that_it_read(solve):
    solution, checks = model("return x.clamp(least)", "least = int(open('least.txt').read())"), []
    for text in "0", "1":
        Path("least.txt").write_text(text)
        checks += solve("relu.py", solution)[1].check.tolist()
    assert checks == ["passed", "failed"]


def test_kernel_takes_the_arrays_in_order_and_the_sizes_by_name(solve):
    kernel = f"__global__ void k(float* a, float* b, int cols) {{ {INDEX} b[i] = a[i] * (cols * a[i] > 0); }}"
    assert solve("relu.py", kernel)[1].check.tolist() == ["passed"]


def test_pointer_that_is_named_after_a_weight_gets_it(solve):
    layer = "self.gemm, self.bias = torch.nn.Linear(1, 1, bias=False), torch.nn.Parameter(torch.randn(256))"
    init = f"def __init__(self):\n        super().__init__()\n        {layer}\n    def forward"
    Path("affine.py").write_text(
        RELU.replace("def forward", init).replace("torch.relu(x)", "x * self.gemm.weight + self.bias")
    )
    kernel = elementwise(
        "k", "y[i] = x[i] * *w + bias[i % 256]", "float* x, float* w, float* bias, float* y", "true"
    )
    bench, rows = solve("affine.py", kernel)
    assert (rows.check.tolist(), "w is gemm.weight [1, 1]" in notes(bench)) == (["passed"], True), (
        rows.message
    )


def test_step_that_the_problems_inputs_hide_must_be_there(solve):
    right = LAYER.replace("class Model", "class ModelNew")
    assert solve("layer.py", right)[1].check.tolist() == ["passed"]
    [row] = solve("layer.py", right.replace("torch.relu", ""))[1].itertuples()
    assert (row.check, "both signs" in row.message) == ("weak", True)


AFFINE = """import torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(16, 16))
        self.bias = torch.nn.Parameter(torch.zeros(16))
        self.hidden, self.is_new = torch.randn(64, 16), True

    def forward(self, x):
        self.hidden = (x @ self.weight * 0.3 + self.hidden.to(x.device)).tanh()
        return self.hidden + self.bias

def get_inputs():
    return [torch.randn(64, 16)]

def get_init_inputs():
    return []
"""
STEP = "self.hidden = (x @ self.weight * 0.3 + self.hidden.to(x.device)).tanh()"
END = "return self.hidden + self.bias"
FOLDS = """        self.b = torch.nn.Parameter(self.bias + 1)
        self.register_forward_hook(lambda self, _, y: y - self.bias + self.b - 1)
    def forward"""
AS_BUFFER = "        self.register_buffer('hidden', vars(self).pop('hidden'))\n    def forward"


def once(first, then):
    return f"if self.is_new: self.is_new = False; {first}\n        {then}"


EDITS = {
    "new layout": (STEP, once("self.weight.data = self.weight.t().contiguous().t()", STEP), "passed"),
    "folded": (STEP, once("self.weight.mul_(0.3)", STEP.replace(" * 0.3", "")), "passed"),
    "state in place": (STEP, "self.hidden = self.hidden.to(x).add_(x @ self.weight * 0.3).tanh_()", "passed"),
    "own output": (END, once("self.y = x * 0", "return self.y.copy_(self.hidden).add_(self.bias)"), "passed"),
    "own constant": (END, once("self.one = x.new_ones(64, 1)", f"{END} * self.one"), "passed"),
    "constant like a weight": (END, once("self.z = x.new_zeros(16)", f"{END} + self.z"), "passed"),
    "folded constant": (END, once("self.b = self.bias / 2", "return self.hidden + 2 * self.b"), "passed"),
    "folded when made": ("    def forward", FOLDS, "passed"),
    "state as a buffer": ("    def forward", AS_BUFFER, "passed"),
    "folded each time": (STEP, f"self.weight.mul_(0.3); {STEP.replace(' * 0.3', '')}", "weak"),
    "less exact": ("+ self.bias", "+ (self.bias / 3).bfloat16().float() * 3", "passed"),
    "wrong element": ("+ self.bias", "+ self.bias.flip(0)", "weak"),
    "forgotten": ("+ self.bias", "+ 0", "weak"),
    "kept product": (
        STEP,
        once("self.p = x @ self.weight", STEP.replace("x @ self.weight", "self.p")),
        "weak",
    ),
}


@pytest.mark.parametrize(("old", "new", "check"), EDITS.values(), ids=EDITS)
def test_model_may_prepare_its_weights_but_not_keep_what_it_made_of_an_input(solve, old, new, check):
    Path("affine.py").write_text(AFFINE)
    [row] = solve("affine.py", AFFINE.replace("Model", "ModelNew").replace(old, new))[1].itertuples()
    assert row.check == check, row.message


def test_solution_that_replays_a_graph_is_never_driven_to_its_fallback(run_gpu_cell):
    write(".", {"relu.py": RELU})
    forward = """if not hasattr(self, 'graph'):
    self.x, self.graph = x.clone(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(self.graph): self.y = self.x.clamp(0)
self.x.copy_(x)
try: self.graph.replay()
except RuntimeError: __import__('os')._exit(1)
return self.y"""
    [row, _] = run_gpu_cell(f"%%nbbench --problem relu.py\n{model(forward)}").df.itertuples()
    assert (row.check, row.hot_time_s > 0, row.loop_time_s > 0) == ("passed", True, True), row.message


@pytest.mark.parametrize(
    ("result", "check", "words"),
    [
        ("x * 0.5003", "passed", ""),
        ("x * 0.6", "failed", "off by"),
        ("data[1].add_(x / 2)", "failed", "off by 96.00"),
        ("x / 2 * (len(x) % 2 == 0)", "failed", "test with length = 33"),
    ],
)
def test_gpu_modes_checker_and_tests_decide(solve, result, check, words):
    solution = f"from task import LIMIT\ndef custom_kernel(data):\n    x, _ = data\n    return {result}"
    rows = solve("halve", solution)[1]
    assert (rows.length.tolist(), set(rows.check)) == ([256, 1024], {check}), rows.message.tolist()
    assert words in rows.message.iloc[0]


def test_missing_bound_shows_in_the_problems_own_tests(solve):
    rows = solve("halve", f"__global__ void k(float* x, float* y) {{ {INDEX} y[i] = x[i % 33] / 2; }}")[1]
    assert (rows.check.iloc[0], "length = 33" in rows.message.iloc[0]) == ("failed", True)
    assert "past the end" in rows.message.iloc[0]


@pytest.mark.parametrize(
    ("solution", "check"),
    [
        ("import torch\ndef solve(x, y, N):\n    torch.neg(x, out=y)", "passed"),
        (NEGATE.format("N"), "passed"),
        (NEGATE.format("N / 4 * 4"), "failed"),
    ],
)
def test_leetgpus_tests_decide(solve, solution, check):
    [row] = solve("easy/7_negate -a N=1024", solution)[1].itertuples()
    assert (row.check, "N = 5" in row.message) == (check, check == "failed"), row.message


@pytest.mark.parametrize("call", ["self.case(1 << 9)", "self.case(count=512)"])
def test_number_in_a_call_is_set_by_its_parameters_name(solve, call):
    challenge = Path("easy/7_negate/challenge.py")
    passed_on = f"return {call}\n    def case(self, count):\n        N = count"
    challenge.write_text(challenge.read_text().replace("N = 512", passed_on))
    solution = "def solve(x, y, N):\n    assert N != 512\n    y[:] = -x"
    assert solve("easy/7_negate -a count=64", solution)[1].check.tolist() == ["passed"]


@pytest.mark.nvcc
def test_launcher_needs_no_option(run_gpu_cell):
    write(".", LEETGPU)
    launcher = 'extern "C" void solve(const float* a, float* b, int N) { k<<<N / 64 + 1, 64>>>(a, b, N); }'
    bench = run_gpu_cell(
        f"%%nbbench --problem easy/7_negate\n{NEGATE.format('N').replace('solve', 'k')}\n{launcher}"
    )
    assert bench.df.check.tolist() == ["passed", "passed"]


@pytest.mark.parametrize(
    ("options", "solution", "words"),
    [
        ("rules.py", model("return x"), r"looked for .*get_init_inputs.*task.yml.*Challenge"),
        ("nowhere", model("return x"), "no problem at"),
        ("relu.py -a row=2", model("return x"), "Did you mean rows"),
        ("relu.py -a x=2", model("return x"), "no size x"),
        ("relu.py", "", "needs a solution"),
        ("relu.py", "def solve(): pass", "must define ModelNew"),
        ("relu.py", model("return y"), "line 6: NameError"),
        ("relu.py", "__global__ void k(float* a, float* b, float* c) {}", r"a pointer for each.*\[4, 256\]"),
    ],
)
def test_mistake_is_named(run_cpu_cell, options, solution, words):
    write(".", {"relu.py": RELU, **GPU_MODE})
    with pytest.raises(nbbench.InputError, match=words):
        run_cpu_cell(f"%%nbbench --problem {options}\n{solution}")


def test_last_value_of_a_large_result_counts():
    from nbbench._worker.posing.examining import clear_difference

    wanted = torch.ones(33, 1 << 20, dtype=torch.int8)
    got = wanted.clone()
    assert clear_difference(got, wanted, 0.5) == ""
    got[-1, -1] = 2
    assert "1,048,576 values from number 33,554,432 on" in clear_difference(got, wanted, 0.5)


RELU_KERNEL = f"__global__ void k(float* a, float* b) {{ {INDEX} b[i] = fmaxf(a[i], 0); }}\n"


def bases_after_edit(run, solution):
    write(".", {"relu.py": RELU})
    for least in "0)", "1e-30)":
        bench = run(f"%%nbbench b --timeout 0.01 --problem relu.py\n{solution.replace('0)', least)}")
    return bench.compare_previous().basis.tolist()


@pytest.mark.parametrize("solution", [model("return x.clamp(0)"), RELU_KERNEL], ids=["Python", "CUDA"])
def test_edit_of_a_solution_leaves_the_reference_unchanged(run_cell, solution):
    own, reference = bases_after_edit(run_cell, solution)
    assert (own in ("stored", "paired"), reference) == (True, "unchanged")


def test_edited_launcher_is_timed_beside_its_previous_code(run_gpu_cell):
    launcher = RELU_KERNEL + "void solve(float* a, float* b) { k<<<4, 256>>>(a, b); }"
    assert bases_after_edit(run_gpu_cell, launcher) == ["paired", "unchanged"]
