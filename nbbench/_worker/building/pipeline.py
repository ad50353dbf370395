"""The worker's queue of orders, and the helpers that work through it while states are set up and checked."""

import contextlib
import queue
import signal
import threading
import time
from concurrent.futures import Future
from typing import NamedTuple

from nbbench._backends.protocol import Compiler
from nbbench._system.installation import usable_cores
from nbbench._worker.building.helper import Helper
from nbbench._worker.building.orders import Order, Outcomes

# Each helper holds about 200 MB.
_MOST_HELPERS = 32
_IDLE_S = 10.0
# Unless they were asked for, helpers start once compiling has cost this much.
# A reading from the cache is too short to count.
_WORTH_HELPERS_S = 0.2
_SHORTEST_COMPILE_S = 0.03


class Ticket(NamedTuple):
    order: Order
    future: Future[Outcomes | None]
    # An earlier job's order for the same unit. Unless a header has changed since, it fills the cache.
    forerunner: Future[Outcomes | None] | None = None

    @property
    def is_ready(self) -> bool:
        """Whether a helper has carried it out."""
        return self.future.done() and not self.future.cancelled() and self.future.result() is not None


class Pipeline:
    """Only the worker's main thread calls it. Each helper has a thread, which mostly waits."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Ticket] = queue.SimpleQueue()
        self._waiting: set[Future[Outcomes | None]] = set()
        self._begun: dict[Helper, Ticket] = {}
        self._lock = threading.Lock()
        self._helpers: set[Helper] = set()
        self._is_paused = False
        self._compiled_s = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._helpers and self._waiting)

    @property
    def is_running(self) -> bool:
        """Whether helpers may be loading the host."""
        return bool(self._helpers) and not self._is_paused

    def submit(self, order: Order) -> Ticket:
        """Queue an order. Cancel its future if it is no longer wanted."""
        for begun in list(self._begun.values()):
            if begun.order.unit == order.unit and begun.order.program == order.program:
                return Ticket(order, Future(), begun.future)
        ticket = Ticket(order, Future())
        self._waiting.add(ticket.future)
        ticket.future.add_done_callback(self._waiting.discard)
        self._queue.put(ticket)
        return ticket

    def start_helpers_for(self, compiler: Compiler, orders: int) -> None:
        """Start helpers for so many orders that are soon to come, without waiting for them."""
        if usable_cores() > 1:
            threading.Thread(target=self._start_helpers, args=(compiler, orders), daemon=True).start()

    def collect(self, ticket: Ticket) -> Outcomes:
        """Wait for the helper that has the order, or else carry it out here."""
        if self._helpers:  # They were started for a shorter queue, perhaps.
            self._start_helpers(ticket.order.compiler)
        if ticket.forerunner and not self._is_paused:
            ticket.forerunner.result()
        will_finish = not ticket.future.cancel() and (ticket.future.done() or not self._is_paused)
        if will_finish and (outcomes := ticket.future.result()) is not None:
            return outcomes
        delay = max(_WORTH_HELPERS_S - self._compiled_s, _SHORTEST_COMPILE_S)
        timer, start = threading.Timer(delay, self._start_helpers, [ticket.order.compiler]), time.monotonic()
        if self._waiting and usable_cores() > 1:
            timer.start()
        try:
            return ticket.order.carry_out()
        finally:
            timer.cancel()
            if (spent := time.monotonic() - start) > _SHORTEST_COMPILE_S:
                self._compiled_s += spent

    def pause(self) -> None:
        """Keep all helpers and their compilers still, so that they disturb no sample."""
        self._pause(True)

    def resume(self) -> None:
        if self._is_paused:
            self._pause(False)

    def end_job(self) -> None:
        """Drop the cancelled orders, which without helpers nobody would take from the queue."""
        self._compiled_s = 0.0
        if not self._waiting:
            with contextlib.suppress(queue.Empty):
                while True:
                    self._queue.get_nowait()

    def _pause(self, is_paused: bool) -> None:
        with self._lock:
            self._is_paused = is_paused
            for helper in self._helpers:
                helper.send_signal(signal.SIGSTOP if is_paused else signal.SIGCONT)

    def _start_helpers(self, compiler: Compiler, expected: int = 0) -> None:
        # Short of processes or of memory, the worker compiles by itself.
        with self._lock, contextlib.suppress(OSError, RuntimeError):
            wanted = min(usable_cores(), _MOST_HELPERS, len(self._waiting) + expected)
            while not self._is_paused and len(self._helpers) < wanted:
                self._helpers.add(helper := Helper())
                threading.Thread(target=self._drive, args=(helper, compiler), daemon=True).start()

    def _drive(self, helper: Helper, compiler: Compiler) -> None:
        # It takes no order until it has started, since the worker would finish that sooner.
        outcomes = helper.ask(compiler)
        with contextlib.suppress(queue.Empty):
            while outcomes is not None:
                ticket = self._queue.get(timeout=_IDLE_S)
                if ticket.future.set_running_or_notify_cancel():
                    self._begun[helper] = ticket
                    ticket.future.set_result(outcomes := helper.ask(ticket.order))
                    del self._begun[helper]
        with self._lock:
            self._helpers.remove(helper)
        helper.close()


pipeline = Pipeline()
