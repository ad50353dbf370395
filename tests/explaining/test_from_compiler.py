"""The rules that read a GPU's figures, and our occupancy against the calculator in CUDA's headers."""

import itertools
import math
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from nbbench._backends.compiling.binary import Unit
from nbbench._backends.discovery import gpu_compiler
from nbbench._explaining.diagnosis import Diagnosis, Evidence
from nbbench._model.arithmetic import FLOAT32, TENSOR_8_BIT, TENSOR_16_BIT, TENSOR_TF32, peak_rates
from nbbench._model.device import Device
from nbbench._model.occupancy import _LIMITS, occupancy_of
from nbbench._model.program import Program, SourceFile
from nbbench._model.trace import Resources
from nbbench._source.prepare import prepare

CARD = Device(
    backend="cuda",
    id=0,
    name="Card",
    arch="sm_90",
    multiprocessors=132,
    clock_hz=1.8e9,
    peak_flops_per_s=60e12,
)
LAUNCH = Resources("k", (13200, 1, 1), (256, 1, 1), 32, 0, 0, math.nan, FLOAT32, 0)
ROW = {"status": "ok", "check": "passed", "time_s": 1e-4, "bandwidth_util": 0.3, "flops_per_s": math.nan}


def kinds(row=None, **launch):
    diagnosis = Diagnosis(
        ROW | (row or {}), [LAUNCH._replace(**launch)], True, Evidence(), Program(), CARD, "sm_90"
    )
    return [advice.kind for _, advice in diagnosis.findings]


@pytest.mark.parametrize(
    ("launch", "expected"),
    [
        ({}, []),
        ({"spill_bytes": 400, "local_bytes": 400}, ["spill"]),
        ({"local_bytes": 1024}, ["spill"]),
        ({"local_bytes": 72}, []),
        ({"block": (32, 1, 1)}, ["occupancy"]),
        ({"block": (33, 1, 1)}, ["occupancy"]),
        ({"registers": 255}, ["occupancy"]),
        ({"registers": 128}, []),
        ({"shared_bytes": 200_000}, ["occupancy"]),
        ({"grid": (16, 1, 1)}, ["tail"]),
        ({"grid": (140, 1, 1)}, ["tail"]),
        ({"grid": (256, 1, 1)}, []),
    ],
)
def test_launch_gets_its_advice(launch, expected):
    assert kinds(**launch) == expected


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"bandwidth_util": 0.85}, "memory-bound"),
        ({"flops_per_s": 50e12}, "compute-bound"),
        ({"time_s": 2e-6}, "latency-bound"),
        ({"bandwidth_util": 1.3}, "spill"),
        ({"bandwidth_util": 0.85, "check": "weak"}, "spill"),
    ],
)
def test_kernel_at_the_limit_is_told_so_and_nothing_else(row, expected):
    assert kinds(row, spill_bytes=8) == [expected]


@pytest.mark.parametrize(
    ("arithmetic", "limit"), [(FLOAT32, 50e12), (TENSOR_TF32, 400e12), (TENSOR_16_BIT, 800e12), ("", None)]
)
def test_each_kind_of_arithmetic_has_its_own_limit(arithmetic, limit):
    for rate in 50e12, 400e12, 800e12:
        assert kinds({"flops_per_s": rate}, arithmetic=arithmetic) == ["compute-bound"] * (rate == limit)


@pytest.mark.parametrize(
    ("name", "arch", "multiprocessors", "megahertz", "published"),
    [
        ("V100", "sm_70", 80, 1530, 125e12),
        ("T4", "sm_75", 40, 1590, 65e12),
        ("GTX 1660", "sm_75", 22, 1785, 0),
        ("A100", "sm_80", 108, 1410, 312e12),
        ("A10", "sm_86", 72, 1695, 125e12),
        ("L4", "sm_89", 58, 2040, 121e12),
        ("H100", "sm_90", 132, 1830, 989e12),
    ],
)
def test_peak_of_tensor_cores_is_the_published_one(name, arch, multiprocessors, megahertz, published):
    card = replace(CARD, name=name, arch=arch, multiprocessors=multiprocessors, clock_hz=megahertz * 1e6)
    assert peak_rates(card).get(TENSOR_16_BIT, 0) == pytest.approx(published, rel=0.01)


MATRICES = """#include <mma.h>
using namespace nvcuda::wmma;
template <class In, class Stored, class Out, int M, int K>
__global__ void product(const Stored* a, Out* c) {
    fragment<matrix_a, M, M, K, In, row_major> left;
    fragment<matrix_b, M, M, K, In, col_major> right;
    fragment<accumulator, M, M, K, Out> sum;
    load_matrix_sync(left, a, 16), load_matrix_sync(right, a, 16), fill_fragment(sum, 0);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(c, sum, 16, mem_row_major);
}
__global__ void widened(const half* a, float* c) { *c += __half2float(*a) * c[1]; }
__global__ void paired(half2* a) { *a = __hfma2(a[1], a[2], a[3]); }
"""


@pytest.mark.nvrtc
def test_kind_of_arithmetic_is_each_kernels_own(tmp_path):
    expected = {
        "product<half, half, float, 16, 16>": TENSOR_16_BIT,
        "product<nv_bfloat16, nv_bfloat16, float, 16, 16>": TENSOR_16_BIT,
        "product<precision::tf32, float, float, 16, 8>": TENSOR_TF32,
        "product<signed char, signed char, int, 16, 16>": TENSOR_8_BIT,
        "product<double, double, double, 8, 4>": "",
        "widened": FLOAT32,
        "paired": "",
    }
    program = prepare(SourceFile("cell", MATRICES), tmp_path)
    binary = gpu_compiler("sm_80").compile(program, Unit(kernels=tuple(expected)))
    assert {name: kernel.arithmetic for name, kernel in binary.kernels.items()} == expected


def test_limit_is_not_named_where_the_driver_disagrees():
    assert occupancy_of(LAUNCH._replace(occupancy=1.0), "sm_90").limit == "threads"
    assert occupancy_of(LAUNCH._replace(occupancy=0.5), "sm_90") is None


CALCULATOR = """
#include <cstdio>
#include <cuda_occupancy.h>
int main() {
    int arch, most_threads, kib, threads, registers, shared;
    while (scanf("%d %d %d %d %d %d", &arch, &most_threads, &kib, &threads, &registers, &shared) == 6) {
        cudaOccDeviceProp card;
        card.computeMajor = arch / 10, card.computeMinor = arch % 10, card.numSms = 1, card.warpSize = 32;
        card.maxThreadsPerBlock = 1024, card.maxThreadsPerMultiprocessor = most_threads;
        card.regsPerBlock = card.regsPerMultiprocessor = 65536;
        card.sharedMemPerMultiprocessor = kib * 1024, card.reservedSharedMemPerBlock = arch >= 80 ? 1024 : 0;
        card.sharedMemPerBlock = card.sharedMemPerBlockOptin = 48 * 1024;
        cudaOccFuncAttributes kernel;
        kernel.maxThreadsPerBlock = 1024, kernel.numRegs = registers, kernel.sharedSizeBytes = shared;
        cudaOccDeviceState state;
        cudaOccResult result;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &card, &kernel, &state, threads, 0)) return 1;
        printf("%d\\n", result.activeBlocksPerMultiprocessor);
    }
}
"""


@pytest.mark.nvrtc
def test_blocks_on_a_multiprocessor_are_those_of_cudas_calculator():
    from nbbench._backends.cuda.nvrtc import version
    from nbbench._backends.cuda.toolkit import header_folders

    Path("main.cpp").write_text(CALCULATOR)
    subprocess.run(["c++", "main.cpp", *(f"-I{each}" for each in header_folders())], check=True)
    archs = [arch for arch in _LIMITS if arch <= 90 or version() >= (12, 8)]
    cases = list(itertools.product(archs, [32, 96, 200, 256, 1024], [16, 33, 64, 168, 255], [0, 4100, 40000]))
    lines = [
        f"{arch} {_LIMITS[arch].threads} {_LIMITS[arch].shared_kib} {t} {r} {s}" for arch, t, r, s in cases
    ]
    theirs = subprocess.run(["./a.out"], input="\n".join(lines), text=True, capture_output=True, check=True)
    ours = [
        occupancy_of(
            LAUNCH._replace(block=(threads, 1, 1), registers=registers, shared_bytes=shared), f"sm_{arch}"
        )
        for arch, threads, registers, shared in cases
    ]
    assert [each.blocks for each in ours] == list(map(int, theirs.stdout.split()))
