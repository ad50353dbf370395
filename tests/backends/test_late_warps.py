"""On a GPU, a missing barrier shows when some warps run late."""

import itertools
import subprocess
from pathlib import Path

import pytest
from kernels import by_variant, cell, checks, row_kinds

from nbbench._backends.compiling.binary import Unit
from nbbench._backends.compiling.listings import disassembled
from nbbench._backends.cuda.late_warps import for_older_driver, ready_made_twin, with_delays
from nbbench._backends.discovery import find_tool, gpu_compiler
from nbbench._backends.protocol import LATE_WARPS
from nbbench._model.program import SourceFile
from nbbench._source.prepare import prepare
from nbbench._worker.checks.races import _patterns

# The upper half of a block reads what the lower half has stored, and then that is overwritten.
HALVES = """__constant__ float factor;
__device__ __noinline__ void wait() { __syncthreads(); }
template <int BARRIERS> __global__ void halves(const float* x, float* y) {
    __shared__ float room[256];
    const int own = threadIdx.y * blockDim.x + threadIdx.x, i = blockIdx.x * 256 + own;
    room[own] = x[i];
    if (BARRIERS & 1) wait();
    float value = room[own % 128];
    for (int k = 0; k < 40; ++k) value = __shfl_xor_sync(~0u, value, 1);
    y[i] = factor * value;
    if (BARRIERS & 2) asm volatile("bar.sync 0;" ::: "memory");
    ((volatile float*)room)[own] = value + 1;
}
"""
WITHOUT_VARIABLES = HALVES.replace("__constant__ float factor;", "#define factor 2")
ARRAYS = "x, y, grid, block = randn(2, 256), empty(2, 256), 2, (16, 16)\nconstant('factor', 2)\n"
EXPECT = "expect(y, 2 * xp.tile(x[:, :128], 2))\n"
LOOSE = EXPECT.replace("2))", "2), atol=100)")
VARIANTS = "baseline('both', halves.template(3))\nvariant('first', halves.template(1))\n"
VARIANTS += (
    "variant('in a function', lambda: halves.template(1)())\nvariant('again', lambda: halves.template(3)())"
)


@pytest.mark.nvrtc
@pytest.mark.nvcc
def test_twin_has_a_delay_at_the_start_and_after_each_barrier_and_assembles():
    binary = gpu_compiler("sm_80").compile(
        prepare(SourceFile("cell", HALVES), Path.cwd()), Unit((), ("halves<3>",))
    )
    twin = for_older_driver(with_delays(binary.ptx), 12040)
    assert twin.count("NB_WAIT:") == binary.ptx.count(".entry") + 2
    Path("twin.ptx").write_text(twin.rstrip("\0"))
    subprocess.run([Path(find_tool("nvcc")).with_name("ptxas"), "-arch=sm_80", "twin.ptx"], check=True)


@pytest.mark.nvrtc
@pytest.mark.nvcc
def test_twin_of_code_without_variables_is_assembled_without_a_gpu():
    def twin(source):
        program = prepare(SourceFile("cell", source), Path.cwd())
        return ready_made_twin(program, gpu_compiler("sm_90").compile(program, Unit((), ("halves<3>",))))

    made = twin(WITHOUT_VARIABLES)
    assert (LATE_WARPS.encode() in made.image, "SR_CLOCKLO" in disassembled(made.image)) == (True, True)
    assert twin(HALVES) is None


@pytest.mark.parametrize("warps", range(2, 33))
def test_each_warp_is_once_late_while_each_other_is_not(warps):
    masks = _patterns(warps)
    assert len(masks) <= 7
    for late, prompt in itertools.permutations(range(warps), 2):
        assert any(mask >> late & 1 and not mask >> prompt & 1 for mask in masks)


def test_missing_barrier_shows_in_an_assembled_twin(run_gpu_cell):
    python = ARRAYS.partition("constant")[0] + EXPECT + VARIANTS
    bench = run_gpu_cell(cell("--timeout 0.01", WITHOUT_VARIABLES, python))
    assert checks(bench) == {
        "both": "passed",
        "first": "failed",
        "in a function": "failed",
        "again": "passed",
    }
    assert not any("no-late-warps" in each for each in row_kinds(bench))


@pytest.mark.parametrize(
    ("expect", "right", "racy"),
    [(EXPECT, "passed", "failed"), (LOOSE, "passed", "weak"), ("", "matches", "differs")],
)
def test_missing_barrier_does_not_pass(run_gpu_cell, expect, right, racy):
    bench = run_gpu_cell(cell("--timeout 0.01", HALVES, ARRAYS + expect + VARIANTS))
    assert checks(bench) == {"both": right, "first": racy, "in a function": racy, "again": right}
    assert "race" in by_variant(bench, "message")["first"]
    assert not any("no-late-warps" in each for each in row_kinds(bench))


def test_search_has_no_winner_with_a_race(run_gpu_cell):
    bench = run_gpu_cell(cell("-a BARRIERS=[1,3] --tune BARRIERS", HALVES, ARRAYS + EXPECT))
    assert list(bench.best().BARRIERS) == [3]
