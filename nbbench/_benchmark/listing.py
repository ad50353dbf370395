"""Find the compiled form of a kernel that a request for its PTX or SASS means."""

from collections.abc import Callable, Mapping
from typing import Any

from nbbench._backends.compiling.binary import Unit
from nbbench._benchmark.controller import Controller
from nbbench._benchmark.measurements import Measurements
from nbbench._engine.pool import pool
from nbbench._model.errors import InputError, suggestion
from nbbench._model.program import cpp_literal
from nbbench._model.space import Space


def listing(
    controller: Controller, generate: Callable[..., str], name: str | None, axes: Mapping[str, Any]
) -> str:
    """Have a worker `generate` the code of the kernel or variant `name`, in the first state of `axes`."""
    measurements = controller.measurements
    unit = _first_specialisation(name, controller.space.with_values(axes), measurements)
    measured_on = (device.arch for device in measurements.details.devices if device.arch)
    arch = next(measured_on, controller.definition.options.arch)
    return pool.call(generate, measurements.revision.program, unit, arch)


def _first_specialisation(name: str | None, space: Space, measurements: Measurements) -> Unit:
    states, kernels = space.states(), measurements.revision.program.kernels
    if not (states and kernels):
        raise InputError("There is no kernel in such a state.")
    # What was launched knows the template arguments that the Python part gave.
    found = [
        (entry.state, expression)
        for entry in measurements.entries(states)
        for kernel, expression in entry.result.kernels.items()
        if name in (None, kernel, entry.row["variant"])
    ]
    if not found:
        known = {kernel.name: kernel for kernel in kernels}
        if name is not None and name not in known:
            raise InputError(f"There is no kernel {name}.{suggestion(name, known)}")
        found = [(states[0], known[name or next(iter(known))].expression(states[0]))]
    state, expression = found[0]
    macros = tuple((axis.name, cpp_literal(state[axis.name])) for axis in space.axes if axis.is_macro)
    return Unit(macros, (expression,))
