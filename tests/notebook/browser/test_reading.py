"""What the page shows is true, and belongs to what the pointer is on."""

import io

import numpy as np
from browser import CELL, CELLS
from headless_lab import wait_for_kernel
from PIL import Image
from playwright.sync_api import expect

# Markers that lie a few pixels apart, at known places.
CROWDED = """
import pandas as pd, nbbench
times = {"a": 50, "b": 51.5, "c": 53, "d": 53.01}
rows = [("crowded", name, n, "ok", time * 1e-6) for n in (1, 2) for name, time in times.items()]
rows.append(("crowded", "a", 3, "ok", 20e-6))
nbbench.plot(pd.DataFrame(rows, columns=["benchmark", "variant", "n", "status", "time_s"]))
"""
HEAT_MAP = """%%nbbench map -a p=[1,2] -a q=[1,2] --backend cpu --timeout 0.001
--- python
summary("area", p * q)
variant("v", lambda: None)
"""
LONG = "a_kernel_with_a_very_long_name_that_ends_in_"
WIDE = f"""%%nbbench wide_benchmark_with_a_long_name -a n=[256,512] -a block=[32,64,128,256]
-a _layout=[rows_first_and_then_the_columns,columns_first_and_then_the_rows] -a _stages=[1,2,3,4]
--backend cpu --timeout 0.001
#define COPY int i = blockIdx.x * blockDim.x + threadIdx.x; y[i] = x[i];
__global__ void {LONG}one(const float* x, float* y) {{ COPY }}
__global__ void {LONG}two(const float* x, float* y) {{ COPY }}
--- python
x, y = randn(n), empty(n)
expect(y, x)
throughput(bytes=2 * x.nbytes)
"""


def title_under_pointer(page, spot):
    spot.scroll_into_view_if_needed()
    box = spot.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.locator(".nb-plot span:hover").get_attribute("title")


def test_pointer_on_a_marker_gets_that_point(tab):
    tab.write([CROWDED])
    tab.run_all(width=900)
    spots = tab.page.locator(".nb-plot span")
    expect(spots).to_have_count(9)
    for spot in spots.all():
        own = spot.get_attribute("title").split("\n\n")[0]
        assert title_under_pointer(tab.page, spot).startswith(own)


def test_heat_map_has_the_same_colours_on_a_dark_page(tab):
    tab.write([CELLS[0], HEAT_MAP])
    tab.run_all(theme="dark")
    tab.expect_panel("Measured 4 states")
    shown = Image.open(io.BytesIO(tab.panel.locator("img").screenshot())).convert("RGB")
    brightest = (253, 231, 36)
    assert np.abs(np.array(shown, int) - brightest).max(axis=2).min() <= 2


def test_long_names_leave_the_baseline_the_times_and_the_checks_in_view(tab):
    tab.write([CELLS[0], WIDE])
    tab.run_all(width=1200)
    tab.expect_panel("Measured 64 states")
    tab.choose("Metric", "Speed-up")
    spot = tab.panel.locator('span[title*="Over "]').last
    assert f"Over {LONG}one at " in title_under_pointer(tab.page, spot)
    frame = tab.panel.locator(".nb-scroll").bounding_box()
    for heading in ("CPU time", "Check"):
        box = tab.panel.get_by_role("columnheader", name=heading).bounding_box()
        assert box["x"] + box["width"] <= frame["x"] + frame["width"] + 1


def test_sweep_that_ends_while_the_page_is_closed_is_saved_whole(tab):
    tab.hold(1024)
    tab.write([CELLS[0], CELL, "open('ended', 'w').close()"])
    tab.run_all()
    tab.expect_panel("2 of 3 states", rows=4)
    tab.saved(rows=4)
    tab.page.close()
    tab.release(1024)
    tab.open()
    assert "Unfinished" not in tab.saved(rows=6)[-1].data["text/plain"]


def test_panel_says_unfinished_once_its_kernel_has_restarted(tab):
    tab.hold(1024)
    tab.run_all()
    tab.expect_panel("2 of 3 states", rows=4)
    expect(tab.panel.get_by_text("Unfinished")).to_be_hidden()
    tab.page.evaluate("() => window.jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    wait_for_kernel(tab.page)
    expect(tab.panel.get_by_text("Unfinished: 2 of 3 states")).to_be_visible()
    expect(tab.panel.locator(".nb-bar")).to_be_hidden()


def test_search_can_be_stopped_and_resumed(tab):
    tab.hold(128)
    search = CELL.replace("-a n[pow2]=[8:10]", "-a n=256 -a block=[32,64,128] --tune block").replace(
        "{n}", "{block}"
    )
    tab.write([CELLS[0], search])
    tab.run_all()
    expect(tab.static).to_contain_text("of 3 states")
    tab.button("Stop").click()
    expect(tab.static).to_contain_text("--resume after a restart")
    tab.release(128)
    tab.button("Resume").click()
    expect(tab.panel).to_have_count(0)
    expect(tab.static).not_to_contain_text("Unfinished")
    expect(tab.static.locator("img")).to_be_visible()
    expect(tab.page.get_by_text("model not found")).to_be_hidden()


def test_compiler_log_has_the_error_of_a_variant_that_does_not_compile(tab):
    source = "template <int N> __global__ void k(float* y) { static_assert(N < 2); }\n--- python\n"
    python = "y, n = empty(1), 1\nvariant('large', k.template(N=2))\nvariant('small', k.template(N=1))"
    tab.write([CELLS[0], f"%%nbbench --backend cpu --timeout 0.001\n{source}{python}"])
    tab.run_all()
    tab.expect_panel("Measured 1 state")
    tab.open_tab("Compiler log")
    expect(tab.panel.locator("pre:visible")).to_contain_text("static assertion")


def test_timeline_can_be_chosen(tab):
    tab.write(
        [CELLS[0], CELL.replace('variant("plain", scale)', 'variant("twice", lambda: (scale(), scale()))')]
    )
    tab.run_all()
    tab.expect_panel("Measured 3 states")
    tab.choose("Plot", "Timeline")
    spot = tab.panel.locator('span[title^="scale"]').first
    assert title_under_pointer(tab.page, spot).startswith("scale")
