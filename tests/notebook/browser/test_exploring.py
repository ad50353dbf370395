"""The panel in real JupyterLab."""

import re
import subprocess
import sys

import pandas as pd
import pytest
import screenshot
from browser import CELLS, explore
from headless_lab import command
from PIL import Image
from playwright.sync_api import expect


def test_run_explore_and_reopen(tab):
    explore(tab)
    tab.end_kernel()
    tab.open(theme="dark")
    expect(tab.static.locator("img")).to_be_visible()
    expect(tab.static.locator("tbody tr").last).to_contain_text(re.compile(r"4096.*<i>\$a_\$</i>"))
    expect(tab.page.get_by_text("model not found")).to_be_hidden()


def test_second_export_spares_an_edit_of_the_first(tab):
    tab.run_all()
    tab.expect_panel("Measured 3 states")
    for name in ("scale.csv", "scale-2.csv"):
        tab.button("Export CSV").click()
        expect(tab.panel.locator(".nb-messages")).to_have_text(f"Wrote 6 rows to {tab.folder / name}")
        assert list(pd.read_csv(tab.folder / name).n) == [256, 256, 512, 512, 1024, 1024]
        (tab.folder / "scale.csv").write_text("edited")
    assert (tab.folder / "scale.csv").read_text() == "edited"


def test_stop_ends_a_blocking_cell_and_a_sliders_sweep(tab):
    tab.hold(1024)
    tab.run_all()
    tab.expect_panel("2 of 3 states")
    expect(tab.button("Re-measure")).to_be_disabled()
    expect(tab.button("Resume")).to_be_hidden()
    tab.button("Stop").click()
    tab.expect_panel("Stopped after 2 of 3 states", rows=4)
    expect(tab.page.get_by_text("rows: 4")).to_have_count(0)

    tab.release(1024)
    tab.hold(4096)
    tab.drag_upper_handle(13)
    tab.expect_panel("2 of 4 states")
    tab.run_last_cell()
    expect(tab.page.get_by_text("rows: 8")).to_be_visible()
    tab.button("Stop").click()
    tab.expect_panel("Stopped after 2 of 4 states", rows=8)

    tab.hold(8192)
    tab.release(4096)
    tab.button("Resume").click()
    tab.expect_panel("1 of 2 states")
    command(tab.page, "notebook:interrupt-kernel")
    tab.expect_panel("Stopped after 1 of 2 states", rows=10)

    tab.release(8192)
    tab.button("Resume").click()
    tab.expect_panel("Measured 1 state", rows=12)
    assert not re.search("Interrupted|Stopped|Unfinished", str(tab.saved(rows=12)))


TWO_KERNELS = """%%nbbench tiles -D TILE=[8,32] --backend cpu --timeout 0.01
namespace v1 { __global__ void k(float* y) { printf("first with %d\\n", TILE); } }
namespace v2 { __global__ void k(float* y) { __shared__ float s[TILE]; printf("second with %d\\n", TILE);
                                             s[threadIdx.x] = y[0]; __syncthreads(); y[1] = s[int(y[2])]; } }
--- python
y, grid, block = zeros(4), 1, 1
"""


@pytest.mark.nvrtc
def test_every_tab_shows_the_chosen_state_and_kernel(tab):
    tab.write([CELLS[0], TWO_KERNELS])
    tab.run_all()
    tab.expect_panel("Measured 2 states")
    page = tab.panel.locator(".widget-tab-contents .widget-html:visible")
    tab.open_tab("Output")
    expect(page).to_contain_text("first with 8")
    tab.choose("Kernel", "v2::k")
    tab.choose("TILE", "32")
    expect(page).to_contain_text(re.compile(r"Output of v2::k at TILE = 32\s*second with 32"))
    tab.open_tab("Compiler log")
    expect(page).to_contain_text(
        re.compile(r"Compiler log of v2::k at TILE = 32.* 128 bytes smem", re.DOTALL)
    )
    tab.choose("TILE", "8")
    expect(page).to_contain_text(re.compile(r"at TILE = 8.* 32 bytes smem", re.DOTALL))
    tab.open_tab("PTX")
    expect(page).to_contain_text(re.compile(r"PTX of v2::k at TILE = 8.*\.entry _ZN2v21k", re.DOTALL))
    tab.button("v2::k").click()
    expect(page).to_contain_text(re.compile(r"PTX of v1::k at TILE = 8.*\.entry _ZN2v11k", re.DOTALL))


def test_narrow_window_keeps_the_plot_legible_and_the_readout_takes_no_typing(tab):
    tab.run_all(width=900)
    tab.expect_panel("Measured 3 states")
    # The plot's text is 8.5 points of a picture that is 7.2 inches wide.
    assert tab.panel.locator("img").bounding_box()["width"] / 7.2 * 8.5 / 72 >= 9
    readout = tab.panel.locator(".widget-readout")
    readout.click(force=True)
    tab.panel.locator(".noUi-handle-upper").focus()
    tab.page.keyboard.press("Tab", delay=100)
    tab.page.keyboard.insert_text("77")
    expect(readout).to_have_text("256-1024")


def test_executed_notebook_shows_its_plot_and_hover_texts_before_it_is_trusted(tab):
    picture = tab.folder / "panel.png"
    subprocess.run([sys.executable, "-m", "jupyter", "execute", "--inplace", tab.path], check=True)
    tab.open()
    point = tab.static.locator('span[title^="plain"]').last
    expect(point).to_have_attribute("title", re.compile(r"n = 1024\nCPU time: .* to "))
    box, image = point.bounding_box(), tab.static.locator("img").bounding_box()
    assert image["x"] + image["width"] / 2 < box["x"] < image["x"] + image["width"]
    assert image["y"] < box["y"] < image["y"] + image["height"]
    assert box["height"] > 3

    subprocess.run([sys.executable, screenshot.__file__, tab.path, picture], check=True)
    assert Image.open(picture).size > (1600, 1200)
