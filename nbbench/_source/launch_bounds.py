"""Give a kernel other ``__launch_bounds__``, in a copy of its program."""

import re
from dataclasses import replace

from nbbench._model.program import Program

_NESTED = r"(?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))"
_BOUNDS = re.compile(rf"__launch_bounds__\s*\((?P<threads>(?:(?!,){_NESTED})+)(?P<rest>,{_NESTED}+)?\)")


def bounds_of(program: Program, kernel: str) -> re.Match[str] | None:
    """Find a kernel's bounds. The groups are `threads`, and the `rest` from the comma on."""
    heads = (head for text in program.device_code.values() for head in _heads(kernel).finditer(text))
    return next(filter(None, (_BOUNDS.search(head[0]) for head in heads)), None)


def with_bounds(program: Program, kernel: str, bounds: str) -> Program:
    """The lines stay where they are. A kernel that a macro makes is left as it is."""

    def rewritten(head: re.Match[str]) -> str:
        without = _BOUNDS.sub(lambda old: "\n" * old[0].count("\n"), head[0])
        return without.replace("__global__", f"__global__ {bounds}", 1)

    code = {name: _heads(kernel).sub(rewritten, text) for name, text in program.device_code.items()}
    return replace(program, device_code=code)


def _heads(kernel: str) -> re.Pattern[str]:
    """Match each declaration, from the end of whatever stands before it up to the kernel's name."""
    return re.compile(rf"(?<![^;{{}}])[^;{{}}]*?__global__[^;{{}}]*?(?=\b{re.escape(kernel)}\s*\()")
