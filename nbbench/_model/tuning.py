"""What ``--tune``, ``--budget`` and ``--objective`` ask for."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from nbbench._model.errors import InputError, suggestion
from nbbench._model.schema import COLUMN_TYPES, DOUBTFUL_CHECKS, RATE_COLUMNS, SUMMARY_PREFIX
from nbbench._model.space import Space

_SECONDS_PER_UNIT = {"s": 1, "min": 60, "h": 3600}
_SHARES_OF_A_PEAK = ("bandwidth_util", "occupancy")


@dataclass(frozen=True)
class Budget:
    """The states for each search, counting those it already has, or the seconds for all searches."""

    states: float = 200
    seconds: float = math.inf


@dataclass(frozen=True)
class Tuning:
    """The axes to search, once for each combination of the others. With none, it only ranks rows."""

    axes: tuple[str, ...]
    budget: Budget = field(default_factory=Budget)
    objective: str = "time_s"

    def __post_init__(self) -> None:
        figures = [name for name, kind in COLUMN_TYPES.items() if kind in (int, float)]
        if self.objective not in figures and not str(self.objective).startswith(SUMMARY_PREFIX):
            hint = suggestion(str(self.objective), figures)
            raise InputError(
                f"--objective needs a numeric column such as time_s, but got {self.objective!r}."
                + (hint or f" A summary's column is {SUMMARY_PREFIX}{self.objective}.")
            )
        if "n" in self.axes:
            raise InputError("--tune n: n is the size, and the smallest would always win. Leave it out.")

    @property
    def is_maximised(self) -> bool:
        """Whether more is better."""
        return self.objective.endswith("_per_s") or self.objective in _SHARES_OF_A_PEAK

    @property
    def follows_the_cold_time(self) -> bool:
        """Whether the objective is the cold time, or a rate that comes from it."""
        return self.objective in ("time_s", *RATE_COLUMNS)

    def searched(self, space: Space) -> list[str]:
        """Name the tuned axes and those that are zipped to them, in the order of `space`."""
        wanted = {each for name in self.axes for each in space.group(space.axis(name).name)}
        return [name for name in space.names if name in wanted]

    def fixed(self, space: Space) -> list[str]:
        """Name the axes that tell the searches apart."""
        searched = self.searched(space)
        return [name for name in space.names if name not in searched]

    def cost(self, row: Mapping[Any, Any]) -> float | None:
        """Return a row's objective, signed so that less is better, or `None` if the row cannot win."""
        figure = row.get(self.objective)
        is_excluded = row["status"] != "ok" or (self.axes and row["baseline"])
        if is_excluded or not isinstance(figure, numbers.Real):
            return None
        return (-1 if self.is_maximised else 1) * float(figure) if math.isfinite(figure) else None

    def least_cost(self, rows: Iterable[Mapping[Any, Any]]) -> float | None:
        """Return the cost of a state's best row. A weak check is mostly the inputs' fault, so it counts."""
        costs = [self.cost(row) for row in rows if row["check"] != "differs"]
        return min((cost for cost in costs if cost is not None), default=None)

    def rank(self, row: Mapping[Any, Any]) -> tuple[bool, float, float] | None:
        """Order the rows that can win. A doubtful check comes last, and the time breaks a tie."""
        cost = self.cost(row)
        return None if cost is None else (row["check"] in DOUBTFUL_CHECKS, cost, row["time_s"])


def budget_of(value: Any) -> Budget:
    """Read ``200``, ``"200"``, ``"60s"`` or ``"5min"``."""
    match = re.fullmatch(r"(\d+(?:\.0*)?(?:e\d)?)|(\d*\.?\d+) *(s|min|h)", str(value).strip())
    if not match or not float(match[1] or match[2]):
        raise InputError(
            f"--budget needs a number of states or a time, such as 200 or 60s, but got {value!r}."
        )
    if match[1]:
        return Budget(int(float(match[1])))
    return Budget(math.inf, float(match[2]) * _SECONDS_PER_UNIT[match[3]])


def tuning_of(
    axes: tuple[str, ...], budget: Any, objective: Any, before: Tuning | None = None
) -> Tuning | None:
    """Apply what was given to `before`. Each of `axes` may hold several names, with commas between them."""
    names = tuple(re.findall(r"[^\s,\[\]]+", " ".join(map(str, axes)))) or (before.axes if before else ())
    if not names:
        if budget is not None or objective is not None:
            raise InputError("--budget and --objective belong to a search. Name its axes with --tune A,B.")
        return None
    before = before or Tuning(names)
    return Tuning(
        names,
        before.budget if budget is None else budget_of(budget),
        before.objective if objective is None else objective,
    )
