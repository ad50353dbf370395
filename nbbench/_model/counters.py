"""What a GPU's counters say of a kernel."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from nbbench._model.trace import Line, Traffic

# A part of the GPU that can be the bottleneck. "issue" hands instructions to all the others.
Unit = Literal["tensor", "float32", "float64", "special", "integer", "constants", "issue", "l1", "l2", "dram"]
MEMORY_UNITS: tuple[Unit, ...] = ("l1", "l2", "dram")


class LineCounters(NamedTuple):
    """The instructions of one line."""

    instructions: float
    # The threads that had come there, summed over the instructions.
    threads: float
    local_sectors: float
    # How often a sampled warp stood there, by the profiler's name for the reason.
    stalls: Counter[str]


class KernelCounters(NamedTuple):
    """A variant's launches of one kernel. Shares are from 0 to 1, and a figure that the card lacks is NaN."""

    name: str
    launches: int
    time_s: float
    # Those of its longest launch.
    grid: tuple[int, ...]
    block: tuple[int, ...]
    registers: float
    shared_bytes: float
    occupancy: float
    occupancy_limit: str
    # These and `busy` are means over the launches' time.
    achieved_occupancy: float
    compute_util: float
    memory_util: float
    l1_hit_rate: float
    l2_hit_rate: float
    # How busy atomics keep the slice of L2 that gets the most of them.
    busiest_atomics: float
    dram_bytes_per_s: float
    # How long the average multiprocessor works, over how long the last one does.
    balance: float
    busy: Mapping[Unit, float]
    # Code without line information, such as a library's, is under `None`.
    lines: Mapping[Line | None, LineCounters]
    traffic: Sequence[Traffic]
    # The files that those lines are in.
    paths: Sequence[str]
    is_triton: bool = False

    @property
    def stalls(self) -> Counter[str]:
        return sum((each.stalls for each in self.lines.values()), Counter())
