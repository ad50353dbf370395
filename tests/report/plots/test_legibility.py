"""Plots can be read: with many axes and long names, where lines overlap, and under the pointer."""

import html
import io
import itertools
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image
from report.frames import CARD, SIZES, frame, samples_of

from nbbench._report.labels import short_labels
from nbbench._report.plots.blanks import prepare_card
from nbbench._report.plots.choice import KINDS
from nbbench._report.plots.plot import draw
from nbbench._report.units import value_labels

LONG = [f"matmul_register_tiled_double_buffered_with_{end}_padding" for end in ("row", "column", "no")]
MODES = ["accumulate_everything_in_single_precision", "accumulate_everything_in_double_precision"]
FOUR_AXES = frame(LONG, n=SIZES[::4], BLOCK_ROWS=[32, 64], BLOCK_COLUMNS=[128, 256], precision_mode=MODES)


def drawn_texts(figure):
    """Return each text that is drawn, with its box in pixels."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw(renderer)
    hidden = {
        text
        for panel in figure.axes
        for axis in (panel.xaxis, panel.yaxis)
        if not axis.get_visible()
        for text in axis.findobj(Text)
    }
    texts = [each for each in figure.findobj(Text) if each.get_visible() and each.get_text()]
    return [(each.get_text(), each.get_window_extent(renderer)) for each in texts if each not in hidden]


def words(figure):
    return [text for text, _ in drawn_texts(figure)]


def spots(figure):
    """Return each hover text, with the centre of its box in the figure's pixels."""
    pattern = r'title="([^"]*)" style="[^"]*left:(.*?)%;top:(.*?)%;width:(.*?)%;height:(.*?)%'
    found = {}
    for title, *box in re.findall(pattern, figure.picture().html):
        left, top, width, height = (float(each) / 100 for each in box)
        found[html.unescape(title)] = (left + width / 2, 1 - top - height / 2) * figure.bbox.size
    return found


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from(["tile_", "a" * 30, "1", "::", "X"]), max_size=12).map("".join), max_size=6
    )
)
def test_short_labels_differ_wherever_the_names_do(names):
    assert len(set(short_labels(names, 20))) == len(set(names))


def test_short_labels_keep_the_words_that_differ():
    labels = short_labels(LONG, 24)
    assert all(
        len(label) <= 24 and word in label
        for label, word in zip(labels, ("row", "column", "no"), strict=True)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_with_four_axes_and_long_names_no_text_is_cut_off_or_covers_another(kind):
    figure = draw(FOUR_AXES, kind=kind, samples=samples_of(FOUR_AXES), devices=[CARD], previous=FOUR_AXES)
    texts = drawn_texts(figure)
    assert [
        text for text, box in texts if box.x0 < 0 or box.y0 < 0 or (box.max > figure.bbox.max).any()
    ] == []
    pairs = itertools.combinations(texts, 2)
    assert [(a, b) for (a, first), (b, second) in pairs if first.padded(-2).overlaps(second)] == []
    assert all(any(f"_{word}" in text for text, _ in texts) for word in ("row", "column", "no"))


def test_panels_keep_their_order_whichever_rows_are_missing_or_fastest():
    df = frame(n=SIZES[:2], block=[64, 128, 256], mode=["b", "a"])
    expected = [f"block = {block}, mode = {mode}" for block in (64, 128, 256) for mode in "ba"]
    has_failed = (df.n == SIZES[0]) & ((df.block == 64) | (df["mode"] == "b"))
    for rows in (df, df.assign(time_s=df.time_s.mask(has_failed))):
        assert [text for text in words(draw(rows)) if text.startswith("block")] == expected


def test_reduced_axis_and_outline_go_by_the_metric_that_is_shown():
    def hot(row):
        return {"hot_time_s": 1e-6 if row["TILE"] == 10 else 2e-6}

    figure = draw(frame(change=hot, n=SIZES[:2], TILE=list(range(10, 17))), y="hot_time_s")
    assert list(figure.axes[0].lines[0].get_ydata()) == [1e-6, 1e-6]
    assert "Each point is the fastest by hot time over TILE." in words(figure)
    heat_map = draw(frame(["k"], hot, TILE=[10, 16], BN=[4, 16]), x="TILE", y="hot_time_s", kind="heatmap")
    assert heat_map.axes[0].patches[0].get_x() == -0.5


@pytest.mark.parametrize("kind", ["line", "bar", "heatmap"])
def test_counts_are_plain_whole_numbers(kind):
    df = frame(["k"], BM=[16, 32], BN=[16, 32]).assign(registers=12.0, spill_bytes=0.0)
    for column in ("registers", "spill_bytes"):
        assert not [text for text in words(draw(df, y=column, kind=kind)) if re.search(r"\d\.\d|-\d", text)]


def test_small_powers_of_two_stay_digits_beside_large_ones():
    assert value_labels([32, 8192, 2**20]) == ["32", "8192", "2²⁰"]


def test_no_line_runs_through_the_figure_of_a_bar():
    df = frame(list("abc"), lambda row: row["variant"] == "b" and {"time_s": 4.5e-5, "time_high_s": 5e-5})
    figure = draw(df, kind="speedup", previous=df.assign(time_s=df.time_s * [1, 0.95, 0.9]))
    (panel,) = figure.axes
    drawn_texts(figure)
    boxes = [text.get_window_extent() for text in panel.texts]
    paths = [each.get_path().transformed(each.get_transform()) for each in (*panel.lines, *panel.patches)]
    assert not panel.collections
    assert not [box for box in boxes for path in paths if path.intersects_bbox(box, filled=False)]


def test_variants_with_equal_times_all_stay_visible_and_can_be_pointed_at():
    figure = draw(frame(list("abc"), lambda row: {"time_s": row["n"] * 1e-11}, n=SIZES))
    picture = Image.open(io.BytesIO(figure.picture().png))
    colours = {"a": (0, 114, 178), "b": (230, 159, 0), "c": (0, 158, 115)}
    assert len(spots(figure)) == 3 * len(SIZES)
    for title, (x, y) in spots(figure).items():
        assert picture.getpixel((round(x), round(picture.height - y)))[:3] == colours[title[0]]


@pytest.mark.parametrize("kind", KINDS)
def test_hovering_shows_the_state_the_time_and_the_interval_as_text(kind):
    def known(row):
        is_it = row["variant"] != "k" and (row["n"], row["block"]) == (SIZES[1], 64)
        return is_it and {"time_s": 2e-6, "time_low_s": 1.9e-6, "time_high_s": 2.1e-6}

    df = frame(["k", '"><b>$x$'], known, n=SIZES[:2], block=[64, 128])
    figure = draw(df, kind=kind, samples=samples_of(df))
    state = "n = 2¹⁷, block = 64"
    if kind == "revisions":
        state = f"revision number = 1, {state}\nabc"
    assert any(f'"><b>$x$\n{state}\nTime: 2.000 µs (1.900 µs to 2.100 µs)' in each for each in spots(figure))
    assert "<b>" not in figure.picture().html


def test_hover_text_lies_on_its_cell_and_follows_new_limits():
    figure = draw(frame(["k"], BM=[16, 32, 64], BN=[4, 8]))
    panel = figure.axes[0]
    (centre,) = [place for title, place in spots(figure).items() if "BM = 64, BN = 4" in title]
    assert centre == pytest.approx(panel.transData.transform((2, 0)), abs=2)
    panel.set_xlim(-0.5, 0.4)
    assert len(spots(figure)) == 2


@pytest.mark.parametrize("kind", KINDS)
def test_quick_picture_on_a_prepared_card_is_what_matplotlib_saves(kind, tmp_path):
    def plot():
        return draw(FOUR_AXES, kind=kind, samples=samples_of(FOUR_AXES))

    def blurred(file):
        picture = Image.open(file)
        return np.array(
            Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).reduce(8), int
        )

    plot().savefig(tmp_path / "saved.png")
    prepare_card([(12, 12)] * 5)
    quick, saved = blurred(io.BytesIO(plot().picture().png)), blurred(tmp_path / "saved.png")
    height = min(len(quick), len(saved))
    # A text may lie up to a pixel off.
    assert np.abs(quick[-height:] - saved[-height:]).max() < 40


def test_saved_figure_keeps_a_white_background(tmp_path):
    figure = draw(frame(n=SIZES))
    figure.picture()
    figure.savefig(tmp_path / "plot.png")
    assert Image.open(tmp_path / "plot.png").getpixel((0, 0)) == (255, 255, 255, 255)
