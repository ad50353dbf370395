"""Which compiled form of a kernel a request for its PTX or SASS means."""

from nbbench._backends.compiling.binary import Unit
from nbbench._benchmark.measurements import Ledger
from nbbench._model.errors import InputError, suggestion
from nbbench._model.program import Program, cpp_literal
from nbbench._model.space import Space


def first_specialisation(name: str | None, program: Program, space: Space, ledger: Ledger) -> Unit:
    """Return the unit for a kernel or a variant called `name`, in the first state of `space`."""
    states = space.states()
    if not (states and program.kernels):
        raise InputError("There is no kernel in such a state.")
    # What was launched knows the template arguments that the Python part gave.
    found = [
        (entry.state, expression)
        for entry in ledger.entries(states)
        for kernel, expression in entry.result.kernels.items()
        if name in (None, kernel, entry.row["variant"])
    ]
    if not found:
        known = {kernel.name: kernel for kernel in program.kernels}
        if name is not None and name not in known:
            raise InputError(f"There is no kernel {name}.{suggestion(name, known)}")
        found = [(states[0], known[name or next(iter(known))].expression(states[0]))]
    state, expression = found[0]
    macros = tuple((axis.name, cpp_literal(state[axis.name])) for axis in space.axes if axis.is_macro)
    return Unit(macros, (expression,))
