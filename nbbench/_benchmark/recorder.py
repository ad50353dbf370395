"""From the results of one sweep to rows, and to calls of the user's hooks."""

import contextlib
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from nbbench._benchmark.hooks import Hooks
from nbbench._benchmark.measurements import Measurements
from nbbench._benchmark.sweep import Sweep
from nbbench._model.axes import Values
from nbbench._model.device import Device
from nbbench._model.job import Job, StateResult, Stopped

if TYPE_CHECKING:
    from nbbench._benchmark.benchmark import Benchmark

# The benchmarks whose hooks have led to the code that runs now. Their sweeps wait for that code.
benchmarks_in_hooks: ContextVar[tuple["Benchmark", ...]] = ContextVar("benchmarks_in_hooks", default=())


class Recorder:
    """Takes results from the thread of each device, one at a time."""

    def __init__(
        self,
        benchmark: "Benchmark",
        sweep: Sweep,
        job: Job,
        measurements: Measurements,
        hooks: Sequence[Hooks],
    ) -> None:
        self._benchmark = benchmark
        self._sweep = sweep
        self._job = job
        self._measurements = measurements
        self._hooks = hooks
        self._in_hooks = (*benchmarks_in_hooks.get(), benchmark)
        self._lock = threading.Lock()
        # A state that ends in its set-up has no variants. It waits here until other states have named them.
        self._waiting: deque[tuple[Values, Device, StateResult]] = deque()

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Tell the hooks that the sweep starts, and however it ends, that it has."""
        self._call_hooks("sweep_started", self._sweep.total)
        interrupted = False
        try:
            yield
        except Stopped:
            interrupted = True
            raise
        finally:
            self._end(interrupted)

    def take(self, state: Values, device: Device, result: StateResult) -> None:
        """Record a state. Raise the compiler's error if all other states would only repeat it."""
        with self._lock:
            variants = self._measurements.variants
            if result.failure:
                self._waiting.append((state, device, result))
            else:
                variants.learn(list(result.variants), result.baseline)
            if variants.are_known:
                self._record_waiting()
            if not result.failure:
                self._record(state, device, result)
            self._sweep.done += 1
            if result.is_hopeless:
                self._record_waiting()
                if refusal := self._measurements.refusal():
                    raise refusal

    def take_again(self, states: Iterable[tuple[Values, Device, StateResult]]) -> None:
        """Record new results of states that have been counted."""
        with self._lock:
            for state, device, result in states:
                self._record(state, device, result)
            self._measurements.compare_states()

    def conclude(self) -> None:
        """Record what still waits, and compare the unchecked states with each other."""
        self._record_waiting()
        if self._sweep.done:
            self._measurements.compare_states()

    def _end(self, interrupted: bool) -> None:
        self.conclude()
        journal = self._measurements.journal
        if journal and (problem := journal.flush()):
            self._sweep.warn(problem)
        self._call_hooks("sweep_ended", interrupted)

    def _record_waiting(self) -> None:
        while self._waiting:
            self._record(*self._waiting.popleft())

    def _record(self, state: Values, device: Device, result: StateResult) -> None:
        if result.failure:
            variants = self._measurements.variants
            names, result.baseline = variants.names, variants.baseline
            # A search's baseline belongs to no configuration, and so fails with none.
            if self._measurements.tuning:
                names = [name for name in names if name != self._job.setup.facts.baseline]
                result.baseline = ""
            result.variants = dict.fromkeys(names or [self._benchmark.name], result.failure)
        for row in self._measurements.add(state, device, result):
            self._call_hooks("row_finished", dict(row))

    def _call_hooks(self, event: str, argument: Any) -> None:
        token = benchmarks_in_hooks.set(self._in_hooks)
        for hooks in self._hooks:
            try:
                getattr(hooks, event)(self._benchmark, argument)
            except KeyboardInterrupt:
                self._sweep.stop()
            except BaseException as error:  # sys.exit() too, which would end only this thread.
                self._sweep.warn(f"{type(hooks).__name__}.{event} failed: {type(error).__name__}: {error}")
        benchmarks_in_hooks.reset(token)
