"""Compiled modules that the notebook has loaded from a path."""

import importlib.util
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from kernels import SCALE, cell, only_row

import nbbench

MODULE = """
#include <Python.h>
static PyObject* answer(PyObject*, PyObject*) { return PyLong_FromLong(ANSWER); }
static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "NAME", nullptr, 0, methods};
PyMODINIT_FUNC PyInit_NAME() { return INIT(&module); }
"""


def build(name, answer, init="PyModuleDef_Init"):
    include = Path(sysconfig.get_path("include"))
    if not (include / "Python.h").exists() or sys.platform != "linux":
        pytest.skip("needs Linux and Python's headers")
    path = Path.cwd() / "my builds" / f"{name}.so"
    path.parent.mkdir(exist_ok=True)
    command = ["g++", "-shared", "-fPIC", f"-I{include}", f"-DANSWER={answer}", f"-DINIT={init}", "-o", path]
    subprocess.run([*command, "-xc++", "-"], input=MODULE.replace("NAME", name), text=True, check=True)
    return path


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def asking(call):
    return cell("asked -a n=1", SCALE, f"summary('answer', {call})")


# Only the older way of making a module puts it into sys.modules.
@pytest.mark.parametrize("init", ["PyModuleDef_Init", "PyModule_Create"])
def test_module_and_its_functions_reach_the_worker(run_cpu_cell, shell, init):
    shell.user_ns["ext"] = load(build(f"reached_{init}", 7, init))
    shell.run_cell("answer = ext.answer\ndef helper(): return ext.answer()")
    for call in ("ext.answer()", "answer()", "helper()"):
        assert only_row(run_cpu_cell(asking(call)))["summary_answer"] == 7


def test_new_build_is_a_new_revision(run_cpu_cell, shell):
    rows = []
    for name, answer in (("edited", 1), ("edited_v1", 2)):
        shell.user_ns["ext"] = load(build(name, answer))
        rows.append(only_row(run_cpu_cell(asking("ext.answer()"))))
    assert [row["summary_answer"] for row in rows] == [1, 2]
    assert rows[0]["revision"] != rows[1]["revision"]


def test_python_file_of_the_same_name_does_not_stand_in(run_cpu_cell, shell, monkeypatch, tmp_path):
    (tmp_path / "namesake.py").write_text("def answer(): return 0")
    monkeypatch.syspath_prepend(tmp_path)
    shell.user_ns["ext"] = load(build("namesake", 3))
    assert only_row(run_cpu_cell(asking("ext.answer()")))["summary_answer"] == 3


def test_file_that_another_notebook_has_rebuilt_is_refused(run_cpu_cell, shell):
    shell.user_ns["ext"] = load(build("shared_name", 1))
    build("shared_name", 2)
    with pytest.raises(nbbench.InputError, match=r"shared_name\.so was rebuilt"):
        run_cpu_cell(asking("ext.answer()"))


def test_sweep_does_not_go_on_with_a_rebuilt_file(run_cpu_cell, shell):
    shell.user_ns["ext"] = load(build("continued", 1))
    bench = run_cpu_cell(asking("ext.answer()"))
    build("continued", 2)
    nbbench.shutdown()
    with pytest.raises(nbbench.InputError, match=r"continued\.so was rebuilt"):
        bench.run(n=2)


def test_module_from_load_inline_is_checked_and_timed(run_cpu_cell, shell, monkeypatch, tmp_path):
    pytest.importorskip("ninja")
    extensions = pytest.importorskip("torch.utils.cpp_extension")
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    source = "torch::Tensor twice(torch::Tensor x) { return x * 2; }"
    shell.user_ns["ext"] = extensions.load_inline("ext", source, functions=["twice"])
    shell.user_ns["twice"] = shell.user_ns["ext"].twice
    python = "x = randn(64)\nvariant('a', lambda: ext.twice(x))\nvariant('b', lambda: twice(x))\n"
    python += "expect(empty(64), x + x)"
    assert list(run_cpu_cell(cell("--arrays torch", "", python)).df.check) == ["passed", "passed"]
    assert run_cpu_cell(cell("", "", python)).df.message.str.contains("With --arrays torch").all()
