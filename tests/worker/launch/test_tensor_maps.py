"""What the driver is asked for, and the rules that it would refuse without a word."""

import numpy as np
import pytest
from kernels import cell

import nbbench
from nbbench._worker.arrays.tensor_maps import tiling_of
from nbbench._worker.arrays.views import view_of


def tiling(array, box, swizzle=0, promotion=0, nan_fill=False):
    view = view_of(array)
    return tiling_of(view._replace(address=view.address // 64 * 64), box, swizzle, promotion, nan_fill)


def test_axes_are_reversed_for_the_driver():
    found = tiling(np.zeros((3, 5, 64), "f2")[:, :, :48], (1, 4, 32), swizzle=64, promotion=128)
    assert found._replace(address=0) == (6, 0, (48, 5, 3), (128, 640), (32, 4, 1), 2, 2, False)
    assert tiling(np.zeros(64, nbbench.ctype("float8_e5m2")), 16)._replace(address=0)[:5] == (
        0,
        0,
        (64,),
        (),
        (16,),
    )


@pytest.mark.parametrize(
    ("array", "arguments", "message"),
    [
        (np.zeros((8, 8), "f").T, [(4, 4)], "last axis must be contiguous"),
        (np.zeros((8, 7), "f"), [(4, 4)], "multiple of 16 bytes, but the strides"),
        (np.zeros((8, 8), "f"), [4], "for each axis"),
        (np.zeros((8, 8), "f"), [(300, 4)], "from 1 to 256"),
        (np.zeros((8, 8), "f"), [(4, 3)], "but has 12"),
        (np.zeros((8, 64), "f"), [(4, 64), 128], "128 bytes at most, but has 256"),
        (np.zeros(8, "f"), [4, 3], "swizzle must be one of"),
        (np.zeros(8, "f"), [4, 0, 32], "l2_promotion must be one of"),
        (np.zeros(8, "i"), [4, 0, 0, True], "nan_fill needs floats"),
        (np.zeros(8, complex), [4], "these have 16"),
    ],
)
def test_broken_rule_is_named(array, arguments, message):
    with pytest.raises(nbbench.InputError, match=message):
        tiling(array, *arguments)


def test_cpu_says_that_it_needs_a_gpu(run_cpu_cell):
    with pytest.raises(nbbench.InputError, match="cannot run tensor maps"):
        run_cpu_cell(cell("", "", "tensor_map(randn(64), 16)"))
