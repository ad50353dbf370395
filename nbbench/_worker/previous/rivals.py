"""A search's final: other states' kernels, timed on the leader's arrays and in its rounds."""

import contextlib

from nbbench._model.purpose import Final
from nbbench._worker.plan import Plan, Variant
from nbbench._worker.previous.outputs import compare_outputs
from nbbench._worker.previous.replay import Replay, Unpairable


def rivals_of(plan: Plan, variants: list[Variant], final: Final) -> list[tuple[Variant, Replay]]:
    """Return the leader beside each rival that can run in this state. Their results join the plan's."""
    if fault := plan.task.previous_fault:
        plan.note("no-rivals", f"The final went without rivals, since a tied row failed in it: {fault}")
    leader = next((each for each in variants if each.name == final.leader), None)
    if not (leader and (own := leader.result.recipe)):
        return []
    leader.result.final, found = plan.job.id, []
    for place, recipe in enumerate(() if fault else final.rivals):
        plan.supervisor.running(None, plan.hang_timeout)
        with contextlib.suppress(Unpairable):
            # Its Python ran with other axis values, so only their contents can show two arrays to be alike.
            replay = Replay(plan, leader, recipe._replace(python=""), own, owner=f"rival {place}")
            if compare_outputs(plan, leader, replay.variant).check != "differs":
                replay.variant.result.final = plan.job.id
                plan.result.rivals[place] = replay.variant.result
                found.append((leader, replay))
    return found
