"""The source, with a bar on each line."""

from collections.abc import Iterator

from nbbench._explaining.diagnosis import Diagnosis
from nbbench._model.program import CELL, Program
from nbbench._model.text import shorten
from nbbench._model.trace import Line
from nbbench._report.explanation import frames
from nbbench._report.summary.document import Code, Paragraph, Part

_BAR_LENGTH = 10
# Lines without figures are shown only between others this close together.
_LONGEST_GAP = 6
_LONGEST_LINE = 110
_LEAST_SHARE = 0.005


def listing(diagnosis: Diagnosis) -> list[Part]:
    """Return the listing below its heading, or nothing if no line has figures."""
    lines = frames.lines([diagnosis])
    if lines["time_share"].notna().any():
        column, heading = (
            "time_share",
            "Where warps spend their time. A wait for a load shows where it is used:",
        )
    else:
        column, heading = "traffic_share", "Each line's share of the memory traffic:"
    summed = lines.groupby(["file", "line"])[column].sum()
    shares = {Line(*place): share for place, share in summed.items() if share >= _LEAST_SHARE}
    if not shares:
        return []
    return [Paragraph(heading, "muted"), Code("\n".join(_rows(shares, diagnosis.program)))]


def text_of(line: Line, program: Program) -> str:
    return shorten(program.line(*line).expandtabs(4), _LONGEST_LINE)


def _rows(shares: dict[Line, float], program: Program) -> Iterator[str]:
    last: Line | None = None
    for line in sorted(shares, key=lambda each: (each.file != CELL, each)):
        if last and last.file == line.file and line.number - last.number <= _LONGEST_GAP:
            for number in range(last.number + 1, line.number):
                if program.line(line.file, number):
                    yield _row(Line(line.file, number), "", program)
        elif line.file != (last.file if last else CELL):
            yield line.file
        elif last:
            yield "…"
        share, last = shares[line], line
        yield _row(line, f"{'█' * round(share * _BAR_LENGTH):{_BAR_LENGTH}} {share:4.0%}", program)


def _row(line: Line, bar: str, program: Program) -> str:
    return f"{bar:{_BAR_LENGTH + 5}} {line.number:4} {text_of(line, program)}".rstrip()
