"""Run the notebooks on this machine's GPU, and save them with static output only.

Usage: python benchmarks/save_notebooks.py [FOLDER]   (default: in place)
"""

import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"
WIDGET = "application/vnd.jupyter.widget-view+json"


def is_passing(output):
    """A widget means nothing without its kernel, and the static copy follows it. Progress erases itself."""
    return WIDGET in output.get("data", {}) or output.get("text", "").startswith("\r")


def executed(path):
    notebook = nbformat.read(path, 4)
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, record_timing=False, store_widget_state=False).execute(cwd=folder)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not is_passing(output)]
    return notebook


if __name__ == "__main__":
    for path in sorted(NOTEBOOKS.glob("*.ipynb")):
        nbformat.write(executed(path), Path(sys.argv[1] if sys.argv[1:] else NOTEBOOKS, path.name))
