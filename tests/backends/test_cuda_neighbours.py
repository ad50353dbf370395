"""Other variants and other processes on the same GPU."""

import fcntl
import time
from pathlib import Path

import disturbances
import pytest
from kernels import ONE_THREAD, SCALE, SPIN, cell

import nbbench
from nbbench._benchmark.benchmark import controller_of
from nbbench._notebook.progress import ProgressBar

READER = """
template <bool PINS> __global__ void total(const float4* x, float* y, int n) {
    unsigned long long policy;
    asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
    float sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n / 4; i += gridDim.x * blockDim.x) {
        float4 v;
        if (PINS) asm("ld.global.L2::cache_hint.v4.f32 {%0, %1, %2, %3}, [%4], %5;"
                      : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(x + i), "l"(policy));
        else v = x[i];
        sum += v.x + v.y + v.z + v.w;
    }
    if (sum < 0) *y = sum;
}
"""


def test_cold_time_is_the_same_beside_a_kernel_that_pins_its_input_in_l2(run_gpu_cell):
    if int(nbbench.devices()[0].arch[3:]) < 80:
        pytest.skip("pinning needs sm_80")
    python = """
    x, y, grid, block = rand(n), zeros(1), 1024, 256
    variant("plain", total.template(PINS=False))
    if beside: variant("pins", total.template(PINS=True))
    """
    df = run_gpu_cell(cell("-a n=2^21 -a beside=[false,true] --min-samples 50", READER, python)).df
    alone, beside, pins = df.time_s
    assert min(beside, pins) > 0.85 * alone


# It lives only as long as the state's variables, while the GPU's lock keeps other tests away.
WITH_NEIGHBOUR = f"""
import subprocess, sys, weakref
rhythm = ["1", "0"] if mood == "busy" else ["0", "300"]
command = [sys.executable, "neighbour.py", {disturbances.SPIN!r}, *rhythm]
process = subprocess.Popen(command, stdout=subprocess.PIPE)
assert process.stdout.readline()
def stop(process=process):
    process.kill()
    process.communicate()
this_state = set()
weakref.finalize(this_state, stop)
baseline("short", lambda: spin[1, 1](cycles))
variant("long", lambda: spin[1, 1](2 * cycles))
"""


@pytest.mark.parametrize("cycles", [20_000, 6_000_000])
def test_busy_neighbour_marks_the_rows_and_an_idle_one_does_not(run_gpu_cell, cycles):
    Path("neighbour.py").write_text(disturbances.NEIGHBOUR)
    bench = run_gpu_cell(cell(f"-a cycles={cycles} -a mood=[idle,busy] --timeout 0.2", SPIN, WITH_NEIGHBOUR))
    assert list(bench.df.disturbed) == [False, False, True, True]
    assert list(bench.df.message.str.contains("another process")) == [False, False, True, True]
    assert list(bench.compare().verdict) == ["slower", "unclear"]


@pytest.mark.gpu
def test_progress_says_that_it_waits_for_the_gpus_lock():
    bench = nbbench.Benchmark("waits", SCALE, {"n": [64]}, backend="cuda")
    with Path(f"/tmp/nbbench-{nbbench.devices()[0].uuid}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        sweep = controller_of(bench).start({})
        while not sweep.obstacle:
            assert not sweep.finished
            time.sleep(0.01)
        assert ProgressBar(sweep).words().startswith("0 of 1 state, waiting for GPU 0")
    sweep.join()
    assert (sweep.obstacle, list(bench.df.status)) == ("", ["ok"])


def test_tick_and_steady_clock_are_measured(run_gpu_cell):
    python = ONE_THREAD + (
        "timer = summary.__self__._plan.backend.timer\n"
        "summary('tick', timer.tick)\nsummary('steady', timer.steady_clock_hz)"
    )
    row = run_gpu_cell(cell("-a cycles=[0,100000]", SPIN, python)).df.iloc[-1]
    assert 0 < row.summary_tick < 1.1e-6
    assert row.summary_steady == pytest.approx(row.clock_hz, rel=0.03)
