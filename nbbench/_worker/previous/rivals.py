"""A search's final: other states' kernels, timed on the leader's arrays and in its rounds."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from nbbench._model.job import Task, VariantResult
from nbbench._model.recipe import Recipe
from nbbench._worker.plan import Plan, Variant
from nbbench._worker.previous.outputs import compare_outputs
from nbbench._worker.previous.replay import Replay, Unpairable
from nbbench._worker.timing.figures import record_times
from nbbench._worker.timing.sampling import Series

_FEWEST_SAMPLES = 30


class Rivals:
    """Those of the job's rivals that can run in this state. Outside a final, there are none."""

    def __init__(self, plan: Plan, variants: list[Variant], task: Task) -> None:
        self._plan = plan
        self._by_place: dict[int, Replay] = {}
        # The leader, beside each rival.
        self.pairs: list[tuple[Variant, Variant]] = []
        final = plan.job.final
        if not final:
            return
        plan.options = replace(plan.options, min_samples=max(plan.options.min_samples, _FEWEST_SAMPLES))
        if task.previous_fault:
            plan.notes.append(
                f"The final went without rivals, since a tied row failed in it: {task.previous_fault}"
            )
        for leader in variants:
            if leader.name == final.leader and (own := leader.result.recipe):
                leader.result.final = plan.job.id
                for place, recipe in enumerate(() if task.previous_fault else final.rivals):
                    with contextlib.suppress(Unpairable):
                        self._add(leader, own, recipe, place)

    def record(self, sampled: Mapping[Variant, Series]) -> dict[int, VariantResult]:
        """Return the rivals' times, by their places."""
        for _, rival in self.pairs:
            record_times(self._plan, sampled[rival])
            rival.result.final = self._plan.job.id
        return {place: replay.variant.result for place, replay in self._by_place.items()}

    def _add(self, leader: Variant, own: Recipe, recipe: Recipe, place: int) -> None:
        self._plan.supervisor.running(None, self._plan.hang_timeout)
        # Its Python ran with other axis values, so only their contents can show that two arrays are alike.
        replay = Replay(self._plan, leader, recipe._replace(python=""), own, owner=f"rival {place}")
        if compare_outputs(self._plan, leader, replay.variant).check != "differs":
            self._by_place[place] = replay
            self.pairs.append((leader, replay.variant))
