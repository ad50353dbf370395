"""The record of one call as it runs by itself, with the gaps that the host leaves."""

import contextlib
from collections.abc import Iterator

from nbbench._model.columns import Row
from nbbench._model.errors import NoRecord
from nbbench._worker.launch.recording import operation_of, record_call
from nbbench._worker.plan import Plan, Variant

# Just after the samples, the card's clock is up and the host's caches are warm.
ORDER = 15


def measure(plan: Plan, variants: list[Variant]) -> Iterator[tuple[Variant, Row]]:
    """It fills no column. A kernel's timeline is its one launch, with its cold time."""
    for variant in variants:
        result = variant.result
        if not variant.timed.runs_host_code and "time_s" in result.figures:
            [bound] = variant.launches.values()
            result.timeline = [operation_of(bound, result.figures["time_s"])._replace(code=None)]
        elif variant.timed.operations == 0:
            result.timeline = []
        elif variant.timed.operations:
            plan.prepare(variant)
            plan.backend.timer.flush(plan.options.flush)
            with contextlib.suppress(NoRecord):
                result.timeline = [each._replace(code=None) for each in record_call(plan, variant)]
    yield from ()
