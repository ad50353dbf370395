"""The kinds of measurement. Each module of this folder is one, and nothing else has to name it."""

import importlib
import pkgutil
from collections.abc import Iterator
from typing import Protocol

from nbbench._model.columns import Row
from nbbench._model.purpose import Measure
from nbbench._worker.plan import Plan, Variant
from nbbench._worker.timing.host_load import quiet_where_needed


class Kind(Protocol):
    # Kinds take their turns by this number, and each finds the earlier ones' columns in `result.figures`.
    # Those below 0 run no code, and so also serve a state that is not timed.
    ORDER: int

    def measure(self, plan: Plan, variants: list[Variant]) -> Iterator[tuple[Variant, Row]]:
        """Yield columns for any of the `variants`, which have had their checked run."""


def take_measurements(plan: Plan, variants: list[Variant]) -> None:
    _take([kind for kind in KINDS if kind.ORDER < 0], plan, variants)
    if variants and isinstance(plan.job.purpose, Measure) and not plan.options.profile:
        with quiet_where_needed(plan, variants):
            _take([kind for kind in KINDS if kind.ORDER >= 0], plan, variants)


def _take(kinds: list[Kind], plan: Plan, variants: list[Variant]) -> None:
    for kind in kinds:
        for variant, columns in kind.measure(plan, variants):
            variant.result.figures |= columns


KINDS: list[Kind] = sorted(
    (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)),
    key=lambda kind: kind.ORDER,
)
