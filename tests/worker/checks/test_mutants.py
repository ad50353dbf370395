"""A small part of benchmarks/mutants.py."""

import mutants


def test_no_right_kernel_is_doubted_and_no_mutant_passes(backend):
    right, planted = mutants.measure(["reduction", "softmax", "matmul"], backend, 3, ["float", "bfloat16"])
    assert set(right.check) == {"passed"}
    assert planted.groupby("inputs").size().min() > 25
    assert "passed" not in set(planted.check)
