"""Rewrite PTX so that chosen warps lag: as a kernel starts, and after each barrier."""

import re

from nbbench._backends.compiling.binary import Binary
from nbbench._backends.compiling.cache import cached
from nbbench._backends.cuda.assembler import assembled
from nbbench._backends.protocol import LATE_WARPS
from nbbench._model.errors import CompileError
from nbbench._model.program import Program

# Long enough for the other warps to fetch the next tile from memory, and to store it.
_CYCLES = 3000
# A block of any size fits with so many.
_FEWEST_REGISTERS = 64
_DELAY = f"""
{{
.reg .b32 %nb_a, %nb_b, %nb_c;
.reg .pred %nb_waits;
mov.u32 %nb_a, %tid.z;
mov.u32 %nb_b, %ntid.y;
mov.u32 %nb_c, %tid.y;
mad.lo.u32 %nb_a, %nb_a, %nb_b, %nb_c;
mov.u32 %nb_b, %ntid.x;
mov.u32 %nb_c, %tid.x;
mad.lo.u32 %nb_a, %nb_a, %nb_b, %nb_c;
shr.u32 %nb_a, %nb_a, 5;
ld.global.u32 %nb_b, [{LATE_WARPS}];
shr.u32 %nb_b, %nb_b, %nb_a;
and.b32 %nb_b, %nb_b, 1;
mul.lo.u32 %nb_b, %nb_b, {_CYCLES};
mov.u32 %nb_a, %clock;
NB_WAIT:
mov.u32 %nb_c, %clock;
sub.u32 %nb_c, %nb_c, %nb_a;
setp.lt.u32 %nb_waits, %nb_c, %nb_b;
@%nb_waits bra NB_WAIT;
}}
"""
_LINES_AND_COMMENTS = re.compile(r"^\s*\.(?:loc|file)\s.*|//.*", re.MULTILINE)
_START_OR_BARRIER = re.compile(
    r"\.entry\s(?:[^;{]|\.pragma[^;]*;)*\{|\bbar(?:rier)?\.(?:cta\.|cluster\.)?(?:sync|red|wait)\b[^;]*;"
)


def with_delays(ptx: str) -> str:
    text = _START_OR_BARRIER.sub(lambda found: found[0] + _DELAY, _LINES_AND_COMMENTS.sub("", ptx))
    return re.sub(r"\.address_size \d+", rf"\g<0>\n.visible .global .u32 {LATE_WARPS};", text, count=1)


def ready_made_twin(program: Program, binary: Binary) -> Binary | None:
    """Assemble the twin, or take it from the cache. Without one, the driver has to compile the PTX."""
    # A linker may drop or rename the variables whose values the twin needs.
    if ".shared" not in binary.ptx or program.device_variables or program.static_locals:
        return None
    # With more registers than its original, a twin may not fit the same block.
    registers = int(max([_FEWEST_REGISTERS, *(each.registers for each in binary.kernels.values())]))
    inputs = "twin", binary.key, _DELAY, _START_OR_BARRIER.pattern
    try:
        return cached(inputs, lambda: Binary(assembled(with_delays(binary.ptx), registers), {}, {}, ""))
    except CompileError:
        return None


def for_older_driver(ptx: str, driver_version: int) -> str:
    """A driver refuses a newer compiler's PTX by its version alone. CUDA 12.x reads up to 8.x, nearly."""
    major, minor = driver_version // 1000, driver_version % 1000 // 10
    # From 12.6 on, PTX is one step behind.
    return re.sub(r"\.version \S+", f".version {major - 4}.{minor - (minor > 5)}", ptx, count=1)
