"""What a variant without an ``expect`` gives, and digests of that for comparing states."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from nbbench._backends.protocol import Memory, Region
from nbbench._model.agreement import OutputDigest, StateDigest
from nbbench._model.ctype import CType, is_floating
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.arrays.buffers import poison_byte
from nbbench._worker.arrays.views import is_array
from nbbench._worker.checks.reference import Reference, Shape, as_real, default_rtol
from nbbench._worker.checks.runs import Run, returned_values
from nbbench._worker.plan import Plan, Variant


class Output(NamedTuple):
    """One result, until anything else runs. `place` is its buffer, or its number among those returned."""

    place: Hashable
    label: str
    memory: Memory
    region: Region
    shape: Shape

    def copy_in(self, memory: Memory) -> Reference:
        copy = memory.allocate(self.region.length, self.region.dtype)
        memory.copy(copy.address, self.region.address, copy.nbytes)
        return Reference(memory, copy, self.shape)

    def digest(self, with_sketch: bool) -> OutputDigest:
        region, present = as_real(self.region), Buffer(self.memory, self.region, self.shape)
        ends = present.ends()
        if isinstance(self.place, Buffer):
            pairs = zip(self.place.latest_checksums, self.place.checksums, strict=True)
            parts, first = tuple(None if now == was else now for now, was in pairs), self.place.first_ends
        else:
            poison = np.full(ends.nbytes, poison_byte(ends.dtype), np.uint8)
            parts, first = present.present_checksums(), poison.view(ends.dtype)
        has_numbers = ends.dtype == region.dtype
        written = np.where(ends == first, np.nan, ends.astype(float))[None] if has_numbers else None
        sketch = self.memory.sketch(region) if with_sketch and is_floating(region.dtype) else None
        return OutputDigest(region.length, parts, sketch, default_rtol(region.dtype), written)


def outputs_of(plan: Plan, variant: Variant, run: Run) -> list[Output]:
    """List what a run has returned or written, gradients included and scratch space left out."""
    buffers, returned = plan.buffers, returned_values(run.returned)
    if run.changes:  # An integer beside written arrays tends to be a status.
        returned = [each for each in returned if not isinstance(each, int)]
    values: dict[Hashable, tuple[str, Any]] = {
        number: ("the returned value" + f" {number + 1}" * (len(returned) > 1), each)
        for number, each in enumerate(returned)
    }
    values |= {("gradient", tensor): (name, each) for tensor, (name, each) in buffers.new_gradients().items()}
    found = [
        Output(place, label, buffers.memory, *buffers.region(each)) for place, (label, each) in values.items()
    ]
    written = list(run.changes)
    if any(map(is_array, returned)):
        written = [each for each in written if each.has_data and each not in map(buffers.holder_of, returned)]
    elif written and not variant.timed.is_kernel:
        # What one launch leaves for the next is a step on the way.
        largest = max(written, key=lambda each: each.region.nbytes)
        written = [each for each in written if run.taken[each] <= 1] or [largest]
    return found + [Output(each, each.label, each.memory, each.region, each.shape) for each in written]


def state_digest(plan: Plan, variant: Variant, run: Run) -> StateDigest | None:
    """Return one if another state could have this one's inputs. Other sizes and types cannot."""
    if plan.seed or all(name == "n" or isinstance(value, CType) for name, value in plan.scope.axes.items()):
        return None
    outputs = outputs_of(plan, variant, run)
    launches = list(variant.launches.values())
    constant = {
        plan.buffers.at(each.address) for launch in launches for each in launch.pointers if each.is_const
    }
    if not launches:
        constant = {each for each in variant.reach if each not in variant.changes}
    inputs = [each for each in plan.buffers if each.has_data or each.origin == "variable" or each in constant]
    # Python salts the hash of text and bytes in each process, but not that of numbers.
    taken = [tuple(launch.name.encode() + launch.scalars) for launch in launches]
    names = [each.label for each in outputs]
    return StateDigest(
        inputs=hash((*taken, *(each.checksums for each in inputs))),
        launch_shapes=str([launch.geometry[:3] for launch in launches]),
        outputs={
            each.label + f" {number}" * (names.count(each.label) > 1): each.digest(with_sketch=True)
            for number, each in enumerate(outputs, 1)
        },
        input_arrays=hash(tuple(each.checksums for each in inputs)),
    )
