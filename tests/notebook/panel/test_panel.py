"""The panel's widgets on a real benchmark, without a browser."""

import gc
import os
import re
import signal
import threading
import time
import weakref

import ipywidgets
import psutil
import pytest

import nbbench
from nbbench._notebook import display
from nbbench._notebook.panel.idle_interrupt import IdleInterrupt
from nbbench._notebook.panel.stops import extended

SOURCE = """
__global__ void scale(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}
"""


@pytest.fixture
def open_panel(monkeypatch, tmp_path):
    monkeypatch.setattr(display, "_has_kernel", lambda: True)
    monkeypatch.chdir(tmp_path)
    opened = []

    def open_panel(source=SOURCE, axes=None, **arguments):
        axes = axes or {"n": nbbench.pow2(8, 9)}
        bench = nbbench.Benchmark("scale", source=source, axes=axes, backend="cpu", timeout=0.01, **arguments)
        opened[:] = [bench]
        display.run_and_show(bench, static=False)
        return display._panels["scale"]

    yield open_panel
    for bench in opened:
        display.close_panel(bench.name)


def widgets(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from widgets(child)


def control(panel, description):
    return next(each for each in widgets(panel.widget) if getattr(each, "description", "") == description)


def text(panel):
    return "".join(each.value for each in widgets(panel.widget) if isinstance(each, ipywidgets.HTML))


def picture(panel):
    return panel._plot.value


def open_tab(panel, title):
    tabs = panel._tabs.widget
    tabs.selected_index = [tabs.get_title(index) for index in range(len(tabs.children))].index(title)
    panel._tabs._task.wait()


def wait_until(condition):
    while not condition():
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("name", "values", "stops"),
    [
        ("n", [16, 32, 64], [2, 4, 8, 16, 32, 64, 128, 256, 512]),
        ("n", [100, 1000], [1, 10, 100, 1000, 10_000, 100_000]),
        ("n", [2, 4, 6], [2, 4, 6, 8, 10, 12]),
        ("n", [6], [3, 6, 12, 24, 48]),
        ("block", [256, 512], [32, 64, 128, 256, 512, 1024]),
        ("offset", [0, 1], [0, 1, 2, 3, 4]),
        ("offset", [-1, 1], [-7, -5, -3, -1, 1, 3, 5, 7]),
        ("q", [0.2, 0.3, 0.4], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]),
    ],
)
def test_a_slider_continues_the_declared_pattern(name, values, stops):
    assert extended(name, values) == stops


def test_a_slider_measures_only_the_missing_states(open_panel):
    panel = open_panel()
    before = panel.controller.benchmark.df.set_index("n").time_s
    control(panel, "n").index = (4, 5)
    panel.sweeper.wait()
    after = panel.controller.benchmark.df.set_index("n").time_s
    assert sorted(after.index) == [256, 512, 1024]
    assert after[before.index].equals(before)
    assert "Measured 1 state " in text(panel)
    assert text(panel).count('class="nb-dot"') == 2


def test_re_measure_replaces_the_rows(open_panel):
    panel = open_panel()
    before = panel.controller.benchmark.df.time_s.tolist()
    control(panel, "Re-measure").click()
    panel.sweeper.wait()
    assert len(panel.controller.benchmark.df) == 2
    assert panel.controller.benchmark.df.time_s.tolist() != before


def held_at_1024(state):
    while state["n"] == 1024:
        time.sleep(0.01)


def test_the_latest_position_wins_over_a_sweep_that_would_never_end(open_panel):
    panel = open_panel(setup=held_at_1024)
    control(panel, "n").index = (3, 7)
    wait_until(lambda: "0 of 3 states" in text(panel))
    control(panel, "n").index = (2, 4)
    panel.sweeper.wait()
    assert sorted(panel.controller.benchmark.df.n) == [128, 256, 512]


def test_running_the_cell_again_ends_the_old_sweep_and_frees_the_old_panel(open_panel):
    def census():
        gc.collect()
        models = sum(isinstance(each, ipywidgets.Widget) for each in gc.get_objects())
        return models, [thread for thread in threading.enumerate() if thread.name == "nbbench-panel"]

    panel = open_panel(setup=held_at_1024)
    first, old = census(), weakref.ref(panel)
    control(panel, "n").index = (3, 5)
    wait_until(lambda: "0 of 1 state" in text(old()))
    del panel
    for _ in range(3):
        open_panel()
    assert census() == first
    assert old() is None


def test_toggles_filter_and_the_last_one_stays_on(open_panel):
    panel = open_panel(axes={"n": [256], "_mode": ["a", "b"]})
    control(panel, "a").value = False
    control(panel, "b").value = False
    panel.sweeper.wait()
    assert control(panel, "b").value
    assert text(panel).count('class="nb-dot"') == 1


def test_zipped_axes_share_a_slider_with_no_new_values(open_panel):
    panel = open_panel(axes={"n": [256, 256, 512], "block": [32, 64, 64]}, zip=[("n", "block")])
    slider = control(panel, "n, block")
    assert len(slider.options) == 3
    slider.index = (1, 2)
    panel.sweeper.wait()
    assert text(panel).count('class="nb-dot"') == 2
    assert len(panel.controller.benchmark.df) == 3


def two_variants(state):
    state.variant("first", state.kernels.scale)
    state.variant("second", state.kernels.scale)
    state.throughput(bytes=8 * state["n"], flops=state["n"])


def test_every_choice_on_offer_draws_a_plot_of_its_own(open_panel):
    panel = open_panel(axes={"n": [256, 512], "block": [32, 64]}, setup=two_variants)
    pictures = {picture(panel)}
    choices = [("Plot", "Bars"), ("Plot", "Heat map"), ("Plot", "Roofline"), ("Plot", "Samples")]
    choices += [("x axis", "block"), ("Plot", "Lines"), ("Metric", "Speed-up"), ("Metric", "Bandwidth")]
    for chooser, choice in choices:
        control(panel, chooser).value = choice
        panel.sweeper.wait()
        pictures.add(picture(panel))
    assert len(pictures) >= len(choices)
    assert "nb-text nb-bad" not in text(panel)


def test_export_keeps_to_its_own_file(open_panel, tmp_path):
    (tmp_path / "scale.csv").write_text("mine")
    panel = open_panel()
    for _ in range(2):
        control(panel, "Export CSV").click()
    assert sorted(path.name for path in tmp_path.glob("*.csv")) == ["scale-2.csv", "scale.csv"]
    assert (tmp_path / "scale.csv").read_text() == "mine"
    assert f"Wrote 2 rows to {tmp_path / 'scale-2.csv'}" in text(panel)


def test_export_spares_an_edited_export_and_follows_the_working_folder(open_panel, tmp_path, monkeypatch):
    export = control(open_panel(), "Export CSV")
    export.click()
    (tmp_path / "scale.csv").write_text("edited")
    export.click()
    (tmp_path / "other").mkdir()
    monkeypatch.chdir("other")
    export.click()
    written = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.csv"))
    assert written == ["other/scale.csv", "scale-2.csv", "scale.csv"]
    assert (tmp_path / "scale.csv").read_text() == "edited"


def test_after_an_edit_the_panel_speaks_of_the_previous_revision_and_recalls_its_source(open_panel):
    open_panel()
    panel = open_panel(SOURCE.replace("2 * x", "3 * x"))
    assert "the previous revision" in text(panel)
    open_tab(panel, "Source")
    assert "3 * x" in text(panel)
    control(panel, "Revision").index = 1
    panel._tabs._task.wait()
    assert "2 * x" in text(panel)


@pytest.mark.nvrtc
def test_the_ptx_tab_shows_each_kernel(open_panel):
    panel = open_panel(SOURCE + SOURCE.replace("scale", "other"))
    open_tab(panel, "PTX")
    assert ".entry _Z5scale" in text(panel)
    control(panel, "Kernel").value = "other"
    panel._tabs._task.wait()
    assert ".entry _Z5other" in text(panel)


@pytest.mark.nvrtc
def test_tabs_reach_any_of_many_states_and_the_second_specialisation_with_its_functions(open_panel):
    source = """
    template <int N> __device__ __noinline__ float helper(float x) { return x * N; }
    template <int N> __global__ void k(float* y) { *y = helper<N>(*y); }
    """

    def setup(state):
        state.bind(y=state.zeros(1), grid=1, block=1)
        for number in (3, 5):
            state.variant(f"times {number}", state.kernels.k.template(N=number))

    panel = open_panel(source, {"_a": range(15), "_b": range(15)}, setup=setup, min_samples=1, no_batch=True)
    open_tab(panel, "PTX")
    for chooser, choice in (("Kernel", "times 5"), ("_a", "14"), ("_b", "14")):
        control(panel._tabs, chooser).value = choice
        panel._tabs._task.wait()
    shown = panel._tabs._text.value
    assert "PTX of k&lt;5&gt;, as launched by times 5 at _a = 14, _b = 14" in shown
    assert re.findall(r"\.(entry|func) [^_]*(?:\(.*\) )?(_Z\w+)", shown) == [
        ("entry", "_Z1kILi5EEvPf"),
        ("func", "_Z6helperILi5EEff"),
    ]


def test_printed_lines_and_the_output_tab_follow_the_slider(open_panel):
    panel = open_panel(setup=lambda state: print("size", state["n"]))
    open_tab(panel, "Output")
    control(panel, "n").index = (4, 4)
    panel.sweeper.wait()
    panel._tabs._task.wait()
    assert text(panel).count("size 512") >= 2
    assert "size 256" not in text(panel)


def test_why_tab_explains_the_chosen_state(open_panel):
    panel = open_panel()
    open_tab(panel, "Why")
    control(panel, "n").index = (4, 4)
    panel.sweeper.wait()
    panel._tabs._task.wait()
    assert "share of the memory traffic" in text(panel)
    assert " at n = 512" in panel._tabs._text.value


def test_resume_after_a_stopped_re_measure_measures_the_rest(open_panel, tmp_path):
    def setup(state):
        while state["n"] == 512 and os.path.exists("hold"):  # noqa: PTH110
            time.sleep(0.01)

    panel = open_panel(setup=setup)
    bench, before = panel.controller.benchmark, panel.controller.benchmark.df.time_s
    (tmp_path / "hold").touch()
    control(panel, "Re-measure").click()
    wait_until(lambda: "1 of 2 states" in text(panel))
    control(panel, "Stop").click()
    panel.sweeper.wait()
    assert list(bench.df.time_s == before) == [False, True]
    (tmp_path / "hold").unlink()
    control(panel, "Resume").click()
    panel.sweeper.wait()
    assert "Measured 1 state" in text(panel)
    assert list(bench.df.time_s == before) == [False, False]


def test_sliding_to_states_that_where_excludes_says_so(open_panel):
    panel = open_panel(where="n <= 512")
    for index, words in (((4, 5), "excludes 1 of the 2 chosen states"), ((5, 6), "excludes 2 of the 2")):
        control(panel, "n").index = index
        panel.sweeper.wait()
        assert words in text(panel)
        assert "Nothing used" not in text(panel)


def test_buttons_of_long_names_keep_what_differs(open_panel):
    names = [f"accumulate_every_partial_sum_in_{kind}_precision" for kind in ("single", "double")]
    panel = open_panel(axes={"n": [256], "_mode": names})
    buttons = [each for each in widgets(panel.widget) if getattr(each, "tooltip", "") in names]
    assert [re.search("single|double", each.description)[0] for each in buttons] == ["single", "double"]


def test_show_measures_nothing_until_asked_and_covers_values_measured_since(open_panel):
    bench = open_panel().controller.benchmark
    bench.run(n=[3000])
    bench.show()
    assert text(display._panels["scale"]).count('class="nb-dot"') == 3

    fresh = nbbench.Benchmark("scale", source=SOURCE, axes={"n": [64]}, backend="cpu", timeout=0.01)
    fresh.show()
    panel = display._panels["scale"]
    assert "0 of 1 state measured" in text(panel)
    control(panel, "Resume").click()
    panel.sweeper.wait()
    assert fresh.df.n.tolist() == [64]


def test_an_interrupt_that_an_idle_kernel_ignores_is_heard():
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        interrupt = IdleInterrupt()
    finally:
        signal.signal(signal.SIGINT, handler)
    child = interrupt._pid
    assert not interrupt.heard_interrupt()
    os.kill(child, signal.SIGINT)
    wait_until(interrupt.heard_interrupt)
    interrupt.close()
    assert not psutil.pid_exists(child)


def test_stop_drops_a_sweep_that_was_asked_for_but_has_not_begun(open_panel, monkeypatch):
    panel = open_panel()
    is_drawing, may_go_on, finish = threading.Event(), threading.Event(), panel.finish
    monkeypatch.setattr(panel, "finish", lambda: (is_drawing.set(), may_go_on.wait(), finish()))
    panel.sweeper.redraw()
    is_drawing.wait()
    control(panel, "n").index = (4, 5)
    control(panel, "Stop").click()
    may_go_on.set()
    panel.sweeper.wait()
    assert sorted(panel.controller.benchmark.df.n) == [256, 512]


def test_fuzz_button_shows_a_failure_until_the_code_changes(open_panel, tmp_path):
    def setup(state):
        x, y = state.randn(state["n"]), state.empty(state["n"])
        state.bind(x=x, y=y)
        state.expect(y, 2 * x)

    source = tmp_path / "scale.cu"
    source.write_text(SOURCE.replace("i < n", "i < n / 2 * 2"))
    panel = open_panel(source, setup=setup)
    control(panel, "Fuzz").click()
    panel.sweeper.wait()
    assert "scale is wrong at n = 1" in text(panel)
    assert "scale is wrong at n = 1" in panel.static.fuzzing
    source.write_text(SOURCE)
    control(panel, "Re-measure").click()
    panel.sweeper.wait()
    assert "is wrong" not in text(panel)


def test_stop_button_ends_fuzzing(open_panel):
    panel = open_panel(axes={"n": 2**16})
    control(panel, "Fuzz").click()
    wait_until(lambda: re.search(r"Fuzzing: [1-9]", text(panel)))
    control(panel, "Stop").click()
    panel.sweeper.wait()
    assert "until it was stopped" in text(panel)
