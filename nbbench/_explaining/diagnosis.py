"""All that is known of one variant in one state, and the findings that follow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from nbbench._explaining.advice import Advice
from nbbench._explaining.from_compiler import advice_from_resources, limit_reached
from nbbench._explaining.from_trace import advice_from_faults, advice_from_traffic, cost_of
from nbbench._explaining.occupancy import Occupancy, occupancy_of
from nbbench._model.program import CELL, Program
from nbbench._model.schema import Device, Row
from nbbench._model.trace import Line, Resources, Trace, Traffic


@dataclass(frozen=True)
class Diagnosis:
    """A row with its launches and their traces. `arch` is what the compiler's figures are for."""

    row: Row
    launches: Sequence[Resources]
    is_one_kernel: bool
    traces: Sequence[tuple[str, Trace]]
    # Why there is no trace, or only a part of one.
    obstacle: str
    program: Program
    device: Device
    arch: str

    @cached_property
    def traffic(self) -> dict[str, list[Traffic]]:
        """Each kernel's traffic."""
        found: dict[str, list[Traffic]] = {}
        for kernel, trace in self.traces:
            found.setdefault(kernel, []).extend(trace.traffic)
        return found

    @property
    def total_cost(self) -> float:
        """The weight of all traffic."""
        return sum(map(cost_of, self.traffic.values()))

    def occupancy(self, launch: Resources) -> Occupancy | None:
        """Work out a launch's occupancy."""
        return occupancy_of(launch, self.arch)

    @cached_property
    def findings(self) -> list[tuple[str, Advice]]:
        """The findings with their kernels, most costly first. A faulty or a perfect kernel gets no advice."""
        found = []
        for kernel in dict(self.traces):
            own = [trace for name, trace in self.traces if name == kernel]
            found += [(kernel, each) for each in advice_from_faults(own)]
        if not found and self.row["status"] == "ok":
            found = self._on_speed()
        return sorted(found, key=lambda pair: -pair[1].cost)

    def _on_speed(self) -> list[tuple[str, Advice]]:
        # A function may also call a library, whose arithmetic is not known.
        arithmetic = self.launches[0].arithmetic if self.is_one_kernel and self.launches else ""
        if limit := limit_reached(self.row, arithmetic, self.device):
            return [(self.launches[0].kernel if len(self.launches) == 1 else "", limit)]
        found = []
        for kernel, traffic in self.traffic.items():
            found += [(kernel, each) for each in advice_from_traffic(traffic, self.total_cost)]
        for launch in self.launches:
            line = self._first_line(launch.kernel)
            own = advice_from_resources(
                launch, self.occupancy(launch), self.device.multiprocessors, line, self.is_one_kernel
            )
            found += [(launch.kernel, each) for each in own]
        return found

    def _first_line(self, expression: str) -> Line | None:
        name = expression.partition("<")[0]
        places = [kernel.place for kernel in self.program.kernels if kernel.qualified_name == name]
        # Under #if, several kernels may have one name.
        match = re.fullmatch(r"(?:(.+), )?line (\d+)", places[0]) if len(places) == 1 else None
        return Line(match[1] or CELL, int(match[2])) if match else None
