"""What the compiler's figures, the launch's shape and the row's rates show."""

import math
from collections.abc import Iterator

from nbbench._explaining.advice import FEWER_REGISTERS, Advice
from nbbench._explaining.bottleneck import NEAR_PEAK
from nbbench._model.arithmetic import FLOAT32, peak_rates
from nbbench._model.columns import Row
from nbbench._model.device import Device
from nbbench._model.occupancy import WARP, Occupancy, occupancy_of, registers_for_another_block
from nbbench._model.text import counted
from nbbench._model.trace import Line, Resources

# A launch alone takes a good part of this.
_SHORT_S = 4e-6
_LOW_OCCUPANCY = 0.25
_EMPTY_TAIL = 0.25
# A few spilled words are often outside every loop.
_MANY_SPILLED_BYTES = 256
# sin, cos and printf take less than this for themselves.
_LARGE_LOCAL_BYTES = 128


def limit_reached(row: Row, arithmetic: str, device: Device) -> Advice | None:
    """Tell whether a right row is as quick as its GPU allows. A rate above the peak proves nothing."""
    if device.backend != "cuda" or row["status"] != "ok" or row["check"] in ("weak", "differs"):
        return None
    if NEAR_PEAK <= (share := row["bandwidth_util"]) <= 1:
        text = (
            f"At the limit: it moves {share:.0%} of the card's peak bandwidth. "
            "Only moving fewer bytes can help much."
        )
        return Advice("memory-bound", None, math.nan, text, 0.0)
    if NEAR_PEAK <= (share := row["flops_per_s"] / peak_rates(device).get(arithmetic, math.nan)) <= 1:
        text = (
            f"At the limit: it computes at {share:.0%} of the card's peak for {arithmetic}. Only less "
            f"arithmetic, or {'tensor cores' if arithmetic == FLOAT32 else 'a shorter type'}, can help much."
        )
        return Advice("compute-bound", None, math.nan, text, 0.0)
    if row["time_s"] < _SHORT_S:
        text = (
            f"It takes {row['time_s'] * 1e6:.2g} µs, "
            "much of which is the launch and the wait for the first loads. "
            "Explain a larger size, or fuse it with another kernel."
        )
        return Advice("latency-bound", None, math.nan, text, 0.0)
    return None


def advice_from_resources(
    launch: Resources, arch: str, multiprocessors: int, line: Line | None, is_alone: bool
) -> Iterator[Advice]:
    """Judge one launch. `line` is its kernel's first, and without a GPU `multiprocessors` is 0.

    Unless it `is_alone` in its variant, a small grid may be a last step that takes no time.
    """
    if launch.spill_bytes > 0:
        text = (
            f"Spills: {launch.spill_bytes:,.0f} bytes of each thread's variables do not fit into its "
            f"{launch.registers:.0f} registers."
        )
        cost = 0.5 * min(launch.spill_bytes / _MANY_SPILLED_BYTES, 1)
        yield Advice("spill", line, math.nan, text, cost, "Keep fewer values at once, or use smaller blocks.")
    elif launch.local_bytes >= _LARGE_LOCAL_BYTES:
        text = (
            f"Each thread keeps {launch.local_bytes:,.0f} bytes in local memory, which is as slow as global "
            "memory. Only a small array with constant indices stays in registers, so unroll its loops."
        )
        yield Advice("spill", line, math.nan, text, 0.5 * min(launch.local_bytes / _MANY_SPILLED_BYTES, 1))
    blocks, threads, occupancy = math.prod(launch.grid), math.prod(launch.block), occupancy_of(launch, arch)
    if (used := threads / (math.ceil(threads / WARP) * WARP)) <= 0.75 and blocks > 1:
        text = (
            f"A block of {counted(threads, 'thread')} leaves {1 - used:.0%} of its warps' lanes empty. "
            "Use a multiple of 32."
        )
        yield Advice("occupancy", line, 1 / used, text, 1 - used)
    elif occupancy and blocks > occupancy.blocks * max(multiprocessors, 1):
        yield from _low_occupancy(launch, occupancy, line, arch)
    if multiprocessors and is_alone:
        yield from _tail(blocks, multiprocessors, line)


def _low_occupancy(launch: Resources, occupancy: Occupancy, line: Line | None, arch: str) -> Iterator[Advice]:
    """Kernels with much work in each thread thrive on few warps, so this is only ever a small cost."""
    start = f"Occupancy is {occupancy.share:.0%}"
    if occupancy.limit == "blocks" and occupancy.share <= 0.5:
        text = (
            f"{start}, since a multiprocessor holds only {occupancy.blocks} blocks, however small. "
            "Try 128 threads or more."
        )
        yield Advice("occupancy", line, math.nan, text, 0.3)
    elif occupancy.share < _LOW_OCCUPANCY and occupancy.limit in ("registers", "shared memory"):
        if occupancy.limit == "registers":
            cause = f"each thread takes {launch.registers:.0f} registers"
        else:
            cause = f"each block takes {launch.shared_bytes:,.0f} bytes of shared memory"
        text = f"{start}, since {cause}. That matters if threads wait for memory with little else to do."
        remedy, topic = "Try smaller tiles.", ""
        if registers := registers_for_another_block(launch, arch):
            bounds = f"__launch_bounds__({math.prod(launch.block)}, {occupancy.blocks + 1})"
            remedy = f"With {registers} registers, one more block would fit. To ask for that, write {bounds}."
            topic = FEWER_REGISTERS
        yield Advice("occupancy", line, math.nan, text, 0.09, remedy, topic)


def _tail(blocks: int, multiprocessors: int, line: Line | None) -> Iterator[Advice]:
    """Blocks that have a multiprocessor to themselves run the quicker, so only idle multiprocessors count."""
    idle = 1 - blocks / (math.ceil(blocks / multiprocessors) * multiprocessors)
    if idle < _EMPTY_TAIL:
        return
    if blocks < multiprocessors:
        text = (
            f"The grid has {counted(blocks, 'block')} for {multiprocessors} multiprocessors, "
            "so the rest stand idle."
        )
    else:
        text = (
            f"The last wave has {counted(blocks % multiprocessors, 'block')} for {multiprocessors} "
            "multiprocessors."
        )
    yield Advice("tail", line, 1 / (1 - idle), f"{text} Divide the work into more, smaller blocks.", idle)
