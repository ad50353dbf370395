"""Gather what can be seen of one state's variants, each from the best source at hand."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from nbbench._backends.nsight.commands import MOST_LAUNCHES
from nbbench._benchmark.controller import Controller
from nbbench._benchmark.explain import tools
from nbbench._benchmark.explain.emulator import trace_state
from nbbench._benchmark.explain.trying import try_advice
from nbbench._benchmark.hooks import global_hooks
from nbbench._benchmark.measurements import Entry
from nbbench._explaining.diagnosis import Evidence
from nbbench._explaining.from_compiler import limit_reached
from nbbench._model.errors import BackendError
from nbbench._model.job import Job, VariantResult
from nbbench._model.purpose import Explain, Tool
from nbbench._model.record import kernels_in
from nbbench._model.text import shorten
from nbbench._results.journal.record import STAMP, benchmark_folder

_LONGEST_OBSTACLE = 300
# The profiler takes up to a second for each launch. So many of one variant are worth the wait.
_LAUNCHES_OF_A_VARIANT = 12
_LEAST_SHARE = 0.03
# With a library's code in it, a report has tens of megabytes.
_REPORTS_KEPT = 5


class Inquiry:
    """Making one does the work. `entries` are of one state on one device."""

    def __init__(self, controller: Controller, entries: Sequence[Entry]) -> None:
        self._controller = controller
        self._state, self._device = entries[0].state, entries[0].device
        self.evidence = {entry.row["variant"]: Evidence() for entry in entries}
        self.notes: list[str] = []
        self.report: Path | None = None
        # One that has hung would hang again.
        entries = [
            entry for entry in entries if entry.row["status"] != "timeout" and not entry.result.refusal
        ]
        if self._device.backend == "cuda" and controller.definition.cluster is None:
            right = [entry for entry in entries if entry.row["status"] == "ok"]
            self._profile(right)
            self._try(right)
            self._sanitize([entry for entry in entries if entry.row["status"] != "ok"])
        self._trace([entry for entry in entries if self._needs_trace(entry)])

    def _job(self, entries: Sequence[Entry], tool: Tool | None = None) -> Job:
        controller = self._controller
        hooks = [*global_hooks, *controller.hooks]
        job = controller.definition.job(controller.measurements.revision, [self._state], hooks)
        have_failed = {entry.row["variant"]: entry.row["status"] != "ok" for entry in entries}
        return replace(job, purpose=Explain(have_failed, tool))

    def _profile(self, entries: Sequence[Entry]) -> None:
        if not entries:
            return
        symbols = _heaviest_kernels(entries)
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "report.ncu-rep")
            try:
                found = tools.profile(self._job(entries, "profiler"), self._device, report, symbols)
            except BackendError as obstacle:
                self.notes.append(f"No counters: {shorten(str(obstacle), _LONGEST_OBSTACLE)}")
                return
            if report.exists():
                self._keep(report)
        is_cut = sum(each.launches for kernels in found.values() for each in kernels) >= MOST_LAUNCHES
        last = [name for name, kernels in found.items() if kernels][-1:]
        for entry in entries:
            name = entry.row["variant"]
            evidence, kernels = self.evidence[name], found.get(name)
            if is_cut and (name in last or not kernels):
                evidence.counters = kernels or None
                evidence.obstacles.append(
                    f"Counters stop after {MOST_LAUNCHES} launches in all, so some of its own may be missing."
                )
            elif kernels is None or (entry.result.kernels and not kernels):
                evidence.obstacles.append("No counters: Nsight Compute saw none of its launches.")
            else:
                evidence.counters = kernels
            if symbols and evidence.counters:
                _note_coverage(evidence, entry, symbols)

    def _try(self, entries: Sequence[Entry]) -> None:
        """It takes nvcc seconds for each change, and a kernel at the card's limit has nothing to gain."""
        if self._controller.measurements.revision.program.has_host_code:
            return
        hopeful = [
            each for each in entries if not limit_reached(each.row, each.result.arithmetic, self._device)
        ]
        for name, tried in try_advice(self._job(hopeful), self._device, hopeful).items():
            self.evidence[name].tried = tried

    def _keep(self, report: Path) -> None:
        definition = self._controller.definition
        root = Path(tempfile.mkdtemp()) if definition.options.no_journal else definition.journal_folder
        folder = benchmark_folder(root, self._controller.name)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self.report = Path(shutil.move(report, folder / f"{datetime.now(UTC).strftime(STAMP)}.ncu-rep"))
            for old in sorted(folder.glob("*Z.ncu-rep"))[:-_REPORTS_KEPT]:
                old.unlink()
        except OSError as error:
            self.notes.append(f"Nsight Compute's report was not kept: {error}")

    def _sanitize(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            evidence = self.evidence[entry.row["variant"]]
            try:
                evidence.sanitizer_faults = tools.sanitize(self._job([entry], "sanitizer"), self._device)
            except BackendError as obstacle:
                reason = shorten(str(obstacle), _LONGEST_OBSTACLE)
                evidence.obstacles.append(f"Not checked by Compute Sanitizer: {reason}")

    def _needs_trace(self, entry: Entry) -> bool:
        """The sanitizer sees no race in global memory. A row that has crashed names no kernel."""
        evidence = self.evidence[entry.row["variant"]]
        is_explained = evidence.counters is not None or evidence.sanitizer_faults
        return not is_explained and bool(entry.result.kernels or entry.row["status"] == "error")

    def _trace(self, entries: Sequence[Entry]) -> None:
        if not entries:
            return
        traced = trace_state(self._job(entries), self._device)
        for entry in entries:
            name = entry.row["variant"]
            own, evidence = (
                traced.failure or traced.variants.get(name) or VariantResult(),
                self.evidence[name],
            )
            evidence.traces = own.traces
            reasons = own.notes or [note for note in traced.notes if note.kind == "untraced"]
            if reason := next((each.text for each in reasons if each.text not in entry.row["message"]), ""):
                start = "Not traced to its end" if own.traces else "Not traced"
                evidence.obstacles.append(f"{start}: {shorten(reason, _LONGEST_OBSTACLE)}")


def _heaviest_kernels(entries: Sequence[Entry]) -> list[str]:
    """List the symbols of the kernels that take the time, or none where all are to be profiled."""
    records = [kernels_in(entry.result.timeline or ()) for entry in entries]
    is_known = all(entry.result.timeline is not None for entry in entries)
    if not is_known or all(len(record) <= _LAUNCHES_OF_A_VARIANT for record in records):
        return []
    chosen = []
    for record in records:
        launches, room = Counter(each.symbol for each in record), _LAUNCHES_OF_A_VARIANT
        times = {symbol: sum(each.time for each in record if each.symbol == symbol) for symbol in launches}
        for symbol in sorted(times, key=times.__getitem__, reverse=True):
            if room > 0 and times[symbol] >= min(_LEAST_SHARE * sum(times.values()), max(times.values())):
                chosen.append(symbol)
                room -= launches[symbol]
    return list(dict.fromkeys(chosen))


def _note_coverage(evidence: Evidence, entry: Entry, symbols: Sequence[str]) -> None:
    record = kernels_in(entry.result.timeline or ())
    if left_out := sum(each.time for each in record if each.symbol not in symbols):
        evidence.coverage = 1 - left_out / sum(each.time for each in record)
        evidence.obstacles.append(
            f"Counters cover its longest kernels, which take {evidence.coverage:.0%} of its time. "
            "timeline() lists all."
        )
