"""Advice fits the instruction and the language, and is tried where that takes no rewriting."""

import math
import re

import pytest
from kernels import cell, elementwise, only_row

from nbbench._model.occupancy import registers_for_another_block
from nbbench._model.program import Program
from nbbench._model.trace import Resources
from nbbench._source.launch_bounds import bounds_of, with_bounds

COLUMNS = """__global__ void k(const T* x, T* y) {
    __shared__ T tile[32][32 + PAD];
    for (int j = 0; j < 32; ++j) tile[j][threadIdx.x] = x[j * 32 + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < 32; ++j) y[j * 32 + threadIdx.x] = tile[threadIdx.x][j * 7 % 32];
}
"""
SPILLS = """__global__ void __launch_bounds__(256, 8) k(const float* x, float* y) {
    float v[64]; int i = blockIdx.x * 256 + threadIdx.x;
    #pragma unroll
    for (int j = 0; j < 64; ++j) v[j] = x[i] + j;
    for (int round = 0; round < 8; ++round) {
        #pragma unroll
        for (int j = 0; j < 64; ++j) v[j] = 0.5f * v[j] + 0.25f * v[(j + 17) % 64];
    }
    float sum = 0;
    #pragma unroll
    for (int j = 0; j < 64; ++j) sum += v[j];
    y[i] = sum;
}
"""


@pytest.mark.parametrize(("element", "size"), [("float", 4), ("double", 8), ("float4", 16)])
def test_padding_keeps_the_access_aligned_and_ends_the_conflict(run_cpu_cell, element, size):
    def findings(padding):
        source = re.sub(r"\bT\b", element, COLUMNS).replace("PAD", str(padding))
        python = "x, y, grid, block = randn(4096), zeros(4096), 1, 32"
        return (
            run_cpu_cell(cell("", source, python.replace("4096", f"4096, dtype='{scalar}'")))
            .explain()
            .findings
        )

    scalar = element.rstrip("4")
    [text] = findings(0).query("kind == 'bank-conflict'").text
    assert f"each row by {size} bytes" in text
    assert "bank-conflict" not in findings(1).kind.tolist()


@pytest.mark.parametrize(
    ("registers", "shared", "expected"), [(130, 0, 128), (96, 0, 80), (32, 0, None), (130, 200_000, None)]
)
def test_registers_that_would_fit_one_more_block(registers, shared, expected):
    launch = Resources("k", (9999, 1, 1), (256, 1, 1), registers, shared, 0, math.nan, "", 0)
    assert registers_for_another_block(launch, "sm_90") == expected


@pytest.mark.parametrize(
    ("head", "threads"),
    [
        ("__global__ void", None),
        ("template <int N>\n__global__ void __launch_bounds__(N)\n", "N"),
        ("__launch_bounds__(max(1, (2)) * 32,\n4) __global__ void", "max(1, (2)) * 32"),
    ],
)
def test_bounds_are_replaced_for_that_kernel_alone_and_lines_stay(head, threads):
    other = "__global__ void __launch_bounds__(7) kk() { k(); }\n"
    program = Program(device_code={"cell": f"{other}{head} k(float* x) {{}}\n{other}"})
    old = bounds_of(program, "k")
    assert (old and old["threads"]) == threads
    changed = with_bounds(program, "k", "__launch_bounds__(64, 2)")
    before, after = program.device_code["cell"], changed.device_code["cell"]
    assert re.findall(r"__launch_bounds__\(.*?\)", after) == [
        f"__launch_bounds__({x})" for x in (7, "64, 2", 7)
    ]
    assert after.count("\n") == before.count("\n")


def test_fast_maths_is_advised_with_its_gain_only_where_it_is_right(run_gpu_cell):
    loop = "float v = x[i]; for (int j = 0; j < 16; ++j) v = {}; y[i] = v"
    source = elementwise("bears", loop.format("sinf(v) / (2 + cosf(v)) + 1")) + elementwise(
        "needs_all_digits", loop.format("sinf(3e4f * x[i] + j) + 0.5f * v")
    )
    bench = run_gpu_cell(cell("-a n=1048576", source, "x, y, a = randn(n), empty(n), 0.0"))
    before, explanation = bench.df, bench.explain()
    flags = explanation.findings.query("kind == 'compiler'")
    assert flags.variant.tolist() == ["bears"]
    assert (flags.factor.iloc[0] > 1, "--use_fast_math" in flags.text.iloc[0]) == (True, True)
    assert "Tried, with no gain: fast maths" in repr(explanation)
    assert bench.df.equals(before)


def test_bounds_that_were_tried_can_be_pasted(run_gpu_cell):
    python = "x, y, grid, block = randn(1 << 20), empty(1 << 20), 1 << 12, 256"
    first = run_gpu_cell(cell("", SPILLS, python)).explain().findings.query("kind == 'spill'")
    [bounds] = re.findall(r"Write (__launch_bounds__\(.*?\))\. That was tried", " ".join(first.text))
    mended = run_gpu_cell(cell("", SPILLS.replace("__launch_bounds__(256, 8)", bounds), python))
    assert only_row(mended)["spill_bytes"] == 0
