"""An explanation, as tables and as words."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from nbbench._explaining.diagnosis import Diagnosis
from nbbench._explaining.from_trace import cost_of, factor_of
from nbbench._model.program import CELL
from nbbench._model.text import counted, shorten
from nbbench._model.trace import Line, Resources, Traffic
from nbbench._report import markup
from nbbench._report.summary.document import Code, Heading, Paragraph, Part, to_html, to_text
from nbbench._report.units import quantity

_FINDING_COLUMNS = ("variant", "kernel", "file", "line", "kind", "factor", "text")
_KERNEL_COLUMNS = (
    *("variant", "kernel", "time_s", "grid", "block"),
    *("registers", "shared_bytes", "spill_bytes", "occupancy", "occupancy_limit"),
)
_LINE_COLUMNS = ("variant", "kernel", "file", "line", "traffic_share", "global_factor", "shared_factor")
_MOST_SHOWN = 4
_BAR_LENGTH = 10
# Lines without figures are shown only between others this close together.
_LONGEST_GAP = 6
_LONGEST_LINE = 110
_SOURCES = {
    "trace": (
        "From a trace of a few blocks in the emulator. "
        "It is a model: the GPU's compiler may merge or drop accesses."
    ),
    "compiler": "From the compiler's figures and the measured rates alone.",
}


class Explanation:
    """Why the variants of one state take their time, or where they go wrong. It displays itself.

    `Benchmark.explain` makes one.
    """

    def __init__(self, title: str, diagnoses: Sequence[Diagnosis], notes: Sequence[str]) -> None:
        self._title = title
        self._diagnoses = diagnoses
        self._notes = notes

    @property
    def source(self) -> str:
        """Where the figures come from: ``"trace"`` or ``"compiler"``."""
        return "trace" if any(each.traces for each in self._diagnoses) else "compiler"

    @property
    def findings(self) -> pd.DataFrame:
        """One row for each finding, most costly first. ``factor`` is the actual over the ideal."""
        found = [(own.row["variant"], *finding) for own in self._diagnoses for finding in own.findings]
        rows = [
            (variant, kernel, *(advice.line or ("", None)), advice.kind, advice.factor, advice.text)
            for variant, kernel, advice in sorted(found, key=lambda each: -each[2].cost)
        ]
        return pd.DataFrame(rows, columns=_FINDING_COLUMNS).astype({"line": "Int64", "factor": float})

    @property
    def kernels(self) -> pd.DataFrame:
        """One row for each kernel of the source that a variant launched, with its resources."""
        rows = [_kernel_row(own, launch) for own in self._diagnoses for launch in own.launches]
        return pd.DataFrame(rows, columns=_KERNEL_COLUMNS)

    @property
    def lines(self) -> pd.DataFrame:
        """One row for each line that accesses memory. A factor is the actual over the ideal traffic."""
        rows = []
        for own in self._diagnoses:
            for kernel, traffic in own.traffic.items():
                for line, here in _by_line(traffic).items():
                    factors = (
                        factor_of([each for each in here if each.is_shared == kind]) for kind in (False, True)
                    )
                    rows.append((own.row["variant"], kernel, *line, cost_of(here) / own.total_cost, *factors))
        return pd.DataFrame(rows, columns=_LINE_COLUMNS)

    def __repr__(self) -> str:
        return to_text(self._parts()).strip()

    def _repr_html_(self) -> str:
        return markup.block(to_html(self._parts()), styled=True)

    def _parts(self) -> list[Part]:
        parts: list[Part] = [Heading(self._title, 3), Paragraph(_SOURCES[self.source], "muted")]
        parts += [Paragraph(note, "warn") for note in self._notes]
        for each in self._diagnoses:
            parts += _variant_parts(each)
        return parts


def _kernel_row(diagnosis: Diagnosis, launch: Resources) -> tuple[Any, ...]:
    row, occupancy = diagnosis.row, diagnosis.occupancy(launch)
    # A function's time is that of all that it does.
    time = row["time_s"] if diagnosis.is_one_kernel else math.nan
    share, limit = (occupancy.share, occupancy.limit) if occupancy else (launch.occupancy, "")
    figures = launch.registers, launch.shared_bytes, launch.spill_bytes
    return row["variant"], launch.kernel, time, launch.grid, launch.block, *figures, share, limit


def _by_line(traffic: Sequence[Traffic]) -> dict[Line, list[Traffic]]:
    by_line: dict[Line, list[Traffic]] = defaultdict(list)
    for each in sorted(traffic, key=lambda each: each.line):
        by_line[each.line].append(each)
    return by_line


def _variant_parts(diagnosis: Diagnosis) -> Iterator[Part]:
    row, findings = diagnosis.row, diagnosis.findings
    yield Heading(" · ".join(filter(None, [row["variant"], *_figures(diagnosis)])), 4)
    if row["message"] and not any(advice.text in row["message"] for _, advice in findings):
        yield Paragraph(row["message"], "warn")
    for _, advice in findings[:_MOST_SHOWN]:
        if advice.line:
            yield Code(f"{advice.line}   {_text_of(advice.line, diagnosis).strip()}")
        yield Paragraph(advice.text)
    if len(findings) > _MOST_SHOWN:
        yield Paragraph(f"findings has {len(findings) - _MOST_SHOWN} more.", "muted")
    if not findings:
        yield Paragraph(_without_findings(diagnosis))
    if diagnosis.obstacle:
        yield Paragraph(
            f"Not traced{' to its end' if diagnosis.traces else ''}: {diagnosis.obstacle}", "muted"
        )
    if listing := "\n".join(_listing(diagnosis)):
        yield Paragraph("Each line's share of the memory traffic:", "muted")
        yield Code(listing)


def _figures(diagnosis: Diagnosis) -> list[str]:
    row = diagnosis.row
    if row["status"] != "ok":
        return [row["status"]]
    if diagnosis.device.backend == "cpu":
        return []
    share = quantity(row["bandwidth_util"], "%")
    return [
        quantity(row["time_s"], "s"),
        share and f"{share} of the peak bandwidth",
        quantity(row["flops_per_s"], "FLOP/s"),
    ]


def _without_findings(diagnosis: Diagnosis) -> str:
    traces = [trace for _, trace in diagnosis.traces]
    if diagnosis.row["status"] != "ok":
        traced, blocks = sum(each.blocks for each in traces), sum(each.all_blocks for each in traces)
        return (
            f"A trace of {traced:,} of {counted(blocks, 'block')} found no line at fault, but can miss one."
            if traces
            else ""
        )
    if not diagnosis.launches:
        return "It launches no kernel of this source, and a library's kernels cannot be looked into."
    if any(each.traffic for each in traces):
        return (
            "No line wastes much traffic to the arguments' arrays or to shared memory. The trace does not "
            "judge arithmetic, caches, contention, or __constant__ and __device__ variables."
        )
    if traces:
        return "The traced blocks access no array, so their traffic says nothing."
    return "Nothing stands out in the compiler's figures."


def _listing(diagnosis: Diagnosis) -> Iterator[str]:
    by_line = _by_line([each for traffic in diagnosis.traffic.values() for each in traffic])
    last: Line | None = None
    for line, traffic in by_line.items():
        if last and last.file == line.file and line.number - last.number <= _LONGEST_GAP:
            for between in (Line(line.file, number) for number in range(last.number + 1, line.number)):
                yield _listed(between, "", diagnosis)
        elif line.file != (last.file if last else CELL):
            yield line.file
        elif last:
            yield "…"
        share = cost_of(traffic) / diagnosis.total_cost
        yield _listed(line, f"{'█' * round(share * _BAR_LENGTH):{_BAR_LENGTH}} {share:4.0%}", diagnosis)
        last = line


def _listed(line: Line, bar: str, diagnosis: Diagnosis) -> str:
    return f"{bar:{_BAR_LENGTH + 5}} {line.number:4} {_text_of(line, diagnosis)}".rstrip()


def _text_of(line: Line, diagnosis: Diagnosis) -> str:
    texts = (file.line(line.number) for file in diagnosis.program.files if file.name == line.file)
    return shorten(next(texts, "").expandtabs(4), _LONGEST_LINE)
