"""What goes before a program: the emulator's headers, of which each costs compile time."""

import re

from nbbench._backends.binary import Unit
from nbbench._source.program import Program

# These also match the program's own #include lines, which come too late: its macros would garble a header.
_HEADERS_BY_USE = {
    r"\b(__)?half2?\b|\b__\w*2half|cuda_fp16|_FP16\b": "cuda_fp16.h",
    r"bfloat16|cuda_bf16|_BF16\b": "cuda_bf16.h",
    r"\bCUDART_\w+|\bmath_constants\b": "math_constants.h",
    r"\bcooperative_groups\b": "cooperative_groups.h",
    r"\bstd\b|\bnumeric_limits\b": "nbbench_std.h",
}
_INCLUDE = re.compile(r"#include <((?:[\w-]+/)*[\w-][\w.-]*)>")
_MACRO_FLAG = re.compile(
    r"(?:(?P<define>-D|--define-macro=)|-U|--undefine-macro=)(?P<name>[^=]+)(=(?P<value>.*))?"
)


def prelude(program: Program, unit: Unit) -> str:
    """Return the lines to put before `program`."""
    macros = [line for flag in program.flags if (line := _macro_line(flag))]
    values = [value for _, value in unit.macros]
    code = "\n".join([*program.device_code.values(), *unit.kernels, *values, *macros])
    headers = [
        "nbbench_prelude.h",
        *(header for use, header in _HEADERS_BY_USE.items() if re.search(use, code)),
    ]
    includes = [f"#include <{header}>" for header in headers]
    return "\n".join([*includes, *macros, "#include <nbbench_keywords.h>\n"])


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
