"""Decide which variants are timed beside their previous code, and compare their outputs with that code's."""

from collections.abc import Mapping
from time import perf_counter

from nbbench._model.findings import Finding
from nbbench._model.job import Task
from nbbench._model.recipe import Pairing, Recipe, is_unchanged, previous_names
from nbbench._model.statistics import Estimate
from nbbench._worker.arrays.buffers import Buffer
from nbbench._worker.checks.reference import Reference
from nbbench._worker.plan import Plan, Variant
from nbbench._worker.previous.recipes import recipe_of
from nbbench._worker.previous.replay import Replay, Unpairable

_FIRST_CALL_ALLOWANCE = 6


class Pairs:
    """Gives each right variant its recipe. If it has changed, it also gets its previous code, or a reason."""

    def __init__(self, plan: Plan, variants: list[Variant], task: Task) -> None:
        self._plan = plan
        self._replays: dict[Variant, Replay] = {}
        self._outputs: dict[Variant, Finding] = {}
        # All of them first, since the previous code brings variables of its own.
        recipes = {each: recipe_of(plan, each) for each in variants if each.result.status == "ok"}
        earlier = plan.job.previous.get((task.index, plan.backend.device.name), {})
        names = previous_names(earlier, {name: bool(each.launches) for name, each in plan.variants.items()})
        for variant, recipe in recipes.items():
            variant.result.recipe = recipe
            old = earlier[names[variant.name]] if variant.name in names else None
            if old and not is_unchanged(old, recipe):
                try:
                    self._add(variant, old, recipe, task)
                except Unpairable as reason:
                    variant.result.pairing = Pairing(str(reason))

    @property
    def previous(self) -> dict[Variant, Variant]:
        """The previous code of each variant that is paired."""
        return {new: replay.variant for new, replay in self._replays.items()}

    def record(self, estimates: Mapping[Variant, Estimate]) -> None:
        """Give the paired variants the times of their previous code."""
        for new, replay in self._replays.items():
            old, output = replay.variant, self._outputs[new]
            if replay.has_strayed:
                new.result.pairing = Pairing("the function does not launch the same kernels in each call")
            elif not (old.timed.is_kernel or (old.timed.is_gated and new.timed.is_gated)):
                # Swapping the kernels takes the host some time, which would count against the previous ones.
                new.result.pairing = Pairing("the function's time includes the host's share", None, output)
            else:
                new.result.pairing = Pairing("", estimates[old], output)

    def _add(self, new: Variant, old: Recipe, today: Recipe, task: Task) -> None:
        plan = self._plan
        if plan.options.no_previous:
            raise Unpairable("--no-previous is set")
        if task.previous_fault:
            raise Unpairable(f"a state failed while the previous code ran in it ({task.previous_fault})")
        plan.supervisor.running(None, plan.hang_timeout * _FIRST_CALL_ALLOWANCE)
        replay = self._replays[new] = Replay(plan, new, old, today)
        replay.variant.changes = self._run(replay.variant)
        self._outputs[new] = self._compare_outputs(new, replay.variant)

    def _run(self, variant: Variant) -> dict[Buffer, int]:
        plan = self._plan
        plan.supervisor.running(variant.name, plan.hang_timeout)
        plan.buffers.restore()
        plan.reset(variant)
        plan.backend.synchronize()
        start = perf_counter()
        variant.timed.run()
        plan.backend.synchronize()
        variant.duration = perf_counter() - start
        return plan.buffers.changed_by(variant)

    def _compare_outputs(self, new: Variant, old: Variant) -> Finding:
        """Call this while the buffers hold what `old` wrote."""
        buffers = self._plan.buffers
        written = [each for each in old.changes | new.changes if each.origin != "variable"]
        # Where expectations say what the results are, any other written array is scratch space.
        targets = [buffers.holder_of(each.target) for each in self._plan.expectations_for(new)]
        outputs = [each for each in written if each in targets] if targets else written
        copies = {
            each: Reference(each.memory, each.copy(), each.shape)
            for each in outputs
            if each.latest_checksums != new.output_checksums.get(each, each.checksums)
        }
        worst = Finding("matches") if outputs else Finding()
        if copies:
            self._run(new)
        for buffer, copy in copies.items():
            finding = _worded(buffer, copy.judge(buffer.region, buffer.shape, buffer.label))
            worst = finding.with_worst_of(worst)
        return worst


def _worded(buffer: Buffer, found: Finding) -> Finding:
    error = found.error or 0.0
    if found.check == "failed":
        size = f", by {error:.1e} of their size" if error > 0 else ""
        return Finding("differs", f"the values in {buffer.label} differ{size}")
    if not error > 0:
        return Finding("matches")
    moved = f"the values in {buffer.label} move by {error:.1e} of their size"
    if found.check == "weak":
        return Finding("weak", f"{moved}, as a wrong answer's might")
    return Finding("matches", f"{moved}, within the tolerance")
