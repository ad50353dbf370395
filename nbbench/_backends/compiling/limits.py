"""End a compile that grows without bound, as one does whose headers include each other."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import psutil

_POLL_S = 0.25


class _Limits(NamedTuple):
    gibibytes: float
    minutes: int


_OF_DEVICE_CODE = _Limits(2, 10)
# A file of CUTLASS's kernels takes nvcc several gigabytes.
_OF_HOST_CODE = _Limits(16, 30)


@contextlib.contextmanager
def within_limits(remember: Callable[[str], None], has_host_code: bool) -> Iterator[None]:
    """Past a limit, `remember` the error and end this process, since NVRTC cannot be stopped."""
    limits, done = _OF_HOST_CODE if has_host_code else _OF_DEVICE_CODE, threading.Event()
    threading.Thread(target=_watch, args=(limits, remember, done), daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _watch(limits: _Limits, remember: Callable[[str], None], done: threading.Event) -> None:
    own = psutil.Process()
    start, bytes_before = time.time(), own.memory_info().rss
    spent_before = sum(own.cpu_times()[:2])
    while not done.wait(_POLL_S):
        with contextlib.suppress(psutil.Error, OSError):  # A compiler may just have ended.
            compilers = [each for each in own.children(recursive=True) if _is_compiler(each, start)]
            grown = max(
                [own.memory_info().rss - bytes_before, *(each.memory_info().rss for each in compilers)]
            )
            # Not the wall's time, since a helper is paused while its worker measures.
            spent = sum(sum(each.cpu_times()[:2]) for each in (own, *compilers)) - spent_before
            if grown > limits.gibibytes * 2**30 or spent > 60 * limits.minutes:
                _end(limits, remember, compilers)


def _is_compiler(process: psutil.Process, start: float) -> bool:
    """The system counts a process's start roughly. A worker's helpers have groups of their own."""
    return process.create_time() > start - 1 and os.getpgid(process.pid) == os.getpgrp()


def _end(limits: _Limits, remember: Callable[[str], None], compilers: list[psutil.Process]) -> None:
    message = (
        f"error: the compile went past its limit of {limits.gibibytes} GiB or {limits.minutes} minutes. "
        "Look for headers that include each other without #pragma once, "
        "or a macro or a template that keeps growing."
    )
    remember(message)
    print(message, file=sys.stderr, flush=True)
    for each in compilers:
        with contextlib.suppress(psutil.Error):
            each.kill()
    os._exit(1)
