"""A benchmark's measured states, as rows and samples."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbbench._model.axes import Values, stored
from nbbench._model.errors import CompileError, NbbenchError
from nbbench._model.job import StateResult, VariantResult
from nbbench._model.schema import COLUMN_TYPES, Device, Row
from nbbench._model.space import Space
from nbbench._results.frame import to_frame

Key = tuple[Any, ...]

_MISSING_FIGURES = {name: math.nan if kind is float else kind() for name, kind in COLUMN_TYPES.items()}


class Entry(NamedTuple):
    """One row, with the result that it came from."""

    row: Row
    state: Values
    result: VariantResult


def key_of(state: Values) -> Key:
    """Return what identifies a state."""
    return tuple(map(stored, state.values()))


class Ledger:
    """The rows of one revision. One thread adds to it while others read."""

    def __init__(self, benchmark: str, revision: str, space: Space) -> None:
        self.revision = revision
        # Those of the latest state that declared any.
        self.variants: list[str] = []
        self._benchmark = benchmark
        self._space = space
        self._by_state: dict[Key, dict[int, list[Entry]]] = {}

    def add(self, state: Values, device: Device, outcome: StateResult, replaces_others: bool) -> list[Row]:
        """Record a state, and return its rows. They may replace those from other devices."""
        entries = []
        self.variants = self.variants if outcome.failure else list(outcome.variants)
        for name, result in outcome.variants.items():
            row = {
                "benchmark": self._benchmark,
                "variant": name,
                **dict(zip(state, key_of(state), strict=True)),
            }
            row |= _MISSING_FIGURES | {column: _rounded(value) for column, value in result.figures.items()}
            row |= {"status": result.status, "message": " ".join(result.messages), "check": result.check}
            row |= {"device": device.name, "device_id": device.id, "backend": device.backend}
            row |= {"revision": self.revision, "baseline": name == outcome.baseline}
            entries.append(Entry(row, state, result))
        others = {} if replaces_others else self._by_state.get(key_of(state), {})
        self._by_state[key_of(state)] = others | {device.id: entries}
        return [entry.row for entry in entries]

    def has(self, state: Values, device_id: int | None) -> bool:
        """Tell whether a state is measured on a device, or with `None` on any."""
        devices = self._by_state.get(key_of(state), {})
        return bool(devices) if device_id is None else device_id in devices

    def entries(self, states: Sequence[Values] | None = None) -> list[Entry]:
        """List the entries of `states` in their order, or all entries in sweep order."""
        by_state = self._by_state.copy()
        keys = sorted(by_state, key=self._sweep_order()) if states is None else map(key_of, states)
        return [entry for key in keys for _, each in sorted(by_state.get(key, {}).items()) for entry in each]

    def frame(self, states: Sequence[Values] | None = None) -> pd.DataFrame:
        """Return the rows of `states`, or all."""
        return to_frame([entry.row for entry in self.entries(states)], self._space.names)

    def samples(self) -> pd.DataFrame:
        """Return one row per raw sample."""
        entries = self.entries()
        counts = [len(entry.result.samples) for entry in entries]
        frame = to_frame([entry.row for entry in entries], self._space.names)
        keys = frame[["benchmark", "variant", *self._space.names, "device_id"]]
        return (
            keys.loc[keys.index.repeat(counts)]
            .reset_index(drop=True)
            .assign(
                sample=np.concatenate([np.arange(count) for count in [0, *counts]]),
                event_time_s=np.concatenate([[], *(entry.result.samples for entry in entries)]),
            )
        )

    def refusal(self) -> NbbenchError | None:
        """Return the first error, if no state has compiled and bound."""
        results = [entry.result for each in self._by_state.values() for on in each.values() for entry in on]
        refusals = [result.refusal for result in results if result.refusal]
        ran = [result for result in results if not result.refusal and result.status != "skipped"]
        # A library baseline that runs does not make up for source that never compiles.
        only_libraries = all(result.status == "ok" and not result.kernels for result in ran)
        if refusals and (not ran or (only_libraries and isinstance(refusals[0], CompileError))):
            return type(refusals[0])(str(refusals[0]))
        return None

    def _sweep_order(self) -> Callable[[Key], Any]:
        """Order by the declared values. Later ones slot in where those ascend, and else follow."""
        names, rankers = self._space.names, []
        for group in dict.fromkeys(map(self._space.group, names)):
            steps = list(zip(*(map(stored, self._space.axis(name).values) for name in group), strict=True))
            ascends = self._space.axis(group[0]).is_numeric and steps == sorted(steps)
            ranks = {} if ascends else {step: rank for rank, step in enumerate(dict.fromkeys(steps))}
            rankers.append(([names.index(name) for name in group], ranks))

        def order(key: Key) -> Any:
            steps = ((tuple(key[position] for position in positions), ranks) for positions, ranks in rankers)
            return [(ranks.get(step, len(ranks)), step) for step, ranks in steps]

        return order


def _rounded(value: Any) -> Any:
    """Nine digits hold all that was measured, and survive every CSV reader and spreadsheet."""
    return float(f"{value:.9g}") if isinstance(value, float) else value
