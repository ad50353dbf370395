"""Run a problem's files and a solution's as modules, with other sizes where that is asked for."""

import ast
import linecache
import os
import pickle
import sys
import types
from collections.abc import Mapping
from typing import Any

from nbbench._backends.compiling.cache import cache_folder
from nbbench._model.assignment import Assignment
from nbbench._model.program import CELL, PART_FILE, SourceFile
from nbbench._source.assignments import assigned_by, sizing_statements


class _Unbased:
    """Stands in for LeetGPU's base class, for a challenge that was copied out of its repository."""

    def __init__(self, **attributes: Any) -> None:
        vars(self).update({"device": "cuda"} | attributes)


class _ToCpu(ast.NodeTransformer):
    """Problems name their device outright."""

    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        return ast.Constant("cpu") if node.value in ("cuda", "cuda:0") else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Attribute) and node.func.attr == "cuda":
            node.func.attr, node.args, node.keywords = "cpu", [], []
        return self.generic_visit(node)


def load_problem(assignment: Assignment, sizes: Mapping[str, Any], is_on_cpu: bool) -> types.ModuleType:
    """Its helpers stay importable, since a solution needs them too."""
    if assignment.format == "LeetGPU":
        _new_module("core")
        vars(_new_module("core.challenge_base")).update(ChallengeBase=_Unbased)
    pending = list(assignment.helpers)
    while pending:
        try:
            run_as_module(pending[0].name, pending[0], {}, is_on_cpu)
        except ModuleNotFoundError as error:
            # It needs one that is listed after it.
            needed = next((each for each in pending[1:] if each.name == error.name), None)
            if needed is None:
                raise
            pending = [needed, *(each for each in pending if each is not needed)]
        else:
            del pending[0]
    return run_as_module("reference", assignment.main, sizes, is_on_cpu)


def load_solution(assignment: Assignment, sizes: Mapping[str, Any], given: Mapping[str, Any]) -> Any:
    """Solutions often share the names of their extensions, so each builds in a folder of its own."""
    assert assignment.solution
    folder = cache_folder() / "extensions" / assignment.digest[:32]
    os.environ["TORCH_EXTENSIONS_DIR"] = str(folder)
    for lock in folder.glob("*/lock"):  # A build that was killed has left it.
        lock.unlink(missing_ok=True)
    return run_as_module("submission", assignment.solution, sizes, given=given)


def run_as_module(
    name: str,
    file: SourceFile,
    sizes: Mapping[str, Any],
    is_on_cpu: bool = False,
    given: Mapping[str, Any] | None = None,
) -> types.ModuleType:
    text = "\n" * (file.first_line - 1) + file.text + "\n"
    path = PART_FILE if file.name == CELL else f"<{file.name}>"
    # Triton reads a kernel's source.
    linecache.cache[path] = (0, None, text.splitlines(keepends=True), path)
    tree = ast.parse(text, path)
    _set_sizes(sizing_statements(tree), sizes)
    module = _new_module(name)
    vars(module).update(given or {}, __file__=path)
    tree = ast.fix_missing_locations(_ToCpu().visit(tree) if is_on_cpu else tree)
    try:
        exec(compile(tree, path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _new_module(name: str) -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)
    return module


def _set_sizes(body: list[ast.stmt], sizes: Mapping[str, Any]) -> None:
    """Assign each again right after the file does, so that what is computed from it follows."""
    for place, statement in reversed(list(enumerate(body))):
        for name in (
            each for each in assigned_by(statement) if isinstance(sizes.get(each), int | float | str)
        ):
            again = ast.Assign([ast.Name(name, ast.Store())], ast.Constant(sizes[name]))
            body.insert(place + 1, ast.copy_location(again, statement))


if __name__ == "__main__":
    # Whoever grades has this build a solution's extensions ahead of its turn.
    os.nice(19)
    posed = pickle.load(sys.stdin.buffer)
    problem, solution = load_problem(posed, {}, is_on_cpu=False), load_solution(posed, {}, {})
    if posed.format == "KernelBench":
        solution.ModelNew(*problem.get_init_inputs())
