"""The panel in real JupyterLab, driven as a user drives it."""

import re
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from PIL import Image

playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
pytest.importorskip("jupyterlab", reason="needs JupyterLab")

import screenshot  # noqa: E402
from headless_lab import CHROMIUM, PATIENCE_S, command, running_lab  # noqa: E402

pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH, or its path in CHROMIUM"),
]
expect = playwright.expect
expect.set_options(timeout=PATIENCE_S * 1000)

# A state waits for as long as a file named after it exists, so that a test never races the sweep.
CELL = """%%nbbench scale -a n[pow2]=[8:10] --backend cpu --timeout 0.02
__global__ void scale(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}
--- python
import os, time
while os.path.exists(f"FOLDER/hold-{n}"):
    time.sleep(0.02)
variant("plain", scale)
variant("<i>$a_$</i>", scale)
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture
def folder(lab, request):
    folder = lab.folder / request.node.name
    folder.mkdir()
    sources = ["%load_ext nbbench", CELL.replace("FOLDER", str(folder)), "print('rows:', len(scale.df))"]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "test.ipynb")
    return folder


@pytest.fixture
def page(lab, folder):
    page = lab.open(f"{folder.name}/test.ipynb")
    yield page
    for context in lab.browser.contexts:
        context.close()


def button(page, name):
    return page.locator(".nbbench-panel").get_by_role("button", name=name, exact=True)


def expect_panel(page, *, words, rows=None):
    expect(page.locator(".nbbench-panel .nb-progress")).to_contain_text(words)
    if rows is not None:
        expect(page.locator(".nbbench-panel tbody tr")).to_have_count(rows)


def drag_upper_handle(page, stop):
    """Drag to one of the slider's nine stops, 2^5 to 2^13."""
    slider = page.locator(".nbbench-panel .slider-container")
    handle = slider.locator(".noUi-handle-upper, .ui-slider-handle").last
    handle.hover()
    track = slider.locator(".noUi-base, .ui-slider").bounding_box()
    page.mouse.down()
    page.mouse.move(track["x"] + track["width"] * (stop - 5) / 8, track["y"], steps=4)
    page.mouse.up()


def run_last_cell(page):
    page.locator(".jp-CodeCell .jp-InputPrompt").last.click()
    command(page, "notebook:run-cell")


def test_run_explore_export_and_reopen(lab, folder, page):
    command(page, "notebook:run-all-cells")
    expect_panel(page, words="Measured 3 states", rows=6)
    expect(page.locator(".nbbench-panel img")).to_be_visible()
    expect(page.locator(".nbbench-static")).to_be_hidden()

    drag_upper_handle(page, 12)
    expect_panel(page, words="Measured 2 states", rows=10)
    button(page, "plain").click()
    expect(page.locator(".nbbench-panel tbody tr")).to_have_count(5)

    button(page, "Export CSV").click()
    expect(page.locator(".nb-messages")).to_have_text(f"Wrote 10 rows to {folder / 'scale.csv'}")
    assert sorted(set(pd.read_csv(folder / "scale.csv").n)) == [256, 512, 1024, 2048, 4096]

    page.locator(".nbbench-panel").get_by_text("Source", exact=True).click()
    expect(page.locator(".nbbench-panel pre:visible")).to_contain_text("y[i] = 2 * x[i];")

    expect(page.locator(".nbbench-static tbody tr")).to_have_count(5)
    page.evaluate("""async () => {
        const context = window.jupyterapp.shell.currentWidget.context;
        await context.save();
        await context.sessionContext.shutdown();
    }""")
    page.close()
    reopened = lab.open(f"{folder.name}/test.ipynb", theme="dark")
    expect(reopened.locator(".nbbench-static img")).to_be_visible()
    expect(reopened.locator(".nbbench-static tbody tr").last).to_contain_text(
        re.compile(r"4096.*<i>\$a_\$</i>")
    )
    expect(reopened.get_by_text("model not found")).to_be_hidden()


def test_stop_ends_a_blocking_cell_and_a_sliders_sweep(folder, page):
    (folder / "hold-1024").touch()
    command(page, "notebook:run-all-cells")
    expect_panel(page, words="2 of 3 states")
    expect(button(page, "Re-measure")).to_be_disabled()
    expect(button(page, "Resume")).to_be_hidden()
    button(page, "Stop").click()
    expect_panel(page, words="Stopped after 2 of 3 states", rows=4)
    expect(page.locator(".jp-OutputArea-output[data-mime-type$=stderr]")).to_contain_text("Interrupted")
    expect(page.get_by_text("rows: 4")).to_have_count(0)

    (folder / "hold-1024").unlink()
    (folder / "hold-4096").touch()
    drag_upper_handle(page, 13)
    expect_panel(page, words="2 of 4 states")
    run_last_cell(page)
    expect(page.get_by_text("rows: 8")).to_be_visible()
    button(page, "Stop").click()
    expect_panel(page, words="Stopped after 2 of 4 states", rows=8)

    (folder / "hold-4096").rename(folder / "hold-8192")
    button(page, "Resume").click()
    expect_panel(page, words="1 of 2 states")
    command(page, "notebook:interrupt-kernel")
    expect_panel(page, words="Stopped after 1 of 2 states", rows=10)


def test_screenshot_shows_the_stored_panel_of_an_executed_notebook(folder):
    notebook, picture = folder / "test.ipynb", folder / "panel.png"
    subprocess.run([sys.executable, "-m", "jupyter", "execute", "--inplace", notebook], check=True)
    subprocess.run([sys.executable, screenshot.__file__, notebook, picture], check=True)
    width, height = Image.open(picture).size
    assert width > 1600
    assert height > 1200
