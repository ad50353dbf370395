"""The colours of a cell, from the extension in an installed wheel."""

import pytest
from browser import CELL, CELLS
from playwright.sync_api import expect

SOURCE = """%%nbbench scale -a n=[256]
# A comment between options.
--backend cpu
// threadIdx, for once
__global__ void scale(float* y, int n) { y[threadIdx.x] = 2; }
--- python
import math  # floor
grid = n // len(range(256))
"""


@pytest.fixture(scope="module")
def lab(serve, installed):
    with serve(packages=installed) as lab:
        yield lab


def expect_colour(page, text, role):
    """Check the colour of the first element that holds just `text`."""
    colour = page.evaluate(
        """role => {
            const probe = document.body.appendChild(document.createElement("span"));
            probe.style.color = `var(--jp-mirror-editor-${role}-color)`;
            return getComputedStyle(probe).color;
        }""",
        role,
    )
    expect(page.locator(".cm-line").get_by_text(text, exact=True).first).to_have_css("color", colour)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_cuda_stands_above_the_separator_and_python_below(tab, theme):
    tab.write([SOURCE])
    page, messages = tab.open(theme=theme), []
    page.on("console", lambda message: messages.append(message.text))
    tab.reload()
    expect(page.locator(".cm-builtin")).to_have_text(["len", "range"])
    assert not [text for text in messages if "must be added sorted" in text]
    expect_colour(page, "// threadIdx, for once", "comment")
    expect_colour(page, "__global__", "keyword")
    expect_colour(page, "threadIdx", "keyword")
    expect_colour(page, "import", "keyword")
    expect_colour(page, "# floor", "comment")
    expect_colour(page, "//", "operator")
    expect(page.locator(".nbbench-option").last).to_have_text("--- python")
    expect(page.locator(".nbbench-keyword")).to_have_count(2)


def test_colours_follow_the_magic_as_it_is_typed_and_deleted(tab):
    tab.write(["x = 8 // 2"])
    page = tab.open()
    expect_colour(page, "//", "operator")
    page.locator(".jp-CodeCell .cm-content").click()
    page.keyboard.press("Control+Home")
    page.keyboard.insert_text("%%nbbench\n")
    expect_colour(page, "// 2", "comment")
    page.keyboard.press("Control+Home")
    page.keyboard.press("Delete")
    expect_colour(page, "//", "operator")


def test_broken_highlighting_harms_nothing_else(tab):
    tab.write([CELLS[0], CELL])
    page = tab.open()
    page.route(
        "**/highlighting.js*",
        lambda route: route.fulfill(body="not ( JavaScript", content_type="text/javascript"),
    )
    tab.reload()
    page.evaluate("() => window.jupyterapp.commands.execute('notebook:run-all-cells')")
    tab.expect_panel("Measured 3 states", rows=6)
    expect(page.locator(".nbbench-keyword")).to_have_count(0)
    assert page.evaluate("window.jupyterapp.isPluginActivated('nbbench:saving')")
