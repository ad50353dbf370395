"""What both backends put before a program: the headers that its code needs but may not name.

Each header costs compile time, so only those that the code uses are included.
"""

import re
from collections.abc import Iterable, Mapping

from nbbench._backends.compiling.binary import Unit
from nbbench._model.program import Program

_HEADERS_BY_USE = {
    r"\b__half|\b__\w*2half|\bnv_half|\b(at|c10)::Half\b": "cuda_fp16.h",
    r"bfloat16|\bBFloat16\b": "cuda_bf16.h",
    r"\bCUDART_(?!VERSION)[A-Z]": "math_constants.h",
}
_TORCH_TYPES = {"Half": "__half", "BFloat16": "__nv_bfloat16"}


def all_code(program: Program, unit: Unit, more: Iterable[str] = ()) -> str:
    """Join all text in which a name may be used: files, template arguments and macros' values."""
    values = [value for _, value in unit.macros]
    code = "\n".join([*program.device_code.values(), *unit.kernels, *values, *more])
    return re.sub(r"(?m)^#line .*", "", code)


def includes(code: str, program: Program, backend_headers: Mapping[str, str]) -> list[str]:
    """Return an ``#include`` for each header that `code` uses. `backend_headers` adds some, by pattern."""
    by_use = _HEADERS_BY_USE | dict(backend_headers)
    headers = ["nbbench_prelude.h", *(name for use, name in by_use.items() if re.search(use, code))]
    if set(re.findall(r"\bhalf2?\b", code)) - program.global_names:
        headers.append("cuda_fp16.h")
    return [f"#include <{header}>" for header in dict.fromkeys(headers)]


def torch_aliases(code: str) -> list[str]:
    """Return the lines that make ``at::Half`` and its kin stand for CUDA's types."""
    used = sorted(set(re.findall(r"\b(at|c10)::(Half|BFloat16)\b", code)))
    return [f"namespace {scope} {{ using {name} = {_TORCH_TYPES[name]}; }}" for scope, name in used]
