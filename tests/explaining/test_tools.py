"""Nsight Compute and Compute Sanitizer: on a GPU, and from what they wrote on an H200 with CUDA 13.0.

To record the profile again, run data/profiled.txt as a cell, and compress `explain().ncu_report` with xz.
"""

import itertools
import json
import lzma
import math
import os
import re
import signal
import threading
from pathlib import Path

import psutil
import pytest
from kernels import SCALE, SCALE_SETUP, cell

import nbbench
from nbbench._backends.nsight import commands
from nbbench._backends.nsight.faults import read_faults
from nbbench._backends.nsight.report import read_report
from nbbench._benchmark.benchmark import controller_of
from nbbench._explaining.diagnosis import Diagnosis, Evidence
from nbbench._model.trace import ArraySpan, Resources

DATA = Path(__file__).parent / "data"
PROFILED, FAULTY = ((DATA / name).read_text() for name in ("profiled.txt", "faulty.txt"))
CARD = nbbench.Device(backend="cuda", id=0, name="Card", arch="sm_90", multiprocessors=132)
ROW = {"status": "ok", "check": "none", "message": "", "time_s": 1e-4}
# Each variant's first finding: its kind, a part of its line, and its factor.
FIRST = {
    "naive": ("uncoalesced", "y[column * n", 8),
    "tiled": ("bank-conflict", "= tile[i]", 32),
    "one_total": ("atomics", "atomicAdd(y, v)", None),
    "by_ldg": ("uncoalesced", "__ldg", 8),
    "shared_total": ("atomics", "atomicAdd(&s", None),
    "doubles": ("compute-bound", "0.99 + 0.1", None),
    "relu_in_place": ("latency-bound", "if (v < 0)", None),
    "modulo": ("compute-bound", "t % (2 * step)", None),
    "branches": ("divergence", "v * v", 16),
    "spills": ("spill", "spills(", None),
    "few_blocks": ("tail", "few_blocks(", 16.5),
    "two kernels / µ": ("uncoalesced", "x[I * STEP]", 4),
}
# These have no flaw that costs time. The caches absorb the members' separate loads.
FLAWLESS = ("padded", "floats", "tensor", "by_members", "library")
FAULTS = {
    "overrun": (
        "out-of-bounds",
        4,
        "A write past the end of y, which has 1,000 elements: thread (232, 0, 0)",
    ),
    "under": ("out-of-bounds", 8, "thread (0, 0, 0) of block (0, 0, 0) reaches x[-1]"),
    "far": ("out-of-bounds", 11, "in no array, by thread (5, 0, 0) of block (2, 0, 0)"),
    "askew": ("misaligned", 14, "takes 16 bytes at once from x[1] on"),
    "tile": ("out-of-bounds", 18, "A write outside the block's shared memory"),
    "racy": ("race", 25, "writes on line 24"),
}


def program_of(run_cpu_cell, text):
    bench = run_cpu_cell(text.replace("\n", " --list\n", 1))
    return controller_of(bench).measurements.revision.program


@pytest.fixture(params=["recorded", pytest.param("live", marks=pytest.mark.gpu)])
def profiled(request, run_cpu_cell):
    if request.param == "live":
        return request.getfixturevalue("run_gpu_cell")(PROFILED).explain()
    pytest.importorskip("ncu_report")
    report, program = Path("profiled.ncu-rep"), program_of(run_cpu_cell, PROFILED)
    report.write_bytes(lzma.decompress((DATA / "profiled.ncu-rep.xz").read_bytes()))
    diagnoses = []
    for name, kernels in (
        read_report(report, program, [*FIRST, *FLAWLESS, "chase"], None) | {"no kernel": []}
    ).items():
        row = ROW | {"variant": name, "bandwidth_util": math.nan, "flops_per_s": math.nan}
        launches = [
            Resources(
                each.name, each.grid, each.block, each.registers, 0, 500 * (name == "spills"), math.nan, "", 0
            )
            for each in kernels
            if any(each.lines)
        ]
        diagnoses.append(Diagnosis(row, launches, False, Evidence(kernels), program, CARD, "sm_90"))
    return nbbench.Explanation("profiled", diagnoses, [], report.absolute())


def test_counters_name_each_flaw_and_invent_none(profiled):
    findings, text = profiled.findings, PROFILED.split("\n")
    assert profiled.source == "counters"
    for name, (kind, statement, factor) in FIRST.items():
        first = findings[findings.variant == name].iloc[0]
        assert (name, first.kind, first.file) == (name, kind, "cell")
        assert statement in text[first.line - 1]
        if "That was tried" not in first.text:
            assert first.factor == pytest.approx(factor or math.nan, rel=0.05, nan_ok=True)
    good = findings[findings.variant.isin(FLAWLESS) & (findings.kind != "compiler")].set_index("variant")
    assert good.kind.str.endswith("-bound").all(), good
    assert good.text[["floats", "tensor"]].str.startswith("At the limit").all()

    assert findings.query("variant == 'chase'").kind.iloc[0] == "tail"
    assert "uncoalesced" not in findings.query("variant == 'relu_in_place'").kind.tolist()

    kernels = profiled.kernels.set_index("variant")
    assert kernels.kernel["two kernels / µ"].tolist() == ["strided<1>", "strided<4>"]
    assert kernels.launches["two kernels / µ"].tolist() == [1, 2]
    assert kernels.kernel["library"].startswith("cupy_negative")
    assert kernels.tensor_util["tensor"] > 0.5 > kernels.tensor_util["floats"]
    assert kernels.main_stall[["chase", "tiled", "doubles"]].tolist() == [
        "global memory",
        "shared memory",
        "special functions",
    ]
    assert kernels.loc["tiled", ["grid", "shared_bytes"]].tolist() == [(128, 128, 1), 4096]
    lines = profiled.lines.query("variant == 'naive'")
    assert lines.global_factor.dropna().tolist() == [1, 8]
    assert lines.time_share.sum() == pytest.approx(1)
    inlined = profiled.lines.query("variant == 'tensor'").sort_values("time_share")
    assert (set(inlined.file), "mma_sync" in text[inlined.line.iloc[-1] - 1]) == ({"cell"}, True)
    assert "It launches no kernel" in repr(profiled)
    assert re.findall(r".{,60}\bnan\b.{,20}", profiled._repr_html_()) == []
    assert profiled.ncu_report.stat().st_size > 0


@pytest.mark.parametrize("name", FAULTS)
def test_recorded_fault_gets_its_line_thread_and_array(run_cpu_cell, name):
    arrays = [ArraySpan(*each) for each in json.loads((DATA / "arrays.json").read_text())[name]]
    xml = (DATA / f"{name}.xml").read_bytes()
    [(kernel, fault)] = read_faults(xml, program_of(run_cpu_cell, FAULTY), arrays)
    kind, line, words = FAULTS[name]
    assert (kernel, fault.kind, fault.line) == (name, kind, ("cell", line))
    assert words in fault.text


def test_sanitizer_finds_each_fault(run_gpu_cell):
    explanation = run_gpu_cell(FAULTY).explain()
    assert explanation.source == "sanitizer"
    for name, (kind, line, words) in FAULTS.items():
        first = explanation.findings.set_index("variant").loc[[name]].iloc[0]
        assert first.kind == kind
        # Either access of a race may come first.
        assert first.line in (24, 25) if kind == "race" else (first.line, words in first.text) == (line, True)


HIDDEN = """__constant__ float table[256];
__global__ void pick(const float* x, float* y, int step) { y[I] = x[I * step]; }
__global__ void power(const float* x, float* y, int n) {
    for (int i = I; i < n; i += gridDim.x * 256)
        y[i] = pow((double)x[i], 1 / 2.4);
}
__global__ void local(const int* keys, float* y) {
    float bins[24] = {};
    for (unsigned k = 0, h = keys[I]; k < 32; ++k, h = h * 1664525 + 7) bins[(h >> 8) % 24] += 1;
    y[I] = bins[keys[I] % 24];
}
__global__ void lookup(const int* keys, float* y) { y[I] = table[keys[I]]; }
"""


def test_flaws_that_hide_behind_other_figures_are_found(run_gpu_cell):
    python = (
        "n = 1 << 25; x, y, keys, grid, block = rand(n), zeros(n), randint(0, 256, n), 1 << 14, 256\n"
        "constant('table', rand(256))\n"
        "variant('pick', lambda: pick[n // 256, 256](x, y, 1) or pick[1 << 13, 256](x, y, 16))\n"
        "for name in 'power', 'local', 'lookup': variant(name, kernels[name])"
    )
    source = HIDDEN.replace("I", "(blockIdx.x * 256 + threadIdx.x)")
    first = run_gpu_cell(cell("", source, python)).explain().findings.groupby("variant").first()
    assert first.kind[["pick", "local"]].tolist() == ["uncoalesced", "spill"]
    assert first.line[["pick", "power", "local"]].tolist() == [3, 6, 10]
    assert "powf" in first.text["power"]
    assert "__constant__" in first.text["lookup"]


def test_race_in_global_memory_is_left_to_the_trace(run_gpu_cell):
    source = "__global__ void k(int* total) { *total += 1; }\n"
    python = "total, grid, block = zeros(1, dtype='int'), 4, 64\nexpect(total, 256)"
    explanation = run_gpu_cell(cell("", source, python)).explain()
    assert (explanation.source, explanation.findings.kind.tolist()) == ("trace", ["race"])


def test_backward_pass_counts_though_another_thread_launches_it(run_gpu_cell):
    pytest.importorskip("torch")
    python = (
        "import torch\nx = torch.randn(1 << 22, device='cuda', requires_grad=True)\n"
        "y, ones = x.sin(), torch.ones_like(x)\n"
        "variant('backward', lambda: torch.autograd.grad(y, x, ones, retain_graph=True)[0])"
    )
    assert run_gpu_cell(cell("", "", python)).explain().kernels.launches.sum() == 2


@pytest.mark.parametrize(("is_in_python_part", "line"), [(True, 7), (False, 5)])
def test_triton_kernel_gets_its_cells_lines(run_gpu_cell, shell, is_in_python_part, line):
    pytest.importorskip("triton")
    kernel = """import triton, triton.language as tl
@triton.jit
def gather(x, y):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    v = tl.load(x + i * 16)
    tl.store(y + i, v)
"""
    python = """x, y = randn(1 << 26), empty(1 << 22)
variant("gather", lambda: gather[(1 << 12,)](x, y) and None)"""
    if is_in_python_part:
        python = kernel + python
    else:
        shell.run_cell(kernel).raise_error()
    explanation = run_gpu_cell(cell("--arrays torch", "", python)).explain()
    assert f"line {line}   v = tl.load" in repr(explanation)
    assert "threadIdx" not in " ".join(explanation.findings.text)


def test_launches_beyond_the_limit_are_not_taken_for_none(run_gpu_cell, monkeypatch):
    for module in "_backends.nsight.commands", "_benchmark.explain.evidence":
        monkeypatch.setattr(f"nbbench.{module}.MOST_LAUNCHES", 2)
    python = SCALE_SETUP + "for name in 'ab': variant(name, lambda: scale() or scale() or scale())"
    explanation = run_gpu_cell(cell("-a n=4194304", SCALE, python)).explain()
    assert repr(explanation).count("Counters stop after 2 launches") == 2
    assert "launches no kernel" not in repr(explanation)


@pytest.fixture
def other_ncu(tmp_path, monkeypatch):
    """Return a function that puts a script in the place of ncu. It finds the log's path in $log."""

    def install(script):
        path = tmp_path / "ncu"
        path.write_text(
            f'#!/bin/sh\nwhile [ "$1" != --log-file ]; do shift; done\nlog=$2; shift 2\n{script}\n'
        )
        path.chmod(0o755)
        monkeypatch.setattr(commands, "profiler", lambda: str(path))

    return install


REFUSING = 'echo "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission" > "$log"; exec "$@"'
STRIDED = "__global__ void k(float* y) { y[(blockIdx.x * 16 + threadIdx.x) * 8] = 1; }\n"
STRIDED_SETUP = "y, grid, block = zeros(1 << 23), 1 << 16, 16"


def test_refused_profiler_gives_the_remedy_and_the_next_source(run_gpu_cell, other_ncu):
    other_ncu(REFUSING)
    explanation = run_gpu_cell(cell("", STRIDED, STRIDED_SETUP)).explain()
    assert (explanation.source, explanation.findings.kind[0]) == ("trace", "uncoalesced")
    assert "No counters: this machine lets only administrators" in repr(explanation)
    source = "#include <mma.h>\n" + STRIDED.replace("y[", "nvcuda::wmma::layout_t unused; y[")
    explanation = run_gpu_cell(cell("", source, STRIDED_SETUP)).explain()
    assert (explanation.source, explanation.findings.kind[0]) == ("compiler", "occupancy")
    assert "Not traced: The CPU backend cannot run tensor cores" in repr(explanation)


def test_interrupt_ends_the_profiler_and_its_worker(run_gpu_cell):
    python = f"""{STRIDED_SETUP}
import os, pathlib, time
if os.path.exists('ran'):
    pathlib.Path('slept').write_text(str(os.getpid()))
    time.sleep(20)"""
    bench, started = run_gpu_cell(cell("", STRIDED, python)), []
    Path("ran").touch()

    def interrupt():
        while not (Path("slept").exists() and Path("slept").read_text()):
            threading.Event().wait(0.05)
        worker = psutil.Process(int(Path("slept").read_text()))
        started.extend([worker, *itertools.takewhile(lambda each: each.pid != os.getpid(), worker.parents())])
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(nbbench.Interrupted, match="while profiling"):
        bench.explain()
    _, alive = psutil.wait_procs(started, timeout=10)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


def test_profiler_never_touches_the_clocks():
    command = commands.profiler_command("ncu", Path("100%/r"), Path("log"))
    assert command[command.index("--clock-control") + 1] == "none"
    assert "100%%/r" in command


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("==PROF== Connected\n==ERROR== Failed to prepare kernel for profiling\n", "Failed to prepare"),
        ("========= COMPUTE-SANITIZER\n========= Error: Device not supported.\n", "Device not"),
        ("========= Error: Potential RAW hazard detected\n========= ERROR SUMMARY: 3 errors\n", ""),
        ("==WARNING== No kernels were profiled.\n", ""),
    ],
)
def test_only_a_tools_own_failure_is_a_complaint(log, expected):
    assert " ".join(commands.complaint(log).split()[: len(expected.split()) or None]) == expected
