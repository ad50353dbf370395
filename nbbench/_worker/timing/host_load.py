"""Keep the compilers of coming states from disturbing samples, without holding them up for nothing."""

import contextlib
from collections.abc import Iterator, Sequence

from nbbench._backends.protocol import Timed
from nbbench._worker.building.pipeline import pipeline
from nbbench._worker.plan import Plan, Variant

# A microsecond more or less is within the interval of a time this long.
_SHORTEST_ON_BUSY_HOST_S = 250e-6


@contextlib.contextmanager
def quiet_where_needed(plan: Plan, variants: Sequence[Variant]) -> Iterator[None]:
    """Pause the compilers, unless the checked runs suggest that their load cannot reach any variant."""
    seem_proof = plan.backend.device.backend != "cpu" and all(
        each.result.status == "ok" and _is_proof(each.timed, each.duration) for each in variants
    )
    try:
        if not (pipeline.is_busy and seem_proof):
            pipeline.pause()
        yield
    finally:
        pipeline.resume()


def quieten_if_disturbed(samples: dict[Timed, list[float]]) -> bool:
    """Tell whether the compilers may have disturbed a round's samples, and if so, pause them.

    A checked run includes the host's share, so only samples show that a variant is long and gated.
    """
    if not pipeline.is_running or all(_is_proof(timed, min(times)) for timed, times in samples.items()):
        return False
    pipeline.pause()
    return True


def _is_proof(timed: Timed, time: float) -> bool:
    return timed.is_gated and time >= _SHORTEST_ON_BUSY_HOST_S
