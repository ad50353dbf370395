"""A result passes only if the check could have told it from a plainly wrong one."""

from pathlib import Path

import numpy as np
import pytest
from kernels import SCALE, by_variant, cell, checks, elementwise, kinds, only_row

import nbbench._backends

IDLE = "__global__ void idle(float* y) {}\n"
HOST = "def host(array): return (array.get() if xp is not np else array).astype('f8')\n"


def judged(run_cell, python, results, tolerances=""):
    """Check each of `results`, a NumPy expression that is rounded to T, against `right`."""
    python = f"{HOST}{python}\nexpect(empty(right.shape, dtype=T), right, {tolerances})\n"
    for name, result in results.items():
        python += f"variant({name!r}, lambda: asarray({result}, dtype=T))\n"
    return run_cell(cell("--profile", "", python))


def test_constant_does_not_pass_for_weighted_means_in_bfloat16(run_cell):
    python = (
        "T = 'bfloat16'\np, v = host(rand(32, 4096)), host(rand(4096, 64))\nright = p @ v / p.sum(1)[:, None]"
    )
    bench = judged(run_cell, python, {"right": "right", "constant": "0 * right + 0.5"})
    assert checks(bench) == {"right": "passed", "constant": "weak"}
    assert set(bench.df.status) == {"ok"}
    assert "A constant would be about as close" in by_variant(bench, "message")["constant"]
    assert "randn" in by_variant(bench, "message")["constant"]


@pytest.mark.parametrize(("inputs", "wrong"), [("rand", "weak"), ("randn", "failed")])
def test_bfloat16_matmul_that_drops_a_tile_or_transposes_a_does_not_pass(run_cell, inputs, wrong):
    python = f"T = 'bfloat16'\na, b = host({inputs}(32, 8192)), host({inputs}(8192, 32))\nright = a @ b"
    results = {"right": "right", "short": "a[:, :-128] @ b[:-128]", "transposed": "a.reshape(8192, 32).T @ b"}
    assert checks(judged(run_cell, python, results)) == {
        "right": "passed",
        "short": wrong,
        "transposed": wrong,
    }


def test_exclusive_scan_does_not_pass_for_the_inclusive_one(run_cell):
    python = "T = 'float'\nx = host(rand(2**20))\nright = x.cumsum()"
    bench = judged(run_cell, python, {"right": "right", "exclusive": "right - x"})
    assert checks(bench) == {"right": "passed", "exclusive": "weak"}
    assert "shifted by one" in by_variant(bench, "message")["exclusive"]


@pytest.mark.parametrize("tolerances", ["", "rtol=1e-6"])
@pytest.mark.parametrize("mask", ["-1e30", "-1e9"])
def test_mask_value_does_not_hide_the_scores(run_cell, mask, tolerances):
    python = f"T = 'float'\nx, odd = host(rand(4096)), np.arange(4096) % 2\nright = np.where(odd, {mask}, x)"
    results = {
        "right": "right",
        "zeros": f"np.where(odd, {mask}, 0)",
        "scaled": f"np.where(odd, {mask}, 0.9 * x)",
    }
    bench = judged(run_cell, python, results, tolerances)
    assert checks(bench) == {"right": "passed", "zeros": "weak", "scaled": "weak"}
    assert "atol" in by_variant(bench, "message")["zeros"]


def test_half_softmax_that_zeroes_half_of_its_small_values_does_not_pass(run_cell):
    python = "T = 'half'\ne = np.exp(2 * host(randn(32768)))\nright = e / e.sum()"
    results = {"right": "right", "lossy": "np.where(right < np.median(right), 0, right)"}
    assert checks(judged(run_cell, python, results)) == {"right": "passed", "lossy": "weak"}


@pytest.mark.parametrize(
    "right", ["np.maximum(a @ b, 0)", "a[:, :64] * a[:, 64:128] ** 3", "np.exp(-9 * a**2)", "0 * a + 1.1"]
)
@pytest.mark.parametrize("dtype", ["float", "half", "bfloat16"])
def test_rounded_right_result_is_never_weak(run_cell, dtype, right):
    python = f"{HOST}a, b = host(randn(64, 512)), host(randn(512, 64))\nright = {right}\n"
    python += f"expect(empty(right.shape, dtype='{dtype}'), right)\n"
    python += f"variant('v', lambda: asarray({right}, dtype='{dtype}'))"
    row = only_row(run_cell(cell("--trials 5 --timeout 0.001 --no-batch", "", python)))
    assert row["check"] == "passed", row["message"]


@pytest.mark.parametrize("y", ["empty(n)", "zeros(n)"])
def test_reference_that_is_computed_in_place_lets_nothing_pass(run_cell, y):
    python = f"x, y, a = randn(n), {y}, 2\nexpect(y, xp.multiply(x, 2, out=y))"
    bench = run_cell(cell("-a n=500", SCALE + IDLE, python))
    assert checks(bench) == {"scale": "weak", "idle": "weak"}
    assert by_variant(bench, "message")["idle"].startswith("line 6: The answer was in y before the run")


def test_output_that_a_warm_up_has_filled_is_poisoned_again(run_cell):
    python = "x, y, a = randn(n), empty(n), 2\nexpect(y, 2 * x)\nscale()\nvariant('f', lambda: scale())"
    assert checks(run_cell(cell("-a n=500 --trials 2", SCALE, python))) == {"f": "passed"}
    in_place = "y = empty(n)\ny[:] = rand(n)\nexpect(y, y + 0)\nvariant('f', lambda: xp.abs(y, out=y))"
    assert checks(run_cell(cell("-a n=500", "", in_place))) == {"f": "weak"}


def test_an_input_may_be_expected_to_stay_but_not_an_output(run_cell):
    python = "x, y, z, a = randn(n), empty(n), empty(n), 2\nexpect(y, 2 * x)\n"
    assert only_row(run_cell(cell("-a n=99", SCALE, python + "expect(x, x.copy())")))["check"] == "passed"
    in_place = python + "expect(z, xp.negative(x, out=z))"
    assert only_row(run_cell(cell("-a n=99", SCALE, in_place)))["check"] == "weak"


def test_variant_that_only_hands_out_the_reference_does_not_pass(run_cell):
    python = "x = randn(99)\nwanted = 2 * x\nexpect(empty(99), wanted)\nvariant('v', lambda: wanted)"
    assert "before the run" in only_row(run_cell(cell("", "", python)))["message"]


def test_reference_that_read_poison_does_not_pass(run_cell):
    source = elementwise("saxpy", "y[i] += a * x[i]")
    row = only_row(run_cell(cell("-a n=99", source, "x, y, a = randn(n), empty(n), 2\nexpect(y, a * x + y)")))
    assert row["check"] == "weak"
    assert "NaN or infinite in 99 of 99" in row["message"]


def test_reference_that_overflowed_does_not_pass_and_is_named_as_the_cause(run_cell):
    python = "T = 'half'\nright = np.full(1, np.inf)"
    bench = judged(run_cell, python, {"overflows": "right", "finite": "[60000]"})
    assert checks(bench) == {"overflows": "weak", "finite": "failed"}
    assert bench.df.message.str.contains("NaN or infinite").all()


def test_filling_an_array_with_infinity_passes(run_cell):
    source = elementwise("fill", "y[i] = INFINITY", "float* y, int n")
    assert only_row(run_cell(cell("-a n=99", source, "y = empty(n)\nexpect(y, np.inf)")))["check"] == "passed"


@pytest.mark.parametrize(
    ("inputs", "reference", "check"),
    [("rand", "xp.maximum(x, 0)", "weak"), ("randn", "xp.maximum(x, 0)", "failed"), ("rand", "x", "passed")],
)
def test_copy_does_not_pass_for_relu(run_cell, inputs, reference, check):
    python = f"x, y = {inputs}(n), empty(n)\nexpect(y, {reference})"
    assert only_row(run_cell(cell("-a n=99", elementwise("copy", "y[i] = x[i]"), python)))["check"] == check


SUM = """
__global__ void sum(const float* x, float* total, int count) {
    float s = 0;
    for (int i = 0; i < count; ++i) s += x[i];
    *total = s;
}
"""


def test_sum_whose_terms_cancel_passes_unless_it_drops_one(run_cell):
    python = f"""{HOST}x, total = randn(n), empty(1)
x[0] -= np.float32(host(x).sum())
x[n - 1] = 1
expect(total, host(x).sum())
variant("all", lambda: sum[1, 1](x, total, n))
variant("one short", lambda: sum[1, 1](x, total, n - 1))
"""
    assert checks(run_cell(cell("-a n=2^20 --profile", SUM, python))) == {
        "all": "passed",
        "one short": "failed",
    }


@pytest.mark.parametrize(
    ("dtype", "terms"), [("float", "x * w"), ("float", "x * x * x / n"), ("bfloat16", "x * w")]
)
def test_any_sum_may_cancel_but_not_lose_a_tenth(run_cell, dtype, terms):
    python = f"""{HOST}x, w = randn(n, dtype='{dtype}'), randn(n, dtype='{dtype}')
x[n // 2 :], w[n // 2 :] = -x[: n // 2], w[: n // 2]
x[0] = float(x[0]) + 0.25
terms = lambda x, w: {terms}
expect(empty(1, dtype='{dtype}'), terms(host(x), host(w)).sum())
def total(count):
    return np.float32(terms(host(x), host(w))[:count]).cumsum()[-1] * np.float32(1.0002)
variant("all", lambda: total(n))
variant("most", lambda: total(n - n // 10))"""
    found = checks(run_cell(cell("-a n=65536 --profile", "", python)))
    assert (found["all"] != "failed", found["most"]) == (True, "failed")


@pytest.mark.parametrize("dtype", ["half", "bfloat16"])
@pytest.mark.parametrize("start", [1000, 65536 - 128])
def test_few_large_values_do_not_excuse_a_wrong_stretch(run_cell, dtype, start):
    python = f"""T, right = '{dtype}', np.random.randn(65536)
right[:64] *= 20
off = right.copy()
off[{start} : {start} + 128] += {0.015 if dtype == "half" else 0.12}"""
    bench = judged(run_cell, python, {"right": "right", "off": "off"})
    assert checks(bench) == {"right": "passed", "off": "weak"}
    assert f"from number {round(start / 128) * 128:,} on" in by_variant(bench, "message")["off"]


def test_advice_for_nearly_constant_results_of_both_signs_works(run_cell):
    python = "x = {}randn(32, 4096)\nf = lambda: xp.log(xp.exp(x).sum(1))\n"
    python += "expect(empty(32, dtype='bf16'), f())\nvariant('v', lambda: asarray(f(), dtype='bf16'))"
    assert "larger inputs (4 * x)" in only_row(run_cell(cell("--profile", "", python.format(""))))["message"]
    assert only_row(run_cell(cell("--profile", "", python.format("4 * "))))["check"] == "passed"


def test_wrong_maximum_is_not_excused_as_cancellation(run_cell):
    python = "T = 'float'\nx = randn(2**20)\nright = host(x).max().reshape(1)"
    assert checks(judged(run_cell, python, {"near": "0.999 * right", "far": "0.98 * right"})) == {
        "near": "failed",
        "far": "failed",
    }


def test_check_error_is_the_relative_root_mean_square_of_the_worst_expect(run_cell):
    python = """
    expect(empty(2), [3.0, 4.0], rtol=0.5)
    expect(empty(2), [30.0, -40.0], rtol=0.5)
    variant("near", lambda: (asarray([3, 4.05], "double"), asarray([31, -40], "double")))
    variant("wrong", lambda: (asarray([3, 14], "double"), asarray([30, -40], "double")))
    variant("nan", lambda: (asarray([3, np.nan], "double"), asarray([30, -40], "double")))
    """
    errors = by_variant(run_cell(cell("--profile", "", python)), "check_error")
    assert errors == pytest.approx({"near": 1 / 50, "wrong": 2, "nan": np.nan}, nan_ok=True)


@pytest.mark.parametrize(
    ("reference", "words"),
    [("host(a) @ host(b)", "times the baseline's"), ("a @ b", "times its type's precision")],
)
def test_variant_that_is_much_less_accurate_than_its_baseline_says_so(run_cell, reference, words):
    python = f"""{HOST}a, b = rand(64, 4096), rand(4096, 64)
def coarse(m): return m.astype("float16").astype("float32")
baseline("float", lambda: a @ b)
variant("half", lambda: coarse(a) @ coarse(b))
variant("twin", lambda: a @ b)
expect(empty(64, 64), {reference})
"""
    bench = run_cell(cell("--timeout 0.01", "", python))
    assert set(bench.df.check) == {"passed"}
    messages = bench.compare().set_index("variant").message
    assert words in messages["half"]
    assert "error" not in messages["twin"]


@pytest.mark.parametrize("dtype", ["float", "double", "half", "bfloat16"])
def test_randn_is_seeded_and_standard_normal(run_cell, dtype):
    python = f"""{HOST}x = host(randn(400, 250, dtype='{dtype}'))
assert x.shape == (400, 250) and (x != host(randn(400, 250, dtype='{dtype}'))).any()
summary("mean", x.mean()); summary("std", x.std()); summary("outside", (abs(x) > 1.96).mean())
variant("v", lambda: None)
"""
    df = run_cell(cell("-a _again=[1,2] --profile", "", python)).df
    figures = df[["summary_mean", "summary_std", "summary_outside"]].drop_duplicates()
    assert figures.to_numpy().tolist() == [pytest.approx([0, 1, 0.05], abs=0.012)]


def test_right_cell_gets_no_message_and_no_note_on_its_check(run_cell):
    python = "x, y, a = randn(n), empty(n), 2\nexpect(y, a * x)\nbaseline('library', lambda: a * x)"
    bench = run_cell(cell("-a n=5000 -a block=[32,64,128] --timeout 0.02", SCALE, python))
    assert set(zip(bench.df.check, bench.df.message, strict=True)) == {("passed", "")}
    assert "no-majority" not in kinds(bench)


def test_atol_that_exceeds_the_values_does_not_hide_a_large_error(run_cell):
    python = "T = 'half'\ne = np.exp(host(randn(16, 781)))\nright = e / e.sum(1)[:, None]"
    bench = judged(run_cell, python, {"right": "right", "padded": "0.85 * right"}, "atol=1e-2")
    assert checks(bench) == {"right": "passed", "padded": "weak"}


@pytest.mark.parametrize(("dtype", "step"), [("half", 3e-3), ("half", 1e-3), ("float", 5e-5)])
def test_small_update_that_skips_an_eighth_does_not_pass(run_cell, dtype, step):
    source = "template <class T>" + elementwise(
        "update", "w[i] = float(w[i]) - step * float(g[i])", "T* w, const T* g, float step, int n"
    )
    python = f"""{HOST}w, g, step = randn(n, dtype=T), randn(n, dtype=T), {step}
expect(w, host(w) - step * host(g))
variant("all", update[16, 256])
variant("most", update[14, 256])
"""
    assert checks(run_cell(cell(f"-a n=4096 -a T={dtype} --profile", source, python))) == {
        "all": "passed",
        "most": "weak",
    }


@pytest.mark.parametrize("target", ["empty(1)", "lambda: None"])
def test_float_result_is_not_held_to_doubles_tolerance_for_being_a_python_float(run_cell, target):
    python = f"{HOST}x = randn(4096)\nexpect({target}, (host(x) ** 2).sum())\n"
    python += "variant('right', lambda: (x * x).sum().item())\n"
    python += "variant('wrong', lambda: 1.001 * (x * x).sum().item())"
    assert checks(run_cell(cell("--profile", "", python))) == {"right": "passed", "wrong": "failed"}


def test_gpus_pass_over_stretches_agrees_with_the_hosts(run_cpu_cell):
    folder = Path(nbbench._backends.__file__).parent / "cuda"
    source = "".join((folder / name).read_text() for name in ("float8.cu", "support.cu", "checking.cu"))
    python = """from nbbench._backends.cpu.reductions import worst_stretch as on_host
right = np.float32(np.random.randn(n))
right[5] = np.inf
off = right + np.float32(np.random.randn(n) * 0.01 * (1 + (np.arange(n) // 128 == worst)))
packed, floats = zeros(1, dtype="uint64"), ord("f") * 256 + 4
arrays = asarray(off), floats, asarray(right), floats
variant("v", lambda: worst_stretch[2, 64](*arrays, n, 1, 3.0, 1.0, packed))
error, start = on_host(off, right, 3.0, 1.0)
assert start == 128 * worst
expect(lambda: packed.view("uint32")[:1], [worst])
expect(lambda: packed.view("float32")[1:], np.float32([error]))"""
    assert set(run_cpu_cell(cell("-a n=1000 -a worst=[0,5,7] --profile", source, python)).df.check) == {
        "passed"
    }
