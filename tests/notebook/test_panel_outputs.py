"""What a cell leaves in the notebook file, from a real kernel, and what a terminal prints."""

import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter

WIDGET = "application/vnd.jupyter.widget-view+json"
CELL = """%%nbbench greet -a n=[32,64] --backend cpu --timeout 0.01 OPTIONS
__global__ void greet(float* y, int n) {
    if (threadIdx.x == 0) printf("hello <%d>\\n", n);
}
"""
CELLS = {
    "load": "%load_ext nbbench",
    "static": CELL.replace("OPTIONS", "--static"),
    "imports": "import sys; print('ipywidgets' in sys.modules, 'matplotlib.pyplot' in sys.modules)",
    "figure": "greet.plot()",
    "broken": "%%nbbench broken --backend cpu\n__global__ void broken(float* y) { y[0] = misspelt; }",
    "panel": CELL.replace("OPTIONS", ""),
}


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    cells = [nbformat.v4.new_code_cell(source, id=name) for name, source in CELLS.items()]
    resources = {"metadata": {"path": tmp_path_factory.mktemp("outputs")}}
    return NotebookClient(
        nbformat.v4.new_notebook(cells=cells), allow_errors=True, resources=resources
    ).execute()


def outputs(notebook, name):
    return next(cell.outputs for cell in notebook.cells if cell.id == name)


@pytest.mark.parametrize("name", ["static", "panel"])
def test_the_saved_output_has_a_plot_a_table_and_what_was_printed(notebook, name):
    bundle = outputs(notebook, name)[-1].data
    assert set(bundle) == {"text/html", "image/png", "text/plain"}
    assert all(part in bundle["text/html"] for part in ("<img", "<table", "hello &lt;64&gt;", "emulation"))
    assert all(part in bundle["text/plain"] for part in ("Variant", "hello <64>", "emulation"))


def test_static_uses_no_widgets_at_all(notebook):
    assert len(outputs(notebook, "static")) == 1
    assert outputs(notebook, "imports")[0].text == "False False\n"


def test_the_panel_is_one_widget_with_its_state_stored(notebook):
    widget, _ = outputs(notebook, "panel")
    state = notebook.metadata.widgets["application/vnd.jupyter.widget-state+json"].state
    assert "nbbench-panel" in state[widget.data[WIDGET]["model_id"]]["state"]["_dom_classes"]


def test_a_figure_shows_without_pyplot(notebook):
    assert "image/png" in outputs(notebook, "figure")[0].data


def test_a_cell_that_does_not_compile_shows_its_error_once_and_no_controls(notebook):
    *shown, error = outputs(notebook, "broken")
    assert error.ename == "CompileError"
    assert "misspelt" not in str(shown)
    state = notebook.metadata.widgets["application/vnd.jupyter.widget-state+json"].state
    assert state[shown[0].data[WIDGET]["model_id"]]["state"]["children"] == []


def test_nbconvert_shows_the_plots_and_the_tables(notebook):
    html, _ = HTMLExporter().from_notebook_node(notebook)
    assert html.count('<table class="nb-table">') == 2
    assert html.count('alt="Plot of the results"') == 3


def test_terminal_ipython_prints_a_table(tmp_path):
    (tmp_path / "cell.py").write_text(f"get_ipython().run_cell({CELLS['panel']!r})")
    command = [sys.executable, "-m", "IPython", "--no-banner", "--ext", "nbbench", "cell.py"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert all(part in printed for part in ("Variant", "hello <64>", "emulation"))
    assert "<table" not in printed
