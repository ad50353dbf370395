"""Decide which variants are timed beside their previous code."""

from collections.abc import Mapping

from nbbench._model.judgement import Judgement
from nbbench._model.recipe import Pairing, Recipe, is_unchanged, previous_names
from nbbench._worker.plan import Plan, Variant
from nbbench._worker.previous.outputs import compare_outputs
from nbbench._worker.previous.recipes import recipe_of
from nbbench._worker.previous.replay import Replay, Unpairable
from nbbench._worker.timing.series import Series

_FIRST_CALL_ALLOWANCE = 6


class Pairs:
    """Gives each right variant its recipe. If it has changed, it also gets its previous code, or a reason."""

    def __init__(self, plan: Plan, variants: list[Variant], earlier: Mapping[str, Recipe | None]) -> None:
        self._plan = plan
        self._replays: dict[Variant, Replay] = {}
        self._outputs: dict[Variant, Judgement] = {}
        # All of them first, since the previous code brings variables of its own.
        recipes = {each: recipe_of(plan, each) for each in variants if each.result.status == "ok"}
        launches_kernels = {name: bool(each.launches) for name, each in plan.variants.items()}
        names = previous_names(earlier, launches_kernels, plan.job.only_kernels)
        for variant, recipe in recipes.items():
            variant.result.recipe = recipe
            old = earlier[names[variant.name]] if variant.name in names else None
            if old and not is_unchanged(old, recipe):
                try:
                    self._add(variant, old, recipe)
                except Unpairable as reason:
                    variant.result.pairing = Pairing(str(reason))

    @property
    def previous(self) -> list[tuple[Variant, Variant]]:
        """Each variant that is paired, with its previous code."""
        return [(new, replay.variant) for new, replay in self._replays.items()]

    def record(self, sampled: Mapping[Variant, Series]) -> None:
        for new, replay in self._replays.items():
            old, output = replay.variant, self._outputs[new]
            if replay.has_strayed:
                new.result.pairing = Pairing("the function does not launch the same kernels in each call")
            elif not old.timed.is_kernel and "host" in (old.timed.timed_by, new.timed.timed_by):
                # Swapping the kernels takes the host some time, which would count against the previous ones.
                new.result.pairing = Pairing("the function's time includes the host's share", None, output)
            else:
                new.result.pairing = Pairing("", sampled[old].full_estimate, output)

    def _add(self, new: Variant, old: Recipe, today: Recipe) -> None:
        plan = self._plan
        if plan.options.no_previous:
            raise Unpairable("--no-previous is set")
        if plan.task.previous_fault:
            raise Unpairable(f"a state failed while the previous code ran in it ({plan.task.previous_fault})")
        plan.supervisor.running(None, plan.hang_timeout * _FIRST_CALL_ALLOWANCE)
        replay = self._replays[new] = Replay(plan, new, old, today)
        self._outputs[new] = compare_outputs(plan, new, replay.variant)
