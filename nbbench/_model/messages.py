"""What passes between a worker and its supervisor. A `Task` is a request too. News has its own pipe."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from nbbench._model.device import Device
from nbbench._model.errors import NbbenchError
from nbbench._model.job import Job
from nbbench._model.notes import Note

_PRINTER_MARK = re.compile(rb"\x1enbbench ([0-9a-f]*)\x1e")


def printer_mark(variant: str) -> bytes:
    """Return what a worker prints before a variant's output. A message could overtake the output."""
    return b"\x1enbbench %b\x1e" % variant.encode().hex().encode()


def printed_by(data: bytes, first: str) -> list[tuple[str, bytes]]:
    """Split output at each `printer_mark`. `first` printed what comes before any."""
    parts = _PRINTER_MARK.split(data)
    names = [bytes.fromhex(name.decode()).decode() for name in parts[1::2]]
    return list(zip([first, *names], parts[::2], strict=True))


class Call(NamedTuple):
    """Request: run a function that needs CUDA's libraries but no context."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class Open(NamedTuple):
    """Request: take a job on, with the supervisor's folder, import path and environment."""

    job: Job
    device: Device
    folder: str
    import_path: list[str]
    environment: dict[str, str]


class Close(NamedTuple):
    """Order, not answered: drop a job and free its memory."""

    job_id: str


class WarmUp(NamedTuple):
    """Order, not answered: if a first job could have only one GPU, open that now."""


class Preload(NamedTuple):
    """Order, not answered: import these modules of libraries, since another worker has needed them."""

    modules: list[str]
    import_path: list[str]


class Stop(NamedTuple):
    """Order: abandon the present task. The worker sends it back once it has."""


class Declared(NamedTuple):
    """News: the state's variants."""

    variants: list[str]
    baseline: str


class Running(NamedTuple):
    """News: who is to blame for a fault, and after how many seconds silence is a hang."""

    variant: str | None = None
    limit: float | None = None
    # If set, a fault costs the variant only the present measurement, and it gets this note instead.
    instead: Note | None = None
    # Words on a step that is meant to take long.
    progress: str = ""


class Waiting(NamedTuple):
    """News: the worker starts or ceases to wait for its GPU, which another process's worker holds."""

    is_waiting: bool


class Answer(NamedTuple):
    """Reply: the request's result."""

    value: Any
    # The modules of libraries that the worker has imported since it last said.
    imported: Sequence[str] = ()


class Fault(NamedTuple):
    """Reply: the task failed. After a fatal fault the worker is of no more use."""

    message: str
    is_fatal: bool = False
    # The driver prints which assertion it was.
    is_assertion: bool = False


class Retire(NamedTuple):
    """Reply: this worker is `Outdated`."""


class Refusal(NamedTuple):
    """Reply: an error that ends the whole sweep."""

    error: NbbenchError
