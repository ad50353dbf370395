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


def executed(path):
    notebook = nbformat.read(path, 4)
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, record_timing=False, store_widget_state=False).execute(cwd=folder)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # A widget means nothing without its kernel, and the static copy follows it.
            cell.outputs = [output for output in cell.outputs if WIDGET not in output.get("data", {})]
    return notebook


if __name__ == "__main__":
    for path in sorted(NOTEBOOKS.glob("*.ipynb")):
        nbformat.write(executed(path), Path(sys.argv[1] if sys.argv[1:] else NOTEBOOKS, path.name))
