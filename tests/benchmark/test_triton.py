"""Triton's kernels, and libraries', have figures and code as the cell's own have."""

import pytest
from kernels import cell, only_row

import nbbench
from nbbench._benchmark.benchmark import controller_of
from nbbench._notebook.view import SearchRendering

pytest.importorskip("triton")

KERNEL = """import torch, triton, triton.language as tl
@triton.jit
def twice(x, y, n, B: tl.constexpr, UNROLL: tl.constexpr):
    for part in tl.range(0, B, 256, loop_unroll_factor=UNROLL):
        i = tl.program_id(0) * B + part + tl.arange(0, 256)
        tl.store(y + i, 2 * tl.load(x + i, i < n), i < n)
x, y = randn(n), empty(n)
expect(y, 2 * x)
"""


def launching(block=1024, unroll=1, warps=4):
    call = f"twice[(cdiv(n, {block}),)](x, y, n, {block}, {unroll}, num_warps={warps})"
    return f"{KERNEL}variant('v', lambda: {call})"


def test_kernel_has_its_figures_and_its_code_and_an_edit_lists_its_changes(run_gpu_cell):
    run_gpu_cell(cell("b -a n=2^20 --arrays torch", "", launching()))
    bench = run_gpu_cell(cell("b -a n=2^20 --arrays torch", "", launching(2048, warps=8)))
    row = only_row(bench)
    assert (row["registers"] > 0, row["occupancy"], row["spill_bytes"], row["peak_bytes"]) == (True, 1, 0, 0)
    assert "grid 1024 → 512, block 128 → 256" in bench.compare_previous().changes[0]
    assert ".reqntid 256" in bench.ptx()
    assert all(
        each in bench.sass("v") for each in ("// twice, grid 512, block 256", "STG.E", "tl.store(y + i")
    )


def test_library_has_sass_but_no_ptx_and_its_peak_memory(run_gpu_cell):
    python = "x = randn(1024, 1024)\nvariant('v', lambda: (x @ x).relu())"
    bench = run_gpu_cell(cell("--arrays torch", "", python))
    assert (only_row(bench)["peak_bytes"], "FFMA" in bench.sass("v")) == (2**23, True)
    with pytest.raises(nbbench.InputError, match="without PTX"):
        bench.ptx("v")


def test_search_knows_what_was_launched_and_gives_python(run_gpu_cell):
    options = "-a n=2^20 -a unroll=[1,4] -a warps=[2,8] --tune unroll,warps --arrays torch"
    with pytest.warns(UserWarning, match="no effect") as caught:
        bench = run_gpu_cell(cell(options, "", launching(unroll="unroll", warps="warps * 0 + 4")))
    assert [str(each.message)[:28] for each in caught] == ["The axis warps had no effect"]
    text = SearchRendering(controller_of(bench), controller_of(bench).definition.tuning).text
    assert f"unroll = {bench.best().unroll.item()}" in text
    assert all(each in text for each in ("# warps = ", "# It launches twice: grid 1024, block 128"))


def test_baseline_that_follows_the_tuned_axes_is_refused(run_gpu_cell):
    python = launching("B") + "\nbaseline('old', lambda: twice[(cdiv(n, B),)](x, y, n, B, 1))"
    with pytest.raises(nbbench.InputError, match="baseline's launch or code changes"):
        run_gpu_cell(cell("-a n=2^20 -a B=[1024,262144] --tune B --arrays torch", "", python))


def test_configuration_that_does_not_fit_is_skipped(run_gpu_cell):
    python = """import torch, triton, triton.language as tl
@triton.jit
def square(x, y, K: tl.constexpr):
    rows, total = tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for k in range(0, 4096, K):
        steps = k + tl.arange(0, K)
        total += tl.dot(tl.load(x + rows[:, None] * 4096 + steps), tl.load(x + steps[:, None] * 64 + rows))
    tl.store(y + rows[:, None] * 64 + rows, total)
x, y = randn(64, 4096, dtype="half"), empty(64, 64)
variant("v", lambda: square[(1,)](x, y, 128, num_stages=stages))"""
    df = run_gpu_cell(cell("-a stages=[2,12] --arrays torch", "", python)).df
    assert (list(df.status), "out of resource" in df.message[1]) == (["ok", "skipped"], True)


def test_notebooks_kernels_keep_their_kind_and_their_options(run_cpu_cell, shell):
    pytest.importorskip("triton.experimental.gluon")
    definitions = """import triton
from triton.experimental import gluon
@triton.constexpr_function
def half(n): return n // 2
@triton.jit(do_not_specialize=["n"], noinline=True, repr=lambda _: "named")
def plain(n): half(4)
@gluon.jit
def low(n): pass"""
    shell.run_cell(definitions, store_history=True).raise_error()
    python = """kept = plain.params[0].do_not_specialize, plain.noinline, plain.repr(0)
seen = half(8), *kept, low.is_gluon()
summary("seen", str(seen)); variant("v", lambda: None, host=True)"""
    assert only_row(run_cpu_cell(cell("", "", python)))["summary_seen"] == "(4, True, True, 'named', True)"
