"""What a GPU's counters show: the flaws of single lines, weighed by how busy they keep the card."""

import math
from collections.abc import Iterator

from nbbench._explaining.advice import Advice
from nbbench._explaining.bottleneck import BUSY, NEAR_PEAK, is_short
from nbbench._explaining.from_traffic import advice_from_traffic, cost_of
from nbbench._model.counters import KernelCounters
from nbbench._model.occupancy import WARP

_SECTOR_BYTES = 32
# Up to this many times the needed bytes, what comes from the card's memory is not taken for waste.
_NEEDED_BYTES = 1.1
# Atomics on a single address keep their slice of L2 busy for about a third of the time.
_BUSY_ATOMICS = 0.25
_LEAST_DIVERGENCE = 2
_LEAST_SHARE = 0.25
_LEAST_BALANCE = 0.6
_COMBINE = "Combine values within a thread, a warp or a block first, and make one update for all of them."


def advice_from_counters(kernel: KernelCounters) -> list[Advice]:
    """Judge one kernel's lines. Costs are shares of its own time."""
    return [*_waste(kernel), *_atomics(kernel), *_divergence(kernel)]


def advice_on_whole(kernel: KernelCounters) -> Iterator[Advice]:
    """Find what the compiler's figures and the grid's size may not have shown."""
    if (cost := local_cost(kernel)) >= _LEAST_SHARE and any(kernel.lines):
        line = max(kernel.lines, key=lambda each: kernel.lines[each].local_sectors)
        text = (
            "Much of the traffic is to local memory, where a thread's arrays lie unless all their indices "
            "are constants."
        )
        yield Advice("spill", line, math.nan, text, cost, "Unroll the loops over them, or use shared memory.")
    if kernel.balance <= _LEAST_BALANCE and not is_short(kernel) and any(kernel.lines):
        text = (
            f"Multiprocessors stand idle for {1 - kernel.balance:.0%} of the time, while a few blocks "
            "are still at work."
        )
        remedy = "Share the work out more evenly among the blocks."
        yield Advice("tail", None, 1 / kernel.balance, text, 1 - kernel.balance, remedy)


def local_cost(kernel: KernelCounters) -> float:
    """Guess the share of the time that spills and arrays in local memory take."""
    local = sum(each.local_sectors for each in kernel.lines.values())
    return local / (local + sum(each.moves for each in kernel.traffic) or 1) * kernel.memory_util


def _waste(kernel: KernelCounters) -> Iterator[Advice]:
    """Wasted traffic costs nothing where another unit is at its limit, or the caches absorb it."""
    busy = kernel.busy
    needed = _SECTOR_BYTES * sum(each.fewest_moves for each in kernel.traffic if not each.is_shared)
    reaches_dram = kernel.dram_bytes_per_s * kernel.time_s > _NEEDED_BYTES * needed
    loads = {
        "bank-conflict": busy["l1"],
        "uncoalesced": max(busy["l1"], busy["l2"], busy["dram"] if reaches_dram else 0),
    }
    busiest = max(busy.values())
    for advice in advice_from_traffic(kernel.traffic, cost_of(kernel.traffic)):
        if busiest < NEAR_PEAK or loads[advice.kind] >= NEAR_PEAK * busiest:
            yield advice._replace(cost=advice.cost * loads[advice.kind])


def _atomics(kernel: KernelCounters) -> Iterator[Advice]:
    busiest = max(kernel.busy.values())
    atomics = sorted(
        (each for each in kernel.traffic if each.operation == "atomic"), key=lambda each: -each.moves
    )
    in_global = next((each for each in atomics if not each.is_shared), None)
    if in_global and kernel.busiest_atomics >= _BUSY_ATOMICS and busiest < BUSY:
        text = "Atomics wait for each other, since many update the same few addresses."
        yield Advice("atomics", in_global.line, math.nan, text, 1 - busiest, _COMBINE)
    in_shared = [each for each in atomics if each.is_shared]
    share = cost_of(in_shared) / (cost_of(kernel.traffic) or 1)
    if share >= 0.5 and kernel.busy["l1"] >= BUSY:
        text = f"Atomics on shared memory make {share:.0%} of the traffic."
        yield Advice("atomics", in_shared[0].line, math.nan, text, share * kernel.busy["l1"], _COMBINE)


def _divergence(kernel: KernelCounters) -> Iterator[Advice]:
    total = sum(each.instructions for each in kernel.lines.values())
    # A block that is no multiple of 32 has a finding of its own.
    threads = math.prod(kernel.block)
    lanes = threads / math.ceil(threads / WARP)
    load = max(share for unit, share in kernel.busy.items() if unit != "dram")
    if kernel.busy["dram"] >= NEAR_PEAK:
        return
    for line, own in kernel.lines.items():
        if line and own.threads and (factor := lanes * own.instructions / own.threads) >= _LEAST_DIVERGENCE:
            share = own.instructions / total
            if share * (1 - 1 / factor) >= _LEAST_SHARE:
                text = (
                    f"Divergence: warps run this line with {lanes / factor:.0f} of 32 threads on average, "
                    f"and it has {share:.0%} of the instructions."
                )
                yield Advice(
                    "divergence",
                    line,
                    factor,
                    text,
                    share * (1 - 1 / factor) * load,
                    "Give its work to consecutive threads.",
                )
