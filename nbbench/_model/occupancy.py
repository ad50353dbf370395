"""How many blocks fit on a multiprocessor, and which resource is the first to run out."""

import math
import re
from typing import Literal, NamedTuple

from nbbench._model.trace import Resources

WARP = 32
_REGISTERS = 65536
# Each quarter of a multiprocessor has registers of its own, and hands them out in lots.
_QUARTERS = 4
_REGISTER_LOT = 256
_FEWEST_REGISTERS = 32


class _Limits(NamedTuple):
    threads: int
    blocks: int
    shared_kib: int


_LIMITS = {
    70: _Limits(2048, 32, 96),
    75: _Limits(1024, 16, 64),
    80: _Limits(2048, 32, 164),
    86: _Limits(1536, 16, 100),
    87: _Limits(1536, 16, 164),
    89: _Limits(1536, 24, 100),
    90: _Limits(2048, 32, 228),
    100: _Limits(2048, 32, 228),
    103: _Limits(2048, 32, 228),
    120: _Limits(1536, 24, 100),
    121: _Limits(1536, 24, 100),
}
Limit = Literal["threads", "blocks", "registers", "shared memory"]


class Occupancy(NamedTuple):
    """The blocks on one multiprocessor, the share of its warps that they fill, and what allows no more."""

    blocks: int
    share: float
    limit: Limit


def occupancy_of(launch: Resources, arch: str) -> Occupancy | None:
    """Return nothing for an unknown architecture or kernel, or where the driver's own figure is another."""
    number = int(re.sub(r"\D", "", arch) or 0)
    if number not in _LIMITS or math.isnan(launch.registers):
        return None
    limits, warps = _LIMITS[number], -(-math.prod(launch.block) // WARP)
    # From sm_80 on, the driver keeps 1 KiB for each block.
    shared = (
        _rounded_up(launch.shared_bytes + 1024, 128)
        if number >= 80
        else _rounded_up(launch.shared_bytes, 256)
    )
    allowed: dict[Limit, int] = {
        "threads": limits.threads // WARP // warps,
        "blocks": limits.blocks,
        "registers": most_threads(launch.registers) // WARP // warps,
        "shared memory": limits.shared_kib * 1024 // max(shared, 1),
    }
    limit = min(allowed, key=allowed.__getitem__)
    share = allowed[limit] * warps * WARP / limits.threads
    return None if abs(share - launch.occupancy) > 0.001 else Occupancy(allowed[limit], share, limit)


def registers_for_another_block(launch: Resources, arch: str) -> int | None:
    """Return the most with which a multiprocessor would hold one more block, if only they are in the way."""
    if not (now := occupancy_of(launch, arch)) or now.limit != "registers":
        return None
    for registers in range(int(launch.registers), _FEWEST_REGISTERS - 1, -1):
        then = occupancy_of(launch._replace(registers=registers, occupancy=math.nan), arch)
        if then and then.blocks > now.blocks:
            return registers
    return None


def most_shared_bytes(arch: str) -> float:
    """Return what one block can have, or infinity for an unknown architecture."""
    number = int(re.sub(r"\D", "", arch) or 0)
    return _LIMITS[number].shared_kib * 1024 - 1024 * (number >= 80) if number in _LIMITS else math.inf


def most_threads(registers: float) -> int:
    """Return the largest block whose registers fit on a multiprocessor."""
    registers_per_warp = _rounded_up(max(registers, 1) * WARP, _REGISTER_LOT)
    return _REGISTERS // _QUARTERS // registers_per_warp * _QUARTERS * WARP


def _rounded_up(value: float, step: int) -> int:
    return math.ceil(value / step) * step
