"""Checks on further sets of inputs: those of ``--trials``, and those that expose leftovers.

All variants and states get the same inputs. So memory that cannot be restored, such as a launcher's static
workspace, may hold right values from another's run, which would cover for a variant that fails to write them.
"""

import zlib
from typing import NamedTuple

from nbbench._model.job import StateResult, VariantResult
from nbbench._model.judgement import Judgement
from nbbench._worker.plan import Plan, Variant

# Beyond any number of trials, and small enough for every library's generator.
_OWN_SEEDS = range(1 << 20, 1 << 30)
_USES_LEFTOVERS = (
    "Right at first, but not on inputs that no earlier run has seen. So it seems to use what another run "
    "left in memory that is not restored: a __device__ variable, a launcher's allocation, or a kept array."
)


class Trial(NamedTuple):
    """One more run of the set-up. With a `suspect`, only that variant is checked, and only for leftovers."""

    seed: int
    suspect: str | None = None
    first_references: tuple[object, ...] = ()

    @property
    def prefix(self) -> str:
        return "On other inputs: " if self.suspect else f"In trial {self.seed + 1}: "

    def variants(self, result: StateResult) -> list[str]:
        right = [name for name, each in result.variants.items() if each.status == "ok"]
        return [name for name in right if self.suspect in (None, name)]

    def record_failed_set_up(self, result: StateResult, failure: VariantResult) -> None:
        """Only a user who has asked for trials needs a set-up that works with every seed."""
        if failure.status != "skipped" and not self.suspect:
            result.failure = VariantResult.failed(self.prefix + failure.message)

    def record(self, result: StateResult, plan: Plan, name: str) -> None:
        """Keep the worse of a variant's judgements. `plan` is this trial's."""
        first, again = result.variants[name], plan.variants[name].result
        if self.suspect:
            # A reference that has not followed the seed, such as a cached one, shows nothing.
            if again.status != "ok" and _references(plan, name) != self.first_references:
                first.record(Judgement("weak", _USES_LEFTOVERS))
        elif again.status == "error":
            result.variants[name] = VariantResult.failed(self.prefix + again.message)
        elif (first.judgement.check, again.judgement.check) == ("matches", "none"):
            first.judgement = again.judgement
        else:
            first.record(again.judgement.with_prefix(self.prefix))


def later_trials(plan: Plan) -> list[Trial]:
    """List the trials that are to follow the first, whose `plan` this is."""
    asked_for = [Trial(seed) for seed in range(1, plan.options.trials)]
    suspects = [each.name for each in plan.variants.values() if _may_use_leftovers(plan, each)]
    return asked_for + [Trial(_own_seed(plan, name), name, _references(plan, name)) for name in suspects]


def _may_use_leftovers(plan: Plan, variant: Variant) -> bool:
    if variant.result.judgement.check != "passed":
        return False
    if variant.launches and plan.unrestored_variables:
        return True
    modules = (launch.kernel.module for launch in variant.launches.values())
    return variant.inherits_arrays or any(module.keeps_memory() for module in modules)


def _references(plan: Plan, name: str) -> tuple[object, ...]:
    return tuple(each.reference.checksums for each in plan.expectations_for(plan.variants[name]))


def _own_seed(plan: Plan, name: str) -> int:
    """Return a seed that no other variant or state has."""
    return _OWN_SEEDS[zlib.crc32(ascii((dict(plan.scope.axes), name)).encode()) % len(_OWN_SEEDS)]
