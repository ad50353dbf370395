"""A notebook in a real browser, driven as a user drives it."""

import re

import nbformat
from headless_lab import PATIENCE_S, command, wait_for_kernel
from playwright.sync_api import expect

expect.set_options(timeout=PATIENCE_S * 1000)

# A state waits for as long as a file named after it exists, so that a test never races the sweep.
CELL = """%%nbbench scale -a n[pow2]=[8:10] --backend cpu --timeout 0.02
__global__ void scale(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}
--- python
import os, time
while os.path.exists(f"hold-{n}"):
    time.sleep(0.02)
variant("plain", scale)
variant("<i>$a_$</i>", scale)
"""
CELLS = ["%load_ext nbbench", CELL, "print('rows:', len(scale.df))"]


class Tab:
    """One notebook, in a folder of its own."""

    def __init__(self, lab, name):
        self.lab = lab
        self.folder = lab.folder / re.sub(r"\W", "_", name)
        self.folder.mkdir()
        self.path = self.folder / "test.ipynb"
        self.write(CELLS)

    def write(self, sources):
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.path)

    def open(self, **options):
        self.page = self.lab.open(f"{self.folder.name}/test.ipynb", **options)
        self.panel = self.page.locator(".nbbench-panel")
        self.static = self.page.locator(".nbbench-static")
        return self.page

    def run_all(self, **options):
        command(self.open(**options), "notebook:run-all-cells")

    def run_last_cell(self):
        self.page.locator(".jp-CodeCell .jp-InputPrompt").last.click()
        command(self.page, "notebook:run-cell")

    def hold(self, n):
        (self.folder / f"hold-{n}").touch()

    def release(self, n):
        (self.folder / f"hold-{n}").unlink()

    def button(self, name):
        return self.panel.get_by_role("button", name=name, exact=True)

    def choose(self, label, option):
        self.panel.locator(".widget-dropdown:visible").filter(
            has=self.page.get_by_text(label, exact=True)
        ).locator("select").select_option(label=option)

    def open_tab(self, title):
        self.panel.get_by_text(title, exact=True).click()

    def expect_panel(self, words, rows=None):
        expect(self.panel.locator(".nb-progress")).to_contain_text(words)
        if rows is not None:
            expect(self.panel.locator("tbody tr")).to_have_count(rows)

    def drag_upper_handle(self, stop):
        """Drag to one of the slider's nine stops, 2^5 to 2^13."""
        slider = self.panel.locator(".slider-container")
        slider.locator(".noUi-handle-upper, .ui-slider-handle").last.hover()
        track = slider.locator(".noUi-base, .ui-slider").bounding_box()
        self.page.mouse.down()
        self.page.mouse.move(track["x"] + track["width"] * (stop - 5) / 8, track["y"], steps=4)
        self.page.mouse.up()

    def saved(self, rows):
        """Once the page's static output has so many rows, save. Return the cell's outputs in the file."""
        expect(self.static.locator("tbody tr")).to_have_count(rows)
        self.page.evaluate("() => window.jupyterapp.shell.currentWidget.context.save()")
        return nbformat.read(self.path, as_version=4).cells[1].outputs

    def reload(self, status="idle"):
        self.page.reload()
        wait_for_kernel(self.page, status)

    def end_kernel(self):
        self.page.evaluate("() => window.jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.close()


def explore(tab):
    """Use each kind of control once."""
    tab.run_all()
    tab.expect_panel("Measured 3 states", rows=6)
    expect(tab.panel.locator("img")).to_be_visible()
    expect(tab.static).to_be_hidden()
    tab.drag_upper_handle(12)
    tab.expect_panel("Measured 2 states", rows=10)
    expect(tab.panel.locator(".nb-plot span")).to_have_count(10)
    tab.button("plain").click()
    expect(tab.panel.locator("tbody tr")).to_have_count(5)
    tab.open_tab("Source")
    expect(tab.panel.locator("pre:visible")).to_contain_text("y[i] = 2 * x[i];")
    assert "4096" in tab.saved(rows=5)[-1].data["text/plain"]
