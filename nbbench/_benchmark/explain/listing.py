"""What a compiler makes of one kernel in one state: its log, its PTX and its SASS."""

from collections.abc import Callable, Mapping
from typing import Any

from nbbench._backends.compiling import listings
from nbbench._backends.compiling.binary import Unit
from nbbench._benchmark.controller import Controller
from nbbench._benchmark.measurements import Measurements
from nbbench._engine.pool import pool
from nbbench._model.axes import Values
from nbbench._model.errors import InputError, suggestion
from nbbench._model.program import cpp_literal


def listing(controller: Controller, generate: Callable[..., str], state: Values, expression: str) -> str:
    """Have a worker `generate` the text for the specialisation `expression`, with the macros of `state`."""
    measurements = controller.measurements
    macros = tuple(
        (axis.name, cpp_literal(state[axis.name])) for axis in controller.space.axes if axis.is_macro
    )
    devices = measurements.details.devices
    arch = next((device.arch for device in devices if device.arch), controller.definition.options.arch)
    if generate is listings.log and any(device.backend == "cpu" for device in devices):
        generate = listings.emulators_log
    return pool.call(generate, measurements.revision.program, Unit(macros, (expression,)), arch)


def first_specialisation(
    measurements: Measurements, name: str | None, axes: Mapping[str, Any]
) -> tuple[Values, str]:
    """Find the kernel or the variant `name` in the first state of `axes`. Return that, and its C++ name."""
    space, kernels = measurements.space.with_values(axes), measurements.revision.program.kernels
    states = measurements.states_of(space) or space.states()
    if not (states and kernels):
        raise InputError("There is no kernel in such a state.")
    # What was launched knows the template arguments that the Python part gave.
    entries = measurements.entries(states)
    for entry in sorted(entries, key=lambda entry: entry.row["variant"] != name):
        for expression in entry.result.kernels:
            qualified = expression.partition("<")[0]
            if name in (None, entry.row["variant"], expression, qualified, qualified.rpartition("::")[2]):
                return entry.state, expression
    known = {kernel.name: kernel for kernel in reversed(kernels)}
    known |= {kernel.qualified_name: kernel for kernel in kernels}
    if name is not None and name not in known:
        raise InputError(f"There is no kernel {name}.{suggestion(name, known)}")
    return states[0], (known[name] if name else kernels[0]).expression(states[0])
