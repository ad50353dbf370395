"""``--sustain``. How near its figures are to a plain loop's is for benchmarks/sustain.py."""

import contextlib
import math
import time
from pathlib import Path

import pytest
from kernels import (
    ONE_THREAD,
    SCALE,
    SCALE_SETUP,
    SPIN,
    by_variant,
    cell,
    elementwise,
    kinds,
    notes,
    only_row,
)

import nbbench
from nbbench._benchmark.benchmark import controller_of
from nbbench._notebook.progress import ProgressBar

COLUMNS = ["sustained_time_s", "power_w", "energy_j"]


def test_only_right_rows_are_sustained_and_only_on_request(run_cell, backend):
    source = SCALE + elementwise("bad", "y[i] = 0")
    assert run_cell(cell("-a n=4096", source, SCALE_SETUP)).df[COLUMNS].isna().all(axis=None)
    bench = run_cell(cell("-a n=4096 --sustain 0.1", source, SCALE_SETUP))
    rows = bench.df.set_index("variant")
    assert rows.loc["bad", COLUMNS].isna().all()
    seconds, power, energy = rows.loc["scale", COLUMNS]
    bench.report("report.md")
    assert (seconds > 0, "s sustained" in Path("report.md").read_text()) == (True, True)
    if backend == "cpu":
        assert (math.isnan(power), math.isnan(energy), "no-energy" in kinds(bench)) == (True, True, True)
    else:
        assert (20 < power < 2000, energy) == (True, pytest.approx(power * seconds))
        assert "Sustained at" in rows.message["scale"]


def test_sustained_time_is_that_of_one_call(run_gpu_cell):
    row = only_row(run_gpu_cell(cell("-a cycles=400000 --sustain 0.1", SPIN, ONE_THREAD)))
    assert row["sustained_time_s"] >= 0.9 * row["time_s"]


def test_variant_that_needs_a_reset_gets_a_note_in_place_of_a_time(run_cpu_cell):
    python = "x = zeros(64)\nvariant('adds', lambda: x.__iadd__(1), reset=lambda: x.fill(0))"
    row = only_row(run_cpu_cell(cell("--sustain 0.05", "", python)))
    assert (row["status"], math.isnan(row["sustained_time_s"])) == ("ok", True)
    assert "sustained time" in row["message"]


def test_variant_that_fails_only_in_a_long_loop_keeps_its_row(run_cpu_cell):
    python = """import itertools
calls, x = itertools.count(), randn(64)
variant("wears out", lambda: x * (1 // (next(calls) < 20000)))
variant("lasts", lambda: x * 1)"""
    bench = run_cpu_cell(cell("--sustain 0.5 --no-batch", "", python))
    assert by_variant(bench) == {"wears out": "ok", "lasts": "ok"}
    assert bench.df.sustained_time_s.notna().tolist() == [False, True]


def test_progress_shows_and_an_interrupt_ends_it(run_cell):
    bench = run_cell(cell("-a n=64 --sustain 600 --list", SCALE, SCALE_SETUP))
    sweep = controller_of(bench).start({})
    while "of 600 s: scale" not in ProgressBar(sweep).words():
        assert not sweep.finished
        time.sleep(0.01)
    sweep.stop()
    with contextlib.suppress(nbbench.Interrupted):
        sweep.join()
    assert (sweep.interrupted, len(bench.df)) == (True, 0)


def test_time_still_comes_without_nvml(run_gpu_cell):
    python = """import pynvml
def missing(): raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)
pynvml.nvmlInit = missing
"""
    try:
        bench = run_gpu_cell(cell("-a n=4096 --sustain 0.05", SCALE, python + SCALE_SETUP))
    finally:
        nbbench.shutdown()
    assert bench.df[COLUMNS].notna().iloc[0].tolist() == [True, False, False]
    assert "NVML cannot read this card" in notes(bench)


def test_search_minimises_energy(run_gpu_cell):
    options = "-a cycles=[20000,30000] --tune cycles --sustain 0.05 --objective energy_j"
    bench = run_gpu_cell(cell(options, SPIN.replace("long long cycles", "int cycles"), ONE_THREAD))
    assert bench.best().energy_j.tolist() == [bench.df.energy_j.min()]


@pytest.mark.parametrize(("options", "words"), [("", "needs --sustain"), ("--sustain 0.01", "a GPU")])
def test_search_for_an_energy_that_is_not_measured_says_why(run_cpu_cell, options, words):
    options += " -a n=64 -a block=[32,64] --tune block --objective energy_j"
    with pytest.raises(nbbench.InputError, match=words):
        run_cpu_cell(cell(options, SCALE, SCALE_SETUP))
