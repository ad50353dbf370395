"""The line that completes a state: what ``--resume`` and the next revision need beside its rows."""

from typing import Any, NamedTuple, Self

from nbbench._model.columns import COLUMNS, SUMMARY_PREFIX, Row
from nbbench._model.device import Device, device_key
from nbbench._model.job import StateResult, VariantResult
from nbbench._model.recipe import Recipe
from nbbench._results.journal.values import Damaged, decoded, read_fields, write_fields

# The fields that the line has. A variant's status and figures are in its row.
_OF_A_STATE = (
    *("baseline", "baseline_launch", "baseline_inputs", "workload", "used_names"),
    *("defaults", "notes", "settings", "compiler", "compiler_note"),
)
_OF_A_VARIANT = ("judgement", "notes", "kernels", "resources", "digest", "recipe", "final")


def device_label(device: Device) -> str:
    """Return what must be the same for a state to be resumed on a device."""
    return f"{' '.join(device_key(device))}, {device.name}, driver {device.driver}"


class StateRecord(NamedTuple):
    line: dict[str, Any]
    rows: list[Row]

    @classmethod
    def of(cls, rows: list[Row], device: Device, result: StateResult) -> Self:
        variants = {name: write_fields(each, _OF_A_VARIANT) for name, each in result.variants.items()}
        return cls(
            {"device": device_label(device), "variants": variants} | write_fields(result, _OF_A_STATE), rows
        )

    @property
    def device(self) -> str:
        return str(self.line.get("device"))

    def result(self) -> StateResult:
        """Undo `of`, or raise `Damaged`."""
        if [row.get("variant") for row in self.rows] != list(self._variants):
            raise Damaged("a row is missing")
        result = StateResult(**read_fields(StateResult, self.line, _OF_A_STATE))
        for row in self.rows:
            figures = {name: row[name] for name in row if name in COLUMNS or name.startswith(SUMMARY_PREFIX)}
            fields = read_fields(VariantResult, self._variants[row["variant"]], _OF_A_VARIANT)
            result.variants[row["variant"]] = VariantResult(row["status"], figures=figures, **fields)
        return result

    def recipe(self, row: Row) -> Recipe | None:
        """Say how a row was launched, if the line has that whole."""
        try:
            recipe: Recipe | None = decoded(Recipe | None, self._of(row).get("recipe"))
        except Damaged:
            return None
        return recipe

    def has_kernels(self, row: Row) -> bool:
        return bool(self._of(row).get("kernels"))

    @property
    def _variants(self) -> dict[str, Any]:
        return variants if isinstance(variants := self.line.get("variants"), dict) else {}

    def _of(self, row: Row) -> dict[str, Any]:
        return own if isinstance(own := self._variants.get(row.get("variant", "")), dict) else {}
