import io
import re
import sys
import warnings
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PolyCollection
from matplotlib.text import Text
from PIL import Image
from report.frames import CARD, SIZES, frame, invented_time, samples_of, wrong_if

import nbbench
from nbbench._report.plots.card import Card, Spot
from nbbench._report.plots.choice import KINDS
from nbbench._report.plots.plot import draw
from nbbench._report.plots.png import to_png
from nbbench._results.frame import to_frame, to_rows

SIX = list("abcdef")
AWKWARD = ["$a_$", "_first", "<b>x</b>", "=1+1", r"\$\frac$", "転置"]


def texts(figure):
    to_png(figure)
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def line(panel, name):
    (found,) = [each for each in panel.lines if each.get_label() == name]
    return found


def test_lines_hold_the_times_on_log_axes_with_power_of_two_ticks():
    figure = nbbench.plot(frame(n=SIZES))
    (panel,) = figure.axes
    assert (panel.get_xscale(), panel.get_yscale()) == ("log", "log")
    assert line(panel, "tiled").get_xydata().tolist() == [[n, invented_time(1, {"n": n})] for n in SIZES]
    assert {"2¹⁶", "2²⁴", "10 µs", CARD.name} <= set(texts(figure))
    assert len(panel.findobj(PolyCollection)[0].get_paths()) == 2


def test_a_lone_variant_gets_a_line_for_each_value_of_the_second_axis():
    (panel,) = draw(frame(["saxpy"], n=SIZES, block=[128, 256])).axes
    assert [each.get_label() for each in panel.lines if each.get_label()[0] != "_"] == [
        "block = 128",
        "block = 256",
    ]


def test_bars_are_drawn_when_no_axis_is_numeric():
    (panel,) = draw(frame(T=["float", "double"])).axes
    expected = [invented_time(rank, {"T": T}) for rank in (0, 1) for T in ("float", "double")]
    assert [bar.get_width() for bar in panel.patches] == pytest.approx(expected)


def test_two_tuning_axes_make_a_heat_map_that_outlines_the_fastest_right_cell():
    best_is_wrong = frame(
        ["k"], lambda row: row["BM"] == row["BN"] == 16 and {"status": "wrong"}, BM=[8, 16, 64], BN=[4, 16]
    )
    panel = draw(best_is_wrong).axes[0]
    assert panel.collections[0].get_array().shape == (2, 3)
    assert panel.patches[0].get_xy() == (-0.5, 0.5)


def test_four_axes_and_six_variants_fit_in_six_panels_and_the_rest_is_named():
    figure = draw(frame(SIX, n=SIZES, block=[128, 256], TILE=[8, 16, 32], T=["float", "double"]))
    assert len(figure.axes) == 4
    assert {"Each point is the fastest over TILE.", "T = float, block = 128"} <= set(texts(figure))
    best = [invented_time(0, {"n": n, "block": 128}) for n in SIZES]
    assert line(figure.axes[0], "a").get_ydata() == pytest.approx(best)


def test_a_size_that_does_not_fit_is_held_at_its_largest_value():
    assert "Only n = 2²⁴ is shown." in texts(draw(frame(n=SIZES, block=[128, 256]), x="block"))


def test_a_wrong_row_is_never_the_best_of_a_reduced_axis():
    df = frame(
        change=lambda row: row["TILE"] == 16 and {"status": "wrong"}, n=SIZES, TILE=list(range(10, 17))
    )
    expected = [invented_time(0, {"n": n, "TILE": 15}) for n in SIZES]
    assert line(draw(df).axes[0], "naive").get_ydata() == pytest.approx(expected)


def test_speed_up_over_a_reduced_axis_holds_best_against_best():
    def tiled_prefers_ten(row):
        return (
            row["variant"] == "tiled"
            and row["TILE"] == 10
            and {"time_s": invented_time(0, {"n": row["n"]}) / 3}
        )

    df = frame(change=tiled_prefers_ten, n=SIZES, TILE=list(range(10, 17)))
    assert line(draw(df, kind="speedup").axes[0], "tiled").get_ydata() == pytest.approx(3)


def test_zipped_axes_make_one_line():
    df = frame(n=SIZES, m=SIZES).query("n == m")
    (panel,) = draw(df).axes
    assert len(line(panel, "naive").get_xdata()) == len(SIZES)


def test_devices_are_never_pooled():
    df = pd.concat(frame(n=SIZES, block=[128, 256]).assign(device_id=number) for number in range(8))
    figure = draw(df)
    assert len(figure.axes) == 8
    assert "Test card #7" in texts(figure)


def test_a_variant_keeps_its_colour_and_its_baseline_when_others_are_left_out():
    df = frame(n=SIZES)
    colour = line(draw(df).axes[0], "tiled").get_color()
    filtered = draw(df[df.variant == "tiled"], variants=["naive", "tiled"])
    assert line(filtered.axes[0], "tiled").get_color() == colour
    alone = line(draw(df, kind="speedup", hidden=["naive"]).axes[0], "tiled")
    assert (alone.get_color(), alone.get_ydata()) == (colour, pytest.approx(1.25))


def test_the_peak_is_recovered_from_the_rows():
    assert "peak 2.00 TB/s" in texts(nbbench.plot(frame(n=SIZES), kind="bandwidth"))


def test_roofline_points_lie_at_flops_per_byte_under_both_ceilings():
    (panel,) = draw(frame(n=SIZES), kind="roofline", devices=[CARD]).axes
    assert line(panel, "tiled").get_xdata() == pytest.approx(0.5)
    x, roof = panel.lines[0].get_data()
    assert roof == pytest.approx(np.minimum(2e12 * x, 5e13))


def test_roofline_has_the_tensor_cores_ceilings_where_arithmetic_is_the_limit():
    card = replace(CARD, arch="sm_80", multiprocessors=100, clock_hz=1e9)
    low = frame(n=SIZES)
    assert not any("tensor" in text for text in texts(draw(low, kind="roofline", devices=[card])))
    figure = draw(low.assign(flops_per_s=low.flops_per_s * 200), kind="roofline", devices=[card])
    tops = [max(each.get_ydata()) for each in figure.axes[0].lines[:4]]
    assert tops == pytest.approx([50e12, 102.4e12, 204.8e12, 409.6e12])
    assert tops[-1] < figure.axes[0].get_ylim()[1]
    assert any("205 TFLOP/s (16-bit tensor cores)" in text for text in texts(figure))


def test_the_previous_revision_is_faint_and_only_where_there_are_rows_now():
    figure = draw(frame(n=SIZES[:3]), previous=frame(["naive", "gone"], n=SIZES))
    (faint,) = [each for each in figure.axes[0].collections if each.get_label() == "previous revision"]
    assert [list(each[:, 0]) for each in faint.get_segments()] == [SIZES[:3]]
    assert "previous revision" in texts(figure)


def test_the_previous_revision_shows_without_any_axis():
    assert "previous revision" in texts(draw(frame(), previous=frame()))


@pytest.mark.parametrize("previous", [frame(), frame(m=SIZES), frame(n=SIZES).assign(n="text")])
def test_a_previous_revision_with_other_axes_is_left_out(previous):
    assert "previous revision" not in texts(draw(frame(n=SIZES), previous=previous))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_keeps_names_as_typed_marks_wrong_rows_and_labels_emulation(kind):
    df = frame(AWKWARD, wrong_if("=1+1"), n=SIZES[:2], mode=["$x_$"]).assign(backend="cpu", benchmark="$b_$")
    with warnings.catch_warnings(record=True) as caught:
        shown = "\n".join(texts(draw(df, kind=kind, samples=samples_of(df))))
    assert not caught
    assert all(name in shown for name in AWKWARD if (name, kind) != ("=1+1", "speedup"))
    assert "CPU emulation" in shown
    assert ("failed" if kind == "speedup" else "wrong") in shown


@pytest.mark.parametrize(
    "df",
    [
        frame(),
        frame(["only"], n=[5]),
        frame(n=SIZES).iloc[:0],
        frame(n=SIZES).iloc[:3],
        frame(n=SIZES).assign(status="error", time_s=np.nan),
        frame(n=SIZES).assign(time_low_s=np.nan, time_high_s=np.nan),
        frame(q=[-0.5, 0.0, 0.25], flag=[True, False]),
        frame(mode=[f"mode {index}" for index in range(40)]),
        frame(n=SIZES)[["variant", "n", "status", "time_s"]],
        pd.concat([frame(n=SIZES), frame(n=SIZES)]),
        pd.concat([frame(n=SIZES, T=["int"]), frame(T=["int", "float"]).assign(benchmark="other")]),
    ],
)
def test_odd_frames_give_a_picture_without_a_background(df):
    picture = Image.open(io.BytesIO(nbbench.plot(df)._repr_png_()[0]))
    assert picture.getextrema()[3] == (0, 255)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "lines"}, "Did you mean line"),
        ({"x": "N"}, "Did you mean n"),
        ({"y": "time"}, "Did you mean time_s"),
        ({"y": "items_per_s"}, r"throughput\(items"),
        ({"kind": "heatmap"}, "needs two axes"),
        ({"kind": "samples"}, "bench.plot"),
        ({"kind": "speedup", "y": "noise"}, "leave out y"),
    ],
)
def test_a_bad_request_names_its_remedy(arguments, message):
    with pytest.raises(nbbench.InputError, match=message):
        nbbench.plot(frame(n=SIZES), **arguments)


def test_drawing_leaves_matplotlib_and_the_frame_alone():
    df, settings, had_pyplot = frame(n=SIZES), matplotlib.rcParams.copy(), "matplotlib.pyplot" in sys.modules
    to_png(draw(df, kind="speedup"))
    assert dict.items(matplotlib.rcParams) == dict.items(settings)
    assert ("matplotlib.pyplot" in sys.modules) == had_pyplot
    pd.testing.assert_frame_equal(df, frame(n=SIZES))


def test_doubtful_cell_is_marked_and_never_outlined():
    df = frame(
        ["k"], lambda row: row["BM"] == row["BN"] == 16 and {"check": "weak"}, BM=[8, 16, 64], BN=[4, 16]
    )
    figure = draw(df)
    assert figure.axes[0].patches[0].get_xy() == (-0.5, 0.5)
    assert sum(text.startswith("? ") for text in texts(figure)) == 1


@pytest.mark.parametrize(
    ("kind", "mark"),
    [
        ("line", "differs"),
        ("bar", "? differs"),
        ("roofline", "differs"),
        ("samples", "? tiled"),
    ],
)
def test_doubtful_rows_are_marked_in_every_kind(kind, mark):
    df = frame(change=lambda row: row["variant"] == "tiled" and {"check": "differs"}, n=SIZES[:2])
    assert any(mark in text for text in texts(draw(df, kind=kind, samples=samples_of(df))))


@pytest.mark.parametrize("kind", ["line", "bar", "roofline", "samples"])
def test_disturbed_rows_are_marked_in_every_kind(kind):
    df = frame(change=lambda row: row["variant"] == "tiled" and {"disturbed": True}, n=SIZES[:2])
    shown = texts(draw(df, kind=kind, samples=samples_of(df)))
    assert any(text == "disturbed" or "? disturbed" in text or "doubt: disturbed" in text for text in shown)


@pytest.mark.parametrize(
    ("columns", "note"),
    [
        ({"status": "wrong"}, "30 rows with a wrong result"),
        ({"check": "weak"}, "30 rows whose check is weak"),
    ],
)
def test_line_of_the_fastest_right_blocks_says_that_others_are_not_right(columns, note):
    df = frame(["k"], lambda row: row["block"] > 192 and columns, n=SIZES[:2], block=list(range(32, 673, 32)))
    figure = draw(df)
    assert list(line(figure.axes[0], "k").get_ydata()) == [
        invented_time(0, {"n": n, "block": 192}) for n in SIZES[:2]
    ]
    assert note in " ".join(texts(figure))


def test_history_never_joins_two_revisions_in_a_line():
    figure = draw(pd.concat([frame(n=SIZES), frame(n=SIZES[:2]).assign(revision="new")]))
    assert list(line(figure.axes[0], "naive").get_xdata()) == SIZES[:2]
    assert "Not shown: 18 rows of earlier revisions." in texts(figure)


def test_runs_with_different_axes_all_show():
    first, second = frame(["k"], n=SIZES[:2], block=[64, 128]), frame(["k"], n=SIZES[:2], mode=["a", "b"])
    figure = draw(to_frame([*to_rows(first), *to_rows(second)], ["n", "block", "mode"]))
    assert [len(line(panel, "k").get_xdata()) for panel in figure.axes] == [2] * 4


def test_size_is_held_at_a_value_that_has_all_points():
    df = frame(n=[64, 256, 1024], k=[2**power for power in range(8)]).query("n * k <= 8192")
    assert "Only k = 8 is shown." in texts(draw(df))


def test_axis_that_is_zipped_to_x_is_named():
    df = frame(n=SIZES, m=SIZES).query("n == m")
    assert "Changing along with the axes shown: m." in texts(draw(df))


def test_points_that_overlap_each_tell_of_all():
    card = Card(2)
    card.spots[card.add_subplot()] = [Spot("one", 0.5, 0.5), Spot("two", 0.501, 0.5), Spot("far", 0.6, 0.5)]
    titles = re.findall(r'title="([^"]*)"', card.picture().html)
    assert titles == ["one\n\ntwo", "two\n\none", "far"]


def test_speedups_that_a_wrong_baseline_leaves_out_are_counted():
    def change(row):
        return {"status": "wrong", "check": "failed"} if (row["variant"], row["n"]) == ("naive", 2) else {}

    figure = nbbench.plot(frame(change=change, n=[1, 2, 4]), kind="speedup")
    assert "1 row without a right baseline" in " ".join(texts(figure))


def test_lines_over_a_type_say_that_they_are_bars():
    figure = nbbench.plot(frame(T=["float", "double"]), kind="line")
    assert "These are bars" in " ".join(texts(figure))
