"""What ``--tune``, ``--budget`` and ``--objective`` ask for."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nbbench._model.columns import COLUMNS, SUMMARY_PREFIX, column_for
from nbbench._model.errors import InputError, suggestion
from nbbench._model.space import Space
from nbbench._model.standing import Standing, standing

_SECONDS_PER_UNIT = {"s": 1, "min": 60, "h": 3600}


@dataclass(frozen=True)
class Budget:
    """The states for each search, counting those it already has, or the seconds for all searches."""

    states: float = 200
    seconds: float = math.inf


class Rank(NamedTuple):
    """Orders the rows that can win, best first."""

    tier: int
    cost: float
    time: float


@dataclass(frozen=True)
class Tuning:
    """The axes to search, once for each combination of the others. With none, it only ranks rows."""

    axes: tuple[str, ...]
    budget: Budget = field(default_factory=Budget)
    objective: str = "time_s"

    def __post_init__(self) -> None:
        figures = [name for name, column in COLUMNS.items() if column.type in (int, float)]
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
        return column_for(self.objective).higher_is_better

    @property
    def follows_the_cold_time(self) -> bool:
        """Whether the objective is the cold time, or a rate that comes from it."""
        return self.objective == "time_s" or column_for(self.objective).is_rate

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
        is_excluded = standing(row) == Standing.OUT or (self.axes and row["baseline"])
        if is_excluded or not isinstance(figure, numbers.Real):
            return None
        return (-1 if self.is_maximised else 1) * float(figure) if math.isfinite(figure) else None

    def check_objective(self, rows: Iterable[Mapping[Any, Any]]) -> None:
        """Raise if some of `rows` could win, but none has a figure to go by."""
        right = [row for row in rows if row["status"] == "ok" and not row["baseline"]]
        if right and all(self.cost(row) is None for row in right):
            needs = column_for(self.objective).needs
            raise InputError(
                f"--objective {self.objective}: no row has a number there."
                + (needs and f" It needs {needs}.")
            )

    def rank(self, row: Mapping[Any, Any]) -> Rank | None:
        """Return a row's rank, or `None` if it cannot win."""
        cost = self.cost(row)
        return None if cost is None else Rank(standing(row).tier, cost, row["time_s"])


def budget_of(value: Any, name: str = "--budget", unit: str = "states") -> Budget:
    """Read ``200``, ``"200"``, ``"60s"`` or ``"5min"``."""
    match = re.fullmatch(r"(\d+(?:\.0*)?(?:e\d)?)|(\d*\.?\d+) *(s|min|h)", str(value).strip())
    if not match or not float(match[1] or match[2]):
        raise InputError(f"{name} needs a number of {unit} or a time, such as 200 or 60s, but got {value!r}.")
    if match[1]:
        return Budget(int(float(match[1])))
    return Budget(math.inf, float(match[2]) * _SECONDS_PER_UNIT[match[3]])


def axis_names_in(texts: Iterable[Any]) -> tuple[str, ...]:
    """Each of `texts` may hold several names, with commas between them."""
    return tuple(re.findall(r"[^\s,\[\]]+", " ".join(map(str, texts))))


def tuning_of(
    axes: tuple[str, ...], budget: Any, objective: Any, before: Tuning | None = None
) -> Tuning | None:
    """Apply what was given to `before`."""
    names = axis_names_in(axes) or (before.axes if before else ())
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
