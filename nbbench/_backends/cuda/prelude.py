"""What goes before a program under NVRTC: CUDA's headers, CUB, and stand-ins for the C++ library."""

import re
from collections.abc import Iterator

from nbbench._backends.compiling.binary import Unit
from nbbench._backends.compiling.prelude import all_code, includes, torch_aliases
from nbbench._model.program import Program

_HEADERS_BY_USE = {
    r"<(cutlass|cute)/|\bFP_(NAN|INFINITE|ZERO|SUBNORMAL|NORMAL)\b": "nbbench_float_classes.h",
    r"\b__nv_fp8": "cuda_fp8.h",
    r"\bcu(Float|Double)?Complex\b": "cuComplex.h",
    r"\bnvcuda\b": "mma.h",
    r"\bcooperative_groups\b(?![./])": "cooperative_groups.h",
    r"\bcurand(State|_init)": "curand_kernel.h",
    r"(?<!cuda::)\bstd\b(?!/)": "nbbench_std.h",
}
# The C++ library's types, served by libcu++ one name at a time: all of it would clash with CUDA's maths.
_STANDARD_NAMES = {
    "limits": r"numeric_limits",
    "type_traits": r"is_\w+|(enable_if|conditional|decay|common_type|underlying_type|make_(un)?signed)(_t)?"
    r"|(remove|add)_(const|cv|pointer|extent)(_t)?|remove_reference_t|(integral|bool)_constant"
    r"|(true|false)_type|void_t",
    "utility": r"pair|make_pair|declval|exchange|(make_)?(index|integer)_sequence",
    "tuple": r"tuple|make_tuple|tie|get",
    "array": r"array",
    "complex": r"complex",
    "optional": r"optional|nullopt",
    "functional": r"plus|minus|multiplies|less|greater",
}
_BARE_STANDARD_NAMES = re.compile(
    r"(?<![\w:.])(numeric_limits|is_same(?:_v)?|enable_if(?:_t)?|pair|array)\s*<"
)
# NVRTC cannot read <cub/cub.cuh>, so the parts that the code names stand in for it.
_CUB_PARTS = {
    "Block": "AdjacentDifference Discontinuity Exchange Histogram Load MergeSort RadixRank RadixSort Reduce "
    "RunLengthDecode Scan Shuffle Store",
    "Warp": "Exchange Load MergeSort Reduce Scan Store",
    "Thread": "Load Reduce Store",
}
_CUB_OTHER_USES = {
    r"\bLoadDirect|\bBLOCK_LOAD_": "block/block_load",
    r"\bStoreDirect|\bBLOCK_STORE_": "block/block_store",
    r"\bShuffle(Up|Down|Index)\b": "util_ptx",
    r"": "thread/thread_operators",
}


def prelude(program: Program, unit: Unit) -> str:
    code = all_code(program, unit)
    lines = includes(code, program, _HEADERS_BY_USE)
    if re.search(r"\bcub\b(?!/)", code):
        lines += [f"#include <{header}>" for header in _cub_headers(code)]
    lines += [*_standard_library(code, program.global_names), *torch_aliases(code)]
    return "\n".join(lines) + "\n"


def _cub_headers(code: str) -> Iterator[str]:
    for scope, parts in _CUB_PARTS.items():
        for name in (scope + part for part in parts.split()):
            if re.search(rf"\b{name}", code):
                yield f"cub/{scope.lower()}/{re.sub(r'(?<!^)(?=[A-Z])', '_', name).lower()}.cuh"
    yield from (f"cub/{header}.cuh" for use, header in _CUB_OTHER_USES.items() if re.search(use, code))


def _standard_library(code: str, own_names: frozenset[str]) -> Iterator[str]:
    names = set(re.findall(r"(?<!cuda::)\bstd\s*::\s*(\w+)", code))
    if re.search(r"\busing\s+namespace\s+std\b", code):
        names |= set(_BARE_STANDARD_NAMES.findall(code)) - own_names
    for header, pattern in _STANDARD_NAMES.items():
        for name in sorted(filter(re.compile(pattern).fullmatch, names)):
            yield f"#include <cuda/std/{header}>\nnamespace std {{ using ::cuda::std::{name}; }}"
