"""What the record of a call shows: timelines, resources, and what a search really launched."""

import math

import pytest
from kernels import SCALE, SCALE_SETUP, SPIN, by_variant, cell, elementwise, row_kinds

import nbbench
from nbbench._benchmark.benchmark import controller_of
from nbbench._notebook.view import Rendering, SearchRendering, Selection

STRIDING = """__global__ void twice(const float* x, float* y, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = 2 * x[i];
}
"""
ARRAYS = "x, y = randn(n), empty(n)\nexpect(y, 2 * x)\n"
TWO_STEPS = (
    ARRAYS
    + """def both():
    twice[2, 64](x, y, n // 2)
    twice[4, 32](x, y, n)
baseline("alone", twice[8, 16])
variant("both", both)
"""
)


def winner_text(bench):
    controller = controller_of(bench)
    return SearchRendering(controller, controller.definition.tuning).text


def test_timeline_lists_each_launch_of_the_largest_state_in_order(run_cell):
    bench = run_cell(cell("-a n=[256,4096]", STRIDING, TWO_STEPS))
    rows = bench.timeline()
    assert (
        " ".join(rows.columns)
        == "variant name kind start_s time_s gap_s stream grid block registers shared_bytes"
    )
    assert rows[["variant", "name", "kind", "stream", "grid", "block"]].to_numpy().tolist() == [
        ["alone", "twice", "kernel", 0, (8, 1, 1), (16, 1, 1)],
        ["both", "twice", "kernel", 0, (2, 1, 1), (64, 1, 1)],
        ["both", "twice", "kernel", 0, (4, 1, 1), (32, 1, 1)],
    ]
    assert rows.time_s[0] == pytest.approx(bench.df.time_s[2])
    assert list(rows.start_s) == pytest.approx([0, 0, rows.time_s[1] + rows.gap_s[2]])
    assert list(bench.timeline("both", n=512).variant) == ["both", "both"]
    assert 512 in set(bench.df.n)


def test_timeline_is_drawn_by_the_benchmark_from_its_frame_and_in_the_panel(run_cpu_cell):
    python = TWO_STEPS + "variant('$a$ <b>', lambda: xp.multiply(x, 2, out=y))"
    bench = run_cpu_cell(cell("-a n=256", STRIDING, python))
    for card in bench.plot(kind="timeline"), nbbench.plot(bench.timeline(), kind="timeline"):
        assert [label.get_text() for label in card.axes[0].get_yticklabels()] == ["alone", "both"]
        assert "grid 4, block 32" in card.picture().html
    assert "Nothing was launched by $a$ <b>." in " ".join(
        each.get_text() for each in bench.plot(kind="timeline").texts
    )
    shown = Rendering(controller_of(bench), Selection(kind="timeline", hidden=("alone",))).picture.html
    assert ("grid 4," in shown, "grid 8," in shown) == (True, False)
    with pytest.raises(nbbench.InputError, match="no frame from timeline"):
        nbbench.plot(bench.df, kind="timeline")


@pytest.mark.parametrize("search", ["", "-a _b=[1,2] --tune _b"])
def test_resumed_state_is_measured_again_for_its_timeline(run_cpu_cell, search):
    for _ in range(2):
        bench = run_cpu_cell(cell(f"b -a n=256 --resume {search}", STRIDING, TWO_STEPS))
    assert len(bench.timeline("both")) == 2


def test_variant_that_failed_has_no_timeline(run_cpu_cell):
    bench = run_cpu_cell(cell("-a n=256", STRIDING, TWO_STEPS + "variant('bad', lambda: 1 / 0)"))
    with pytest.warns(UserWarning, match="bad has no timeline, since it ended as error"):
        assert set(bench.timeline().variant) == {"alone", "both"}


@pytest.mark.nvrtc
def test_function_has_the_resources_of_its_longest_kernel(run_cell):
    source = """template <int N> __global__ void fill(float* y, int rounds) {
    __shared__ volatile float room[N];
    for (int i = 0; i < rounds; ++i) room[i % N] = i;
    y[0] = room[0];
}
"""
    python = "y, large, small = empty(1), fill.template(64)[1, 1], fill.template(8)[1, 1]\n"
    python += "variant('v', lambda: (large(y, 1), small(y, 400000)))"
    assert list(run_cell(cell("--timeout 0.02", source, python)).df.shared_bytes) == [32]


def test_peak_memory_counts_what_one_call_holds_at_once(run_cell):
    nbbench.shutdown()  # On the CPU, a worker with PyTorch cannot tell.
    python = """
def twice_over():
    for _ in range(2): y[:] = x + x
variant("kernel", scale); variant("one", twice_over)
variant("two", lambda: xp.subtract(x * 3, x * 1, out=y))"""
    peaks = by_variant(run_cell(cell("-a n=2^18 --timeout 0.02", SCALE, SCALE_SETUP + python)), "peak_bytes")
    assert peaks == pytest.approx({"kernel": 0, "one": 2**20, "two": 2**21}, abs=2**14)


def test_loop_time_includes_the_host_and_is_missing_where_a_loop_skips_work(run_cell):
    source = SCALE + elementwise(
        "lazy", "for (int k = 0; k < 999; ++k) y[i] = y[i] * 0.5f + x[i]", condition="i < n && !y[i]"
    )
    python = """import time
x, y, a = rand(n) + 1, zeros(n), 2.0
variant("sleeps", lambda: (time.sleep(0.002), scale())); variant("lazy", lazy)
variant("reset", scale, reset=lambda: None)"""
    loops = by_variant(run_cell(cell("-a n=4096 --timeout 0.05", source, python)), "loop_time_s")
    assert (loops["sleeps"] >= 0.002, math.isnan(loops["reset"])) == (True, True)
    assert math.isnan(loops["lazy"]) or nbbench.last().df.backend[0] == "cuda"


def test_work_on_the_host_does_not_win_by_being_hidden(run_gpu_cell):
    python = """import time
baseline("plain", lambda: spin[1, 1](40000))
variant("hidden", lambda: (time.sleep(0.001), spin[1, 1](10000)))"""
    bench = run_gpu_cell(cell("", SPIN, python))
    [row] = bench.compare().itertuples()
    assert (row.verdict, row.speedup > 2, "slower in a loop" in row.message) == ("mixed", True, True)
    assert list(bench.best().variant) == ["plain"]


def test_binding_the_cells_kernels_makes_no_function_mixed(run_gpu_cell):
    python = "baseline('one', partial(spin[1, 1], 8000))\nvariant('v', lambda: spin[1, 1](2000))"
    assert list(
        run_gpu_cell(cell("", SPIN, "from functools import partial\n" + python)).compare().verdict
    ) == ["faster"]


def test_lambdas_of_a_loop_that_launch_the_same_say_so(run_cell):
    python = """chosen = {}
for chosen["blocks"] in 8, 1: variant(str(chosen), lambda: twice[chosen["blocks"], 32](x, y, n))
for blocks in 8, 1: variant(f"own {blocks}", lambda blocks=blocks: twice[blocks, 32](x, y, n))"""
    bench = run_cell(cell("-a n=256", STRIDING, ARRAYS + python))
    assert row_kinds(bench) == [[], ["twin"], [], []]


def test_lambdas_of_a_comprehension_say_so_without_a_launch(run_cpu_cell):
    python = "x = rand(4)\nfor name, f in {k: lambda: x * k for k in (1, 2)}.items(): variant(str(name), f)"
    assert row_kinds(run_cpu_cell(cell("", "", python))) == [[], ["twin"]]


def test_axis_that_changes_no_launch_has_no_effect(run_cell):
    python = """def launch(**config): twice[config.get("grid", 4), config.get("block", 32)](x, y, n)
variant("v", lambda: launch(blocks=blocks, block=threads))"""
    with pytest.warns(UserWarning, match="no effect") as caught:
        bench = run_cell(
            cell(
                "-a n=256 -a blocks=[1,2] -a threads=[32,64] --tune blocks,threads", STRIDING, ARRAYS + python
            )
        )
    assert [str(each.message)[:29] for each in caught] == ["The axis blocks had no effect"]
    assert "// blocks = " in winner_text(bench)


def test_axis_that_changes_only_an_argument_has_an_effect(run_cell, recwarn):
    source = elementwise("add", "y[i] = x[i] + (k < 0)", "const float* x, float* y, int k, int n")
    python = "x, y = randn(n), empty(n)\nvariant('v', lambda: add(x, y, steps, n))"
    run_cell(cell("-a n=256 -a steps=[1,2]", source, python))
    assert not recwarn.list


def test_function_that_follows_the_tuned_axes_is_no_baseline(run_cell):
    python = "baseline('old', lambda: twice[GRID, 32](x, y, n))\nvariant('new', twice[blocks, 32])"
    options = "-a n=256 -a blocks=[1,2,4] --tune blocks"
    with pytest.raises(nbbench.InputError, match="baseline's launch or code changes"):
        run_cell(cell(options, STRIDING, ARRAYS + python.replace("GRID", "blocks")))
    assert len(run_cell(cell(options, STRIDING, ARRAYS + python.replace("GRID", "2"))).best()) == 1


def test_winner_among_functions_is_python(run_cpu_cell):
    python = (
        "x = randn(64)\nexpect(2 * x)\nvariant('v', lambda: xp.hstack(xp.split(2 * x, parts), dtype=kind))"
    )
    bench = run_cpu_cell(cell("-a parts=[1,2] -a kind=['f4','<f4'] --tune parts,kind", "", python))
    [best], pasted = bench.best().itertuples(), {}
    exec(
        "\n".join(
            line.strip()
            for line in winner_text(bench).splitlines()
            if line.strip()[:7] in ("parts =", "kind = ")
        ),
        pasted,
    )
    assert (pasted["parts"], pasted["kind"]) == (best.parts, best.kind)


def test_class_that_a_library_offers_under_another_name_travels(run_cpu_cell, shell):
    pytest.importorskip("torch")
    shell.run_cell(
        "from torch.nn.attention import SDPBackend\ndef chosen(): return SDPBackend.MATH\nkept = chosen()"
    )
    python = "summary('same', chosen() == kept)\nvariant('v', lambda: None, host=True)"
    assert list(run_cpu_cell(cell("", "", python)).df.summary_same) == [True]
