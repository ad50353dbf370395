"""Which rows a benchmark holds, and what becomes of them when things change around it."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from kernels import SCALE, cell, elementwise

import nbbench
from nbbench._benchmark import controller
from nbbench._engine.placement import Local


@pytest.mark.parametrize(
    ("axes", "python", "winners"),
    [
        ("-a size=[64,65536] -a block=[32,64]", "n = size", 2),
        ("-a scale_of=[64,128]", "n = 2 * scale_of", 2),
        ("-a shape=[small,large]", "n = {'small': 8, 'large': 64}[shape]", 2),
        ("-a n=[8,16] -a batch=[1,2]", "x = np.ones(n * batch, 'f4')", 4),
        ("-a n=64 -a num_warps=[1,2]", "block = 32 * num_warps", 1),
        ("-a n=64 -a block=[16,32]", "x, y, unused = rand(n), empty(n), zeros(n // block)", 1),
        ("-a n=[8,8,16] -a block=[32,64,64] --zip n,block", "", 2),
        ("-a n=1000 -a block=[32,96,256]", "x = randn(cdiv(n, block) * block)", 1),
        ("-a n=8 -a m=[4,64]", "y = empty(n * m)", 2),
        ("-a n=8 -a repeats=[1,50]", "throughput(flops=n * repeats)", 2),
    ],
)
def test_best_gives_a_winner_for_each_amount_of_work(run_cpu_cell, axes, python, winners):
    assert len(run_cpu_cell(cell(f"{axes} --timeout 0.01", SCALE, python)).best()) == winners


@pytest.mark.parametrize(
    "python",
    [
        "# variant('old', scale)",
        "note = \"variant('old', scale)\"",
        "if n > 99: variant('old', scale)",
        "def unused(): baseline('old', scale)",
    ],
)
def test_skipped_first_state_has_no_row_for_a_variant_that_no_state_has(run_cpu_cell, python):
    df = run_cpu_cell(cell("-a n=[1,2]", SCALE, f"if n == 1: skip('')\n{python}")).df
    assert df[["variant", "status"]].to_numpy().tolist() == [["scale", "skipped"], ["scale", "ok"]]


def test_skipped_first_state_takes_the_variants_that_a_helper_declares():
    def declare(state):
        state.variant("mine", state.kernels.scale)

    def setup(state):
        if state["n"] == 1:
            state.skip("")
        declare(state)

    assert (
        list(nbbench.Benchmark(source=SCALE, axes={"n": [1, 2]}, setup=setup).run().variant) == ["mine"] * 2
    )


@pytest.mark.parametrize("failing", [1, 2, 3])
def test_failed_state_takes_only_the_variants_that_do_not_depend_on_the_state(run_cpu_cell, failing):
    python = f"assert n != {failing}\nvariant(f'at {{n}}', scale)\nbaseline('library', scale)"
    failed = run_cpu_cell(cell("-a n=[1,2,3]", SCALE, python)).df.query("status == 'error'")
    assert failed[["variant", "n", "baseline"]].to_numpy().tolist() == [["library", failing, True]]


def test_axis_that_a_function_reads_through_a_variable_counts_as_used():
    names = ("blocks",)

    def setup(state):
        state.bind(grid=state[names[0]])

    assert len(nbbench.Benchmark(source=SCALE, axes={"n": 1, "blocks": [1, 2]}, setup=setup).run()) == 2


def test_another_card_under_the_same_number_is_measured_anew(monkeypatch):
    bench = nbbench.Benchmark(source=SCALE, axes={"n": 1})
    for uuid in ("first", "second", "second"):
        device = nbbench.Device(backend="cpu", id=0, name=uuid, uuid=uuid)
        monkeypatch.setattr(controller, "place", lambda *_, device=device: Local([device]))
        assert list(bench.run().device) == list(bench.df.device) == [uuid]
    assert list(bench.history.device) == ["first", "second"]


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "value"), [("NBBENCH_BACKEND", "cpu"), ("CUDA_VISIBLE_DEVICES", "")])
def test_rows_from_a_gpu_do_not_count_for_the_cpu(monkeypatch, name, value):
    bench = nbbench.Benchmark(source=SCALE, axes={"n": 1})
    assert list(bench.run().backend) == ["cuda"]
    monkeypatch.setenv(name, value)
    assert list(bench.run().backend) == list(bench.df.backend) == ["cpu"]
    assert list(bench.history.backend) == ["cuda", "cpu"]


def test_journal_comes_back_after_its_folder_is_deleted(recwarn):
    bench = nbbench.Benchmark(source=SCALE, axes={"n": 1})
    bench.run()
    shutil.rmtree(".nbbench")
    bench.run(n=2)
    [journal] = Path(".nbbench").rglob("*.jsonl")
    assert journal.read_text().count('{"row"') == 2
    assert list(bench.history.n) == [1, 2]
    assert not recwarn


@pytest.mark.parametrize("kept", [0, 0.5])
def test_zeroed_cache_entry_is_compiled_again(run_cell, tmp_path, monkeypatch, kept):
    monkeypatch.setenv("NBBENCH_CACHE_DIR", str(tmp_path / "cache"))
    text = cell("-a n=4", elementwise("f", "y[i] = 7", "float* y, int n"), "y = empty(n)\nexpect(y, 7)")
    run_cell(text)
    nbbench.shutdown()
    for entry in (tmp_path / "cache").iterdir():
        data = entry.read_bytes()
        entry.write_bytes(data[: int(len(data) * kept)].ljust(len(data), b"\0"))
    assert list(run_cell(text).df.check) == ["passed"]


def test_very_long_summary_comes_back_from_csv(run_cpu_cell):
    bench = run_cpu_cell(cell("-a n=1 --csv rows.csv", SCALE, "summary('log', 'x y' * 100_000)"))
    pd.testing.assert_frame_equal(nbbench.load("rows.csv"), bench.df)


@pytest.mark.parametrize(
    "python", [r"variant('\ud800', scale)", r"summary('\udc80', 1)", r"summary('file', 'a\udcff')"]
)
def test_lone_surrogate_from_the_set_up_is_refused(run_cpu_cell, python):
    with pytest.raises(nbbench.InputError, match="lone surrogate"):
        run_cpu_cell(cell("-a n=1", SCALE, python))
    assert nbbench.last().plot() is not None


@pytest.mark.parametrize(
    "arguments", [{"name": "a\ud800"}, {"axes": {"_file": ["a\udcff"]}}], ids=["name", "axis"]
)
def test_lone_surrogate_in_a_definition_is_refused(arguments):
    with pytest.raises(nbbench.InputError, match="lone surrogate"):
        nbbench.Benchmark(source=SCALE, **arguments)


def test_lone_surrogate_in_a_message_is_spelt_out(run_cpu_cell):
    bench = run_cpu_cell(cell("-a n=1 --csv rows.csv", SCALE, r"skip('no \udcff.bin')"))
    assert list(nbbench.load("rows.csv").message) == list(bench.df.message) == [r"no \udcff.bin"]


@pytest.mark.parametrize(
    ("axes", "python", "winners"),
    [
        ("-a seq=[32,64] -a tile=[8,16] --where seq==4*tile", "x = randn(seq); f = lambda: x + tile", 2),
        ("-a up=[2,16]", "x = randn(64); f = lambda: x.repeat(up)", 2),
        (
            "-a splits=[2,16]",
            "x, scratch = randn(64), np.zeros((splits, 64))\nf = lambda: np.add(x, 1, out=scratch)[0] * 2",
            1,
        ),
    ],
)
def test_size_is_found_in_returned_arrays_and_tied_axes_but_not_in_scratch(
    run_cpu_cell, axes, python, winners
):
    python += "\nvariant('f', f)\nexpect(empty(len(f())), f())\nif 'scratch' in globals(): scratch[:] = 0"
    assert len(run_cpu_cell(cell(f"{axes} --timeout 0.01", "", python)).best()) == winners
