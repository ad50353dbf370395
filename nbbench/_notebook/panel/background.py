"""Work that a widget's callback hands off, so that the notebook stays usable."""

import contextlib
import sys
import threading
from collections.abc import Callable

from nbbench._benchmark.interrupts import deferred_interrupts
from nbbench._model.errors import Interrupted


def threads_reach_the_page() -> bool:
    """Tell whether a widget can be updated from a thread, once its callback has returned."""
    kernel_version = getattr(sys.modules.get("ipykernel"), "version_info", ())
    return "google.colab" not in sys.modules and kernel_version[:2] != (7, 0)


class BackgroundTask:
    """Does `work` on a thread that lives only as long as needed. Requests meanwhile repeat it once.

    Where a thread's updates would be lost, the work is done within the callback that asks for it.
    """

    def __init__(self, work: Callable[[], None], failed: Callable[[Exception], None]) -> None:
        self._work = work
        self._failed = failed
        self._changed = threading.Condition()
        self._is_serving = False
        self.is_requested = False

    def request(self) -> None:
        """Have the work done, starting from the state of things now or later."""
        with self._changed:
            self.is_requested = True
            if self._is_serving:
                return
            self._is_serving = True
        if threads_reach_the_page():
            threading.Thread(target=self._serve, name="nbbench-panel", daemon=True).start()
        else:
            self._serve()

    @property
    def is_busy(self) -> bool:
        return self._is_serving

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._is_serving)

    def _serve(self) -> None:
        # Within a callback, an interrupt must stop the sweep, and not leave the work half done.
        with contextlib.suppress(Interrupted), deferred_interrupts():
            while self._take_request():
                try:
                    self._work()
                except Exception as error:  # A traceback from here would land in another cell.
                    self._failed(error)

    def _take_request(self) -> bool:
        with self._changed:
            self._is_serving, self.is_requested = self.is_requested, False
            self._changed.notify_all()
            return self._is_serving
