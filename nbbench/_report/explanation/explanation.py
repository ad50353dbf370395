"""The `Explanation` that users hold."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from nbbench._explaining.diagnosis import Diagnosis
from nbbench._report import markup
from nbbench._report.explanation import frames
from nbbench._report.explanation.words import SOURCES, parts_of
from nbbench._report.summary.document import Heading, Paragraph, Part, to_html, to_text


class Explanation:
    """Why the variants of one state take their time, or where they go wrong. It displays itself.

    `Benchmark.explain` makes one.
    """

    def __init__(
        self, title: str, diagnoses: Sequence[Diagnosis], notes: Sequence[str], ncu_report: Path | None
    ) -> None:
        self._title = title
        self._diagnoses = diagnoses
        self._notes = notes
        self._ncu_report = ncu_report

    @property
    def source(self) -> str:
        """The best source that any variant has: ``counters``, ``sanitizer``, ``trace`` or ``compiler``."""
        return min((each.evidence.source for each in self._diagnoses), key=list(SOURCES).index)

    @property
    def findings(self) -> pd.DataFrame:
        """One row for each finding, most costly first. ``factor`` is the actual over the ideal."""
        return frames.findings(self._diagnoses)

    @property
    def kernels(self) -> pd.DataFrame:
        """One row for each kernel that a variant launched, with its resources and its counters."""
        return frames.kernels(self._diagnoses)

    @property
    def lines(self) -> pd.DataFrame:
        """One row for each line that has figures. A factor is the actual over the ideal traffic."""
        return frames.lines(self._diagnoses)

    @property
    def ncu_report(self) -> Path | None:
        """The file that Nsight Compute wrote, if it did. Its own window can open it."""
        return self._ncu_report

    def __repr__(self) -> str:
        return to_text(self._parts()).strip()

    def _repr_html_(self) -> str:
        return markup.block(to_html(self._parts()), styled=True)

    def _parts(self) -> list[Part]:
        parts: list[Part] = [Heading(self._title, 3), Paragraph(SOURCES[self.source], "muted")]
        parts += [Paragraph(note, "warn") for note in self._notes]
        parts += parts_of(self._diagnoses, self.source)
        if path := self._ncu_report:
            shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
            parts.append(Paragraph(f"Nsight Compute's own report is {shown}", "muted"))
        return parts
