"""Find what belongs to one kernel in the PTX of a whole module."""

import hashlib
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from nbbench._model.arithmetic import FLOAT32, TENSOR_8_BIT, TENSOR_16_BIT, TENSOR_TF32

# A declaration has a semicolon where a definition has its body.
_FUNCTION = re.compile(
    r"^[^\n]*\.(?:entry|func)\s+(?:\([^)]*\)\s*)?(?P<name>[\w$]+)(?:[^;{]|\.pragma[^;]*;)*\{.*?^}$",
    re.MULTILINE | re.DOTALL,
)
_VARIABLE = re.compile(
    r"^(?:\.\w+ +)*\.(?:global|const|shared)\b[^\n=\[;]*? (?P<name>[\w$]+) *[\[=;].*", re.MULTILINE
)
_LINE_NUMBERS_AND_COMMENTS = re.compile(r"^\s*\.loc\s.*|//.*", re.MULTILINE)
# These names hold the kernel's own, or its place in the module.
_GENERATED_NAME = r"(?:_Z|\$|__local_depot|prototype_)[\w$]*"
_MATRIX_INSTRUCTION = re.compile(r"\bmma(?:_async)?\.\S+")
# Sparse matrices, doubles, and types of under 8 bits have other peaks. Halves need not be named.
_KINDS_OF_MATRIX_INSTRUCTION = {
    r"\.sp\b|f64|\b[su]4\b|\bb1\b|e[23]m[123]|f4": "",
    r"e4m3|e5m2|\b[sui]8\b": TENSOR_8_BIT,
    r"tf32": TENSOR_TF32,
    r"": TENSOR_16_BIT,
}
_PACKED_ARITHMETIC = re.compile(r"\b(add|sub|mul|fma)\.\S*f16|\bdp[24]a\b")
_SHARED_VARIABLE = re.compile(
    r"\.shared\s+\.align\s+(?P<alignment>\d+)\s+\.[a-z]+(?P<bits>\d+)\s+(?P<symbol>[\w$]+)(\[(?P<count>\d+)\])?;"
)
_MOST_THREADS = re.compile(r"\.maxntid\s+([\d, ]+)")


class SharedVariable(NamedTuple):
    """A kernel's static one. Its address is sure to be a multiple of `alignment`, in any order of them."""

    symbol: str
    size: int
    alignment: int


class Ptx:
    def __init__(self, text: str) -> None:
        self._functions = {match["name"]: match[0] for match in _FUNCTION.finditer(text)}
        self._variables = {match["name"]: match[0] for match in _VARIABLE.finditer(text)}

    def functions_of(self, symbol: str) -> list[str]:
        """Return a kernel, and the functions that it calls."""
        return _reached(symbol, self._functions)

    def arithmetic(self, symbol: str) -> str:
        """Name the one kind of arithmetic whose peak bounds a kernel, if there is one."""
        code = _LINE_NUMBERS_AND_COMMENTS.sub("", "\n".join(self.functions_of(symbol)))
        kinds = {
            next(kind for pattern, kind in _KINDS_OF_MATRIX_INSTRUCTION.items() if re.search(pattern, each))
            for each in _MATRIX_INSTRUCTION.findall(code)
        }
        if not kinds:
            return "" if _PACKED_ARITHMETIC.search(code) else FLOAT32
        return kinds.pop() if len(kinds) == 1 else ""

    def most_threads(self, symbol: str) -> float:
        """Return the kernel's ``__launch_bounds__``, or infinity."""
        bounds = _MOST_THREADS.search(self._functions[symbol])
        return math.prod(map(int, bounds[1].split(","))) if bounds else math.inf

    def shared_variables(self, symbol: str) -> tuple[SharedVariable, ...]:
        code = "\n".join(_reached(symbol, self._functions | self._variables))
        declared = [
            SharedVariable(
                each["symbol"], int(each["count"] or 1) * int(each["bits"]) // 8, int(each["alignment"])
            )
            for each in _SHARED_VARIABLE.finditer(code)
        ]
        # The first lies at a round address, and each other one behind some of the rest.
        return tuple(
            own._replace(
                alignment=max(own.alignment, math.gcd(128, *(each.size for each in declared if each != own)))
            )
            for own in declared
        )

    def digest(self, symbol: str, toolchain: Sequence[str]) -> str:
        """Hash all that a kernel's machine code and data are made from, but not its name or its lines."""
        code = "\n".join(_reached(symbol, self._functions | self._variables))
        numbers: dict[str, int] = {}
        code = re.sub(
            rf"{_GENERATED_NAME}|(?<![\w.%]){re.escape(symbol)}(?=_param_\d|\()",
            lambda name: f"<{numbers.setdefault(name[0], len(numbers))}>",
            _LINE_NUMBERS_AND_COMMENTS.sub("", code),
        )
        return hashlib.sha256(" ".join([*toolchain, *code.split()]).encode()).hexdigest()[:16]


def variable_symbols(text: str) -> list[str]:
    """List the variables of a whole module, shared ones too."""
    return [match["name"] for match in _VARIABLE.finditer(text)]


def _reached(symbol: str, definitions: dict[str, str]) -> list[str]:
    names = [symbol]
    for name in names:
        words = dict.fromkeys(re.findall(r"[\w$]+", definitions[name]))
        names += [word for word in words if word in definitions and word not in names]
    return [definitions[name] for name in names]
