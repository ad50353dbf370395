import os
import signal
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kernels import SCALE, elementwise

import nbbench

FIGURES = """status message check check_error time_s time_low_s time_high_s paired_margin_s timed_by
event_time_s hot_time_s loop_time_s sustained_time_s power_w energy_j host_time_s noise samples stop_reason
clock_hz disturbed items_per_s bytes_per_s bandwidth_util flops_per_s registers shared_bytes spill_bytes
occupancy peak_bytes device device_id backend revision baseline"""


def setup(state):
    x, y = state.rand(state["n"]), state.empty(state["n"])
    state.bind(x=x, y=y, a=2.0)
    state.expect(y, x + x)
    state.variant("scale", state.kernels.scale[state.cdiv(state["n"], 256), 256])


class Recorder(nbbench.Hooks):
    def __init__(self):
        self.events = []

    def sweep_started(self, benchmark, states):
        self.events.append(("started", states))

    def row_finished(self, benchmark, row):
        self.events.append(("row", row["n"]))

    def sweep_ended(self, benchmark, interrupted):
        self.events.append(("ended", interrupted))


def test_api_gives_the_contracts_columns_with_plain_dtypes(backend):
    df = nbbench.Benchmark(
        "scale", source=SCALE, axes={"n": nbbench.pow2(4, 6)}, setup=setup, backend=backend
    ).run()
    assert list(df.columns) == ["benchmark", "variant", "n", *FIGURES.split()]
    assert (list(df.n), set(df.check), set(df.backend)) == ([16, 32, 64], {"passed"}, {backend})
    assert (df.n.dtype, df.samples.dtype, df.time_s.dtype, df.registers.dtype) == (
        "int64",
        "int64",
        "float64",
        "float64",
    )


def test_run_measures_only_missing_states_and_returns_those_asked_for(backend):
    recorder = Recorder()
    bench = nbbench.Benchmark(source=SCALE, axes={"n": [2, 8]}, hooks=[recorder], backend=backend)
    first = bench.run()
    assert list(bench.run(n=[8, 4]).n) == [8, 4]
    pd.testing.assert_frame_equal(bench.run(), first)
    assert list(bench.df.n) == [2, 4, 8]
    assert [value for event, value in recorder.events if event == "started"] == [2, 1, 0]


def test_rows_follow_the_declared_order():
    axes = {"n": [8, 2], "_mode": ["z", "a"]}
    df = nbbench.Benchmark(source=SCALE, axes=axes, backend="cpu").run()
    assert list(zip(df.n, df["_mode"], strict=True)) == [(8, "z"), (8, "a"), (2, "z"), (2, "a")]


def test_zip_where_and_macros():
    source = elementwise("f", "y[i] = K", "float* y, int n")
    axes = {"n": [1, 2, 3], "block": [32, 64, 128]}
    bench = nbbench.Benchmark(
        source=source, axes=axes, macros={"K": [1, 2]}, zip=["n", "block"], where="n > K"
    )
    assert bench.states.to_numpy().tolist() == [[2, 64, 1], [3, 128, 1], [3, 128, 2]]


def test_exports_read_back_to_the_same_values(backend):
    bench = nbbench.Benchmark("scale", source=SCALE, axes={"n": [16, 32]}, setup=setup, backend=backend)
    df = bench.run()
    bench.to_csv("rows.csv")
    bench.to_json("rows.json")
    bench.to_markdown("rows.md")
    read = pd.read_csv("rows.csv", dtype={"message": str}).fillna({"message": ""})
    pd.testing.assert_frame_equal(read, df, check_dtype=False, check_exact=True)
    for name in ("rows.csv", "rows.json"):
        pd.testing.assert_frame_equal(nbbench.load(name), df)
    assert "| scale" in Path("rows.md").read_text()
    assert list(nbbench.compare(df, df[:1]).verdict)[1] == "unmatched"


def test_edited_file_or_header_starts_a_revision_and_the_old_one_can_be_recalled(backend):
    Path("value.h").write_text("#define VALUE 1\n")
    text = '#include "value.h"\n' + elementwise("f", "y[i] = VALUE", "float* y, int n")
    Path("f.cu").write_text(text)

    def expect_one(state):
        state.bind(y=(y := state.empty(4)))
        state.expect(y, 1)

    bench = nbbench.Benchmark(source=Path("f.cu"), axes={"n": 4}, setup=expect_one, backend=backend)
    [old] = bench.run().revision
    Path("value.h").write_text("#define VALUE 2\n")
    assert list(bench.run().status) == list(bench.df.status) == ["wrong"]
    Path("f.cu").write_text(text + "// edited\n")
    bench.run()
    assert list(bench.history.status) == ["ok", "wrong", "wrong"]
    assert bench.history.revision.nunique() == 3
    assert bench.source(old).startswith(text + "--- python")
    assert "// edited" in bench.source()


def test_best_defaults_to_the_size_and_the_type_axes():
    source = "template <class T>\n" + elementwise("f", "y[i] = 1", "T* y, int n")
    axes = {"n": [4, 8], "T": ["float", np.float64], "block": [32, 64]}
    bench = nbbench.Benchmark(source=source, axes=axes, backend="cpu")
    df = bench.run()
    assert list(bench.best().time_s) == list(df.groupby(["n", "T"], sort=False).time_s.min())
    assert list(bench.best(by="n").n) == [4, 8]


@pytest.mark.nvrtc
def test_listings_and_registers_work_on_either_backend(backend):
    source = "template <class T>\n" + elementwise("f", "y[i] *= y[i]", "T* y, int n")
    bench = nbbench.Benchmark(
        source=source, axes={"n": 4, "T": ["float", "double"]}, backend=backend, arch="sm_80"
    )
    assert "mul.f64" in bench.ptx(T="double")
    assert (bench.run().registers > 0).all()
    assert "mul.f32" in bench.ptx("f")
    assert f".target {nbbench.devices()[0].arch if backend == 'cuda' else 'sm_80'}" in bench.ptx()
    assert "DMUL" in bench.sass(T="double")
    assert "// line 2: __global__ void f" in bench.sass()


def test_interrupt_stops_the_sweep_tells_the_hooks_and_run_resumes(backend):
    class Interrupter(Recorder):
        def row_finished(self, benchmark, row):
            if row["n"] == 2:
                os.kill(os.getpid(), signal.SIGINT)

    hooks = Interrupter()
    bench = nbbench.Benchmark(source=SCALE, axes={"n": range(1, 201)}, hooks=[hooks], backend=backend)
    with pytest.raises(nbbench.Interrupted, match="of 200 states"):
        bench.run()
    assert hooks.events == [("started", 200), ("ended", True)]
    assert 2 <= len(bench.df) < 200
    assert list(bench.run().n) == list(bench.history.n) == list(range(1, 201))


def test_global_hooks_see_every_sweep_until_removed():
    recorder = Recorder()
    nbbench.add_hooks(recorder)
    try:
        nbbench.Benchmark(source=SCALE, axes={"n": [1, 2]}, backend="cpu").run()
    finally:
        nbbench.remove_hooks(recorder)
    nbbench.Benchmark(source=SCALE, axes={"n": 3}, backend="cpu").run()
    assert recorder.events == [("started", 2), ("row", 1), ("row", 2), ("ended", False)]


def test_failing_hook_is_a_warning():
    class Broken(nbbench.Hooks):
        def row_finished(self, benchmark, row):
            raise ValueError("no")

    with pytest.warns(UserWarning, match=r"Broken\.row_finished failed: ValueError: no"):
        assert (
            len(nbbench.Benchmark(source=SCALE, axes={"n": [1, 2]}, hooks=[Broken()], backend="cpu").run())
            == 2
        )


def test_worker_started_runs_once_in_each_worker(backend):
    class Starter(nbbench.Hooks):
        def worker_started(self, device):
            with Path("starts").open("a") as file:
                print(os.getpid(), device.backend, file=file)

    bench = nbbench.Benchmark(source=SCALE, axes={"n": 1}, hooks=[Starter()], backend=backend)
    bench.run()
    bench.run(n=2)
    nbbench.shutdown()
    bench.run(n=3)
    starts = dict(line.split() for line in Path("starts").read_text().splitlines())
    assert list(starts.values()) == [backend, backend]
    assert str(os.getpid()) not in starts


def test_setup_that_cannot_be_sent_names_the_culprit():
    lock = threading.Lock()
    with pytest.raises(nbbench.InputError, match="setup function, which uses lock, cannot be sent"):
        nbbench.Benchmark(source=SCALE, setup=lambda state: lock.acquire())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"axes": {"blok": [1]}, "setup": setup}, "Did you mean block"),
        ({"axes": [1, 2]}, "mapping"),
        ({"min_sample": 3}, "Did you mean min_samples"),
        ({"timeout": -1}, "above 0"),
        ({"devices": "first"}, "device numbers"),
        ({"hooks": [print]}, "subclass of nbbench.Hooks"),
        ({"source": "kernels.cu"}, "pathlib.Path"),
        ({"source": Path("missing.cu")}, "Cannot read"),
    ],
)
def test_bad_definition_is_refused_at_once(arguments, words):
    with pytest.raises(nbbench.InputError, match=words):
        nbbench.Benchmark(**{"source": SCALE} | arguments)


def test_run_tries_again_after_nothing_could_be_set_up():
    bench = nbbench.Benchmark(source=SCALE, axes={"n": 1}, setup=lambda _: Path("data").read_text())
    with pytest.raises(nbbench.InputError, match="FileNotFoundError"):
        bench.run()
    Path("data").touch()
    assert list(bench.run().status) == ["ok"]


def test_run_takes_an_iterator_and_none_stands_for_nothing():
    bench = nbbench.Benchmark(
        source=SCALE, axes={"n": 1}, zip=None, where=None, kernels=None, devices=np.int64(0)
    )
    assert list(bench.run(n=(2**k for k in (3, 4))).n) == [8, 16]


def test_history_has_its_columns_before_any_row():
    bench = nbbench.Benchmark(source=SCALE, axes={"n": 1})
    assert list(bench.history.query("n == 1").columns) == [*bench.df.columns, "run_started"]


def test_source_with_no_readable_kernel_says_so():
    with pytest.raises(nbbench.InputError, match="no whole kernel"):
        nbbench.Benchmark(source="__global__ void f(int n);", axes={"n": 1})


def test_skipped_state_takes_the_variants_of_a_setup_without_source():
    typed = eval(
        "lambda state: state.skip('') if state['n'] == 1 else state.variant('v', state.kernels.scale)"
    )
    assert list(nbbench.Benchmark(source=SCALE, axes={"n": [1, 2]}, setup=typed).run().variant) == ["v", "v"]
