"""Work on other streams, and variants that change the current one."""

import pytest
from kernels import SPIN, by_variant, cell, only_row, row_kinds

import nbbench

SIDE = """
side, own = xp.cuda.Stream(non_blocking=True), xp.cuda.get_current_stream()
cycles = int(us * 1e-6 * device.clock_hz)
def aside(forks, joins):
    spin[1, 1](0)
    if forks: side.wait_event(own.record())
    with side: spin[1, 1](cycles)
    if joins: own.wait_event(side.record())
"""


def on_other_stream(bench):
    return ["other-stream" in noted for noted in row_kinds(bench)]


@pytest.mark.parametrize(
    ("us", "forks", "joins"),
    [(3, False, False), (3, True, False), (10, False, False), (10, False, True), (200, False, False)],
)
def test_work_that_escapes_the_events_is_flagged_and_timed_in_full(run_gpu_cell, us, forks, joins):
    python = SIDE + f"variant('v', lambda: aside({forks}, {joins}))"
    row = only_row(run_gpu_cell(cell(f"-a us={us} --timeout 0.1", SPIN, python)))
    assert on_other_stream(nbbench.last()) == [True]
    assert row["time_s"] > us * 1e-6


def test_function_whose_only_work_is_on_another_stream_is_flagged(run_gpu_cell):
    python = SIDE + "def only():\n    with side: spin[1, 1](cycles)\nvariant('v', only)"
    assert on_other_stream(run_gpu_cell(cell("-a us=1 --timeout 0.1", SPIN, python))) == [True]


def test_work_left_by_a_function_that_synchronises_is_timed_in_full(run_gpu_cell):
    python = SIDE + "variant('v', lambda: (own.synchronize(), aside(False, False)))"
    row = only_row(run_gpu_cell(cell("-a us=500 --timeout 0.1", SPIN, python)))
    assert on_other_stream(nbbench.last()) == [True]
    assert row["time_s"] > 500e-6


def test_work_that_a_function_waits_for_on_another_stream_is_timed_in_full(run_gpu_cell):
    python = SIDE + "variant('v', lambda: (aside(False, False), side.synchronize(), spin[1, 1](0)))"
    row = only_row(run_gpu_cell(cell("-a us=500 --timeout 0.1", SPIN, python)))
    assert on_other_stream(nbbench.last()) == [True]
    assert row["time_s"] > 500e-6


def test_long_function_is_not_flagged_beside_many_idle_streams(run_gpu_cell):
    python = """
    streams = [xp.cuda.Stream(non_blocking=True) for _ in range(64)]
    for stream in streams:
        with stream: spin[1, 1](0)
    variant("long", lambda: spin[1, 1](6_000_000))
    variant("waits", lambda: (spin[1, 1](6_000_000), xp.cuda.get_current_stream().synchronize()))
    """
    assert on_other_stream(run_gpu_cell(cell("--timeout 0.1", SPIN, python))) == [False, False]


def test_driver_without_context_events_still_finds_long_work(run_gpu_cell):
    python = SIDE + "summary.__self__._plan.backend.timer._context.has_events = False\n"
    python += "variant('left', lambda: aside(False, False))\nvariant('right', lambda: aside(True, True))"
    bench = run_gpu_cell(cell("-a us=300 --timeout 0.1", SPIN, python))
    nbbench.shutdown()
    assert on_other_stream(bench) == [True, False]


def test_stream_that_is_forked_and_joined_is_timed_as_usual(run_gpu_cell):
    python = SIDE + "variant('v', lambda: aside(True, True))"
    df = run_gpu_cell(cell("-a us=[1,10,100] --timeout 0.1", SPIN, python)).df
    assert not df.message.str.contains("stream").any()
    assert (df.time_s > df.us * 1e-6).all()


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
    assert "stream" not in by_variant(bench, "message")["plain"]
    spun = 40000 / nbbench.devices()[0].clock_hz
    assert by_variant(bench, "time_s")["plain"] == pytest.approx(spun, rel=0.25)
