"""Functions that the gate cannot hold: those that wait, or use other streams or threads."""

import pytest
from kernels import SCALE, SCALE_SETUP, SPIN, by_variant, cell, only_row, row_kinds

import nbbench

SIDE = """
import threading, time
side, own = xp.cuda.Stream(non_blocking=True), xp.cuda.get_current_stream()
cycles = int(us * 1e-6 * device.clock_hz)
def on(stream):
    with stream: spin[1, 1](cycles)
def aside(forks, joins):
    spin[1, 1](0)
    if forks: side.wait_event(own.record())
    on(side)
    if joins: own.wait_event(side.record())
baseline("kernel", lambda: spin[1, 1](cycles))
"""
UNGATED = {
    "neither forked nor joined": "aside(False, False)",
    "not joined": "aside(True, False)",
    "not forked": "aside(False, True)",
    "only elsewhere": "on(side)",
    "default stream": "on(xp.cuda.Stream.null)",
    "waits first": "(own.synchronize(), aside(False, False))",
    "waits last": "(on(own), own.synchronize())",
    "waits for the other": "(aside(False, False), side.synchronize())",
    "late thread": "threading.Thread(target=lambda: (time.sleep(0.003), on(own))).start()",
}
WITHOUT_CUPTI = """
from nbbench._backends.cuda.cupti import library
library._loaded = lambda: None
"""


def variants(calls):
    return "".join(f"variant({name!r}, lambda: {call} and None)\n" for name, call in calls.items())


@pytest.fixture
def own_worker():
    yield
    nbbench.shutdown()


@pytest.mark.parametrize("us", [5, 200])
def test_work_that_the_gate_cannot_hold_gets_the_gpus_time(run_gpu_cell, us):
    df = run_gpu_cell(cell(f"-a us={us} --timeout 0.02", SPIN, SIDE + variants(UNGATED))).df.set_index(
        "variant"
    )
    assert df.timed_by.to_dict() == {"kernel": "gate"} | dict.fromkeys(UNGATED, "record")
    assert df.time_s.to_dict() == pytest.approx(
        dict.fromkeys(df.index, df.time_s["kernel"]), rel=0.06, abs=3e-6
    )


def test_stream_that_is_forked_and_joined_stays_behind_the_gate(run_gpu_cell):
    df = run_gpu_cell(
        cell("-a us=[1,10,100] --timeout 0.05", SPIN, SIDE + variants({"v": "aside(True, True)"}))
    ).df
    assert set(df.timed_by) == {"gate"}
    assert (df.time_s > df.us * 1e-6).all()


def test_last_wait_changes_no_verdict(run_gpu_cell):
    python = "def chain():\n    for _ in range(20): spin[1, 1](0)\n"
    python += (
        "baseline('waits', lambda: (chain(), xp.cuda.runtime.deviceSynchronize()))\nvariant('plain', chain)"
    )
    [row] = run_gpu_cell(cell("", SPIN, python)).compare().itertuples()
    assert (row.verdict in ("same", "unclear"), row.speedup) == (True, pytest.approx(1, abs=0.15))


def test_function_that_launches_nothing_is_timed_on_the_host(run_gpu_cell):
    bench = run_gpu_cell(cell("-a us=5 --timeout 0.05", SPIN, SIDE + variants({"v": "time.sleep(0.001)"})))
    assert (list(bench.df.timed_by), row_kinds(bench)) == (["gate", "host"], [[], ["no-launches"]])
    [row] = bench.compare().itertuples()
    assert (row.verdict, "only one side's time includes the host's share" in row.message) == ("unclear", True)


def test_without_cupti_such_functions_are_timed_in_full_and_get_no_verdict(run_gpu_cell, own_worker):
    calls = {name: call for name, call in UNGATED.items() if name not in ("late thread", "default stream")}
    python = WITHOUT_CUPTI + SIDE + variants(calls | {"joined": "aside(True, True)"})
    bench = run_gpu_cell(cell("-a us=100 --timeout 0.02", SPIN, python))
    assert by_variant(bench, "timed_by") == {"kernel": "gate", "joined": "gate"} | dict.fromkeys(
        calls, "host"
    )
    assert (bench.df.time_s > 100e-6).all()
    assert row_kinds(bench)[1:-1] == [["no-record"]] * len(calls)
    assert set(bench.compare().verdict[:-1]) == {"unclear"}
    with pytest.raises(nbbench.InputError, match="CUPTI was not found"):
        bench.timeline()


@pytest.mark.parametrize("start", ["", WITHOUT_CUPTI], ids=["with a record", "without"])
def test_launch_on_the_default_stream_harms_no_later_state(run_gpu_cell, own_worker, start):
    pytest.importorskip("torch")
    python = """import torch
x = randn(n)
def mine():
    with torch.cuda.stream(torch.cuda.default_stream()): return x.relu()
baseline("torch", lambda: x.relu()); variant("mine", mine); expect(x.clamp(min=0))"""
    df = run_gpu_cell(cell("-a n=[4096,8192,16384] --arrays torch", "", start + python)).df
    assert (set(df.check), df.hot_time_s.notna().all()) == ({"passed"}, True), list(df.message)


def test_pytorchs_profiler_works_in_the_set_up_and_spoils_no_later_record(run_gpu_cell, own_worker):
    pytest.importorskip("torch")
    python = f"""{SIDE}import torch
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
    torch.ones(99, device="cuda"); torch.cuda.synchronize()
summary("seen", sum(each.device_time > 0 for each in profiler.events()))
{variants({"v": "on(side)"})}"""
    run_gpu_cell(cell("-a us=1", SPIN, SIDE))
    df = run_gpu_cell(cell("-a us=[100,200] --timeout 0.05", SPIN, python)).df
    assert (list(df.timed_by), set(df.summary_seen)) == (["gate", "record"] * 2, {1})
    assert list(df.time_s[1::2]) == pytest.approx(list(df.time_s[::2]), rel=0.05)
    assert "EXIT" in run_gpu_cell(cell("", "", "x = randn(99)\nvariant('v', lambda: x + x)")).sass("v")


def test_jax_is_timed_by_its_record(run_gpu_cell, own_worker, monkeypatch):
    pytest.importorskip("jax")
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    python = """import jax
a, double = jax.numpy.from_dlpack(x), jax.jit(lambda a: a + a)
variant("jax", lambda: double(a))"""
    row = only_row(run_gpu_cell(cell("-a n=2^24", SCALE, SCALE_SETUP + python)))
    assert (row["check"], row["timed_by"], row["registers"] > 0) == ("passed", "record", True)
    assert row["time_s"] > 2**26 / nbbench.devices()[0].peak_bytes_per_s
    assert row["peak_bytes"] != row["peak_bytes"]


@pytest.mark.parametrize(
    "choice", ["with other: pass", "other.use()", "torch.cuda.set_stream(torch.cuda.Stream())"]
)
def test_variant_that_chooses_a_stream_harms_no_other(run_gpu_cell, choice):
    if "torch" in choice:
        pytest.importorskip("torch")
    wait = "torch.cuda._sleep(40000)" if "torch" in choice else "spin[1, 32](40000)"
    python = (
        f"{'import torch' if 'torch' in choice else ''}\nother = xp.cuda.Stream(non_blocking=True)\n"
        f"def chooses():\n    spin[1, 32](0)\n    {choice}\n"
        f"variant('chooses', chooses)\nvariant('plain', lambda: {wait})"
    )
    bench = run_gpu_cell(cell("--timeout 0.1", SPIN, python))
    assert by_variant(bench, "timed_by")["plain"] == "gate"
    spun = 40000 / nbbench.devices()[0].clock_hz
    assert by_variant(bench, "time_s")["plain"] == pytest.approx(spun, rel=0.25)
