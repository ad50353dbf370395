"""What only a GPU can show. Lower bounds on a spin are facts about the kernel, not about speed."""

import numpy as np
import pytest
from kernels import ONE_THREAD, SCALE, SCALE_SETUP, SPIN, by_variant, cell, only_row, row_kinds

import nbbench


def test_spin_reads_its_own_cycles(run_gpu_cell):
    df = run_gpu_cell(cell("-a cycles=[19800,198000]", SPIN, ONE_THREAD)).df
    spun = df.cycles / df.clock_hz
    assert list(df.time_s) == pytest.approx(list(spun), abs=1.5e-6)
    assert list(df.hot_time_s) == pytest.approx(list(spun), abs=2e-6)
    assert (df.event_time_s > df.time_s).all()


def test_hosts_launch_cost_stays_out_of_the_time(run_gpu_cell):
    python = ONE_THREAD + "import time\nvariant('late', lambda: (time.sleep(0.001), spin()))"
    row = only_row(run_gpu_cell(cell("-a cycles=20000 --no-batch", SPIN, python)))
    assert row["host_time_s"] >= 0.001 > 10 * row["time_s"]


def test_row_has_the_devices_figures(run_gpu_cell):
    row = only_row(run_gpu_cell(cell("-a n=2^24", SCALE, SCALE_SETUP + "throughput(bytes=8 * n)")))
    device = nbbench.devices()[0]
    assert (row["device"], row["backend"], row["occupancy"], row["spill_bytes"]) == (
        device.name,
        "cuda",
        1,
        0,
    )
    assert row["bandwidth_util"] == pytest.approx(row["bytes_per_s"] / device.peak_bytes_per_s)
    assert 0 < row["clock_hz"] < 1.2 * device.clock_hz


@pytest.mark.parametrize("flush", ["write", "read", "none"])
def test_each_flush_mode_measures(run_gpu_cell, flush):
    assert only_row(run_gpu_cell(cell(f"-a n=2^20 --flush {flush}", SCALE, SCALE_SETUP)))["time_s"] > 0


def test_low_clock_is_flagged_and_keeps_its_samples(run_gpu_cell):
    row = only_row(run_gpu_cell(cell("-a n=64 --throttle-threshold 200", SCALE)))
    assert row_kinds(nbbench.last()) == [["throttled"]]
    assert row["samples"] >= 10


def test_pipeline_longer_than_the_launch_queue_is_measured(run_gpu_cell):
    python = ONE_THREAD + "variant('v', lambda: [spin() for _ in range(3000)])"
    row = only_row(run_gpu_cell(cell("-a cycles=2000 --timeout 0.2", SPIN, python)))
    assert row["status"] == "ok"
    assert row["time_s"] > 3000 * 2000 / nbbench.devices()[0].clock_hz


def test_cluster_launch_sets_the_cluster_size(run_gpu_cell):
    if int(nbbench.devices()[0].arch[3:]) < 90:
        pytest.skip("clusters need sm_90")
    source = """__global__ void f(int* y) { asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(y[0])); }\n"""
    python = "y = empty(1, dtype='int')\nexpect(y, 4)\nvariant('v', f.cluster(4)[8, 1])"
    assert only_row(run_gpu_cell(cell("", source, python)))["check"] == "passed"


def test_launch_bounds_and_cooperative_limits_are_named(run_gpu_cell):
    python = "variant('wide', f[1, 256])\nvariant('many', f.cooperative()[10**6, 64])"
    messages = by_variant(
        run_gpu_cell(cell("", "__global__ __launch_bounds__(64) void f() {}\n", python)), "message"
    )
    assert "limit is 64" in messages["wide"]
    assert "cooperative launch can have" in messages["many"]


def test_memory_is_released_when_a_sweep_ends(run_gpu_cell):
    run_gpu_cell(cell("-a n=2^26", SCALE, SCALE_SETUP + "variant('v', lambda: scale())"))
    python = "summary('held', xp.get_default_memory_pool().total_bytes())"
    assert only_row(run_gpu_cell(cell("-a n=1", SCALE, python)))["summary_held"] < 2**22


def test_worker_holds_the_gpus_lock_during_a_state(run_gpu_cell):
    python = """
    import fcntl
    try:
        fcntl.flock(open(f"/tmp/nbbench-{device.uuid}.lock"), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        summary("locked", True)
    """
    assert only_row(run_gpu_cell(cell("-a n=1", SCALE, python)))["summary_locked"]


def test_cupy_and_torch_data_from_the_notebook_are_arguments(run_gpu_cell, shell):
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    shell.user_ns |= {"steps": cupy.arange(100, dtype="f4"), "target": torch.zeros(100, device="cuda")}
    python = "x, y, a = steps, target, 2\nassert not y.any()\nexpect(y, 2 * x)"
    assert list(run_gpu_cell(cell("-a n=100 -a block=[32,64]", SCALE, python)).df.check) == ["passed"] * 2


def test_torch_is_seeded_and_its_bfloat16_tensors_are_restored(run_gpu_cell):
    pytest.importorskip("torch")
    python = """
    import torch
    t = torch.rand(4096, device="cuda", dtype=torch.bfloat16)
    summary("first", t[0].item())
    expect(t, t * 2)
    variant("a", lambda: t.mul_(2))
    variant("b", lambda: t.add_(t))
    """
    df = run_gpu_cell(cell("-a _again=[1,2]", "", python)).df
    assert (set(df.check), df.summary_first.nunique(), set(df.message)) == ({"passed"}, 1, {""})


TRITON_MATMUL = """
@triton.jit
def NAME(a, b, c, n, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, n, TILE):
        steps = k + tl.arange(0, TILE)
        left, right = tl.load(a + rows * n + steps[None, :]), tl.load(b + steps[:, None] * n + columns)
        total += tl.dot(left, right, input_precision="ieee")
    tl.store(c + rows * n + columns, total)
"""
MATMUL = """
__global__ void matmul(const float* a, const float* b, float* c, int n) {
    int column = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}
"""
FOUR_WAYS = """
a, b, c = rand(n, n), rand(n, n), empty(n, n)
ta, tb, tc = map(torch.from_dlpack, (a, b, c))
expect(c, a @ b)
variant("by hand", matmul[(n // 16, n // 16), (16, 16)])
variant("PyTorch", lambda: ta @ tb)
variant("Triton, notebook", lambda: from_notebook[n // 32, n // 32](ta, tb, tc, n, 32))
variant("Triton, cell", lambda: from_cell[n // 32, n // 32](ta, tb, tc, n, 32))
baseline("CuPy", lambda: a @ b)
"""


def test_matmul_cell_compares_a_kernel_with_cupy_pytorch_and_triton(run_gpu_cell, shell):
    pytest.importorskip("triton")
    imports = "import torch, triton, triton.language as tl\n"
    shell.run_cell(imports + TRITON_MATMUL.replace("NAME", "from_notebook"), store_history=True).raise_error()
    bench = run_gpu_cell(
        cell("-a n=[256,512]", MATMUL, TRITON_MATMUL.replace("NAME", "from_cell") + FOUR_WAYS)
    )
    df = bench.df
    assert (set(df.check), set(df.message)) == ({"passed"}, {""})
    assert np.isfinite(df[["time_s", "hot_time_s"]]).all(axis=None)
    assert len(bench.compare()) == 8
