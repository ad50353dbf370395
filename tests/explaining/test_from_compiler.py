"""The rules that read a GPU's figures, and our occupancy against the calculator in CUDA's headers."""

import itertools
import math
import subprocess
from pathlib import Path

import pytest

from nbbench._explaining.diagnosis import Diagnosis
from nbbench._explaining.occupancy import _LIMITS, occupancy_of
from nbbench._model.program import Program
from nbbench._model.schema import Device
from nbbench._model.trace import Resources

CARD = Device(backend="cuda", id=0, name="Card", arch="sm_90", multiprocessors=132, peak_flops_per_s=60e12)
LAUNCH = Resources("k", (13200, 1, 1), (256, 1, 1), 32, 0, 0, math.nan, True)
ROW = {"status": "ok", "check": "passed", "time_s": 1e-4, "bandwidth_util": 0.3, "flops_per_s": math.nan}


def kinds(row=None, **launch):
    diagnosis = Diagnosis(
        ROW | (row or {}), [LAUNCH._replace(**launch)], True, [], "", Program(), CARD, "sm_90"
    )
    return [advice.kind for _, advice in diagnosis.findings]


@pytest.mark.parametrize(
    ("launch", "expected"),
    [
        ({}, []),
        ({"spill_bytes": 400}, ["spill"]),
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


def test_float32_peak_is_no_limit_for_tensor_cores():
    assert kinds({"flops_per_s": 50e12}, has_plain_arithmetic=False) == []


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
    from nbbench._backends.cuda.nvrtc import toolkit_headers, version

    Path("main.cpp").write_text(CALCULATOR)
    subprocess.run(["c++", "main.cpp", *(f"-I{each}" for each in toolkit_headers())], check=True)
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
