"""Find the sizes that a problem's Python gives a name, and give them other values."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any


def sizes_in(module: ast.Module) -> list[str]:
    assigned = (name for statement in _sizing_body(module) for name in _sizes_of(statement))
    return list(dict.fromkeys([*assigned, *(name for name, _ in _passed_numbers(module))]))


def set_sizes(module: ast.Module, sizes: Mapping[str, Any]) -> None:
    """Assign each again right after the file does, so that what is computed from it follows."""
    known = {name: ast.Constant(each) for name, each in sizes.items() if isinstance(each, int | float | str)}
    _Replacer({node: known[name] for name, node in _passed_numbers(module) if name in known}).visit(module)
    body = _sizing_body(module)
    for place, statement in reversed(list(enumerate(body))):
        for name in filter(known.__contains__, _sizes_of(statement)):
            again = ast.Assign([ast.Name(name, ast.Store())], known[name])
            body.insert(place + 1, ast.copy_location(again, statement))


def assigned_by(statement: ast.stmt) -> list[str]:
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return []
    names = (each for each in ast.walk(statement) if isinstance(each, ast.Name))
    return [each.id for each in names if isinstance(each.ctx, ast.Store)]


class _Replacer(ast.NodeTransformer):
    def __init__(self, replacements: Mapping[ast.AST, ast.AST]) -> None:
        self._replacements = replacements

    def visit(self, node: ast.AST) -> ast.AST:
        return self._replacements.get(node) or self.generic_visit(node)


def _functions(module: ast.Module) -> dict[str, ast.FunctionDef]:
    return {each.name: each for each in ast.walk(module) if isinstance(each, ast.FunctionDef)}


def _sizing_function(module: ast.Module) -> ast.FunctionDef | None:
    """LeetGPU's timed sizes lie in a function, and KernelBench's at the top level."""
    return _functions(module).get("generate_performance_test")


def _sizing_body(module: ast.Module) -> list[ast.stmt]:
    return (_sizing_function(module) or module).body


def _sizes_of(statement: ast.stmt) -> list[str]:
    """What comes from a library, such as a tensor or a type, is no size."""
    return [] if _has(statement, ast.Attribute) else assigned_by(statement)


def _passed_numbers(module: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    """Yield the numbers that the sizing function passes to the file's own, by their parameters' names."""
    functions, sizing = _functions(module), _sizing_function(module)
    for call in (each for each in (ast.walk(sizing) if sizing else ()) if isinstance(each, ast.Call)):
        if callee := functions.get(ast.unparse(call.func).removeprefix("self.")):
            names = [each.arg for each in callee.args.args if each.arg != "self"]
            given = [
                *zip(names, call.args, strict=False),
                *((each.arg, each.value) for each in call.keywords),
            ]
            yield from ((name, node) for name, node in given if name and not _has(node, ast.Name))


def _has(node: ast.AST, kind: type[ast.AST]) -> bool:
    return any(isinstance(each, kind) for each in ast.walk(node))
