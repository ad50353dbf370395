"""Guess what the coming states will ask for: the same as the last one, with their own axis values."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from nbbench._backends.compiling.binary import Unit
from nbbench._model.axes import Values
from nbbench._model.errors import InputError
from nbbench._model.job import Job
from nbbench._model.program import KernelSource, Macros
from nbbench._system.installation import usable_cores
from nbbench._worker.building.orders import merged, variables_unit

STATES_AHEAD = 256
# Headers cost a unit more than its kernels do, so only spare cores make small units pay.
_KERNELS_ON_ALL_CORES = 32
_FEWEST_KERNELS = 4


class Use(NamedTuple):
    """A kernel, and those of its template arguments that do not follow an axis."""

    kernel: KernelSource
    arguments: dict[str, Any]


class Planned(NamedTuple):
    """A unit, and the first state that will probably need it."""

    first_state: int
    unit: Unit


class Forecast:
    """Its guesses never depend on timing, so that a second run finds the same units in the cache."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._variables = tuple(sorted(job.setup.facts.constants & job.program.device_variables))
        self._earlier = [Use(kernel, {}) for kernel in job.program.kernels if not kernel.marker]
        self._present: list[Use] = []
        # That of the present state.
        self.index = -1
        # Whether the last state asked for nothing, as one that is skipped does.
        self.was_idle = False

    @property
    def uses(self) -> list[Use]:
        """What a state is expected to ask for."""
        return self._earlier + [use for use in self._present if use not in self._earlier]

    def begin(self, index: int) -> None:
        self.was_idle = self.index >= 0 and not self._present
        self.index, self._earlier, self._present = index, self._present or self._earlier, []

    def learn(self, kernel: KernelSource, arguments: Mapping[str, Any]) -> None:
        """Note a request of this state. An argument that equals its axis is taken to follow it."""
        state = self._job.states[self.index]
        own = {name: value for name, value in arguments.items() if name not in state or state[name] != value}
        if Use(kernel, own) not in self._present:
            self._present.append(Use(kernel, own))

    def kernels_of(self, state: Values) -> tuple[str, ...]:
        """Name the specialisations that a state will probably ask for."""
        found = []
        for kernel, arguments in self.uses:
            with suppress(InputError):
                found.append(kernel.expression({**state, **arguments}))
        return tuple(dict.fromkeys(found))

    def units(self, known: Collection[tuple[Macros, str]], needed: Unit | None) -> list[Planned]:
        """Pack `needed` and the coming kernels that are not `known` into units, soonest first."""
        # A search's few states should all compile at once, and seldom meet again in the same company.
        size = 1 if self._job.batch else max(_KERNELS_ON_ALL_CORES // usable_cores(), _FEWEST_KERNELS)
        units = [needed] if needed else []
        first_states = [self.index] * len(units)
        taken = {*known, *((unit.macros, name) for unit in units for name in unit.kernels)}
        last_with = {unit.macros: 0 for unit in units}
        coming = list(self._job.states[self.index : self.index + STATES_AHEAD])
        if usable_cores() > len(self._job.states):
            coming += self._job.likely_states
        for index, state in enumerate(coming, self.index):
            macros = self._job.macros(state)
            new = Unit(macros, tuple(name for name in self.kernels_of(state) if (macros, name) not in taken))
            taken.update((macros, name) for name in new.kernels)
            place = last_with.get(macros)
            if place is not None and (index == self.index or len(units[place].kernels) < size):
                units[place] = merged(units[place], new)
            elif new.kernels:
                last_with[macros] = len(units)
                units.append(new)
                first_states.append(index)
        units = [merged(unit, variables_unit(Unit(unit.macros, (), self._variables))) for unit in units]
        return list(map(Planned, first_states, units))
