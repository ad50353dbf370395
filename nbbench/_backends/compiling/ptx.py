"""Find what belongs to one kernel in the PTX of a whole module."""

import hashlib
import re
from collections.abc import Sequence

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


class Ptx:
    """A module's PTX."""

    def __init__(self, text: str) -> None:
        self._functions = {match["name"]: match[0] for match in _FUNCTION.finditer(text)}
        self._variables = {match["name"]: match[0] for match in _VARIABLE.finditer(text)}

    def functions_of(self, symbol: str) -> list[str]:
        """Return a kernel, and the functions that it calls."""
        return _reached(symbol, self._functions)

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


def _reached(symbol: str, definitions: dict[str, str]) -> list[str]:
    names = [symbol]
    for name in names:
        words = dict.fromkeys(re.findall(r"[\w$]+", definitions[name]))
        names += [word for word in words if word in definitions and word not in names]
    return [definitions[name] for name in names]
