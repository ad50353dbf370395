"""Keep the pipeline filled with what a job's coming states will probably ask for."""

from collections.abc import Iterator

from nbbench._backends.compiling.binary import Unit
from nbbench._backends.protocol import Compiler
from nbbench._model.job import Job
from nbbench._model.program import Macros
from nbbench._model.purpose import Measure
from nbbench._system.installation import usable_cores
from nbbench._worker.building.forecast import STATES_AHEAD, Forecast, Planned, Use
from nbbench._worker.building.orders import Order, Outcomes
from nbbench._worker.building.pipeline import Ticket, pipeline

_LEAD = STATES_AHEAD // 2
# With fewer orders out, cores would stand idle while the worker waits for the slowest.
_ORDERS_PER_CORE = 4
_CORES_TO_SPARE = 8


class Lookahead:
    """Each order's outcomes are handed out once."""

    def __init__(self, job: Job, compiler: Compiler) -> None:
        self._job = job
        self._compiler = compiler
        self.forecast = Forecast(job)
        self._unordered: list[Planned] = []
        self._tickets: list[Ticket] = []
        self._collected: set[tuple[Macros, str]] = set()
        self._planned_for: list[Use] = []
        self._plan_again_at = 0

    def for_state(self, index: int) -> Iterator[Outcomes]:
        """Yield the outcomes that a state is expected to need."""
        if index >= self._plan_again_at:
            self._plan_again_at = index + STATES_AHEAD - _LEAD
            self._plan(None)
        self._order_due_units()
        if not self.forecast.was_idle:
            yield from map(self._collect, self._tickets_of(index))

    def ready_for_state(self, index: int) -> Iterator[Outcomes]:
        """Likewise for a coming state, but only those that take no waiting."""
        return (self._collect(ticket) for ticket in self._tickets_of(index) if ticket.is_ready)

    def for_unit(self, unit: Unit) -> Outcomes:
        """Return the outcomes of an order that includes `unit`, which is needed now."""
        ticket = self._ticket_with(unit)
        if ticket is None:
            if self.forecast.uses != self._planned_for:
                self._cancel()
            self._plan(unit)
            ticket = self._order_due_units()[0]
        return self._collect(ticket)

    def close(self) -> None:
        """Withdraw what no helper has begun."""
        self._cancel()
        pipeline.end_job()

    def _plan(self, needed: Unit | None) -> None:
        ordered = [pair for ticket in self._tickets for pair in _kernels_of(ticket)]
        self._unordered = self.forecast.units(self._collected.union(ordered), needed)
        self._planned_for = self.forecast.uses

    def _order_due_units(self) -> list[Ticket]:
        """Order at the sweep's own pace. A burst on all cores slows the worker, and so starves the GPU."""
        near = sum(each.first_state <= self.forecast.index + _LEAD for each in self._unordered)
        count = max(near, _ORDERS_PER_CORE * usable_cores() - len(self._tickets))
        due, self._unordered = self._unordered[:count], self._unordered[count:]
        job = self._job
        # Half of a search's states are too slow to be checked for races, so their twins need idle cores.
        is_worth_it = not job.batch or usable_cores() >= _CORES_TO_SPARE
        with_twin = isinstance(job.purpose, Measure) and is_worth_it and not job.options.profile
        tickets = [pipeline.submit(Order(self._compiler, job.program, each.unit, with_twin)) for each in due]
        self._tickets += tickets
        return tickets

    def _tickets_of(self, index: int) -> Iterator[Ticket]:
        state = self._job.states[index]
        for name in self.forecast.kernels_of(state):
            if ticket := self._ticket_with(Unit(self._job.macros(state), (name,))):
                yield ticket

    def _ticket_with(self, unit: Unit) -> Ticket | None:
        return next((ticket for ticket in self._tickets if ticket.order.unit.includes(unit)), None)

    def _collect(self, ticket: Ticket) -> Outcomes:
        self._tickets = [each for each in self._tickets if each is not ticket]
        self._collected.update(_kernels_of(ticket))
        return pipeline.collect(ticket)

    def _cancel(self) -> None:
        for ticket in self._tickets:
            ticket.future.cancel()
        self._tickets.clear()


def _kernels_of(ticket: Ticket) -> list[tuple[Macros, str]]:
    unit = ticket.order.unit
    return [(unit.macros, name) for name in unit.kernels]
