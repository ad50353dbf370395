"""Save a picture of the first panel in an executed notebook, as JupyterLab renders its stored state.

The notebook can be executed on a machine with a GPU and no browser:

    jupyter execute --inplace saxpy.ipynb
    python benchmarks/screenshot.py saxpy.ipynb docs/panel.png
"""

import argparse
import tempfile
from pathlib import Path

import nbformat
from headless_lab import CHROMIUM, command, running_lab


def screenshot(
    notebook: Path, picture: Path, *, index: int = 0, theme: str = "light", with_cell: bool = False
) -> None:
    """Open a copy of `notebook`, run nothing, and write `picture`."""
    content = nbformat.read(notebook, as_version=4)
    if "widgets" not in content.metadata:
        raise SystemExit(f"{notebook} has no widget state. Run: jupyter execute --inplace {notebook}")
    cells = [cell for cell in content.cells if _has_panel(cell)]
    if not -len(cells) <= index < len(cells):
        raise SystemExit(f"{notebook} has {len(cells)} panels, so there is no panel {index}.")
    content.cells = [cells[index]]
    content.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    with tempfile.TemporaryDirectory() as folder:
        nbformat.write(content, Path(folder, "copy.ipynb"))
        with running_lab(Path(folder)) as lab:
            page = lab.open("copy.ipynb", theme=theme, scale=2)
            page.set_viewport_size({"width": 1400, "height": 4000})
            # JupyterLab renders widgets only in a notebook that its user has trusted.
            command(page, "notebook:trust")
            page.locator(".jp-Dialog .jp-mod-accept").click()
            page.wait_for_selector(".jp-Dialog", state="detached")
            panel = page.locator(".nbbench-panel").first
            panel.locator("table").wait_for()
            page.wait_for_function(
                "image => image.naturalWidth > 0", arg=panel.locator("img").element_handle()
            )
            # No kernel stands behind a stored panel, so it would hide its controls.
            panel.evaluate("panel => panel.classList.remove('jupyter-widgets-disconnected')")
            page.add_style_tag(content=".jp-cell-toolbar { display: none; }")
            box = panel.bounding_box()
            top = panel.locator("xpath=ancestor::*[contains(@class, 'jp-CodeCell')]").bounding_box()["y"]
            left, top = box["x"] - 8, (top if with_cell else box["y"] - 4)
            if with_cell:
                page.add_style_tag(content=f".jp-InputArea-editor {{ max-width: {box['width']}px; }}")
            size = {"width": box["width"] + 16, "height": box["y"] + box["height"] + 4 - top}
            page.screenshot(path=picture, clip={"x": left, "y": top, **size})


def _has_panel(cell: nbformat.NotebookNode) -> bool:
    bundles = str([output.get("data") for output in cell.get("outputs", [])])
    return "widget-view" in bundles and "nbbench-static" in bundles


def main() -> None:
    """Read the command line."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("notebook", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--panel", type=int, default=0, help="which panel: 0 is the first, -1 the last")
    parser.add_argument("--theme", choices=["light", "dark"], default="light")
    parser.add_argument("--with-cell", action="store_true", help="include the cell's source")
    arguments = parser.parse_args()
    if CHROMIUM is None:
        raise SystemExit("Chromium is not on PATH. Install it, or set CHROMIUM to its path.")
    screenshot(
        arguments.notebook,
        arguments.picture,
        index=arguments.panel,
        theme=arguments.theme,
        with_cell=arguments.with_cell,
    )


if __name__ == "__main__":
    main()
