"""The worker process: answers requests until its connection closes."""

import gc
import importlib
import os
import pickle
import select
import sys
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

from nbbench._backends import discovery
from nbbench._backends.compiling.cache import size_limit
from nbbench._backends.protocol import Backend
from nbbench._model.device import Device
from nbbench._model.errors import DeviceFault, InputError, NbbenchError
from nbbench._model.job import Outdated, Pickled, StateResult, Stopped, Task, VariantFault
from nbbench._model.messages import (
    Answer,
    Call,
    Close,
    Declared,
    Fault,
    Open,
    Preload,
    Refusal,
    Retire,
    Running,
    Stop,
    Waiting,
    WarmUp,
)
from nbbench._model.notes import Note
from nbbench._system.library_settings import (
    Settings,
    apply_jax_settings,
    apply_settings,
    changed_since,
    read_settings,
)
from nbbench._worker import output, starting
from nbbench._worker.imports import ImportLog
from nbbench._worker.lifeline import die_with_parent
from nbbench._worker.session import Session
from nbbench._worker.setup.file_reads import file_reads
from nbbench._worker.setup.settings import JobSettings, set_variable


class Server:
    """Serves one device. It is also the `Supervisor` of its measurements."""

    def __init__(self, connection: Connection, news: Connection) -> None:
        self._connection = connection
        self._news = news
        # The connection's own poll builds a selector each time, which shows in a 3 ms state.
        self._incoming = select.poll()
        self._incoming.register(connection, select.POLLIN)
        self._backend: Backend | None = None
        self._sessions: dict[str, Session] = {}
        # The hooks that have run, with the library settings that each of them made.
        self._started_hooks: dict[str, Settings] = {}
        self._environment = dict(os.environ)
        self._latest_settings: JobSettings | None = None
        self._solution: object = None
        self._is_preloaded = False
        self._imports = ImportLog({"jax": self._apply_jax_settings})
        sys.meta_path.insert(0, self._imports)

    def serve(self) -> None:
        while True:
            request = self._connection.recv()
            if isinstance(request, Close):
                self._close(request.job_id)
            elif isinstance(request, WarmUp):
                self._backend = starting.open_only_gpu(self._tell_waiting)
            elif isinstance(request, Preload):
                self._is_preloaded = True
                starting.preload(request)
            elif not isinstance(request, Stop):  # A stop may cross the answer that it came too late for.
                reply = self._reply(request)
                output.flush()
                self._connection.send(reply)
                if isinstance(request, Task) and isinstance(reply, Answer):
                    self._sessions[request.job_id].work_ahead()

    def declared(self, variants: Sequence[str], baseline: str) -> None:
        self._tell(Declared(list(variants), baseline))

    def running(
        self, variant: str | None, limit: float | None, instead: Note | None = None, progress: str = ""
    ) -> None:
        """Pass the news on, unless a stop has come, the only message that a task can get."""
        if self._incoming.poll(0):
            raise Stopped
        output.flush()
        self._tell(Running(variant, limit, instead, progress))

    def _tell_waiting(self, is_waiting: bool) -> None:
        self._tell(Waiting(is_waiting))

    def _tell(self, news: Declared | Running | Waiting) -> None:
        # The connection's own send builds a pickler each time, and a state has dozens of these.
        self._news.send_bytes(pickle.dumps(news))

    def _reply(self, request: Call | Open | Task) -> Any:
        try:
            if isinstance(request, Call):
                return Answer(request.function(*request.arguments))
            if isinstance(request, Open):
                self._open(request)
                return Answer(None)
            return Answer(self._measure(request), self._worth_preloading())
        except Stopped:
            return Stop()
        except Outdated:
            return Retire()
        except VariantFault as fault:
            return Fault(str(fault))
        except DeviceFault as fault:
            return Fault(str(fault), is_fatal=True, is_assertion=fault.is_assertion)
        except NbbenchError as error:
            return Refusal(error)

    def _measure(self, task: Task) -> StateResult:
        session = self._sessions[task.job_id]
        if session.has_python and self._imports.forget_changed_modules():
            for each in self._sessions.values():
                each.forget_copies()
        result = session.measure(task, self)
        if self._is_preloaded and self._imports.has_changed_variable():
            raise Outdated  # It may have been meant for a library that was loaded before.
        if session.has_python:
            self._imports.add_files_read(file_reads.read_by_imports)
            result.files_read = self._imports.digests() | file_reads.take()
        return result

    def _worth_preloading(self) -> list[str]:
        """A set-up that must come before a library's import needs a bare worker."""
        names = self._imports.take_new_of_libraries()
        spoils_worker = self._solution or (self._latest_settings and self._latest_settings.spoils_worker)
        return [] if spoils_worker or (names and self._imports.has_changed_variable()) else names

    def _open(self, request: Open) -> None:
        os.chdir(request.folder)
        sys.path[:] = request.import_path
        importlib.invalidate_caches()
        # A tool's worker is new, and the tool has added variables of its own.
        if not request.job.tool:
            self._follow(request.environment)
        size_limit()  # A slip in it is the sweep's error, and no state's.
        latest = self._latest_settings
        if (latest and latest.spoils_worker) or self._imports.is_outdated():
            raise Outdated
        # Whatever a problem's solution has done to this process must reach no other code.
        solution = request.job.setup.assignment and (request.job.setup.assignment, request.job.program)
        if self._solution not in (None, solution):
            raise Outdated
        self._solution = solution
        if self._backend and self._backend.device != request.device:  # It has warmed a GPU up in vain.
            raise Outdated
        self._imports.add_files_named(request.job.setup.input_strings)
        if latest is None:
            starting.start_helpers_early(request.job, request.device)
        self._backend = self._backend or starting.open_backend(
            request.device, self._tell_waiting, request.job.tool
        )
        from_hooks: dict[str, Any] = {}
        for identity, pickled in request.job.worker_hooks.items():
            if identity not in self._started_hooks:
                self._started_hooks[identity] = _run_hook(pickled, request.device)
                self._imports.keep_loaded()
            from_hooks |= self._started_hooks[identity]
        self._latest_settings = JobSettings(
            request.job, from_hooks, is_first_job=not (latest or self._is_preloaded)
        )
        self._sessions[request.job.id] = Session(request.job, self._backend, self._latest_settings)

    def _apply_jax_settings(self) -> None:
        apply_jax_settings(self._latest_settings.wanted if self._latest_settings else {})

    def _follow(self, environment: dict[str, str]) -> None:
        """Take over the notebook's changes, and leave alone what libraries have set here."""
        for name, _ in self._environment.items() ^ environment.items():
            set_variable(name, environment.get(name))
        self._environment = environment

    def _close(self, job_id: str) -> None:
        if self._backend and job_id in self._sessions:
            self._sessions.pop(job_id).close()
            # Only what is young, since a full pass through PyTorch's objects would delay the next job.
            gc.collect(1)
            self._backend.release_memory()


def _run_hook(pickled: Pickled, device: Device) -> Settings:
    apply_settings({})
    before = read_settings()
    try:
        pickled.load().worker_started(device)
    except (Exception, SystemExit) as error:
        raise InputError(f"A worker_started hook failed: {type(error).__name__}: {error}") from None
    return changed_since(before)


def _main(socket: int, news: int, lifeline: int) -> None:
    die_with_parent(lifeline)
    for descriptor in (socket, news, lifeline):
        os.set_inheritable(descriptor, False)
    # A spare does all that it can without a context.
    if discovery.inventory().gpus:
        importlib.import_module("nbbench._backends.cuda.backend")
    gc.freeze()
    try:
        Server(Connection(socket), Connection(news, readable=False)).serve()
    except (EOFError, ConnectionError):
        os._exit(0)


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
