"""What one inspected call of a function shows: its launches, its longest kernel, and its peak memory."""

import math
from collections.abc import Iterator

from nbbench._backends.protocol import Usage
from nbbench._model.columns import Row
from nbbench._model.errors import NoRecord
from nbbench._model.occupancy import occupancy_of
from nbbench._model.record import Launched, Operation, longest_kernel
from nbbench._model.trace import Resources
from nbbench._worker.arrays.views import is_array, view_of
from nbbench._worker.checks.runs import returned_values
from nbbench._worker.kinds.resources import most_demanding, resources_of
from nbbench._worker.launch.recording import digest_of, record_call
from nbbench._worker.plan import Plan, Variant
from nbbench._worker.setup.late_binding import note_twins

ORDER = 5


def measure(plan: Plan, variants: list[Variant]) -> Iterator[tuple[Variant, Row]]:
    """A kernel needs no record, and allocates nothing."""
    for variant in variants:
        yield variant, _inspected(plan, variant) if variant.timed.runs_host_code else {"peak_bytes": 0.0}
    note_twins(variants)


def _inspected(plan: Plan, variant: Variant) -> Row:
    columns: Row = {}

    def run() -> None:
        with plan.backend.following_allocations() as usage:
            returned = variant.timed.run()
        columns["peak_bytes"] = _peak_bytes(plan, usage, returned)

    plan.prepare(variant)
    try:
        record = record_call(plan, variant, run, inspects=True)
    except NoRecord as reason:
        variant.timed.why_unrecorded = variant.result.why_unrecorded = str(reason)
        if not columns:
            run()
        return columns
    variant.timed.operations = len(record)
    variant.launched = Launched.of(record, digest_of(plan, record))
    if longest := longest_kernel(record):
        columns |= most_demanding([_resources(plan, variant, longest)])
    return columns


def _peak_bytes(plan: Plan, usage: Usage, returned: object) -> float:
    """A result that no allocator has counted comes from one that cannot be followed, such as JAX's."""
    arrays = (
        each for each in returned_values(returned) if is_array(each) and not plan.buffers.holder_of(each)
    )
    has_new_result = any(plan.buffers.memory_of(view_of(each)) is plan.buffers.memory for each in arrays)
    return math.nan if has_new_result and not usage.peak_bytes else float(usage.peak_bytes)


def _resources(plan: Plan, variant: Variant, kernel: Operation) -> Resources:
    """Of a kernel that another compiler has made, all local memory counts as spilled."""
    own = variant.launches.get(kernel.name)
    if own and own.geometry.block == kernel.block:
        return resources_of(own)
    local = kernel.code.local_bytes if kernel.code else math.nan
    found = Resources(
        kernel.name,
        kernel.grid,
        kernel.block,
        kernel.registers,
        kernel.shared_bytes,
        local,
        math.nan,
        "",
        local,
    )
    occupancy = occupancy_of(found, plan.backend.device.arch)
    return found._replace(occupancy=occupancy.share) if occupancy else found
