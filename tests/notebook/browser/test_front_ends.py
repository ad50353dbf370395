"""The panel beside other versions of Jupyter's parts."""

import pytest
from browser import CELLS, Tab, explore
from playwright.sync_api import expect


def test_notebook_7(serve):
    pytest.importorskip("notebook.app", reason="needs Notebook 7")
    with serve("notebook") as lab:
        tab = Tab(lab, "seven")
        explore(tab)
        expect(tab.page.locator(".nbbench-keyword").first).to_have_text("__global__")


@pytest.mark.parametrize(("package", "version"), [("ipywidgets", "7"), ("ipykernel", "7.0")])
def test_older_package(serve, older, package, version):
    with serve(packages=older(f"{package}-{version}")) as lab:
        tab = Tab(lab, "older")
        tab.write([*CELLS[:2], f"import {package}; print('version', {package}.__version__)"])
        explore(tab)
        expect(tab.page.locator(".jp-OutputArea").last).to_contain_text(f"version {version}.")

        tab.hold(8192)
        tab.drag_upper_handle(13)
        tab.expect_panel("0 of 1 state")
        tab.button("Stop").click()
        tab.expect_panel("Stopped after 0 of 1 state")
