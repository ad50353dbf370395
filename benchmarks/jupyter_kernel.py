"""A real Jupyter kernel, driven as a front end drives it, for the benchmarks and the tests."""

import contextlib
import json
import os
import tempfile
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import psutil
import zmq
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

PATIENCE_S = 120
_POLL_MS = 2


class Hang(AssertionError):
    """What was waited for did not come."""


@dataclass
class Cell:
    """A request, and what has come back for it so far."""

    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    status: str | None = None
    stdout: str = ""
    stderr: str = ""
    error_name: str = ""
    traceback: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """The time from sending it to its last output."""
        return self.ended - self.started

    def take(self, kind: str, content: dict[str, Any]) -> None:
        """Record one message."""
        if kind == "execute_reply":
            self.status, self.error_name = content["status"], content.get("ename", "")
        elif kind == "status" and content["execution_state"] == "idle":
            self.ended = time.monotonic()
        elif kind == "stream":
            setattr(self, content["name"], getattr(self, content["name"]) + content["text"])
        elif kind == "error":
            self.traceback += content["traceback"]


class Kernel:
    """This interpreter's kernel, working in `folder`. Keywords are environment variables."""

    def __init__(self, folder: Path, patience: float = PATIENCE_S, **variables: str) -> None:
        self.folder = folder
        self.patience = patience
        # The state of each open widget, and when a plot or a static output was last replaced.
        self.widgets: dict[str, dict[str, Any]] = {}
        self.plotted = self.static_output_updated = 0.0
        self.static_output: dict[str, str] = {}
        self._cells: dict[str, Cell] = {}
        # Not in `folder`, since a socket's path must be short.
        self._home = tempfile.TemporaryDirectory()
        self._manager = KernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            transport="ipc",
            connection_file=f"{self._home.name}/kernel.json",
        )
        paths = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        variables["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in paths)
        folder.mkdir(parents=True, exist_ok=True)
        self._manager.start_kernel(cwd=folder, env=os.environ | variables | {"IPYTHONDIR": self._home.name})
        self.process = psutil.Process(self._manager.provisioner.pid)
        self._client = self._manager.client()
        self._client.start_channels(stdin=False, hb=False, control=False)
        self._client.wait_for_ready(PATIENCE_S)
        # Unlike a channel's own methods, the client's are no coroutines in any version of jupyter_client.
        self._receivers = {
            self._client.iopub_channel.socket: self._client.get_iopub_msg,
            self._client.shell_channel.socket: self._client.get_shell_msg,
        }
        self._poller = zmq.Poller()
        for socket in self._receivers:
            self._poller.register(socket, zmq.POLLIN)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the kernel and all that it started."""
        for process in self.offspring():
            kill(process)
        self._client.stop_channels()
        self._manager.shutdown_kernel(now=True)
        self._home.cleanup()

    def submit(self, code: str) -> Cell:
        """Queue a cell."""
        cell = Cell()
        self._cells[self._client.execute(textwrap.dedent(code).lstrip("\n"), allow_stdin=False)] = cell
        return cell

    def finish(self, cell: Cell) -> Cell:
        """Wait for a cell's end, whatever it is."""
        self.wait_until(lambda: cell.ended and cell.status, "the end of a cell")
        return cell

    def run(self, code: str) -> Cell:
        """Run a cell that must succeed."""
        cell = self.finish(self.submit(code))
        assert cell.status == "ok", "\n".join([f"A cell ended as {cell.status}.", *cell.traceback])
        return cell

    def value(self, expression: str) -> Any:
        """Return the value of an expression, by way of JSON."""
        return json.loads(self.run(f"print(__import__('json').dumps({expression}))").stdout)

    def backend(self) -> str:
        """Return the backend that cells run on."""
        return self.value("__import__('nbbench').devices()[0].backend")

    def interrupt(self) -> None:
        """Press Stop."""
        self._manager.interrupt_kernel()

    def slide(self, axis: str, low_steps: int, high_steps: int) -> Cell:
        """Move the handles of the newest slider for `axis`, and wait until the kernel has heard."""
        return self.finish(self.start_sliding(axis, low_steps, high_steps))

    def start_sliding(self, axis: str, low_steps: int, high_steps: int) -> Cell:
        """Likewise, without waiting."""
        identity, slider = self.widget("SelectionRangeSliderModel", description=axis)
        return self.change(identity, index=[slider["index"][0] + low_steps, slider["index"][1] + high_steps])

    def widget(self, model: str, **traits: Any) -> tuple[str, dict[str, Any]]:
        """Return the id and the state of the newest widget with these traits."""
        wanted = {"_model_name": model, **traits}
        return next(each for each in reversed(self.widgets.items()) if wanted.items() <= each[1].items())

    def change(self, identity: str, **traits: Any) -> Cell:
        """Change a widget, as a user would."""
        self.widgets[identity] |= traits
        data = {"method": "update", "state": traits, "buffer_paths": []}
        message = self._client.session.msg("comm_msg", {"comm_id": identity, "data": data})
        cell = self._cells[message["header"]["msg_id"]] = Cell(status="ok")
        self._client.shell_channel.send(message)
        return cell

    def panel_html(self) -> str:
        """Return all the HTML that the open widgets show."""
        return "".join(
            each["value"] for each in self.widgets.values() if each.get("_model_name") == "HTMLModel"
        )

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        """Take messages in until `condition` holds."""
        deadline = time.monotonic() + self.patience
        while not condition():
            if time.monotonic() > deadline:
                raise Hang(f"Waited {self.patience:g} s for {what}.")
            ready = self._poller.poll(_POLL_MS)
            while ready:
                for socket, _ in ready:
                    self._take(self._receivers[socket]())
                ready = self._poller.poll(0)

    def sleep(self, seconds: float) -> None:
        """Take messages in for a while."""
        end = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() >= end, "time to pass")

    def settle(self) -> None:
        """Wait until the workers rest, as they do while a user reads or types."""

        def spent() -> float:
            return sum(sum(worker.cpu_times()[:2]) for worker in self.workers())

        before = -1.0
        while (now := spent()) - before > 0.015:
            before = now
            self.sleep(0.15)

    def offspring(self) -> list[psutil.Process]:
        """List the live processes that stem from the kernel. Orphans too, since they keep its session."""
        found = []
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error, OSError):
                if pid != self.process.pid and os.getsid(pid) == self.process.pid:
                    process = psutil.Process(pid)
                    if process.status() != psutil.STATUS_ZOMBIE:
                        found.append(process)
        return found

    def workers(self) -> list[psutil.Process]:
        """List the kernel's workers, oldest first."""
        found = []
        for process in self.process.children():
            with contextlib.suppress(psutil.Error):
                if "nbbench._worker.server" in process.cmdline():
                    found.append(process)
        return sorted(found, key=lambda process: (process.create_time(), process.pid))

    def _take(self, message: dict[str, Any]) -> None:
        kind, content = message["msg_type"], message["content"]
        if kind == "comm_open":
            self.widgets[content["comm_id"]] = content["data"].get("state", {})
        elif kind == "comm_close":
            self.widgets.pop(content["comm_id"], None)
        elif kind == "comm_msg" and (widget := self.widgets.get(content["comm_id"])):
            widget |= content["data"].get("state", {})
            if 'class="nb-plot"' in str(content["data"].get("state", {}).get("value"))[:100]:
                self.plotted = time.monotonic()
        elif kind == "update_display_data":
            self.static_output_updated, self.static_output = time.monotonic(), content["data"]
        if cell := self._cells.get(message["parent_header"].get("msg_id")):
            cell.take(kind, content)


def kill(process: psutil.Process) -> None:
    """Send SIGKILL, unless the process has gone already."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process.kill()
