"""The expressions of ``--where``: Python, with what people who write C would type."""

import ast
import re
from collections.abc import Callable

from nbbench._model.ctype import find_ctype
from nbbench._model.errors import InputError

_C_OPERATOR = re.compile(r""""[^"]*"|'[^']*'|&&|\|\||!=?""")
_PYTHON_OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}


def compiled(condition: str, names: list[str]) -> Callable[..., bool]:
    """Return a function of the axes `names`."""
    # C's logical operators are understood too, outside quotes.
    expression = _C_OPERATOR.sub(lambda match: _PYTHON_OPERATORS.get(match[0], match[0]), condition).strip()
    # As in an axis, 2^10 is a power.
    expression = re.sub(r"(?<![\w.])(\d+)\s*\^\s*(\d{1,3})\b", r"(\1**\2)", expression)
    try:
        tree = ast.parse(expression, mode="eval")
    except (SyntaxError, ValueError):
        raise InputError(f"--where {condition!r} is not a Python expression.") from None
    if any(_joins_with_bit_operator(node, expression) for node in ast.walk(tree)):
        raise InputError(f"--where {condition!r}: & and | work on bits. To join tests, write && or ||.")
    test: Callable[..., bool] = eval(f"lambda {', '.join(names)}: ({expression}\n)", _type_names(tree))
    return test


def _joins_with_bit_operator(node: ast.AST, expression: str) -> bool:
    """Python reads ``a > 1 & a < 4`` as ``a > (1 & a) < 4``."""
    if not isinstance(node, ast.Compare):
        return False
    return any(
        isinstance(middle, ast.BinOp)
        and isinstance(middle.op, ast.BitAnd | ast.BitOr)
        and not expression.encode()[: middle.col_offset].rstrip().endswith(b"(")
        for middle in node.comparators[:-1]
    )


def _type_names(tree: ast.AST) -> dict[str, object]:
    """In ``T == float``, the word means the C type, as it does in the axis. In ``int(x)`` it is Python's."""
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    operands = [
        item
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare)
        for operand in (node.left, *node.comparators)
        for item in getattr(operand, "elts", [operand])
    ]
    only_compared = {name.id for name in names} - {name.id for name in names if name not in operands}
    return {word: kind for word in only_compared if (kind := find_ctype(word))}
