"""The exceptions that users see, and help with wording them."""

import difflib
from collections.abc import Iterable


class NbbenchError(Exception):
    """The base of nbbench's errors. IPython shows the message without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


class InputError(NbbenchError, ValueError):
    """A cell, an option, an argument or a file is not valid."""


class CompileError(NbbenchError):
    """The CUDA source does not compile."""


class BackendError(NbbenchError):
    """A device, a compiler or a worker is missing or does not start."""


class Interrupted(KeyboardInterrupt):
    """A sweep was interrupted. Its finished rows are kept, and ``run()`` resumes it."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class LaunchError(Exception):
    """A launch was refused or failed, and the worker is unharmed."""


class LaunchFault(LaunchError):
    """A kernel did what no kernel may, as opposed to refusing its input."""


class NoRecord(Exception):
    """A call's launches cannot be recorded. The message says why, as a clause."""


class DeviceFault(Exception):
    """A launch left the device unusable for this process."""

    def __init__(self, message: str, is_assertion: bool) -> None:
        super().__init__(message)
        self.is_assertion = is_assertion


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" if a known name is close to `name`, else nothing."""
    by_lower = {candidate.lower(): candidate for candidate in known if candidate != name}
    close = difflib.get_close_matches(name.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]}?" if close else ""
