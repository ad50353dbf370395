"""What goes before a program: the emulator's headers, of which each costs compile time."""

import re

from nbbench._backends.compiling.binary import Unit
from nbbench._backends.compiling.prelude import all_code, includes, torch_aliases
from nbbench._model.program import Program

# These also match the program's own #include lines, which come too late: its macros would garble a header.
_HEADERS_BY_USE = {
    r"\bcuda_fp16\b": "cuda_fp16.h",
    r"\bcuda_bf16\b": "cuda_bf16.h",
    r"\bmath_constants\b": "math_constants.h",
    r"\bcooperative_groups\b": "cooperative_groups.h",
    r"\bstd\b": "nbbench_std.h",
    r"\bstd::(min|max|clamp)\b": "algorithm",
    r"\bstd::array\b|\barray\s*<\w+,": "array",
    r"\bstd::complex\b": "complex",
    r"\bstd::(plus|minus|multiplies|less|greater)\b": "functional",
    r"\bstd::(optional|nullopt)\b": "optional",
    r"\bstd::(tuple|make_tuple|tie)\b": "tuple",
}
_INCLUDE = re.compile(r"#include <((?:[\w-]+/)*[\w-][\w.-]*)>")
_MACRO_FLAG = re.compile(
    r"(?:(?P<define>-D|--define-macro=)|-U|--undefine-macro=)(?P<name>[^=]+)(=(?P<value>.*))?"
)


def prelude(program: Program, unit: Unit) -> str:
    macros = [line for flag in program.flags if (line := _macro_line(flag))]
    code = all_code(program, unit, macros)
    lines = [*includes(code, program, _HEADERS_BY_USE), *torch_aliases(code)]
    return "\n".join([*lines, *macros, "#include <nbbench_keywords.h>\n"])


def named_headers(program: Program) -> list[str]:
    """List the CUDA headers that the program or its libraries may include."""
    included = {name for code in program.device_code.values() for name in _INCLUDE.findall(code)}
    return sorted(included | {"cuda.h", "cuda_runtime.h", "device_launch_parameters.h"})


def _macro_line(flag: str) -> str | None:
    """Spell -D or -U as a directive. On the command line, -DT=float would reach the emulator's headers."""
    if not (match := _MACRO_FLAG.fullmatch(flag)):
        return None
    if not match["define"]:
        return f"#undef {match['name']}"
    return f"#define {match['name']} {'1' if match['value'] is None else match['value']}"
