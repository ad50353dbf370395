"""Read facts from the syntax tree of the user's Python."""

import ast
import inspect
import textwrap
import types
from dataclasses import replace

from nbbench._model.errors import InputError
from nbbench._model.job import PythonFacts
from nbbench._model.program import SourceFile, place

_DECLARING = ("variant", "baseline")
_WRITING = frozenset({"write", "write_text", "write_bytes"})


def facts_of_part(part: SourceFile) -> PythonFacts:
    tree = _parsed(part)
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    assigned = frozenset(name.id for name in names if isinstance(name.ctx, ast.Store))
    return replace(_facts(tree, tree.body), names_read=frozenset(_names_read(tree)), names_assigned=assigned)


def facts_of_function(code: types.CodeType) -> PythonFacts:
    """Read a set-up function. One that was typed at a prompt has no source, and shows only its strings."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):  # The lines of a lambda may start in the middle of a statement.
        writes_files = bool(_WRITING.intersection(code.co_names))
        return PythonFacts(strings=frozenset(strings_in(code)), variants=None, writes_files=writes_files)
    function = tree.body[0]
    if isinstance(function, ast.FunctionDef) and not _hands_on_its_state(function):
        return _facts(tree, function.body)
    return replace(_facts(tree, []), variants=None)


def _facts(tree: ast.Module, statements: list[ast.stmt]) -> PythonFacts:
    """`statements` are those that run unconditionally."""
    nodes = list(ast.walk(tree))
    facts = PythonFacts(
        strings=string_constants(tree),
        imports=imports_in(tree),
        writes_files=any(isinstance(node, ast.Attribute) and node.attr in _WRITING for node in nodes),
        uses_torch_compile=any(_is_torch_compile(node) for node in nodes),
        constants=frozenset(_names_given_to(("constant",), nodes)),
    )
    calls: list[ast.AST] = [statement.value for statement in statements if isinstance(statement, ast.Expr)]
    variants = _names_given_to(_DECLARING, calls)
    mentions = [node for node in nodes if _last_name(node) in _DECLARING]
    if len(mentions) > len(variants):
        return replace(facts, variants=None)
    baseline = next(iter(_names_given_to(("baseline",), calls)), None)
    return replace(facts, variants=tuple(variants), baseline=baseline)


def string_constants(tree: ast.Module) -> frozenset[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return frozenset(value for value in constants if isinstance(value, str))


def imports_in(tree: ast.Module) -> frozenset[str]:
    """Return the dotted name of all that may be an imported module. A relative name keeps its dots."""
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            prefix = "." * node.level + (f"{node.module}." if node.module else "")
            names.update(prefix + alias.name for alias in node.names)
    return frozenset(names)


def _last_name(node: ast.AST) -> str:
    """Return "variant" for both ``variant`` and ``state.variant``."""
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""


def _is_torch_compile(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and (_last_name(node.value), node.attr) == ("torch", "compile")


def _names_given_to(functions: tuple[str, ...], nodes: list[ast.AST]) -> list[str]:
    """List the first argument of each call of one of `functions`, where that is a literal string."""
    names = []
    for node in nodes:
        if isinstance(node, ast.Call) and _last_name(node.func) in functions and node.args:
            first = node.args[0]
            if isinstance(first, ast.Constant) and isinstance(first.value, str):
                names.append(first.value)
    return names


def _hands_on_its_state(function: ast.FunctionDef) -> bool:
    """Tell whether other code may get the function's `State`, and declare variants with it."""
    parameters = [*function.args.posonlyargs, *function.args.args]
    if len(parameters) != 1 or function.decorator_list:
        return True
    nodes = list(ast.walk(function))
    used_in_place = [node.value for node in nodes if isinstance(node, ast.Attribute | ast.Subscript)]
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == parameters[0].arg]
    return any(use not in used_in_place for use in uses)


def strings_in(constant: object) -> set[str]:
    """Return the strings in compiled code, or in one of its constants."""
    if isinstance(constant, str):
        return {constant}
    if isinstance(constant, types.CodeType):
        return strings_in(constant.co_consts)
    if isinstance(constant, tuple | frozenset):
        return {text for item in constant for text in strings_in(item)}
    return set()


def meaning_of(constant: object) -> object:
    """Return compiled code, or one of its constants, without its file, its lines and the order of sets."""
    if isinstance(constant, types.CodeType):
        names = constant.co_names, constant.co_varnames, constant.co_freevars, constant.co_argcount
        return constant.co_code, constant.co_exceptiontable, names, meaning_of(constant.co_consts)
    if isinstance(constant, tuple):
        return tuple(map(meaning_of, constant))
    return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant


def _names_read(tree: ast.Module) -> set[str]:
    """Return the names that a Python part may read before it assigns them."""
    read: set[str] = set()
    assigned: set[str] = set()
    for statement in tree.body:
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        updated = [node.target for node in ast.walk(statement) if isinstance(node, ast.AugAssign)]
        read |= {name.id for name in names if isinstance(name.ctx, ast.Load) or name in updated} - assigned
        if isinstance(statement, ast.Assign):
            targets = (node for target in statement.targets for node in ast.walk(target))
            assigned |= {node.id for node in targets if isinstance(node, ast.Name)}
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            assigned.add(statement.name)
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            assigned |= {alias.asname or alias.name for alias in statement.names}
    return read


def _parsed(part: SourceFile) -> ast.Module:
    try:
        tree = ast.parse("\n" * (part.first_line - 1) + part.text)
        compile(tree, part.name, "exec")
    except SyntaxError as error:
        line = error.lineno or part.first_line
        text = part.line(line).strip()
        is_cuda = text.startswith(("//", "/*", "__global__", "__device__", "template"))
        hint = "\nBelow --- python, all is Python. CUDA and its comments belong above." if is_cuda else ""
        raise InputError(f"{place(part.name, line)}: SyntaxError: {error.msg}\n    {text}{hint}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"The Python part cannot be read: {error}") from None
    return tree
