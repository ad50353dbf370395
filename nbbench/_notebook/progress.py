"""How far a sweep has come, in words and as a bar."""

from collections.abc import Mapping
from typing import Any

from nbbench._benchmark.benchmark import Benchmark
from nbbench._benchmark.hooks import Hooks
from nbbench._benchmark.run import Run
from nbbench._model.text import counted
from nbbench._report.markup import tag
from nbbench._report.units import duration


class RowNews(Hooks):
    """Tells the drawing thread of new rows, so that the sweep's thread never draws."""

    has_undrawn_rows = False

    def row_finished(self, benchmark: Benchmark, row: Mapping[str, Any]) -> None:
        """Note the row."""
        self.has_undrawn_rows = True


class Progress:
    """Follows one run. The time left goes by the pace since its first state, which paid for compiling."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._first: tuple[int, float] | None = None

    @property
    def seconds_left(self) -> float | None:
        """An estimate, once two states are done."""
        done, elapsed = self.run.done, self.run.elapsed
        if self._first is None and done:
            self._first = done, elapsed
        if self._first is None or done <= self._first[0]:
            return None
        return (self.run.total - done) * (elapsed - self._first[1]) / (done - self._first[0])

    def words(self) -> str:
        """Return a line such as "12 of 27 states, about 3 s left"."""
        run = self.run
        count = f"{run.done:,} of {counted(run.total, 'state')}"
        if not run.finished:
            left = self.seconds_left
            return count if left is None else f"{count}, about {duration(left)} left"
        if run.interrupted or run.error:
            return f"{'Stopped' if run.interrupted else 'Failed'} after {count}"
        return (
            f"Measured {counted(run.total, 'state')} in {duration(run.elapsed)}"
            if run.total
            else "Up to date"
        )

    def html(self) -> str:
        """Return the bar and the words."""
        run = self.run
        tone = "nb-running" if not run.finished else "nb-warn" if run.interrupted or run.error else "nb-good"
        share = run.done / run.total if run.total else 1
        bar = f'<span class="nb-bar {tone}"><span style="width:{share:.1%}"></span></span>'
        return f'<div class="nb-progress">{bar}{tag("span", "nb-words", self.words())}</div>'
