"""A process that compiles for a worker. NVRTC gains nothing from threads."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from multiprocessing.connection import Connection

from nbbench._model.errors import NbbenchError
from nbbench._worker.building.orders import Order, Outcomes
from nbbench._worker.lifeline import die_with_parent

# The worker must keep the GPU busy, so it comes first.
_NICENESS = 5


class Helper:
    """It has a process group of its own, so that a signal reaches the compilers that it starts too."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        read_end, write_end = os.pipe()
        self._connection = Connection(ours.detach())
        self._lifeline = os.fdopen(write_end, "wb")
        with theirs, os.fdopen(read_end, "rb"):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(read_end)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), read_end),
                # NumPy would start a thread per core in each process.
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                process_group=0,
            )

    def ask(self, request: Order | object) -> Outcomes | None:
        """Return the outcomes of an order, or `None` if only the worker's own attempt can tell what is wrong.

        Any other request only loads the modules that it needs.
        """
        try:
            self._connection.send((request, os.getcwd(), dict(os.environ)))  # noqa: PTH109
            outcomes: Outcomes | None = self._connection.recv()
        except Exception:  # Whatever it is, the worker waits for an answer.
            return None
        return outcomes

    def send_signal(self, number: signal.Signals) -> None:
        """Signal it and its compilers."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def close(self) -> None:
        self.send_signal(signal.SIGKILL)
        self._connection.close()
        self._lifeline.close()
        self._process.wait()


def _serve(connection: Connection) -> None:
    while True:
        request, folder, environment = connection.recv()
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        try:
            connection.send(request.carry_out() if isinstance(request, Order) else {})
        except NbbenchError:
            connection.send(None)


if __name__ == "__main__":
    os.nice(_NICENESS)
    die_with_parent(int(sys.argv[2]))
    _serve(Connection(int(sys.argv[1])))
