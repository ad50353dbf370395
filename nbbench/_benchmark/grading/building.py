"""Build solutions ahead of their turns, each in a process of its own."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait

from nbbench._benchmark.grading.pairing import Pair
from nbbench._engine.process import POLL_S, StopFlag, worker_environment
from nbbench._model.assignment import BUILD_LIMIT_S
from nbbench._model.device import Device
from nbbench._model.job import Job
from nbbench._system.installation import usable_cores


class Builders:
    """Whatever goes wrong here does so again in the solution's turn, and is reported there."""

    def __init__(self, jobs: Mapping[Pair, Job], device: Device) -> None:
        self._device, self._stop = device, StopFlag()
        # An extension has two files, which are compiled side by side.
        self._threads = ThreadPoolExecutor(max(usable_cores() // 2, 1))
        self._builds = {
            pair: self._threads.submit(self._build, job) for pair, job in jobs.items() if _needs_building(job)
        }

    def wait_for(self, pair: Pair, stop: StopFlag) -> None:
        build = self._builds.get(pair)
        while build and not stop.is_set and wait([build], POLL_S).not_done:
            pass

    def close(self) -> None:
        self._stop.is_set = True
        self._threads.shutdown(cancel_futures=True)

    def _build(self, job: Job) -> None:
        read_end, write_end = os.pipe()
        with (
            os.fdopen(read_end, "rb"),
            os.fdopen(write_end, "wb"),
            subprocess.Popen(
                [sys.executable, "-P", "-m", "nbbench._worker.posing.builder", str(read_end)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[read_end],
                env=worker_environment(),
                start_new_session=True,
            ) as process,
        ):
            assert process.stdin
            with contextlib.suppress(OSError), process.stdin as pipe:
                pickle.dump((job, self._device), pipe)
            for _ in range(int((job.options.hang_timeout or BUILD_LIMIT_S) / POLL_S)):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_S)
                if process.returncode is not None or self._stop.is_set:
                    break
            with contextlib.suppress(ProcessLookupError):  # This also ends the compilers that it has started.
                os.killpg(process.pid, signal.SIGKILL)


def _needs_building(job: Job) -> bool:
    return bool(job.program.kernels or (job.setup.assignment and job.setup.assignment.has_extensions))
