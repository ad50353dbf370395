"""From the counters of single instructions to those of source lines."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from nbbench._backends.nsight.call_sites import CallSites, Place
from nbbench._model.counters import LineCounters
from nbbench._model.program import Program
from nbbench._model.trace import Line, Operation, Traffic

_INSTRUCTION_BYTES = 16
_MATRIX_ROW_BYTES = 16
_STALLED = "smsp__pcsamp_warps_issue_stalled_"
_SIZE = "memory_access_size_type"
_SECTORS = "memory_l2_theoretical_sectors_global"
_PASSES = "memory_l1_wavefronts_shared"
_LOCAL_SECTORS = "memory_l2_theoretical_sectors_local"
_COUNTS = (
    *("inst_executed", "thread_inst_executed", _SIZE, _LOCAL_SECTORS),
    *(_SECTORS, f"{_SECTORS}_ideal", _PASSES, f"{_PASSES}_ideal"),
)


class _Use(NamedTuple):
    line: Line
    is_shared: bool
    operation: Operation
    size: int


def by_line(
    actions: Sequence[Any], program: Program, call_sites: CallSites
) -> tuple[dict[Line | None, LineCounters], list[Traffic], list[str]]:
    """Sum up the launches of one kernel. Also list the files that its lines are in."""
    paths: set[str] = set()
    totals: dict[Line | None, Counter[str]] = defaultdict(Counter)
    traffic: list[Traffic] = []
    for action in actions:
        # Launches may differ in their patterns, and a large good one must not hide a bad one.
        uses: dict[_Use, Counter[str]] = defaultdict(Counter)
        instructions = _instructions(action)
        places = _places(action, instructions, call_sites)
        paths.update(path for path, _ in places.values())
        own = {address: Line(program.file_at(path), number) for address, (path, number) in places.items()}
        for address, line in _lines(action, instructions, own).items():
            counts = instructions[address]
            totals[line].update(counts)
            for is_shared, name in (False, _SECTORS), (True, _PASSES):
                if line and counts[name]:
                    use = _use(line, is_shared, action.sass_by_pc(address), counts[_SIZE] // 8)
                    uses[use].update(_moves(use, counts, name))
        traffic += [_traffic(use, counts) for use, counts in sorted(uses.items())]
    return {line: _line_counters(counts) for line, counts in totals.items()}, traffic, sorted(paths)


def _places(action: Any, instructions: Collection[int], call_sites: CallSites) -> dict[int, Place]:
    sources = {address: action.source_info(address) for address in instructions}
    # Any launch runs a kernel's first instruction.
    start = min(instructions, default=0)
    innermost = {
        at - start: (each.file_name(), each.line()) for at, each in sources.items() if each and each.line()
    }
    places = call_sites.users_places(action.name(action.NameBase_MANGLED), innermost)
    return {start + offset: place for offset, place in places.items()}


def _lines(
    action: Any, instructions: Mapping[int, Counter[str]], own_lines: Mapping[int, Line]
) -> dict[int, Line | None]:
    """The compiler's own routines, as for pow, have no lines of their own. They get their caller's."""

    def line_at(address: int) -> Place | None:
        source = action.source_info(address)
        return (source.file_name(), source.line()) if source and source.line() else None

    lines = {address: own_lines.get(address) for address in instructions}
    callers: dict[int, Counter[Line | None]] = defaultdict(Counter)
    for address, counts in instructions.items():
        if call := re.search(r"\bCALL\S* (0x\w+)", action.sass_by_pc(address)):
            callers[int(call[1], 16)][lines[address]] += counts["thread_inst_executed"]
    for start in sorted(callers):
        if (own := line_at(start)) == line_at(start - _INSTRUCTION_BYTES):
            inside = [address for address in lines if address >= start and line_at(address) == own]
            lines |= dict.fromkeys(inside, callers[start].most_common(1)[0][0])
    return lines


def _instructions(action: Any) -> dict[int, Counter[str]]:
    found: dict[int, Counter[str]] = defaultdict(Counter)
    for name in action.metric_names():
        is_wanted = name in _COUNTS or (name.startswith(_STALLED) and not name.endswith("_not_issued"))
        if is_wanted and (metric := action[name]).has_correlation_ids():
            addresses = metric.correlation_ids()
            for index in range(metric.num_instances()):
                if count := metric.as_uint64(index):
                    found[addresses.as_uint64(index)][name] = count
    return found


def _use(line: Line, is_shared: bool, sass: str, size: int) -> _Use:
    opcode = re.sub(r"^\s*(@\S+\s+)?", "", sass)
    if opcode.startswith(("ATOM", "RED")):
        return _Use(line, is_shared, "atomic", size)
    # For a matrix, each thread names one row, whatever share of the data it gets.
    size = _MATRIX_ROW_BYTES if opcode.startswith(("LDSM", "STSM")) else size
    return _Use(line, is_shared, "store" if opcode.startswith("ST") else "load", size)


def _moves(use: _Use, counts: Mapping[str, int], name: str) -> dict[str, int]:
    requests, moves, fewest = counts["inst_executed"], counts[name], counts[f"{name}_ideal"]
    # The profiler's ideal closes the gaps that idle threads leave, which no layout could. A whole warp's
    # 32 elements of `size` bytes fill `size` sectors.
    needed = fewest if use.is_shared else max(fewest, requests * use.size)
    return {"requests": requests, "moves": moves, "fewest": fewest, "avoidable": max(moves - needed, 0)}


def _traffic(use: _Use, counts: Mapping[str, int]) -> Traffic:
    return Traffic(
        **use._asdict(),
        array="",
        requests=counts["requests"],
        fewest_requests=counts["requests"],
        moves=counts["moves"],
        fewest_moves=counts["fewest"],
        avoidable_moves=counts["avoidable"],
        stride=None,
        has_addresses=False,
    )


def _line_counters(counts: Counter[str]) -> LineCounters:
    stalls = {
        name.removeprefix(_STALLED): count for name, count in counts.items() if name.startswith(_STALLED)
    }
    return LineCounters(
        counts["inst_executed"], counts["thread_inst_executed"], counts[_LOCAL_SECTORS], Counter(stalls)
    )
