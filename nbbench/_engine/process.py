"""A worker process, as its supervisor sees it."""

import contextlib
import math
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any

from nbbench._engine.transcript import Transcript
from nbbench._model.device import Device
from nbbench._model.errors import BackendError
from nbbench._model.job import Job, Outdated, Stopped
from nbbench._model.messages import (
    Answer,
    Close,
    Declared,
    Fault,
    Open,
    Preload,
    Refusal,
    Retire,
    Running,
    Stop,
)
from nbbench._system.installation import working_folder

POLL_S = 0.02
# Long enough for a round to end, after which a worker is killed instead.
_STOP_GRACE_S = 0.1
_EXIT_GRACE_S = 1.0
_WHOLE_PIPE = 1 << 20
_SIGNAL_MEANINGS = {
    signal.SIGSEGV: "An illegal memory access",
    signal.SIGBUS: "An illegal memory access",
    signal.SIGFPE: "An integer division by zero",
    signal.SIGKILL: "A kill, perhaps for lack of memory,",
}

_Reply = Answer | Fault | Refusal | Retire | Stop
_workers: weakref.WeakSet["Worker"] = weakref.WeakSet()


class StopFlag:
    """Tells a sweep to stop. Unlike an event it has no lock, so a signal handler may set it."""

    is_set = False


class WorkerFailure(Exception):
    """A request ended in a fault, a hang or the worker's death."""

    def __init__(self, status: str, message: str, is_assertion: bool = False) -> None:
        super().__init__(message)
        self.status, self.is_assertion = status, is_assertion


def worker_environment() -> dict[str, str]:
    """Return the environment variables for a worker."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    environment.pop("MPLBACKEND", None)
    # A launch that waits for its kernel would wait for the gate. A fault gets its variant anyway.
    environment.pop("CUDA_LAUNCH_BLOCKING", None)
    return environment


class Worker:
    """Starts a worker in its own process group, so that the notebook's interrupts do not reach it.

    `tool` is the command of a program to start it under, such as a profiler.
    """

    def __init__(self, tool: Sequence[str] = ()) -> None:
        self.jobs: set[str] = set()
        self.is_waiting = False
        # The modules of libraries that its jobs have imported, and those that it has been told to preload.
        self.imported: list[str] = []
        self._preloaded: set[str] = set()
        # That of the request which it is working on.
        self.transcript: Transcript | None = None
        ours, theirs = socket.socketpair()
        read_end, write_end = os.pipe()
        self._lifeline = os.fdopen(write_end, "wb")
        self._connection = Connection(ours.detach())
        # News has a pipe of its own, on which nobody waits: to wake this process would hold the worker up.
        our_news, their_news = os.pipe()
        self._news = Connection(our_news, writable=False)
        self._unread_news = select.poll()
        self._unread_news.register(self._news, select.POLLIN)
        descriptors = theirs.fileno(), their_news, read_end
        server = [sys.executable, "-P", "-m", "nbbench._worker.server", *map(str, descriptors)]
        try:
            self._process = subprocess.Popen(
                [*tool, *server],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                env=worker_environment(),
                process_group=0,
            )
        except OSError as error:
            self.disconnect()
            raise BackendError(f"The worker process does not start: {error}") from None
        finally:
            theirs.close()
            os.close(their_news)
            os.close(read_end)
        assert self._process.stdout
        self._output = self._process.stdout
        os.set_blocking(self._output.fileno(), False)
        _workers.add(self)

    @property
    def is_alive(self) -> bool:
        if not self._connection.closed and self._process.poll() is not None:
            self.kill()
        return not self._connection.closed

    def ask(
        self,
        request: Any,
        stop: StopFlag,
        transcript: Transcript,
        meanwhile: Callable[[], None] | None = None,
    ) -> Any:
        """Return the answer to a request. Raise `WorkerFailure`, `Stopped`, `Outdated` or a refusal.

        `meanwhile` is called once the worker is at work. It must be brief, since no stop is seen then.
        """
        if stop.is_set:
            raise Stopped
        self.transcript = transcript
        try:
            self.order(request)
            if meanwhile:
                meanwhile()
            reply = self._await_reply(stop, transcript)
        except (EOFError, OSError):
            raise WorkerFailure("error", self._cause_of_death(transcript)) from None
        except BaseException:
            self.kill()
            raise
        finally:
            self.transcript = None
        self._drain(transcript)
        if isinstance(reply, Fault):
            if reply.is_fatal:
                self.kill()
            if reply.is_assertion and transcript.last_line:
                raise WorkerFailure("error", f"{reply.message} ({transcript.last_line})", True)
            raise WorkerFailure("error", reply.message, reply.is_assertion)
        if isinstance(reply, Refusal):
            raise reply.error
        if isinstance(reply, Retire):
            self.kill()
            raise Outdated
        if isinstance(reply, Stop):
            raise Stopped
        self.imported += reply.imported
        return reply.value

    def order(self, message: Any) -> None:
        """Send without waiting. If the worker has died, the next request shows that."""
        with contextlib.suppress(OSError):
            self._connection.send(message)

    def preload(self, modules: Sequence[str]) -> None:
        if new := [name for name in modules if name not in self._preloaded]:
            self._preloaded.update(new)
            self.order(Preload(new, list(sys.path)))

    def open_job(self, job: Job, device: Device, stop: StopFlag) -> None:
        """Have it take a job on, in this process's present folder and environment."""
        self.ask(
            Open(job, device, str(working_folder()), list(sys.path), worker_environment()), stop, Transcript()
        )
        self.jobs.add(job.id)

    def close_job(self, job_id: str) -> None:
        """Have it free a job's memory, without waiting."""
        if job_id in self.jobs:
            self.jobs.remove(job_id)
            self.order(Close(job_id))

    def close(self, stop: StopFlag | None = None, grace: float = _EXIT_GRACE_S) -> None:
        """End it gently, since a profiler may be attached that has yet to write its report."""
        self._connection.close()
        deadline = time.monotonic() + grace
        while self._process.poll() is None and time.monotonic() < deadline and not (stop and stop.is_set):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(POLL_S)
        self.kill()

    def kill(self) -> None:
        """End it and its compilers. This does not wait, since a CUDA context is slow to take down."""
        # Only once, and also just after its death: its children may live on, and later its id is another's.
        if self._lifeline.closed:
            return
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self.disconnect()
        self._output.close()
        # No thread starts while the interpreter exits, and then none is needed.
        with contextlib.suppress(RuntimeError):
            threading.Thread(target=self.wait, name="nbbench reaper", daemon=True).start()

    def wait(self) -> None:
        """After `kill`, return once it has gone and its memory is free."""
        self._process.wait()

    def disconnect(self) -> None:
        """Close our ends of its connection, its news and its lifeline."""
        self.is_waiting = False
        self._news.close()
        self._connection.close()
        self._lifeline.close()

    def _await_reply(self, stop: StopFlag, transcript: Transcript) -> _Reply:
        # Unlike select, poll takes any descriptor.
        poller = select.poll()
        poller.register(self._connection, select.POLLIN)
        kill_at = math.inf
        while True:
            if stop.is_set and kill_at == math.inf:
                self._connection.send(Stop())
                kill_at = time.monotonic() + _STOP_GRACE_S
            # To wake us would hold the worker up, which is worth it only if its output may fill the pipe.
            if transcript.has_output:
                poller.register(self._output, select.POLLIN)
            if self._connection.fileno() in dict(poller.poll(POLL_S * 1000)):
                return self._take_reply(transcript)
            # Before the news is read, so that neither a death nor a hang is judged by stale news.
            has_died, now = self._process.poll() is not None, time.monotonic()
            self._read_news(transcript)
            self._drain(transcript)
            if has_died and not self._connection.poll():
                # A fork of it keeps the connection open.
                raise EOFError
            if now > kill_at:
                raise Stopped
            if (limit := transcript.running.limit) and now > transcript.running_since + limit:
                raise WorkerFailure(
                    "timeout", f"No end after {limit:.3g} s. If it needs longer, raise --hang-timeout."
                )

    def _take_reply(self, transcript: Transcript) -> _Reply:
        try:
            reply: _Reply = self._connection.recv()
            # The worker is waiting for its next task, and only a failure needs the news.
            if isinstance(reply, Answer) and self._unread_news.poll(0):
                os.read(self._news.fileno(), _WHOLE_PIPE)
                self.is_waiting = False
            return reply
        finally:
            self._read_news(transcript)

    def _read_news(self, transcript: Transcript) -> None:
        with contextlib.suppress(EOFError):
            while self._unread_news.poll(0):
                news = self._news.recv()
                if isinstance(news, Running):
                    transcript.take_news(news)
                elif isinstance(news, Declared):
                    transcript.declared = news
                else:
                    self.is_waiting = news.is_waiting

    def _drain(self, transcript: Transcript) -> None:
        # One read empties the pipe, and a worker that prints for ever cannot keep us here.
        with contextlib.suppress(BlockingIOError):
            transcript.take_output(os.read(self._output.fileno(), _WHOLE_PIPE))

    def _cause_of_death(self, transcript: Transcript) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_GRACE_S)
        self._drain(transcript)
        self.kill()
        code = self._process.wait()
        if code >= 0:
            return f"The worker exited with status {code}. {transcript.last_line}".strip()
        number = signal.Signals(-code)
        if number in _SIGNAL_MEANINGS:
            return f"{_SIGNAL_MEANINGS[number]} ended the worker ({number.name})."
        return f"The worker died of {number.name}. {transcript.last_line}".strip()


def _disown_in_forked_child() -> None:
    """A forked child's copy of a lifeline would keep the worker alive after its parent."""
    for worker in _workers:
        worker.disconnect()


os.register_at_fork(after_in_child=_disown_in_forked_child)
