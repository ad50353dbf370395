"""Gradients and random generators start each checked run as the set-up left them."""

import pytest
from kernels import cell, checks, only_row, row_kinds

QUICK = "-a n=64 --timeout 0.002"


@pytest.mark.parametrize(
    ("seed", "draw"),
    [
        ("xp.random.seed(5)", "xp.random.rand(n)"),
        ("np.random.seed(5)", "xp.asarray(np.random.rand(n))"),
        ("own = np.random.default_rng(5)", "xp.asarray(own.random(n))"),
        ("import random; random.seed(5)", "random.random()"),
    ],
)
def test_seeded_function_passes_and_an_unseeded_one_is_told_how_to_seed(run_cell, seed, draw):
    python = f"x = randn(n)\n{seed}\nexpect(x * {draw})\n{{}}\nvariant('v', lambda: x * {draw})"
    assert only_row(run_cell(cell(QUICK, "", python.format(seed))))["check"] == "passed"
    # CuPy's generator goes back to its last seed by itself.
    if not seed.startswith("xp"):
        assert row_kinds(run_cell(cell(QUICK, "", python.format("")))) == [["random"]]


@pytest.mark.parametrize("first", ["None", "torch.ones_like(w)"])
def test_every_sample_finds_the_gradient_of_the_set_up(run_cell, first):
    pytest.importorskip("torch")
    python = f"""import torch
x, w = randn(n), randn(n).requires_grad_()
w.grad = {first}
def step():
    assert w.grad is None or (w.grad == 1).all() or not x[0] == x0
    (2 * w * x).sum().backward()
x0 = x[0].item()
expect(lambda: w.grad, 2 * x + (w.grad is not None))
variant("v", step)"""
    assert only_row(run_cell(cell(f"{QUICK} --no-batch --arrays torch", "", python)))["check"] == "passed"


def test_unchecked_backward_passes_are_compared_by_their_gradients(run_cell):
    pytest.importorskip("torch")
    python = """x, w = randn(n), randn(n).requires_grad_()
baseline("sum", lambda: (w * x).sum().backward())
variant("dot", lambda: w.dot(x).backward())
variant("mean", lambda: (w * x).mean().backward())"""
    found = checks(run_cell(cell(f"{QUICK} --arrays torch", "", python)))
    assert found == {"sum": "matches", "dot": "matches", "mean": "differs"}


def test_first_call_may_tune_in_place_but_no_later_one_may_rely_on_it(run_cell):
    python = """import functools
x, last = randn(n), {}
tune = functools.cache(lambda: xp.multiply(x, 0.5, out=x))
def one_behind():
    result, last["half"] = last.get("half", x + 0), x / 2
    x[:] = result
expect(x, x / 2)
variant("tunes", lambda: (tune(), xp.multiply(x, 0.5, out=x))[1])
variant("one behind", one_behind)"""
    assert checks(run_cell(cell(QUICK, "", python))) == {"tunes": "passed", "one behind": "weak"}
