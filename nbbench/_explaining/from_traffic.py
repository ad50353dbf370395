"""What the traffic of a trace or of counters shows: waste, and warps that run nearly empty."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from nbbench._explaining.advice import Advice
from nbbench._model.trace import Line, Traffic

# A sector of global memory takes a multiprocessor about two cycles, and a pass over the banks takes one.
_SECTOR_COST = 2
# Less waste than this is not worth a finding: as a factor, and as a share of the kernel's traffic.
_LEAST_FACTOR = 1.5
_LEAST_SHARE = 0.1
_LEAST_DIVERGENCE = 2
_LEAST_DIVERGENT_SHARE = 0.25
_BANK_BYTES, _BANK_ROW_BYTES = 4, 128
_NEIGHBOURS = "neighbouring threads take neighbouring elements"
_SORT = "If the data chooses the addresses, only sorting them beforehand can help."
_VERBS = {"load": "read", "store": "write", "atomic": "update"}


def cost_of(traffic: Iterable[Traffic]) -> float:
    """Weigh sectors and passes together."""
    return sum(each.moves * _weight(each) for each in traffic)


def factor_of(traffic: Sequence[Traffic]) -> float:
    """Return the actual over the ideal traffic, or NaN if there is none."""
    return sum(each.moves for each in traffic) / (sum(each.fewest_moves for each in traffic) or math.nan)


def advice_from_traffic(traffic: Sequence[Traffic], total_cost: float) -> Iterator[Advice]:
    """Judge one kernel's traffic. `total_cost` is that of all kernels of its variant."""
    wasteful: dict[tuple[Line, bool], list[Traffic]] = defaultdict(list)
    by_line: dict[Line, list[Traffic]] = defaultdict(list)
    for each in traffic:
        by_line[each.line].append(each)
        if each.moves >= _LEAST_FACTOR * (each.moves - each.avoidable_moves):
            wasteful[each.line, each.is_shared].append(each)
    for (line, is_shared), own in wasteful.items():
        if (share := sum(map(_waste, own)) / total_cost) >= _LEAST_SHARE:
            own.sort(key=_waste, reverse=True)
            text, remedy = _conflict(own, traffic) if is_shared else _uncoalesced(own)
            yield Advice(
                "bank-conflict" if is_shared else "uncoalesced", line, factor_of(own), text, share, remedy
            )
    for line, own in by_line.items():
        requests, fewest = sum(each.requests for each in own), sum(each.fewest_requests for each in own)
        share = (requests - fewest) / total_cost
        if requests >= _LEAST_DIVERGENCE * fewest and share >= _LEAST_DIVERGENT_SHARE:
            text = (
                "Divergence: the few threads that get here are spread over "
                f"{_times(requests / fewest)} as many "
                "warps as they would fill."
            )
            yield Advice(
                "divergence", line, requests / fewest, text, share, "Give the work to consecutive threads."
            )


def _weight(traffic: Traffic) -> int:
    return 1 if traffic.is_shared else _SECTOR_COST


def _waste(traffic: Traffic) -> float:
    return traffic.avoidable_moves * _weight(traffic)


def _uncoalesced(worst_first: Sequence[Traffic]) -> tuple[str, str]:
    worst, factor = worst_first[0], factor_of(worst_first)
    remedy = (
        "Let threadIdx.x step through neighbouring elements, if need be by way of a tile in shared memory. "
        "If the kernel skips those in between, store the array so that those it needs lie side by side: "
        "transposed, or as a struct of arrays."
    )
    if not worst.has_addresses:
        remedy = f"{remedy} {_SORT}"
    elif worst.stride is None:
        remedy = f"{_SORT} Else let {_NEIGHBOURS}."
    text = f"Uncoalesced {_accesses(worst_first)}: {_times(factor)} the needed traffic."
    return f"{text} {_pattern(worst)}", remedy


def _conflict(worst_first: Sequence[Traffic], kernels: Sequence[Traffic]) -> tuple[str, str]:
    """`kernels` is all of the kernel's traffic."""
    worst, factor = worst_first[0], factor_of(worst_first)
    padding = _padding(max(each.size for each in kernels if each.is_shared and each.array == worst.array))
    if not worst.has_addresses:
        remedy = f"If they step through a tile's rows, pad each row {padding}. Else let {_NEIGHBOURS}."
    elif worst.stride is None:
        remedy = f"{_SORT} Else let {_NEIGHBOURS}."
    elif worst.is_in_runs:
        remedy = f"Let {_NEIGHBOURS}."
    elif worst.stride >= _BANK_ROW_BYTES // 2:
        remedy = f"Pad each row {padding}. Or let {_NEIGHBOURS}."
    else:
        remedy = f"Let {_NEIGHBOURS}. If each has a row of its own, pad each row {padding}."
    text = f"{_accesses(worst_first)}: {_times(factor)} the needed passes over shared memory."
    return f"Bank conflicts in the {text} {_pattern(worst)}", remedy


def _padding(widest_access: int) -> str:
    if widest_access <= _BANK_BYTES:
        return "by 4 bytes, which is one float"
    return (
        f"by {widest_access} bytes ({widest_access // 4} floats or {widest_access // 2} halves), "
        "since less would misalign its widest access, and pass the new stride wherever you give one"
    )


def _accesses(traffic: Sequence[Traffic]) -> str:
    return " and ".join(dict.fromkeys(map(_access, traffic)))


def _access(traffic: Traffic) -> str:
    preposition = {"load": "from", "store": "to", "atomic": "on"}[traffic.operation]
    return f"{traffic.operation} {preposition} {traffic.array}" if traffic.array else traffic.operation


def _pattern(traffic: Traffic) -> str:
    verb = _VERBS[traffic.operation]
    if not traffic.has_addresses:
        what = "different words of one bank" if traffic.is_shared else "elements that lie apart"
        return f"A warp's threads {verb} {what}."
    if traffic.stride is None:
        return f"A warp's threads {verb} scattered addresses."
    if traffic.is_in_runs:
        return f"A warp's threads {verb} several short runs of elements, which lie apart."
    return f"Neighbouring threads {verb} {traffic.stride:,} bytes apart."


def _times(factor: float) -> str:
    return f"{factor:.2g} times"
