"""A table of text cells, found in a CSV file that a spreadsheet may have saved again."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from nbbench._model.errors import InputError

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 100


@dataclass(frozen=True)
class Sheet:
    """The header, the cells below it column by column, and the line on which each row starts."""

    header: list[str]
    columns: list[Sequence[str]]
    lines: list[int]
    delimiter: str

    def error(self, row: int, column: int, problem: str) -> InputError:
        """Return an error that names a cell's line, column and value, followed by `problem`."""
        cell = self.columns[column][row]
        return InputError(f"line {self.lines[row]}: {self.header[column]} is {cell!r}, {problem}")


def find_sheet(text: str, telling_columns: Sequence[str]) -> Sheet | None:
    """Return the table whose header has all of `telling_columns`, or None if there is none."""
    wanted = {name.lower() for name in telling_columns}
    # Knowing the header makes the delimiter certain, where csv.Sniffer would guess.
    for delimiter in _DELIMITERS:
        top = islice(io.StringIO(text, newline=""), _MOST_LINES_ABOVE_HEADER)
        for above, line in enumerate(top):
            if wanted <= {cell.strip().strip("\"'").lower() for cell in line.split(delimiter)}:
                return _read_sheet(_records(text, delimiter, above), delimiter)
    return None


def _records(text: str, delimiter: str, above: int) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text, newline=""), above, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = above + 1
    # A summary may be longer than the module's limit, which holds for the whole process.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    try:
        for cells in reader:
            yield start, cells
            start = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {start} is not valid CSV ({error}). Check its quotes.") from None


def _read_sheet(records: Iterator[tuple[int, list[str]]], delimiter: str) -> Sheet:
    header = next(records)[1]
    # Columns without a name are a margin, or the index that pandas writes.
    named = [place for place, name in enumerate(header) if name.strip()]
    rows, lines = [], []
    for line, cells in records:
        is_note = sum(map(bool, map(str.strip, cells))) <= 1
        if is_note or cells == header:
            continue
        if len(cells) <= named[-1] or any(map(str.strip, cells[len(header) :])):
            mend = "Put quotes around a cell that holds the delimiter"
            raise InputError(
                f"line {line} has {len(cells)} cells, but the header has {len(header)}. "
                f"{'If the file was cut short, remove that line' if len(cells) < len(header) else mend}."
            )
        rows.append([cells[place] for place in named])
        lines.append(line)
    columns: list[Sequence[str]] = list(zip(*rows, strict=True)) or [() for _ in named]
    return Sheet([header[place].strip() for place in named], columns, lines, delimiter)
