"""A small part of benchmarks/mutants.py."""

import mutants


def test_no_right_kernel_is_doubted_and_no_mutant_passes_on_normal_inputs(backend):
    right, planted = mutants.measure(["reduction", "softmax", "matmul"], backend, 3, ["float", "bfloat16"])
    assert set(right.check) == {"passed"}
    assert planted.groupby("inputs").size().min() > 25
    survivors = planted[planted.check == "passed"]
    assert set(survivors.inputs) <= {"rand"}
    assert len(survivors) <= 0.1 * (planted.inputs == "rand").sum()
