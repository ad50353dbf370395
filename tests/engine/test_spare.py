"""The spare worker imports ahead what the last one needed, unless that could change a result."""

import os
import sys
from pathlib import Path

import pytest

import nbbench
from nbbench._engine.pool import pool

CELL = """
    %%nbbench uses
    --- python
    import own
    summary("value", own.value); summary("was_loaded", own.was_loaded)
    variant("nothing", lambda: None, host=True)
"""
OWN = """
import os, sys
{before}
was_loaded = "a_library" in sys.modules
import a_library
value = {value}
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    folder = tmp_path / "site-packages"
    folder.mkdir()
    (folder / "a_library.py").write_text("import os\nmode = int(os.environ.get('LIBRARY_MODE', 0))\n")
    monkeypatch.setattr(sys, "path", [str(tmp_path), str(folder), *sys.path])
    nbbench.shutdown()
    yield folder / "a_library.py"
    nbbench.shutdown()


def after_edit(run_cell, value, before=""):
    Path("own.py").write_text(OWN.format(value=value, before=before))
    row = run_cell(CELL).df.iloc[0]
    return row.summary_value, row.summary_was_loaded


def test_edit_of_a_module_does_not_wait_for_its_libraries(run_cell, library):
    assert [after_edit(run_cell, value) for value in (1, 2, 3)] == [(1, False), (2, True), (3, True)]


def test_variable_that_an_edit_sets_still_comes_before_the_import(run_cell, library):
    after_edit(run_cell, 1)
    for mode in (5, 6):
        assert after_edit(run_cell, "a_library.mode", f"os.environ['LIBRARY_MODE'] = '{mode}'")[0] == mode


def test_library_that_is_upgraded_meanwhile_is_imported_again(run_cell, library):
    after_edit(run_cell, 1)
    pool.call(os.getpid)
    library.write_text("mode = 77\n")
    assert after_edit(run_cell, "a_library.mode")[0] == 77


@pytest.mark.gpu
def test_cpu_cell_can_follow_a_warmed_up_gpu(shell, run_cpu_cell, run_gpu_cell):
    for run, backend in (run_cpu_cell, "cpu"), (run_gpu_cell, "cuda"):
        nbbench.shutdown()
        pool.warm_up()
        row = run("%%nbbench\n__global__ void k(float* x) { *x = 1; }").df.iloc[0]
        assert (row.status, row.backend) == ("ok", backend)


def test_error_in_a_module_names_its_file_and_line(run_cell, library):
    with pytest.raises(nbbench.InputError, match=r"line 3: NameError.*\(in own.py, line 6\)"):
        after_edit(run_cell, "misspelt")
