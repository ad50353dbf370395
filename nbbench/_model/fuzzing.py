"""The cases that fuzzing tries, and what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from nbbench._model.axes import StateKey, state_key
from nbbench._model.options import USUAL
from nbbench._model.space import Space

# A state, whose sizes are whole numbers.
Sized = Mapping[str, Any]
# A wrong result, a crash or a hang, or a bad access that the result need not show.
Failure = Literal["result", "crash", "access"]


class Case(NamedTuple):
    state: Sized
    inputs: str = USUAL

    @property
    def key(self) -> tuple[StateKey, str]:
        return state_key(self.state), self.inputs


class Outcome(NamedTuple):
    """One variant in one case. `check` is ``skipped`` where the case says nothing about it."""

    variant: str
    case: Case
    check: str
    message: str = ""
    failure: Failure | None = None
    # What has found it, unless the device that runs the benchmark has.
    seen_by: Literal["", "trace", "sanitizer"] = ""

    @property
    def kind(self) -> tuple[str, Failure | None, str]:
        """Failures that share this count as one."""
        return self.variant, self.failure, self.case.inputs


class Limit(NamedTuple):
    """A condition on the sizes, in words and for ``--where``."""

    words: str
    test: str


@dataclass
class Findings:
    """All that one run has tried and found so far."""

    benchmark: str
    revision: str
    space: Space
    sizes: Sequence[str] = ()
    outcomes: list[Outcome] = field(default_factory=list)
    # The smallest of each kind.
    failures: list[Outcome] = field(default_factory=list)
    # By variant, the sizes within which it has passed.
    limits: dict[str, Limit] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    cases: int = 0
    seconds: float = 0.0
    was_stopped: bool = False
