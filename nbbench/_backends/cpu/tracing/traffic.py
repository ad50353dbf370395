"""From single threads' accesses to what a GPU's warps would move."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nbbench._backends.cpu.tracing.layout import Area, Layout
from nbbench._model.trace import Line, Operation, Traffic

_WARP = 32
_SECTOR_BYTES = 32
_BANKS = 32
_BANK_BYTES = 4
_WIDEST = 16


class _AtSite(NamedTuple):
    # Requests and moves, each followed by the fewest that would do, and then the avoidable moves.
    counts: list[float]
    stride: int | None


def traffic_of(
    events: Any, accesses: Mapping[int, int], lines: Mapping[int, Line], layout: Layout
) -> list[Traffic]:
    """Sum up `events`, which come in their order, and are a sample of each site's `accesses`."""
    sampled = zip(*(each.tolist() for each in np.unique(events["site"], return_counts=True)), strict=True)
    scales = {site: accesses[site] / count for site, count in sampled}
    sites_by_use: dict[tuple[Area | None, bool, Operation], set[int]] = defaultdict(set)
    for first in events[np.unique(events["site"] * 2 + events["is_shared"], return_index=True)[1]]:
        if first["site"] in lines:
            area = layout.area_at(int(first["address"]))
            sites_by_use[area, bool(first["is_shared"]), _operation(first)].add(int(first["site"]))
    found = []
    for (area, is_shared, operation), sites in sites_by_use.items():
        own = events[np.isin(events["site"], list(sites)) & (events["is_shared"] == is_shared)]
        widest = 0 if operation == "atomic" else _WIDEST if is_shared else area.alignment if area else 0
        own = _as_vectors(own, widest)
        for line in {lines[site] for site in np.unique(own["site"]).tolist()}:
            on_line = _as_vectors(own[np.isin(own["site"], [s for s in sites if lines[s] == line])], widest)
            parts = [
                _of_site(on_line[on_line["site"] == site], scales) for site in np.unique(on_line["site"])
            ]
            counts = np.sum([each.counts for each in parts], axis=0).tolist()
            stride = max(parts, key=lambda each: each.counts[4]).stride
            name, size = area.name if area else "", int(on_line["size"][0])
            found.append(Traffic._make([line, name, is_shared, operation, *counts, stride, size, True]))
    return sorted(found, key=lambda each: each[:4])


def _operation(event: Any) -> Operation:
    if event["is_atomic"]:
        return "atomic"
    return "store" if event["is_write"] else "load"


def _as_vectors(events: Any, widest: int) -> Any:
    """Join neighbouring accesses as the GPU's compiler would, if all of them form aligned runs."""
    size = int(events["size"][0])
    if size >= widest or (events["size"] != size).any():
        return events
    owner = _numbered(events["block"], events["barriers"], events["thread"])
    order = np.argsort(owner, kind="stable")
    owner, address = owner[order], events["address"][order].astype(np.int64)
    # What an inner loop reads again and again stays in a register.
    is_new = np.append(True, (np.diff(owner) != 0) | (np.diff(address) != 0))
    order, owner, address = order[is_new], owner[is_new], address[is_new]
    for width in (16, 8, 4):
        count = width // size
        if size < width <= widest and len(order) % count == 0:
            runs, owners = address.reshape(-1, count), owner.reshape(-1, count)
            are_runs = (np.diff(runs) == size).all() and not np.diff(owners).any()
            if are_runs and not (runs[:, 0] % width).any():
                joined = events[np.sort(order[::count])]
                joined["size"] = width
                return joined
    return events


def _of_site(events: Any, scales: Mapping[int, float]) -> _AtSite:
    """A warp's lanes are taken to make their nth visits together, unless a branch may have skipped some."""
    thread, scale = events["thread"].astype(np.int64), scales[int(events["site"][0])]
    phase = _numbered(events["block"], events["barriers"], events["meetings"])
    visitor = _numbered(phase, thread)
    found = _of_steps(events, _numbered(phase, _visits(visitor)))
    if scale > 1 or np.ptp(np.bincount(visitor)):
        # Lanes that take neighbouring elements are then in the same round of their loop.
        row = _numbered(phase, _numbered(events["address"].astype(np.int64) - thread * events["size"]))
        by_rows = _of_steps(events, _numbered(row, _visits(_numbered(row, thread))))
        found = min(found, by_rows, key=lambda each: each.counts[2])
    return found._replace(counts=[count * scale for count in found.counts])


def _of_steps(events: Any, step: Any) -> _AtSite:
    """Count, given which events the threads of a block make together."""
    thread, address = events["thread"].astype(np.int64), events["address"].astype(np.int64)
    request, size = _numbered(step, thread // _WARP), int(events["size"][0])
    if events["is_shared"][0]:
        moves, fewest = _passes(request, thread % _WARP, address, size)
        avoidable = moves - fewest
    else:
        touched = _sectors(request, address)
        needed = np.minimum(touched, -(-np.bincount(request) * size // _SECTOR_BYTES))
        moves, fewest = int(touched.sum()), int(needed.sum())
        avoidable = int(np.maximum(touched - _sectors(request, thread * size), 0).sum())
    fewest_requests = int((-(-np.bincount(step) // _WARP)).sum())
    counts = int(request.max()) + 1, fewest_requests, moves, fewest, avoidable
    return _AtSite(list(map(float, counts)), _stride(request, thread, address))


def _sectors(request: Any, address: Any) -> Any:
    """Count those that each request touches."""
    return np.bincount(request[_distinct(request, address // _SECTOR_BYTES)])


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
