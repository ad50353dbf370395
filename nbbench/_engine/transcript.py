"""What a worker reported and printed during one request."""

import time
from collections import defaultdict

from nbbench._model.messages import Declared, Running, printed_by
from nbbench._model.text import shorten

_MOST_BYTES = 64 << 10
_TAIL_BYTES = 2000
_LONG_S = 2.0


class Transcript:
    """The supervisor fills it, and any thread may read what is running."""

    def __init__(self) -> None:
        self.declared: Declared | None = None
        self.running = Running()
        self.running_since = time.monotonic()
        self._printed: dict[str, bytearray] = defaultdict(bytearray)
        self._printer = ""
        self._tail = b""

    def take_news(self, running: Running) -> None:
        self.running_since, self.running = time.monotonic(), running

    def take_output(self, data: bytes) -> None:
        """File printed bytes under the variant that printed them."""
        for printer, part in printed_by(data, self._printer):
            self._printer, kept = printer, self._printed[printer]
            kept += part[: _MOST_BYTES + 1 - len(kept)]
            self._tail = (self._tail + part)[-_TAIL_BYTES:]

    def long_task(self) -> str:
        """Say what is running, if it has said so itself, or if there has been no news for some seconds."""
        (variant, limit, _, progress), seconds = self.running, time.monotonic() - self.running_since
        if seconds < _LONG_S:
            return progress
        if limit is None:
            return f"compiling or running the set-up for {seconds:.0f} s"
        if variant is None:
            variant = " or ".join(self.declared.variants) if self.declared else "a launch in the set-up"
        return f"{shorten(variant)} has run for {seconds:.0f} s, and counts as a hang at {limit:.0f} s"

    @property
    def has_output(self) -> bool:
        return bool(self._tail)

    @property
    def output(self) -> dict[str, str]:
        """The printed text by variant, and the set-up's under "", each cut at the limit."""
        return {name: _decoded(data) for name, data in self._printed.items() if data}

    @property
    def last_line(self) -> str:
        """The last printed line, which often says why a process died."""
        return self._tail.decode(errors="replace").strip().rpartition("\n")[2]


def _decoded(data: bytearray) -> str:
    text = data[:_MOST_BYTES].decode(errors="replace")
    if len(data) > _MOST_BYTES:
        text += f"\n[Output cut at {_MOST_BYTES >> 10} KiB.]\n"
    return text
