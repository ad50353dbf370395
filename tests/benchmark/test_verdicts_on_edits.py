"""Whether an edit is called faster, which only a GPU's times can decide."""

import pytest
from benchmark.revisions import HALVED, UNCHECKED, change, shown
from kernels import ONE_THREAD, SCALE, SCALE_SETUP, SPIN, cell, elementwise


def spin(cycles):
    return SPIN.replace("long long cycles", "").replace("cycles", str(cycles)), ONE_THREAD


def test_edit_of_the_time_is_judged(run_gpu_cell):
    def verdict(cycles):
        return change(run_gpu_cell(cell("b", *spin(cycles))))

    verdict(200_000)
    slower = verdict(210_000)
    assert (slower["verdict"], slower["speedup"]) == ("slower", pytest.approx(0.953, abs=0.01))
    assert verdict(210_010)["verdict"] == "same"
    assert verdict(100_000)["verdict"] == "faster"


def test_kernel_that_got_quicker_by_doing_less_is_not_faster(run_gpu_cell):
    for source in SCALE, HALVED:
        bench = run_gpu_cell(cell("b -a n=2^24", source, UNCHECKED))
    row = change(bench)
    assert row["speedup"] > 1.1
    assert (row["verdict"], row["check"]) == ("unclear", "differs")
    assert "no verdict on 1 row, since the output has changed" in shown(bench)


@pytest.mark.parametrize("option", ["--no-previous", "--resume"])
def test_unchecked_kernel_is_not_faster_than_a_stored_row(run_gpu_cell, option):
    for source, options in (SCALE, ""), (HALVED, ""), (HALVED, option):
        row = change(run_gpu_cell(cell(f"b -a n=2^24 {options}", source, UNCHECKED)))
    assert (row["basis"], row["verdict"], row["speedup"] > 1.1) == ("stored", "unclear", True)
    assert "its output could not be compared" in row["message"]


def test_checked_kernel_is_faster_than_a_stored_row(run_gpu_cell):
    for block in 32, 256:
        bench = run_gpu_cell(cell("b -a n=2^24 --no-previous", SCALE, f"{SCALE_SETUP}block = {block}"))
    assert (change(bench)["basis"], change(bench)["verdict"]) == ("stored", "faster")


@pytest.mark.parametrize(
    ("python", "reason"),
    [
        ("expect(lambda: y[:9], 2 * x[:9]); throughput(items=n)", "the amount of work has changed"),
        ("expect(lambda: y[:9], 2 * x[:9])", "so has the Python part"),
        ("expect(y, xp.where(xp.arange(len(x)) < n, 2 * x, 0))", "another problem"),
    ],
)
def test_less_work_on_the_same_arrays_is_not_faster(run_gpu_cell, python, reason):
    for size in 24, 20:
        arrays = f"x, y, a, n = randn(2**24), zeros(2**24), 2.0, 2**{size}\n"
        row = change(run_gpu_cell(cell("b", SCALE, arrays + python)))
    assert (row["basis"], row["check"], row["verdict"]) == ("paired", "passed", "unclear")
    assert reason in row["message"]


def test_same_code_under_another_flush_gets_no_verdict(run_gpu_cell):
    for flush in "write", "none":
        row = change(run_gpu_cell(cell(f"b -a n=2^21 --flush {flush}", SCALE, SCALE_SETUP)))
    assert row["verdict"] == "unclear"
    assert "--flush went from write to none" in row["message"]


def test_smaller_problem_is_not_faster(run_gpu_cell):
    for size in 24, 20:
        bench = run_gpu_cell(cell("b", SCALE, f"n = 2**{size}\n{SCALE_SETUP}"))
    assert change(bench)["verdict"] == "unclear"
    assert "the amount of work has changed" in change(bench)["message"]


def test_edit_of_one_kernel_leaves_the_other_unchanged_and_shows_its_resources(run_gpu_cell):
    staged = elementwise(
        "scale", "__shared__ volatile float s[256]; s[threadIdx.x] = x[i]; y[i] = a * s[threadIdx.x]"
    )
    for source in SCALE, staged:
        bench = run_gpu_cell(cell("b -a n=4096", source + SCALE.replace("scale", "other"), SCALE_SETUP))
    compared = bench.compare_previous()
    assert compared.basis.tolist() == ["paired", "unchanged"]
    assert "shared memory 0 B → 1,024 B" in compared.changes[0]
    assert "Since the edit" in shown(bench)
