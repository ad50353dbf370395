"""Trace one launch. That changes no array, since it happens in a forked child."""

import ctypes
import math
import mmap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbbench._backends.cpu.abi import Launch
from nbbench._backends.cpu.stacks import stacks
from nbbench._backends.cpu.tracing.abi import Event, Range, Report, Request, Space
from nbbench._backends.cpu.tracing.faults import Wording
from nbbench._backends.cpu.tracing.layout import Area, Layout
from nbbench._backends.cpu.tracing.library import TracedLibrary, runtime
from nbbench._backends.cpu.tracing.symbols import lines_of
from nbbench._backends.cpu.tracing.traffic import traffic_of
from nbbench._backends.protocol import SHARED_POISON
from nbbench._model.errors import BackendError
from nbbench._model.geometry import Geometry
from nbbench._model.trace import Trace

_MOST_EVENTS = 4_000_000
_ENOUGH_EVENTS = 30_000
# This makes whole vectors of bytes too.
_MOST_VISITS = 64


class Depth(NamedTuple):
    """After `enough` accesses no further block starts, and at `limit` the trace ends."""

    enough: int
    limit: int
    records_traffic: bool = False

    @property
    def longest_s(self) -> float:
        """What the accesses may cost on a slow machine."""
        return self.limit * 1e-7


CHECK = Depth(1_000_000, 20_000_000)
SEARCH_FOR_FAULT = Depth(200_000_000, 400_000_000)
TRAFFIC = Depth(1_000_000, 50_000_000, records_traffic=True)


def trace(
    library: TracedLibrary,
    expression: str,
    geometry: Geometry,
    arguments: int,
    arrays: Sequence[Area],
    depth: Depth,
) -> Trace:
    """Run the blocks that tell most, and then other blocks as far as `depth` allows."""
    library.copy_variables()
    own_stacks = stacks()
    ignored = Area("", own_stacks.address, own_stacks.size, Space.IGNORED)
    layout = Layout([*arrays, *library.areas(expression, geometry.shared)], [library.whole, ignored])
    ranges, blocks = layout.ranges(), np.array(_first_blocks(geometry), np.uint64)
    table = (Range * len(ranges))(*ranges)
    most_events = _MOST_EVENTS if depth.records_traffic else 0
    # Anonymous mappings are shared with the child.
    report = Report.from_buffer(mmap.mmap(-1, ctypes.sizeof(Report)))
    events = np.frombuffer(mmap.mmap(-1, (most_events + 1) * ctypes.sizeof(Event)), np.dtype(Event))
    request = Request(
        ranges=ctypes.addressof(table),
        range_count=len(table),
        first_blocks=blocks.ctypes.data,
        first_block_count=len(blocks),
        block_count=math.prod(geometry.grid),
        library=library.base,
        enough=depth.enough,
        limit=depth.limit,
        events=events.ctypes.data,
        most_events=most_events,
        enough_events=_ENOUGH_EVENTS,
        most_visits=_MOST_VISITS,
        report=ctypes.addressof(report),
    )
    tops = ctypes.addressof(own_stacks.tops)
    launch = Launch(geometry.grid, geometry.block, geometry.shared, False, arguments, tops, SHARED_POISON)
    entry = library.module.function(library.binary.kernels[expression].symbol)
    if not runtime().nbbench_trace(ctypes.byref(request), entry, ctypes.byref(launch)):
        raise BackendError("the system allows no further process")
    events, faults = events[: report.event_count], report.faults[: report.fault_count]
    crash = report.probe if report.is_probing else None
    actors = [actor for fault in [*faults, *filter(None, [crash])] for actor in (fault.actor, fault.other)]
    sites = {*(actor.site for actor in actors), *np.unique(events["site"]).tolist()}
    files = library.program.files
    lines = lines_of(library.binary.image, sites, files) if sites else {}

    def area_at(address: int) -> Area | None:
        area = layout.area_at(address)
        return area and library.with_type(area)

    described = Wording(area_at, geometry, lines, files).described(faults, crash)
    traffic = traffic_of(events, dict(np.array(report.sites).tolist()), lines, layout) if len(events) else []
    count = math.prod(geometry.grid)
    traffic = [each.scaled(count / report.blocks_recorded) for each in traffic]
    return Trace(described, traffic, report.blocks_finished, count)


def _first_blocks(geometry: Geometry) -> list[int]:
    """Overruns lie at the corners of a grid, races between neighbours, and typical work in the middle."""
    width, count = geometry.grid[0], math.prod(geometry.grid)
    middle = count // width // 2 * width + width // 2
    wanted = [0, count - 1, middle, width - 1, count - width, 1, width]
    return list(dict.fromkeys(rank for rank in wanted if 0 <= rank < count))
