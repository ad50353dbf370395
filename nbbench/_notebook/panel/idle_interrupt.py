"""Noticing a kernel interrupt while no cell runs.

An idle kernel ignores SIGINT, so no thread of it hears one. Jupyter signals the whole process
group, though, and a child with the default disposition dies of it.
"""

import contextlib
import os
import signal


class IdleInterrupt:
    """A child process that lives until an interrupt, `close`, or the end of this process."""

    def __init__(self) -> None:
        self._pid: int | None = None
        reader, self._writer = os.pipe()
        # Without a child, the panel's own Stop button still works.
        with contextlib.suppress(OSError):
            self._pid = os.posix_spawnp(
                "cat",
                ["cat"],
                os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, reader, 0)],
                setsigdef=[signal.SIGINT],
                setsigmask=[],
            )
        os.close(reader)

    def heard_interrupt(self) -> bool:
        """Tell, once, that an interrupt has come."""
        if self._pid is None:
            return False
        try:
            ended, status = os.waitpid(self._pid, os.WNOHANG)
        except ChildProcessError:
            ended, status = self._pid, 0
        if ended:
            self._pid = None
        return os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGINT

    def close(self) -> None:
        os.close(self._writer)
        if self._pid is not None:
            # A fork of the kernel may hold the pipe open, so end of file is not enough.
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
            self._pid = None
