"""Have Nsight Compute profile a state, or Compute Sanitizer check a variant.

Where a tool is missing, refused or too slow, a `BackendError` says so.
"""

import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from nbbench._backends.nsight import commands
from nbbench._backends.nsight.faults import read_faults
from nbbench._backends.nsight.report import read_report
from nbbench._benchmark.waiting import TooLong, wait_for
from nbbench._engine.process import StopFlag, Worker, WorkerFailure
from nbbench._engine.transcript import Transcript
from nbbench._engine.under_tool import run_under
from nbbench._model.counters import KernelCounters
from nbbench._model.device import Device
from nbbench._model.errors import BackendError, InputError
from nbbench._model.job import Job, StateResult
from nbbench._model.messages import Call
from nbbench._model.purpose import Explain
from nbbench._model.text import shorten
from nbbench._model.trace import MemoryFault

_LONGEST_S = 120.0


def profile(
    job: Job, device: Device, report: Path, symbols: Sequence[str] = ()
) -> dict[str, list[KernelCounters]]:
    """Return the kernels of each variant that has run. If there are any, `report` is written."""
    ncu, log = commands.profiler(), report.with_suffix(".log")
    # The reader brings libraries of its own, which no worker with PyTorch should keep.
    reader = Worker()
    try:
        command = commands.profiler_command(ncu, report, log, symbols)
        result = _run(command, job, device, log, "profiling {} with Nsight Compute")
        found: dict[str, list[KernelCounters]] = {}
        if report.exists():
            call = Call(read_report, (report, job.program, _variants(job), commands.reader_folder(ncu)))
            found = wait_for(
                lambda stop: reader.ask(call, stop, Transcript()), lambda: "reading the report", None
            )
    except WorkerFailure as failure:
        raise BackendError(f"ncu's report cannot be read. {failure}") from None
    finally:
        reader.kill()
    return found | {
        name: [] for name, each in result.variants.items() if name not in found and each.status == "ok"
    }


def sanitize(job: Job, device: Device) -> list[tuple[str, MemoryFault]]:
    """Look for invalid accesses in the job's one variant, and failing those for races in shared memory."""
    return check(job, device, "memcheck") or check(job, device, "racecheck")


def check(
    job: Job, device: Device, check: Literal["memcheck", "racecheck"], stop: StopFlag | None = None
) -> list[tuple[str, MemoryFault]]:
    """With `stop`, the caller shows the progress, and ends the wait."""
    with tempfile.TemporaryDirectory() as folder:
        report, log = Path(folder, "report.xml"), Path(folder, "log")
        command = commands.sanitizer_command(commands.sanitizer(), check, report, log)
        result = _run(command, job, device, log, f"running {check} on {{}}", stop)
        return read_faults(_contents(report), job.program, result.arrays)


def _run(
    command: Sequence[str], job: Job, device: Device, log: Path, doing: str, stop: StopFlag | None = None
) -> StateResult:
    transcript = Transcript()

    def work(stop: StopFlag) -> StateResult:
        return run_under(command, job, device, stop, transcript)

    def words() -> str:
        return doing.format(shorten(transcript.running.variant or ", ".join(_variants(job)), 30))

    try:
        result = work(stop) if stop else wait_for(work, words, _LONGEST_S)
        problem = result.failure.message if result.failure else ""
    except TooLong:
        problem = f"it needs over {_LONGEST_S:g} s at this size. Explain a smaller one."
    except (BackendError, InputError) as error:
        problem = str(error)
    if problem := commands.complaint(_contents(log).decode(errors="replace")) or problem:
        raise BackendError(problem)
    return result


def _variants(job: Job) -> list[str]:
    assert isinstance(job.purpose, Explain)
    return list(job.purpose.variants)


def _contents(path: Path) -> bytes:
    with contextlib.suppress(FileNotFoundError):
        return path.read_bytes()
    return b""
