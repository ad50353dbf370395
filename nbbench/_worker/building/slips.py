"""Recognise a compile error that no axis can affect, so that a sweep need not meet it in every state."""

import numbers

from nbbench._backends.compiling.binary import Unit
from nbbench._backends.protocol import Compiler
from nbbench._model.job import Job
from nbbench._model.program import Macros
from nbbench._source.diagnostics import is_slip
from nbbench._source.library_headers import library_digests
from nbbench._source.macros import macros_that_shape
from nbbench._worker.building.orders import Order

_MOST_SHAPES = 16


def fails_in_every_state(job: Job, compiler: Compiler, message: str) -> bool:
    """Judge the `message` that one state's text gave, with no kernel specialised."""
    if not job.macro_axes:
        return True
    # A search has more states than its job, and a library's headers may test any macro.
    if job.batch or not is_slip(message) or library_digests(job.program):
        return False
    shaping = macros_that_shape(job.program.device_code.values(), job.macro_axes)
    # States with the same shape differ only in some numbers of their text.
    by_shape: dict[Macros, Macros] = {}
    for state in job.states:
        macros = job.macros(state)
        shape = (
            each for each in macros if each[0] in shaping or not isinstance(state[each[0]], numbers.Real)
        )
        by_shape.setdefault(tuple(shape), macros)
    if len(by_shape) > _MOST_SHAPES:
        return False
    outcomes = (Order(compiler, job.program, Unit(macros)).attempt() for macros in by_shape.values())
    return all(isinstance(outcome, str) and is_slip(outcome) for outcome in outcomes)
