"""One piece of compiling, which any process can carry out."""

from dataclasses import replace
from typing import NamedTuple

from nbbench._backends.compiling.binary import Binary, Unit
from nbbench._backends.cuda.late_warps import ready_made_twin
from nbbench._backends.protocol import Compiler
from nbbench._model.errors import CompileError
from nbbench._model.program import Program

# For each unit that was tried, its binary or the compiler's message.
Outcomes = dict[Unit, Binary | str]


class Order(NamedTuple):
    compiler: Compiler
    program: Program
    unit: Unit
    # Whether to leave its twin for the check of races in the cache too.
    with_twin: bool = False

    def attempt(self, part: Unit | None = None) -> Binary | str:
        """Compile the whole unit, or exactly one `part` of it."""
        try:
            return self.compiler.compile(self.program, part or self.unit)
        except CompileError as error:
            return str(error)

    def carry_out(self) -> Outcomes:
        """Compile the unit. If that fails, compile whatever part of it does not."""
        outcomes: Outcomes = {self.unit: self.attempt()}
        if isinstance(outcomes[self.unit], str):
            bare = Unit(self.unit.macros)
            if bare not in outcomes:
                outcomes[bare] = self.attempt(bare)
            if isinstance(outcomes[bare], Binary):
                outcomes |= self._halves(self.unit)
        for outcome in outcomes.values() if self.with_twin else ():
            if isinstance(outcome, Binary):
                ready_made_twin(self.program, outcome)
        return outcomes

    def _halves(self, failed: Unit) -> Outcomes:
        probes = variables_unit(failed).kernels
        kernels = tuple(name for name in failed.kernels if name not in probes)
        outcomes: Outcomes = {}
        if middle := len(kernels) // 2:
            for half in kernels[:middle], kernels[middle:]:
                unit = replace(failed, kernels=half + probes)
                outcomes[unit] = self.attempt(unit)
                if isinstance(outcomes[unit], str):
                    outcomes |= self._halves(unit)
        return outcomes


def merged(first: Unit, second: Unit) -> Unit:
    kernels = tuple(dict.fromkeys(first.kernels + second.kernels))
    return Unit(first.macros, kernels, tuple(dict.fromkeys(first.variables + second.variables)))


def type_probe(variable: str) -> str:
    """Name a kernel whose parameter points to the variable's type, so that the compiler reports that."""
    return f"nbbench::takes_pointer_to<decltype({variable})>"


def variables_unit(unit: Unit) -> Unit:
    """Return a unit with the variables of `unit`, and no kernel but the probes of their types."""
    return replace(unit, kernels=tuple(map(type_probe, unit.variables)))
