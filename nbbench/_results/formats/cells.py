"""From a sheet's text to numbers and booleans, however the spreadsheet's locale spells them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from nbbench._results.formats.sheet import Sheet

# What pandas and spreadsheets read as a missing value. "none" is not among them: it is a common word.
GAPS = frozenset(("", "-", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "-nan", "NULL", "null", "None"))
BOOLEANS = {
    **dict.fromkeys(["true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], True),
    **dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar"], False),
}
_FLAGS = BOOLEANS | {"yes": True, "no": False, "1": True, "0": False}

_GROUPING = " '\u2019\u00a0\u202f"
_NUMBER_BY_MARK = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{2,3}})*[{other}{_GROUPING}]\d{{3}})"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?(?P<percent>\s?%)?|[+-]?inf",
        re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}
_TO_PYTHON = {mark: str.maketrans(mark, ".", other + _GROUPING + "%") for mark, other in (".,", ",.")}
# How Excel saves an integer of twelve or more digits.
_SHORTENED_INTEGER = re.compile(r"\d[.,]\d{4,5}E\+\d\d")


class CellReader:
    """Converts the columns of one sheet. `figures` are those known to hold numbers."""

    def __init__(self, sheet: Sheet, figures: Iterable[int]) -> None:
        self._sheet = sheet
        cells = (cell for column in figures for cell in sheet.columns[column])
        # The first figure that only one decimal mark can explain settles it for the whole file.
        self._marks = next((marks for cell in cells if len(marks := _possible_marks(cell)) == 1), None) or (
            "." if sheet.delimiter == "," else ".,"
        )

    def figures(self, column: int, whole: bool = False) -> list[Any]:
        values = self.values(column)
        for row, value in enumerate(values):
            if isinstance(value, str | bool):
                mark = "comma" if self._marks == "," else "point"
                raise self._sheet.error(row, column, f"but must be a number with a decimal {mark}, or empty.")
            if whole and value is not None and not (abs(value) < 2**63 and value == int(value)):
                raise self._sheet.error(row, column, "but must be a whole number.")
        return values

    def flags(self, column: int) -> list[bool]:
        words = [cell.strip().lower() for cell in self._sheet.columns[column]]
        for row, word in enumerate(words):
            if word not in _FLAGS:
                raise self._sheet.error(
                    row, column, "but must be True, False, Yes or No. Mend or remove that line."
                )
        return [_FLAGS[word] for word in words]

    def values(self, column: int) -> list[Any]:
        """Read each cell as the number, boolean or text that it looks like."""
        known: dict[str, Any] = {}
        cells = self._sheet.columns[column]
        for row, cell in enumerate(cells):
            if cell not in known:
                known[cell] = self._value(cell.strip(), row, column)
        return [known[cell] for cell in cells]

    def axis(self, column: int, benchmarks: Sequence[str]) -> list[Any]:
        """Read an axis. Within a benchmark its values are of one kind, so one word makes all of them text."""
        cells = self._sheet.columns[column]
        values = self.values(column)
        kinds = defaultdict(set)
        for row, (benchmark, value) in enumerate(zip(benchmarks, values, strict=True)):
            kinds[benchmark].add(type(value))
            if _SHORTENED_INTEGER.fullmatch(cells[row]):
                raise self._sheet.error(
                    row, column, "which has lost digits. Format the column as whole numbers and save again."
                )
        return [
            (cell.strip() or None) if str in kinds[benchmark] else value
            for benchmark, cell, value in zip(benchmarks, cells, values, strict=True)
        ]

    def _value(self, cell: str, row: int, column: int) -> Any:
        readings = {_number(cell, mark) for mark in self._marks} - {None}
        if len(readings) > 1:
            raise self._sheet.error(
                row, column, "which may be a fraction or thousands. Save it without thousands separators."
            )
        if readings:
            return readings.pop()
        return None if cell in GAPS else BOOLEANS.get(cell.lower(), cell)


def _possible_marks(cell: str) -> str:
    return "".join(mark for mark in ".," if _number(cell.strip(), mark) is not None)


def _number(cell: str, mark: str) -> int | float | None:
    match = _NUMBER_BY_MARK[mark].fullmatch(cell.replace("\u2212", "-"))
    if match is None:
        return None
    digits = match[0].translate(_TO_PYTHON[mark])
    if match["percent"]:
        # Dividing by 100 would leave noise in the last digit.
        return float(f"{float(digits) / 100:.15g}")
    return int(digits) if digits.lstrip("+-").isdecimal() else float(digits)
