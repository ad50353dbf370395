"""The programs of benchmarks/mutants.py, and a small part of its kernels."""

import mutants
import pytest


def test_no_right_kernel_is_doubted_and_no_mutant_passes(backend):
    right, planted = mutants.measure(["reduction", "softmax", "matmul"], backend, 3, ["float", "bfloat16"])
    assert set(right.check) == {"passed"}
    assert planted.groupby("inputs").size().min() > 25
    assert "passed" not in set(planted.check)


@pytest.mark.usefixtures("shell")
@pytest.mark.parametrize("name", mutants.PROGRAMS)
def test_right_program_passes_and_its_bugs_do_not(backend, name):
    if "torch" in mutants.PROGRAMS[name]:
        pytest.importorskip("torch")
    rows = mutants.run_program(name, backend)
    if rows.empty:
        pytest.skip("needs a GPU")
    assert rows.status.isin(["ok", "wrong"]).all(), list(rows.message)
    assert list(rows.check == "passed") == list(~rows.is_bug), list(rows.message)
