"""A saved notebook holds what the screen showed, whatever happened to the page or the kernel."""

from browser import CELL, CELLS
from headless_lab import command, wait_for_kernel
from playwright.sync_api import expect


def text_of(outputs):
    return outputs[-1].data["text/plain"]


def test_restart_in_mid_sweep_keeps_the_rows_so_far_and_resumes_from_them(tab):
    tab.hold(1024)
    tab.write([CELLS[0], CELL.replace("--backend", "--resume --backend"), CELLS[2]])
    tab.run_all()
    tab.expect_panel("2 of 3 states", rows=4)
    assert "Unfinished: 2 of 3 states measured" in text_of(tab.saved(rows=4))
    tab.page.evaluate("() => window.jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    wait_for_kernel(tab.page)
    assert "image/png" in tab.saved(rows=4)[-1].data
    tab.end_kernel()

    tab.open()
    expect(tab.static.locator("img")).to_be_visible()
    expect(tab.static).to_contain_text("Unfinished: 2 of 3 states measured")
    tab.release(1024)
    tab.hold(256)
    command(tab.page, "notebook:run-all-cells")
    tab.expect_panel("Measured 1 state ", rows=6)


def test_reload_in_mid_sweep_and_before_a_slider_loses_no_update(tab):
    tab.hold(1024)
    tab.run_all()
    tab.expect_panel("2 of 3 states", rows=4)
    tab.saved(rows=4)
    tab.page.reload()
    kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
    tab.page.wait_for_function(f"{kernel}?.connectionStatus === 'connected'")
    tab.release(1024)
    assert "Unfinished" not in text_of(tab.saved(rows=6))

    tab.reload()
    tab.drag_upper_handle(12)
    tab.expect_panel("Measured 2 states", rows=10)
    assert "4096" in text_of(tab.saved(rows=10))
    expect(tab.panel.locator(".nb-unsaved")).to_have_css("display", "none")


def test_without_the_extension_the_panel_says_that_saving_will_miss_it(tab):
    tab.run_all()
    tab.expect_panel("Measured 3 states")
    tab.saved(rows=6)
    tab.page.route("**/extensions/nbbench/**", lambda route: route.abort())
    tab.reload()
    tab.expect_panel("Measured 3 states")
    expect(tab.panel.locator(".nb-unsaved")).to_have_css("display", "none")
    tab.drag_upper_handle(12)
    expect(tab.panel.get_by_text("Saving the notebook will miss")).to_be_visible()
    assert "4096" not in text_of(tab.saved(rows=6))
