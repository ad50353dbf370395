"""What NVRTC and nvcc have in common: the choice of a target, and ptxas's report."""

import re
from collections.abc import Callable

from nbbench._backends.compiling.binary import Binary, CompiledKernel
from nbbench._backends.compiling.ptx import Ptx
from nbbench._model.errors import CompileError

# From here on, a target such as sm_90a has instructions that later cards may lack.
_FIRST_WITH_OWN_INSTRUCTIONS = 90
_MOST_STATIC_SHARED_BYTES = 48 << 10


def for_own_target(arch: str, build: Callable[[str], Binary]) -> Binary:
    """Call `build` with the target that has all of a card's instructions. Without it, libraries fall back."""
    number = arch.removeprefix("sm_")
    if not number.isdecimal() or int(number) < _FIRST_WITH_OWN_INSTRUCTIONS:
        return build(arch)
    binary = build(f"{arch}a")
    # That target also lifts this limit, which code that could run on any card must keep.
    if any(kernel.shared_bytes > _MOST_STATIC_SHARED_BYTES for kernel in binary.kernels.values()):
        try:
            build(arch)
        except CompileError as error:
            if "not supported on .target" not in str(error):
                raise
    return binary


def parameter_codes(mangled_signature: str) -> list[int]:
    """Read the codes that ``nbbench_signature.h`` has put into a name."""
    return [int(each) for each in re.findall(r"Ly(\d+)E", mangled_signature)]


def compiled_kernel(
    symbol: str, mangled_signature: str, ptx: Ptx, toolchain: list[str], log: str
) -> CompiledKernel:
    """Describe a kernel by its PTX and by the compiler's log."""
    report = log.partition(f"Function properties for {symbol}\n")[2].partition("Compiling entry")[0]

    def figure(unit: str) -> float:
        match = re.search(rf"(\d+) {unit}", report)
        return float(match[1]) if match else 0.0

    return CompiledKernel(
        symbol=symbol,
        parameter_codes=parameter_codes(mangled_signature),
        code=ptx.digest(symbol, toolchain),
        registers=figure("registers"),
        shared_bytes=figure("bytes smem"),
        spill_bytes=figure("bytes spill stores"),
        local_bytes=figure("bytes stack frame"),
        arithmetic=ptx.arithmetic(symbol),
    )
