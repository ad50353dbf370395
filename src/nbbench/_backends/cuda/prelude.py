"""The headers that device code needs but may not name. Each costs compile time, so few are included."""

import re

from nbbench._backends.binary import Unit
from nbbench._source.program import Program

_HEADERS_BY_USE = {
    r"\b(__)?half2?\b|\b__\w*2half": "cuda_fp16.h",
    r"bfloat16": "cuda_bf16.h",
    r"\bCUDART_[A-Z]+_?F?\b": "math_constants.h",
    r"\bcooperative_groups\b(?![./])": "cooperative_groups.h",
    r"(?<!cuda::)\bstd::|(?<!::)\bnumeric_limits\b": "nbbench_std.h",
}
# NVRTC cannot read <cub/cub.cuh>, so the parts that the code names stand in for it.
_CUB_PART = re.compile(
    r"\b(Block|Warp)(AdjacentDifference|Discontinuity|Exchange|Histogram|Load|MergeSort|RadixRank"
    r"|RadixSort|Reduce|RunLengthDecode|Scan|Shuffle|Store)\s*<"
)


def prelude(program: Program, unit: Unit) -> str:
    """Return the ``#include`` lines to put before `program`."""
    code = "\n".join([*program.device_code.values(), *unit.kernels, *(value for _, value in unit.macros)])
    headers = [header for use, header in _HEADERS_BY_USE.items() if re.search(use, code)]
    if re.search(r"\bcub\b", code):
        for scope, part in sorted(set(_CUB_PART.findall(code))):
            name = re.sub(r"(?<!^)(?=[A-Z])", "_", scope + part).lower()
            headers.append(f"cub/{scope.lower()}/{name}.cuh")
        headers.append("cub/thread/thread_operators.cuh")
    return "".join(f"#include <{header}>\n" for header in ["nbbench_prelude.h", *headers])
