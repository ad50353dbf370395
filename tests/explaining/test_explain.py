"""``explain`` on real kernels. The factors follow from the size of a sector and the number of banks."""

from dataclasses import replace
from pathlib import Path

import pytest
from flaws import FLAWED_LINE, FLAWS, REPEAT, measured
from kernels import SCALE, SCALE_SETUP, cell

import nbbench
from nbbench._benchmark.benchmark import controller_of
from nbbench._benchmark.explain.emulator import trace_state
from nbbench._cli.main import main
from nbbench._model.purpose import Explain

QUICK = "--no-batch --timeout 0.001"
START = """__global__ void k(const float* x, float* y) {
    const int i = blockIdx.x * 256 + threadIdx.x; float sum = 0;
"""
PYTHON = "x, y, grid, block = randn(1 << 16), zeros(1 << 16), 8, 256"


@pytest.mark.parametrize("name", FLAWS)
def test_first_finding_names_the_flaw_and_following_it_gives_a_right_kernel_without_findings(name):
    flaw, options = FLAWS[name], {"backend": "cpu", "timeout": 0.001}
    first = measured(name, 8, **options).explain().findings.iloc[0]
    assert (first["kind"], first["file"], first["line"]) == (flaw.kind, "cell", FLAWED_LINE)
    if flaw.factor:
        assert first["factor"] == pytest.approx(flaw.factor, rel=0.02)
    mended = measured(name, 8, first["text"], **options)
    assert mended.df.check.tolist() == ["passed"]
    assert mended.explain().findings.text.tolist() == []


@pytest.mark.parametrize(
    "statement",
    [
        "if (x[i] > 0) y[i] = x[i]; else y[i] = 0.01f * x[i];",
        "if (x[i] > 1) y[i] = 1; else if (x[i] < -1) y[i] = -1; else y[i] = x[i];",
        f"{REPEAT} if (x[r * 2048 + i] > 0) y[r * 2048 + i] = 1;",
        f"{REPEAT} if ((i + r) % 3) y[r * 2048 + i] = 1;",
        "const float4& own = ((const float4*)x)[i];\nsum = own.x + own.y;\ny[i] = sum + own.z + own.w;",
    ],
)
def test_branch_or_cast_is_not_taken_for_a_bad_layout(run_cpu_cell, statement):
    assert (
        run_cpu_cell(cell(QUICK, f"{START}{statement} }}\n", PYTHON)).explain().findings.text.tolist() == []
    )


def test_each_launch_of_a_function_counts(run_cpu_cell):
    source = "__global__ void k(float* y, int step) { y[threadIdx.x * step] = 1; }\n"
    python = "y = zeros(8192)\nvariant('f', lambda: [k[1, 256](y, step) for step in {}])"
    explanation = run_cpu_cell(cell(QUICK, source, python.format([1, 32, 32, 32]))).explain()
    assert explanation.lines.global_factor.tolist() == [(1 + 3 * 8) / 4]
    assert "leaves out 4 of 12 launches" in repr(
        run_cpu_cell(cell(QUICK, source, python.format("range(1, 13)"))).explain()
    )


TRANSPOSE = """__global__ void naive(const float* x, float* y, int n) {
    int column = blockIdx.x * 32 + threadIdx.x, row = blockIdx.y * 8 + threadIdx.y;
    float value = x[row * n + column];
    y[column * n + row] = value;  // <b>&amp;</b> $a$
}
"""
TRANSPOSE_SETUP = "x, y, grid, block = randn(n, n), empty(n, n), (n // 32, n // 8), (32, 8)\nexpect(y, x.T)\n"


def test_tables_and_display_agree(run_cpu_cell):
    python = TRANSPOSE_SETUP + "baseline('library', lambda: x.T.copy())"
    explanation = run_cpu_cell(cell(f"t {QUICK} -a n=[64,512]", TRANSPOSE, python)).explain()
    assert isinstance(explanation, nbbench.Explanation)
    assert explanation.kernels[["variant", "grid", "block"]].to_numpy().tolist() == [
        ["naive", (16, 64, 1), (32, 8, 1)]
    ]
    assert explanation.source == "trace"
    lines = explanation.lines
    assert (lines.line.tolist(), lines.global_factor.tolist()) == ([4, 5], [1, 8])
    assert lines.traffic_share.tolist() == pytest.approx([1 / 9, 8 / 9])
    assert "t at n = 512" in repr(explanation)
    assert "<b>" not in explanation._repr_html_()
    assert "&lt;b&gt;&amp;amp;" in explanation._repr_html_()


def test_traffic_is_found_where_the_first_and_the_last_block_are_idle(run_cpu_cell):
    source = TRANSPOSE.replace("float value", "if (column < row + 40) return; float value")
    bench = run_cpu_cell(cell(f"{QUICK} -a n=512", source, TRANSPOSE_SETUP.replace("expect(y, x.T)", "")))
    assert bench.explain().findings[["kind", "line"]].to_numpy().tolist() == [["uncoalesced", 5]]


def test_axes_choose_the_state_and_a_new_one_is_measured(run_cpu_cell):
    bench = run_cpu_cell(cell(f"t {QUICK} -a n=[64,128]", TRANSPOSE, TRANSPOSE_SETUP))
    assert "write 256 bytes apart" in bench.explain(n=64).findings.text[0]
    assert "write 128 bytes apart" in bench.explain("naive", n=32).findings.text[0]
    assert bench.df.n.tolist() == [32, 64, 128]
    with pytest.raises(nbbench.InputError, match="Did you mean naive"):
        bench.explain("nave")
    with pytest.raises(nbbench.InputError, match="no axis m"):
        bench.explain(m=3)


def test_best_values_of_the_other_axes_are_explained(run_cpu_cell):
    source = SCALE.replace("y[i] =", "if (!i && block != 64) __nanosleep(5000000); y[i] =").replace(
        "int n", "int n, int block"
    )
    bench = run_cpu_cell(cell(f"{QUICK} -a n=[64,256] -a block=[32,64,128]", source, SCALE_SETUP))
    assert "n = 256, block = 64" in repr(bench.explain())


def test_fault_in_a_block_that_the_check_did_not_trace_is_found(run_cpu_cell):
    source = SCALE.replace("y[i] =", "y[i == 3000000 ? n + 5000 : i] =")
    bench = run_cpu_cell(cell(f"{QUICK} -a n=4000000", source, SCALE_SETUP))
    assert "SIGSEGV" in bench.df.message[0]
    assert "thread 192 of block 11718 reaches y[4005000]" in bench.explain().findings.text[0]


def test_wrong_kernel_gets_no_advice_on_speed_and_a_failure_elsewhere_is_named(run_cpu_cell):
    python = TRANSPOSE_SETUP.replace("x.T", "x.T if n > 64 else x")
    bench = run_cpu_cell(cell(f"{QUICK} -a n=[64,128]", TRANSPOSE, python))
    assert "naive failed at n = 64" in repr(bench.explain())
    explanation = bench.explain(n=64)
    assert explanation.findings.empty
    assert "A trace of 16 of 16 blocks found no line at fault" in repr(explanation)


def test_resumed_rows_are_explained_too(run_cpu_cell):
    text = cell(f"t {QUICK} -a n=64 --resume", TRANSPOSE, TRANSPOSE_SETUP)
    first, second = (run_cpu_cell(text).explain() for _ in range(2))
    assert first.kernels.equals(second.kernels)
    assert first.findings.equals(second.findings)


@pytest.mark.nvrtc
def test_spills_get_the_kernels_line(run_cell):
    source = """
    __global__ void __launch_bounds__(1024, 2) k(const float* x, float* y) {
        float own[96];
        _Pragma("unroll") for (int j = 0; j < 96; ++j) own[j] = x[j * 64 + threadIdx.x];
        for (int r = 0; r < x[0]; ++r)
            _Pragma("unroll") for (int j = 0; j < 96; ++j) own[j] = own[j] * own[(j + 1) % 96] + 1;
        _Pragma("unroll") for (int j = 0; j < 96; ++j) y[(blockIdx.x * 96 + j) * 64 + threadIdx.x] = own[j];
    }
    """.strip()
    python = "x, y, grid, block = rand(96 * 64), empty(2048 * 96 * 64), 2048, 64"
    first = run_cell(cell(QUICK, source + "\n", python)).explain().findings.iloc[0]
    assert (first["kind"], first["line"]) == ("spill", 2)


def test_option_shows_it_in_a_cell_and_on_the_command_line(run_cpu_cell, capsys):
    run_cpu_cell(cell(f"{QUICK} -a n=64 --explain", TRANSPOSE, TRANSPOSE_SETUP))
    assert "line 5   y[column * n + row] = value;" in capsys.readouterr().out
    Path("s.py").write_text(f"import nbbench\nb = nbbench.Benchmark('b', {SCALE!r}, dict(n=1024, block=8))")
    assert main(["run", "s.py", "--backend", "cpu", "--explain"]) == 0
    assert "A block of 8 threads leaves 75% of its warps' lanes empty" in capsys.readouterr().out


def traced_as_on_a_gpu(bench):
    card = nbbench.Device(backend="cuda", id=0, name="Card", arch="sm_90", multiprocessors=3)
    controller = controller_of(bench)
    job = controller.definition.job(controller.measurements.revision, [{}], [])
    return trace_state(replace(job, purpose=Explain({"k": False})), card)


BY_CARD = """__global__ void k(float* y) {
#if __CUDA_ARCH__ == 900
    y[threadIdx.x] = 1;
#else
    y[threadIdx.x] = 2;
#endif
}
"""


def test_trace_for_a_gpus_row_sees_that_gpu(run_cpu_cell):
    bench = run_cpu_cell(cell(QUICK, BY_CARD, "y, grid, block = zeros(32), device.multiprocessors or 1, 32"))
    [(_, trace)] = traced_as_on_a_gpu(bench).variants["k"].traces
    assert (trace.all_blocks, [each.line.number for each in trace.traffic]) == (3, [4])


@pytest.mark.parametrize(
    ("python", "reason"),
    [
        ("import time; time.sleep(600)", "the CPU needs over 0.5 s"),
        ("import cupy", "the Python part uses cupy"),
    ],
)
def test_gpus_row_is_not_traced_at_any_price(run_cpu_cell, monkeypatch, python, reason):
    monkeypatch.setattr("nbbench._benchmark.explain.emulator._LONGEST_FOR_GPU_S", 0.5)
    setup = f"y, grid, block = zeros(32), 1, 32\nif device.arch:\n    {python}"
    assert reason in traced_as_on_a_gpu(run_cpu_cell(cell(QUICK, BY_CARD, setup))).failure.message


def test_edited_file_is_measured_anew_and_both_of_a_lines_bad_accesses_are_named(run_cpu_cell):
    Path("k.cu").write_text(f"{START}y[i] = x[i]; }}\n")
    bench = run_cpu_cell(cell(f"{QUICK} --source k.cu", "", PYTHON))
    assert bench.explain().findings.empty
    assert len(bench.history) == 1
    Path("k.cu").write_text(f"{START}y[8 * i] = x[8 * i]; }}\n")
    [text] = bench.explain().findings.text
    assert text.startswith("Uncoalesced load from x and store to y: 8 times")
    assert bench.history.revision.nunique() == 2
    [line] = bench.explain().findings.line
    Path("k.cu").write_text("\n\n" + Path("k.cu").read_text())
    assert bench.explain().findings.line.tolist() == [line + 2]
    assert len(bench.history) == 2


def test_notebook_variable_that_has_changed_is_told(run_cpu_cell, shell):
    shell.user_ns["factor"] = 2.0
    bench = run_cpu_cell(cell(f"-a n=64 {QUICK}", SCALE, SCALE_SETUP + "a = factor"))
    shell.user_ns["factor"] = 3.0
    with pytest.warns(UserWarning, match="still uses the earlier value of factor"):
        bench.explain()
