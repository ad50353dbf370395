"""The expressions of ``--where``: Python, with what people who write C would type."""

import ast
import re
from collections.abc import Callable
from typing import Any

from nbbench._model.ctype import find_ctype
from nbbench._model.errors import InputError

_MOST_BITS = 4096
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
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"--where {condition!r} is not a Python expression.") from None
    if any(_joins_with_bit_operator(node, expression) for node in ast.walk(tree)):
        raise InputError(f"--where {condition!r}: & and | work on bits. To join tests, write && or ||.")
    body = ast.unparse(_BoundedGrowth().visit(tree))
    variables = _type_names(tree) | {"_power": _power, "_shifted": _shifted}
    test: Callable[..., bool] = eval(f"lambda {', '.join(names)}: ({body})", variables)
    return test


class _BoundedGrowth(ast.NodeTransformer):
    """Python would spend hours and gigabytes on ``2**n``, if n is itself a large power of two."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        name = {ast.Pow: "_power", ast.LShift: "_shifted"}.get(type(node.op))
        return ast.Call(ast.Name(name), [node.left, node.right], []) if name else node


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        _check_bits((abs(base).bit_length() - 1) * exponent)
    return base**exponent


def _shifted(value: Any, bits: Any) -> Any:
    _check_bits(bits)
    return value << bits


def _check_bits(bits: int) -> None:
    if bits > _MOST_BITS:
        raise OverflowError(
            f"a number has over {_MOST_BITS:,} bits. A pow2 axis holds the powers, not their exponents"
        )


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
