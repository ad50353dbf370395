"""Work that a widget's callback hands off, so that the notebook stays usable."""

import threading
from collections.abc import Callable


class BackgroundTask:
    """Does `work` on a thread that lives only as long as needed. Requests meanwhile repeat it once."""

    def __init__(self, work: Callable[[], None], failed: Callable[[Exception], None]) -> None:
        self._work = work
        self._failed = failed
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self.is_requested = False

    def request(self) -> None:
        """Have the work done, starting from the state of things now or later."""
        with self._lock:
            self.is_requested = True
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="nbbench-panel", daemon=True)
                self._thread.start()

    def wait(self) -> None:
        """Return when no work is left."""
        while thread := self._thread:
            thread.join()

    def _serve(self) -> None:
        while self._take_request():
            try:
                self._work()
            except Exception as error:  # A traceback from this thread would land in another cell.
                self._failed(error)

    def _take_request(self) -> bool:
        with self._lock:
            requested, self.is_requested = self.is_requested, False
            if not requested:
                self._thread = None
            return requested
