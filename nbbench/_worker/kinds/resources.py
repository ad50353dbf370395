"""What is known without a timer: the set-up's summaries, and the kernels' resources."""

from collections.abc import Iterator

from nbbench._model.columns import SUMMARY_PREFIX, Row
from nbbench._model.trace import Resources
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.plan import Plan, Variant

ORDER = -10


def measure(plan: Plan, variants: list[Variant]) -> Iterator[tuple[Variant, Row]]:
    """Of a function's kernels, the most demanding one counts, until a record shows which is the longest."""
    for variant in variants:
        yield variant, {SUMMARY_PREFIX + name: value for name, value in plan.summaries.items()}
        resources = [resources_of(each) for each in variant.launches.values() if not each.source.is_launcher]
        variant.result.kernels, variant.result.resources = list(variant.launches), resources
        if resources:
            yield variant, most_demanding(resources)


def most_demanding(resources: list[Resources]) -> Row:
    return {
        "registers": max(each.registers for each in resources),
        "shared_bytes": max(each.shared_bytes for each in resources),
        "spill_bytes": max(each.spill_bytes for each in resources),
        "occupancy": min(each.occupancy for each in resources),
    }


def resources_of(launch: BoundLaunch) -> Resources:
    compiled, geometry = launch.kernel.compiled, launch.geometry
    return Resources(
        kernel=launch.kernel.expression,
        grid=geometry.grid,
        block=geometry.block,
        registers=compiled.registers,
        shared_bytes=compiled.shared_bytes + geometry.shared,
        spill_bytes=compiled.spill_bytes,
        occupancy=launch.kernel.module.occupancy(compiled, geometry),
        arithmetic=compiled.arithmetic,
        local_bytes=compiled.local_bytes,
    )
