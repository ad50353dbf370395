"""Run a problem's files and a solution's as modules, with other sizes where that is asked for."""

import ast
import contextlib
import importlib.abc
import linecache
import os
import sys
import types
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from nbbench._model.assignment import Assignment
from nbbench._model.program import CELL, PART_FILE, SourceFile
from nbbench._source.sizes import set_sizes
from nbbench._system.scratch import scratch_folder

_until_exit = contextlib.ExitStack()


class _ToCpu(ast.NodeTransformer):
    """Problems name their device outright."""

    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        return ast.Constant("cpu") if node.value in ("cuda", "cuda:0") else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Attribute) and node.func.attr == "cuda":
            node.func.attr, node.args, node.keywords = "cpu", [], []
        return self.generic_visit(node)


class _Helpers(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Lets a problem's files import each other, as they would from one folder."""

    def __init__(self, files: Sequence[SourceFile], is_on_cpu: bool) -> None:
        self._files, self._is_on_cpu = {each.name: each for each in files}, is_on_cpu

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        is_package = any(each.startswith(f"{name}.") for each in self._files)
        return ModuleSpec(name, self, is_package=is_package) if is_package or name in self._files else None

    def exec_module(self, module: types.ModuleType) -> None:
        if file := self._files.get(module.__name__):
            _run(module, file, {}, self._is_on_cpu)


def load_problem(assignment: Assignment, sizes: Mapping[str, Any], is_on_cpu: bool) -> types.ModuleType:
    """Its helpers stay imported, since a solution needs them too."""
    for each in assignment.helpers:
        sys.modules.pop(each.name, None)
        sys.modules.pop(each.name.partition(".")[0], None)
    sys.meta_path.insert(0, importer := _Helpers(assignment.helpers, is_on_cpu))
    try:
        _run(module := _new_module("reference"), assignment.main, sizes, is_on_cpu)
        for each in assignment.helpers:
            importlib.import_module(each.name)
    finally:
        sys.meta_path.remove(importer)
    return module


def load_solution(assignment: Assignment, sizes: Mapping[str, Any], given: Mapping[str, Any]) -> Any:
    """`given` are variables that it finds defined."""
    assert assignment.solution
    vars(module := _new_module("submission")).update(given)
    _run(module, assignment.solution, sizes, is_on_cpu=False)
    return module


def enter_folder(assignment: Assignment) -> None:
    """Graded solutions run side by side, and many write their sources under the same names."""
    if assignment.is_graded:
        os.chdir(own_folder())


@cache
def own_folder() -> Path:
    return _until_exit.enter_context(scratch_folder())


def _run(module: types.ModuleType, file: SourceFile, sizes: Mapping[str, Any], is_on_cpu: bool) -> None:
    path = module.__file__ = PART_FILE if file.name == CELL else f"<{file.name}>"
    # Triton reads a kernel's source.
    linecache.cache[path] = (0, None, file.padded.splitlines(keepends=True), path)
    tree = ast.parse(file.padded, path)
    set_sizes(tree, sizes)
    tree = ast.fix_missing_locations(_ToCpu().visit(tree) if is_on_cpu else tree)
    exec(compile(tree, path, "exec", dont_inherit=True), vars(module))


def _new_module(name: str) -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)
    return module
