"""All that is known of one variant in one state, and the findings that follow."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from nbbench._explaining.advice import Advice, Tried, advice_from_faults
from nbbench._explaining.bottleneck import NEAR_PEAK, bottleneck
from nbbench._explaining.for_triton import in_tritons_terms
from nbbench._explaining.from_compiler import advice_from_resources, limit_reached
from nbbench._explaining.from_counters import advice_from_counters, advice_on_whole, local_cost
from nbbench._explaining.from_traffic import advice_from_traffic, cost_of
from nbbench._model.columns import Row
from nbbench._model.counters import KernelCounters
from nbbench._model.device import Device
from nbbench._model.kernel_names import bare_name
from nbbench._model.occupancy import Occupancy, occupancy_of
from nbbench._model.program import CELL, Program
from nbbench._model.trace import Line, MemoryFault, Resources, Trace, Traffic

# A kernel with a smaller share of its variant's time gets no findings.
_LEAST_KERNEL_SHARE = 0.1
# By counters, a cheaper flaw is left out. Beside a grave one, the bottleneck is only its symptom.
_LEAST_COST = 0.05
_GRAVE_COST = 0.15


@dataclass
class Evidence:
    """What the tools and the trace have seen of one variant. `None` means that a tool has not run."""

    counters: Sequence[KernelCounters] | None = None
    # The share of the variant's kernels' time that those with counters take.
    coverage: float = 1.0
    # Each with its kernel's name.
    sanitizer_faults: Sequence[tuple[str, MemoryFault]] | None = None
    traces: Sequence[tuple[str, Trace]] = ()
    tried: Sequence[Tried] = ()
    # Sentences on why one of those is missing, or incomplete.
    obstacles: list[str] = field(default_factory=list)

    @property
    def source(self) -> str:
        """The best that it has."""
        if self.counters is not None:
            return "counters"
        if self.sanitizer_faults or (self.sanitizer_faults is not None and not self.traces):
            return "sanitizer"
        return "trace" if self.traces else "compiler"


@dataclass(frozen=True)
class Diagnosis:
    """A row with its launches and their evidence. `arch` is what the compiler's figures are for."""

    row: Row
    launches: Sequence[Resources]
    is_one_kernel: bool
    evidence: Evidence
    program: Program
    device: Device
    arch: str

    @cached_property
    def traffic(self) -> dict[str, list[Traffic]]:
        found: dict[str, list[Traffic]] = {}
        for kernel, trace in self.evidence.traces:
            found.setdefault(kernel, []).extend(trace.traffic)
        for counters in self.evidence.counters or ():
            found.setdefault(self.name_of(counters), []).extend(counters.traffic)
        return found

    @property
    def total_cost(self) -> float:
        return sum(map(cost_of, self.traffic.values()))

    def occupancy(self, launch: Resources) -> Occupancy | None:
        return occupancy_of(launch, self.arch)

    def launch_of(self, counters: KernelCounters) -> Resources | None:
        """Return what the compiler says of a profiled kernel, if it is clearly one of the source's."""
        named = [each for each in self.launches if bare_name(each.kernel) == bare_name(counters.name)]
        if len(named) > 1:
            arguments = counters.name.replace(" ", "").partition("<")[2]
            named = [each for each in named if each.kernel.replace(" ", "").partition("<")[2] == arguments]
        return named[0] if len(named) == 1 and any(counters.lines) else None

    def name_of(self, counters: KernelCounters) -> str:
        """Return a profiled kernel's name, with its template arguments if it is the source's."""
        launch = self.launch_of(counters)
        return launch.kernel if launch else counters.name

    def share_of(self, counters: KernelCounters) -> float:
        """Return a profiled kernel's share of the time of all."""
        return (
            self.evidence.coverage
            * counters.time_s
            / sum(each.time_s for each in self.evidence.counters or ())
        )

    @cached_property
    def findings(self) -> list[tuple[str, Advice]]:
        """The findings with their kernels, most costly first. A faulty or a perfect kernel gets no advice."""
        traced = [(kernel, fault) for kernel, trace in self.evidence.traces for fault in trace.faults]
        found = advice_from_faults([*(self.evidence.sanitizer_faults or ()), *traced])
        if not found and self.row["status"] == "ok":
            # What was tried is advised only if it has helped, and then with what it gained.
            topics = {each.topic for each in self.evidence.tried}
            found = [(kernel, each) for kernel, each in self._on_speed() if each.topic not in topics]
            found += [(each.kernel, self._gain(each)) for each in self.evidence.tried if each.has_helped]
        return sorted(found, key=lambda pair: -pair[1].cost)

    def _gain(self, tried: Tried) -> Advice:
        text = f"{tried.remedy} That was tried: it is {tried.speedup:.2f} times as quick, and {tried.result}."
        line = self._first_line(tried.kernel) if tried.kernel else None
        return Advice(tried.kind, line, tried.speedup, text, 1 - 1 / tried.speedup)

    def _on_speed(self) -> list[tuple[str, Advice]]:
        # A function may also call a library, whose arithmetic is not known.
        arithmetic = self.launches[0].arithmetic if self.is_one_kernel and self.launches else ""
        if limit := limit_reached(self.row, arithmetic, self.device):
            return [(self.launches[0].kernel if len(self.launches) == 1 else "", limit)]
        if self.evidence.counters is not None:
            return [
                (self.name_of(counters), advice._replace(cost=advice.cost * share))
                for counters in self.evidence.counters
                if (share := self.share_of(counters)) >= _LEAST_KERNEL_SHARE
                for advice in self._by_counters(counters)
            ]
        found = []
        for kernel, traffic in self.traffic.items():
            found += [(kernel, each) for each in advice_from_traffic(traffic, self.total_cost)]
        for launch in self.launches:
            found += [(launch.kernel, each) for each in self._by_compiler(launch, self.is_one_kernel)]
        return found

    def _by_counters(self, counters: KernelCounters) -> list[Advice]:
        found = advice_from_counters(counters)
        if launch := self.launch_of(counters):
            longest = launch._replace(grid=counters.grid, block=counters.block)
            found += _weighed(self._by_compiler(longest, is_alone=True), counters)
        kinds = {each.kind for each in found}
        found += [each for each in advice_on_whole(counters) if each.kind not in kinds]
        found = [each for each in found if each.cost >= _LEAST_COST]
        if all(each.cost < _GRAVE_COST for each in found) and (limit := bottleneck(counters)):
            found.append(limit._replace(cost=_LEAST_COST))
        return [in_tritons_terms(each, counters) for each in found] if counters.is_triton else found

    def _by_compiler(self, launch: Resources, is_alone: bool) -> Iterator[Advice]:
        line = self._first_line(launch.kernel)
        return advice_from_resources(launch, self.arch, self.device.multiprocessors, line, is_alone)

    def _first_line(self, expression: str) -> Line | None:
        name = expression.partition("<")[0]
        places = [kernel.place for kernel in self.program.kernels if kernel.qualified_name == name]
        # Under #if, several kernels may have one name.
        match = re.fullmatch(r"(?:(.+), )?line (\d+)", places[0]) if len(places) == 1 else None
        return Line(match[1] or CELL, int(match[2])) if match else None


def _weighed(from_compiler: Iterator[Advice], counters: KernelCounters) -> Iterator[Advice]:
    """More warps or blocks cannot help where a unit is at its peak already."""
    for advice in from_compiler:
        if advice.kind == "spill":
            yield advice._replace(cost=local_cost(counters))
        elif max(counters.busy.values()) < NEAR_PEAK or (
            advice.factor > 1 and counters.busy["dram"] < NEAR_PEAK
        ):
            yield advice
