"""Build solutions' extensions ahead of their turns, each in a process of its own."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait

from nbbench._engine.process import POLL_S, StopFlag
from nbbench._model.assignment import Assignment
from nbbench._system.installation import usable_cores


class Builders:
    """Whatever goes wrong here does so again in the solution's turn, and is reported there."""

    def __init__(self, assignments: Iterable[Assignment], limit: float) -> None:
        self._limit, self._stop = limit, StopFlag()
        # An extension has two files, which are compiled side by side.
        self._threads = ThreadPoolExecutor(max(usable_cores() // 2, 1))
        building = (each for each in assignments if each.solution and "cpp_extension" in each.solution.text)
        self._builds = {each.digest: self._threads.submit(self._build, each) for each in building}

    def wait_for(self, assignment: Assignment, stop: StopFlag) -> None:
        build = self._builds.get(assignment.digest)
        while build and not stop.is_set and wait([build], POLL_S).not_done:
            pass

    def close(self) -> None:
        self._stop.is_set = True
        self._threads.shutdown(cancel_futures=True)

    def _build(self, assignment: Assignment) -> None:
        command, silent = [sys.executable, "-m", "nbbench._worker.posing.loading"], subprocess.DEVNULL
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, start_new_session=True
        ) as process:
            assert process.stdin
            with contextlib.suppress(OSError), process.stdin as pipe:
                pickle.dump(assignment, pipe)
            for _ in range(int(self._limit / POLL_S)):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_S)
                if process.returncode is not None or self._stop.is_set:
                    break
            with contextlib.suppress(ProcessLookupError):  # This also ends the compilers that it has started.
                os.killpg(process.pid, signal.SIGKILL)
