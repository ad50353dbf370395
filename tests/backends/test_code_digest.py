"""A kernel's hash changes with its machine code and its data, and with little else."""

import pytest

from nbbench._backends.compiling.binary import Unit
from nbbench._backends.discovery import gpu_compiler
from nbbench._model.program import CELL, SourceFile
from nbbench._source.prepare import prepare

pytestmark = pytest.mark.nvrtc

SOURCE = """
__constant__ float table[2] = {1, 2};
__device__ float scalar = 3;
__device__ __noinline__ float helper(float v) { return sinf(v) * 5; }
__global__ void kernel(float* y, int n) {
    __shared__ float tile[64];
    float local[16];
    for (int i = 0; i < 16; ++i) local[i] = y[i];
    tile[threadIdx.x] = local[n % 16] + table[n % 2] + scalar;
    __syncthreads();
    #pragma unroll 2
    for (int i = 0; i < n; ++i) y[i] = helper(tile[i % 64]);
    if (n < 0) printf("negative");
}
"""
OTHER = """
__device__ __noinline__ float more(float v) { return v * v; }
__global__ void another(float* y) { float a[9]; a[*(int*)y] = 1; *y = more(a[(int)y[1]]); printf("other"); }
"""


@pytest.fixture
def digest(tmp_path):
    def of(source, name="kernel", flags=()):
        program = prepare(SourceFile(CELL, source), tmp_path, flags=flags)
        return gpu_compiler("sm_90").compile(program, Unit(kernels=(name,))).kernels[name].code

    return of


def test_comments_names_and_other_kernels_change_nothing(digest):
    assert digest("// A comment.\n\n" + SOURCE.replace("tile", "staged")) == digest(SOURCE)
    assert digest(SOURCE.replace("kernel", "renamed"), "renamed") == digest(SOURCE)
    assert digest(OTHER + SOURCE) == digest(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{1, 2}", "{1, 3}"),
        ("scalar = 3", "scalar = 4"),
        ("* 5", "* 6"),
        ("tile[64]", "tile[65]"),
        ("unroll 2", "unroll 1"),
        ("negative", "Negative"),
        ("void kernel", "void __launch_bounds__(64) kernel"),
    ],
)
def test_edit_of_anything_that_it_reaches_changes_it(digest, old, new):
    assert digest(SOURCE.replace(old, new)) != digest(SOURCE)


def test_flag_for_the_assembler_changes_it(digest):
    assert digest(SOURCE, flags=("--ptxas-options=-O1",)) != digest(SOURCE)
