"""From single threads' accesses to what a GPU's warps would move."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from nbbench._backends.cpu.tracing.layout import Layout
from nbbench._model.trace import Line, Traffic

_WARP = 32
_SECTOR_BYTES = 32
_BANKS = 32
_BANK_BYTES = 4
_Operation = Literal["load", "store", "atomic"]


def traffic_of(events: Any, lines: Mapping[int, Line], layout: Layout) -> list[Traffic]:
    """Sum up `events`, which are in the order in which they happened."""
    figures: dict[tuple[Line, str, bool, _Operation], list[Any]] = defaultdict(list)
    events = events[np.argsort(events["site"], kind="stable")]
    sites, starts = np.unique(events["site"], return_index=True)
    for site, own in zip(sites.tolist(), np.split(events, starts[1:]), strict=False):
        for is_shared in False, True:
            if site in lines and len(part := own[own["is_shared"] == is_shared]):
                first = part[0]
                area = layout.area_at(int(first["address"]))
                operation: _Operation = (
                    "atomic" if first["is_atomic"] else "store" if first["is_write"] else "load"
                )
                figures[lines[site], area.name if area else "", is_shared, operation].append(_of_site(part))
    found = []
    for key, parts in figures.items():
        sums = [sum(each[place] for each in parts) for place in range(4)]
        most_wasteful = max(parts, key=lambda each: each[2] - each[3])
        found.append(Traffic(*key, sums[0], sums[1], sums[2], sums[3], most_wasteful[4]))
    return found


def _of_site(events: Any) -> tuple[int, int, int, int, int | None]:
    """Return the last five fields of a `Traffic`. A warp's lanes make their nth visits together."""
    thread, address = events["thread"].astype(np.int64), events["address"].astype(np.int64)
    phase = _numbered(events["block"], events["barriers"], events["meetings"])
    step = _numbered(phase, _visits(_numbered(phase, thread)))
    request = _numbered(step, thread // _WARP)
    size = int(events["size"][0])
    if events["is_shared"][0]:
        moves, fewest = _passes(request, thread % _WARP, address, size)
    else:
        moves, fewest = _sectors(request, address, size)
    fewest_requests = int((-(-np.bincount(step) // _WARP)).sum())
    return int(request.max()) + 1, fewest_requests, moves, fewest, _stride(request, thread, address)


def _sectors(request: Any, address: Any, size: int) -> tuple[int, int]:
    touched = np.bincount(request[_distinct(request, address // _SECTOR_BYTES)])
    needed = -(-np.bincount(request) * size // _SECTOR_BYTES)
    return int(touched.sum()), int(np.minimum(touched, needed).sum())


def _passes(request: Any, lane: Any, address: Any, size: int) -> tuple[int, int]:
    """One pass serves 128 bytes, so wider accesses go a half or a quarter of a warp at a time."""
    width = max(size, _BANK_BYTES)
    slots = _BANKS * _BANK_BYTES // width
    group, word = _numbered(request, lane // slots), address // width
    distinct = _distinct(group, word)
    by_bank = np.bincount(
        group[distinct] * slots + word[distinct] % slots, minlength=(group.max() + 1) * slots
    )
    return int(by_bank.reshape(-1, slots).max(axis=1).sum()), int(group.max()) + 1


def _stride(request: Any, thread: Any, address: Any) -> int | None:
    order = np.lexsort((thread, request))
    are_neighbours = (np.diff(request[order]) == 0) & (np.diff(thread[order]) == 1)
    gaps, counts = np.unique(np.abs(np.diff(address[order]))[are_neighbours], return_counts=True)
    return int(gaps[counts.argmax()]) if counts.size and counts.max() > counts.sum() / 2 else None


def _numbered(*columns: Any) -> Any:
    """Number the distinct rows from 0."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        key = key * (int(column.max()) + 1) + column
    return np.unique(key, return_inverse=True)[1]


def _distinct(group: Any, value: Any) -> Any:
    """Return one place for each pair of a group and a value."""
    return np.unique(group * (len(value) + 1) + _numbered(value - value.min()), return_index=True)[1]


def _visits(group: Any) -> Any:
    """Count for each place how many earlier ones are in its group."""
    order, counts = np.argsort(group, kind="stable"), np.bincount(group)
    visits = np.empty_like(group)
    visits[order] = np.arange(len(group)) - np.repeat(np.cumsum(counts) - counts, counts)
    return visits
