"""A maximum or a top-k that is only nearly right must not pass."""

import pytest
from kernels import cell, checks, only_row


@pytest.mark.parametrize("wide", "fd")
@pytest.mark.parametrize(
    "pick",
    ["v.max(keepdims=True)", "v.min(keepdims=True)", "xp.sort(v)[-8:]", "v.reshape(-1, 2).max(0)"],
)
def test_selection_that_skips_elements_is_weak(run_cell, pick, wide):
    python = f"""x = asarray(xp.linspace(1, 2, 1 << 20, dtype="f"))
pick = lambda v: {pick}
expect(empty(len(pick(x))), pick(x.astype("{wide}")))
variant("right", lambda: pick(x))
variant("short", lambda: pick(x[2:-2]))"""
    bench = run_cell(cell("", "", python))
    assert checks(bench) == {"right": "passed", "short": "weak"}


def test_kernel_that_skips_the_largest_magnitude_of_a_computed_input_is_weak(run_cell):
    source = """__global__ void k(const float* x, float* y, int n, int first) {
    *y = 0;
    for (int i = first; i < n; ++i) *y = fmaxf(*y, fabsf(x[i]));
}
"""
    python = """x, y = xp.linspace(-2, -1, n, dtype="f"), empty(1)
grid = block = 1
expect(y, abs(x).max())"""
    bench = run_cell(cell("-a n=65536 -a first=[0,1]", source, python))
    assert bench.df.check.tolist() == ["passed", "weak"]


@pytest.mark.parametrize(
    "result", ["xp.maximum(x[1:] - x[:-1], 0)", "(x[2:] + x[1:-1] + x[:-2]) / 3", "x[1:] * x[:-1]"]
)
def test_result_that_only_shares_an_inputs_extremes_may_round(run_cell, result):
    python = f"""x = rand(4096)
x[:8], x[-8:] = 0, 1
expect(empty(len({result})), {result})
variant("v", lambda: ({result}) * 1.000001)"""
    assert only_row(run_cell(cell("", "", python)))["check"] == "passed"


@pytest.mark.parametrize(
    ("scale", "rounded"), [("{} / 127", "{} * (1 / 127)"), ("448 / {}", "1 / ({} / 448)")]
)
def test_scale_for_8_bits_may_round_but_not_skip(run_cell, scale, rounded):
    python = f"""x = xp.linspace(-1.7, 1, 1 << 18, dtype="f")
largest = lambda v: abs(v).max(keepdims=True)
expect(empty(1), {scale.format("largest(x).astype('d')")})
variant("rounded", lambda: {rounded.format("largest(x)")})
variant("short", lambda: {scale.format("largest(x[2:])")})"""
    assert checks(run_cell(cell("", "", python))) == {"rounded": "passed", "short": "weak"}


def test_step_towards_the_reference_is_no_input(run_cell):
    python = """x = randn(4096)
cubes = x**3
expect(empty(1), cubes.max())
variant("v", lambda: (x * x * x * 1.000001).max())"""
    assert only_row(run_cell(cell("", "", python)))["check"] == "passed"
