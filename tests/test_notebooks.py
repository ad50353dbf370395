"""The example notebooks run from top to bottom on the CPU, and their kernels are right."""

import ast
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
RIGHT, WRONG = ("ok", "passed"), ("wrong", "failed")
# For each notebook, the status and check of every variant in these DataFrames.
OUTCOMES = {
    "tour": {
        "saxpy.df": {"saxpy": ("ok", "none")},
        "square.df": {"simple": RIGHT, "off_by_one": WRONG, "library": RIGHT},
    },
    "transpose": {
        "transpose.df": dict.fromkeys(["naive", "tiled", "padded"], RIGHT),
        "plain_copy.df": {"copy": RIGHT},
    },
    "reductions": {
        "reduction.df": dict.fromkeys(
            ["interleaved", "sequential", "shuffle", "grid-stride", "library"], RIGHT
        ),
        "finish.df": {"atomic": RIGHT, "two passes": RIGHT},
    },
    "matmul": {
        "start.df": {"naive": RIGHT, "library": RIGHT},
        "tuning.df": {"tiled": RIGHT, "library": RIGHT},
    },
    "pytorch": {
        "tuned.df": {"fused": RIGHT},
        "norm.df": {"eager": RIGHT, "ours": RIGHT},
        "training.df": {"eager": RIGHT, "rms_norm": RIGHT},
    },
    "problem": {
        "hasty.df": {"solution": ("ok", "weak"), "reference": RIGHT},
        "fused.df": {"solution": RIGHT, "reference": RIGHT},
    },
    "compare": {"before": {"scale": RIGHT}, "after": {"scale": RIGHT}, "scale.df": {"scale": WRONG}},
}
# What an explanation must teach without a GPU.
LESSONS = {
    "transpose": ["Uncoalesced store to dst: 8 times", "32 times the needed passes"],
    "reductions": ["Divergence"],
}


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook_runs_and_only_its_deliberate_bugs_are_wrong(path, tmp_path, monkeypatch):
    if path.stem in ("pytorch", "problem"):
        pytest.importorskip("torch")
    monkeypatch.setenv("NBBENCH_BACKEND", "cpu")
    outcomes = OUTCOMES[path.stem]
    notebook = nbformat.read(path, as_version=4)
    probes = [
        nbformat.v4.new_code_cell(f"set(zip({df}['variant'], {df}['status'], {df}['check']))")
        for df in outcomes
    ]
    notebook.cells += probes

    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": str(tmp_path)}}).execute()

    shown = str([cell.outputs for cell in notebook.cells if ".explain()" in cell.source])
    assert [lesson for lesson in LESSONS.get(path.stem, []) if lesson not in shown] == []
    for probe, variants in zip(notebook.cells[-len(probes) :], outcomes.values(), strict=True):
        found = ast.literal_eval(probe.outputs[0].data["text/plain"])
        assert found == {(name, *outcome) for name, outcome in variants.items()}
