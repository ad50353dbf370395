"""Ties a worker's life to its parent's, through a pipe that only the parent holds open."""

import fcntl
import os
import signal
import sys
import threading


def die_with_parent(read_end: int) -> None:
    """Have this process group killed when the pipe closes."""
    if sys.platform == "linux":
        # The system sends the signal, so it comes even while a kernel holds the GIL for ever.
        fcntl.fcntl(read_end, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)
    # This serves other systems, and finds a pipe that closed before the signal was asked for.
    threading.Thread(target=_watch, args=(read_end,), daemon=True).start()


def _watch(read_end: int) -> None:
    os.read(read_end, 1)
    os.killpg(os.getpgrp(), signal.SIGKILL)
