"""How far a sweep has come, in words and as a bar."""

from nbbench._benchmark.fuzz.campaign import Campaign
from nbbench._benchmark.sweep import Sweep
from nbbench._model.text import counted
from nbbench._report.markup import tag
from nbbench._report.units import duration

HOW_TO_FINISH = "run() measures the rest, and so does --resume after a restart."


class ProgressBar:
    """Follows one sweep. The time left goes by the pace since its first state, which paid for compiling."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        self._first: tuple[int, float] | None = None

    @property
    def seconds_left(self) -> float | None:
        """An estimate, once two states are done."""
        done, elapsed = self.sweep.done, self.sweep.elapsed
        if self._first is None and done:
            self._first = done, elapsed
        if self._first is None or done <= self._first[0]:
            return None
        return (self.sweep.total - done) * (elapsed - self._first[1]) / (done - self._first[0])

    def words(self) -> str:
        """Return a line such as "12 of 27 states, about 3 s left"."""
        sweep, count = self.sweep, self._count
        if not sweep.finished:
            if delay := sweep.obstacle or sweep.long_task:
                return f"{count}, {delay}"
            left = self.seconds_left
            return count if left is None else f"{count}, about {duration(left)} left"
        if sweep.interrupted or sweep.error:
            return f"{'Stopped' if sweep.interrupted else 'Failed'} after {count}"
        return (
            f"Measured {counted(sweep.total, 'state')} in {duration(sweep.elapsed)}"
            if sweep.total
            else "Up to date"
        )

    def html(self) -> str:
        sweep = self.sweep
        if not sweep.finished:
            tone = "nb-running"
        elif sweep.interrupted or sweep.error:
            tone = "nb-warn"
        else:
            tone = "nb-good"
        bar = f'<span class="nb-bar {tone}"><span style="width:{self._share:.1%}"></span></span>'
        line = f"{bar}{tag('span', 'nb-words', self.words())}"
        if sweep.finished:
            return f'<div class="nb-progress">{line}</div>'
        # The page shows this in its place if the kernel goes away.
        left = tag("div", "nb-line nb-warn nb-when-gone", self._if_unfinished)
        return f'<div class="nb-progress nb-while-running">{line}</div>{left}'

    @property
    def _share(self) -> float:
        return self.sweep.done / self.sweep.total if self.sweep.total else 1

    @property
    def _if_unfinished(self) -> str:
        return f"Unfinished: {self._count}. {HOW_TO_FINISH}"

    @property
    def _count(self) -> str:
        return f"{self.sweep.done:,} of {counted(self.sweep.total, 'state')}"


class FuzzingBar(ProgressBar):
    """Shows how much of its budget is spent."""

    def __init__(self, campaign: Campaign) -> None:
        super().__init__(campaign.sweep)
        self.campaign = campaign

    def words(self) -> str:
        findings = self.campaign.findings
        if self.sweep.error:
            return "Fuzzing failed"
        words = f"{'Fuzzed' if self.sweep.finished else 'Fuzzing:'} {counted(findings.cases, 'case')}"
        return ", ".join(filter(None, [words, self.sweep.obstacle or self.sweep.long_task]))

    @property
    def _share(self) -> float:
        return 1 if self.sweep.finished else self.campaign.share_spent

    @property
    def _if_unfinished(self) -> str:
        return "Fuzzing did not finish."
