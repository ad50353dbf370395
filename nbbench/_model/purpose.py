"""What a job is for: to measure, only to check, to explain, or to fetch a function's code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from nbbench._model.axes import Values
from nbbench._model.device import Device
from nbbench._model.effort import Effort
from nbbench._model.recipe import Recipe

Tool = Literal["profiler", "sanitizer"]


class Final(NamedTuple):
    """A search's best variant, and the recipes of other states' variants to time in its rounds."""

    leader: str
    rivals: Sequence[Recipe]


class Batch(NamedTuple):
    """The job is only a part of a search, in which only a declared baseline is one."""

    # The states with these indices go without that baseline.
    without_baseline: frozenset[int] = frozenset()
    # States that may come next. Idle cores compile them.
    likely_states: Sequence[Values] = ()
    # These bring a value of a tuned axis for the first time, and so can show that the baseline follows it.
    with_new_values: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Measure:
    """Check each variant, and take every kind of measurement."""

    effort: Effort = field(default_factory=Effort)
    # The previous revision's variants by name, under the state's index and the device's model. One that was
    # not right has no recipe.
    previous: Mapping[tuple[int, str], Mapping[str, Recipe | None]] = field(default_factory=dict)
    batch: Batch | None = None
    final: Final | None = None

    def replays_code(self, index: int, device: Device) -> bool:
        """Tell whether other code than its own variants may run in a state."""
        return self.final is not None or (index, device.name) in self.previous


@dataclass(frozen=True)
class Check:
    """Check each variant, and time nothing. A judgement that says nothing about it gets an excuse."""

    # For each state, what stands in for ``--inputs``.
    inputs: Sequence[str]
    left_out: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Explain:
    """Run some variants in a trace or under a tool. Nothing is checked or timed."""

    # True marks one that has failed.
    variants: Mapping[str, bool]
    # What watches a GPU's worker while they run.
    tool: Tool | None = None
    # For a trace, the GPU whose rows they are. The set-up may size its arrays and its grid by it.
    gpu: Device | None = None


@dataclass(frozen=True)
class FetchCode:
    """Call one variant, for the binary of its longest kernel."""

    variant: str


Purpose = Measure | Check | Explain | FetchCode
