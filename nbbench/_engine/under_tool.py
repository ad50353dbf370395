"""Run one state in a worker of its own, under Nsight Compute or Compute Sanitizer."""

from collections.abc import Sequence

from nbbench._engine.process import StopFlag, Worker, WorkerFailure
from nbbench._engine.transcript import Transcript
from nbbench._model.device import Device
from nbbench._model.job import Job, StateResult, Stopped, Task, VariantResult

_WRITING_REPORT_S = 30.0


def run_under(
    tool: Sequence[str], job: Job, device: Device, stop: StopFlag, transcript: Transcript
) -> StateResult:
    """Return the result of the job's one state, once the tool has ended."""
    worker = Worker(tool)
    try:
        worker.open_job(job, device, stop)
        result: StateResult = worker.ask(Task(job.id, 0), stop, transcript)
    except WorkerFailure as failure:
        result = StateResult(failure=VariantResult.failed(str(failure), failure.status))
    finally:
        worker.close(stop, _WRITING_REPORT_S)
    if stop.is_set:
        raise Stopped
    return result
