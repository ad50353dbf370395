"""``help()`` and ``%%nbbench?`` teach the tool, and importing it costs little."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import nbbench
from nbbench._syntax.cell import parser

PACKAGE = Path(nbbench.__file__).parent


def test_every_module_says_what_it_is_for():
    """Reading the text needs no CuPy."""
    assert [
        path for path in PACKAGE.rglob("*.py") if not ast.get_docstring(ast.parse(path.read_text()))
    ] == []


@pytest.mark.parametrize("name", nbbench.__all__)
def test_exported_name_and_its_members_have_their_own_docstring(name):
    exported = getattr(nbbench, name)
    members = [value for key, value in vars(exported).items() if not key.startswith("_")]
    described = [each for each in members if inspect.isroutine(each) or isinstance(each, property)]
    assert [each for each in (exported, *described) if not (each.__doc__ or "").strip()] == []


def test_question_mark_shows_an_example_and_every_option(shell, capsys):
    shell.run_cell("%%nbbench?").raise_error()
    shown = capsys.readouterr().out
    assert "__global__" in shown
    assert [option for option in parser()._option_string_actions if option not in shown] == []


def test_import_loads_no_heavy_library():
    code = "import sys, nbbench; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"pandas", "cupy", "matplotlib", "IPython"} & set(loaded.stdout.split())
