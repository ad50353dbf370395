"""What goes before a program: the emulator's headers, of which each costs compile time."""

import re

from nbbench._backends.compiling.binary import Unit
from nbbench._model.program import Program

# These also match the program's own #include lines, which come too late: its macros would garble a header.
_HEADERS_BY_USE = {
    r"\b__half|\b__\w*2half|\b(at|c10)::Half\b|\bcuda_fp16\b": "cuda_fp16.h",
    r"bfloat16|\bBFloat16\b|\bcuda_bf16\b": "cuda_bf16.h",
    r"\bCUDART_(?!VERSION)|\bmath_constants\b": "math_constants.h",
    r"\bcooperative_groups\b": "cooperative_groups.h",
    r"\bstd\b": "nbbench_std.h",
    r"\bstd::(min|max|clamp)\b": "algorithm",
    r"\bstd::array\b|\barray\s*<\w+,": "array",
    r"\bstd::complex\b": "complex",
    r"\bstd::(plus|minus|multiplies|less|greater)\b": "functional",
    r"\bstd::(optional|nullopt)\b": "optional",
    r"\bstd::(tuple|make_tuple|tie)\b": "tuple",
}
_TORCH_TYPES = {"Half": "__half", "BFloat16": "__nv_bfloat16"}
_INCLUDE = re.compile(r"#include <((?:[\w-]+/)*[\w-][\w.-]*)>")
_MACRO_FLAG = re.compile(
    r"(?:(?P<define>-D|--define-macro=)|-U|--undefine-macro=)(?P<name>[^=]+)(=(?P<value>.*))?"
)


def prelude(program: Program, unit: Unit) -> str:
    """Return the lines to put before `program`."""
    macros = [line for flag in program.flags if (line := _macro_line(flag))]
    values = [value for _, value in unit.macros]
    code = "\n".join([*program.device_code.values(), *unit.kernels, *values, *macros])
    code = re.sub(r"(?m)^#line .*", "", code)
    headers = ["nbbench_prelude.h", *(name for use, name in _HEADERS_BY_USE.items() if re.search(use, code))]
    if set(re.findall(r"\bhalf2?\b", code)) - program.global_names:
        headers.append("cuda_fp16.h")
    lines = [f"#include <{header}>" for header in headers]
    for scope, name in sorted(set(re.findall(r"\b(at|c10)::(Half|BFloat16)\b", code))):
        lines.append(f"namespace {scope} {{ using {name} = {_TORCH_TYPES[name]}; }}")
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
