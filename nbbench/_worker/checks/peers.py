"""Without an ``expect``, judge a state's kernels by each other, and sum their outputs up for other states."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from nbbench._model.agreement import OutputDigest, StateDigest, majority, writes_less
from nbbench._model.ctype import CType, is_floating
from nbbench._model.judgement import Judgement
from nbbench._worker.arrays.buffers import Buffer
from nbbench._worker.checks.reference import Reference, as_real, default_rtol
from nbbench._worker.plan import Plan, Variant

_NO_MAJORITY = "Kernels give different results, and no majority agrees. To check them, add expect(...)."


class Snapshot:
    """Copies of some buffers, to compare their later contents with."""

    def __init__(self, buffers: Iterable[Buffer]) -> None:
        self._copies = {buffer: _copy_of(buffer) for buffer in buffers}

    def difference(self) -> str:
        """Describe how a buffer now differs from its copy, if one does."""
        judgements = (_compared(copy, buffer) for buffer, copy in self._copies.items())
        return next((judgement.message for judgement in judgements if judgement.check == "failed"), "")


@dataclass(eq=False)
class _Group:
    """Kernels that leave the same values in one buffer: those of its first member."""

    values: Reference
    members: list[Variant]
    # For members that are within the tolerance, but no closer than a wrong answer would be.
    doubts: dict[Variant, str] = field(default_factory=dict)


class Peers:
    """Takes each variant that has no expectation, just after its first run."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        unchecked = [each for each in plan.variants.values() if not plan.expectations_for(each)]
        # A function may use arrays as scratch space, so only kernels are compared.
        self._has_peers = sum(each.timed.is_kernel for each in unchecked) > 1
        self._kernels: list[Variant] = []
        self._groups: dict[Buffer, list[_Group]] = {}

    def add(self, variant: Variant) -> None:
        """Sort the variant's outputs into groups, while the buffers hold them."""
        if variant.launches and not self._plan.seed and _may_repeat_inputs(self._plan):
            variant.result.digest = _digest(self._plan, variant)
        if self._has_peers and variant.timed.is_kernel:
            self._kernels.append(variant)
            for buffer in variant.changes:
                self._sort(variant, buffer)

    def conclude(self) -> None:
        """Record which kernels match and which differ."""
        writers = [each for each in self._kernels if each.changes]
        idle = [each for each in self._kernels if not each.changes]
        if writers and idle:
            for variant in idle:
                variant.result.record(Judgement("differs", f"It changes no array, unlike {writers[0].name}."))
            first, second, *others = self._baseline_first(self._kernels)
            if first in idle and not others:
                second.result.record(
                    Judgement("differs", f"Differs from {first.name}, which changes no array.")
                )
        undecided: set[Variant] = set()
        for buffer, groups in self._groups.items():
            undecided.update(self._judge(buffer, groups))
        for variant in undecided:
            if variant.result.judgement.check == "matches":
                variant.result.judgement = Judgement()
        if any(each.result.judgement.check == "matches" for each in self._kernels):
            self._note_positive_inputs()

    def _sort(self, variant: Variant, buffer: Buffer) -> None:
        groups = self._groups.setdefault(buffer, [])
        for group in groups:
            judgement = _compared(group.values, buffer)
            if judgement.check != "failed":
                group.members.append(variant)
                if judgement.check == "passed" and judgement.error:
                    # The first member may be the one that is plainly wrong.
                    copy = group.values.values
                    judgement = _copy_of(buffer).judge(copy, buffer.shape, buffer.label)
                if judgement.check == "weak":
                    group.doubts[variant] = judgement.message
                return
        groups.append(_Group(_copy_of(buffer), [variant]))

    def _judge(self, buffer: Buffer, groups: list[_Group]) -> list[Variant]:
        """Judge the kernels that write `buffer`, and return those about which nothing can be said."""
        variants = [variant for group in groups for variant in group.members]
        if len(variants) == 1:
            return []
        if len(variants) > 2 and (complete := _without_incomplete(buffer, groups)) != groups:
            return self._judge(buffer, complete)
        if len(variants) == len(groups) == 2:
            first, second = self._baseline_first(variants)
            own, other = (
                next(group for group in groups if each in group.members) for each in (second, first)
            )
            _record_difference(buffer, own, other)
            is_incomplete = other.values.is_part_of(own.values)
            if is_incomplete or writes_less(first.changes[buffer], second.changes[buffer]):
                first.result.record(
                    Judgement("differs", f"It writes less of {buffer.label} than {second.name}.")
                )
            return []
        winners = majority([group.members for group in groups])
        most_written = max(variant.changes[buffer] for variant in variants)
        if winners is None or writes_less(winners[0].changes[buffer], most_written):
            self._plan.note("no-majority", _NO_MAJORITY)
            return variants
        agreeing = next(group for group in groups if group.members is winners)
        _record_agreement(agreeing)
        for group in groups:
            if group is not agreeing:
                _record_difference(buffer, group, agreeing)
        return []

    def _baseline_first(self, variants: list[Variant]) -> list[Variant]:
        return sorted(variants, key=lambda each: each.name != self._plan.baseline)

    def _note_positive_inputs(self) -> None:
        plan = self._plan
        origins = {each.origin for each in plan.buffers if is_floating(each.region.dtype)}
        if "uniform" in origins and "normal" not in origins and plan.options.trials == 1:
            plan.note(
                "positive-inputs",
                "The kernels match on inputs in [0, 1). To try both signs, use randn, "
                "or --trials 2 where nbbench chose the inputs.",
            )


def _copy_of(buffer: Buffer) -> Reference:
    return Reference(buffer.memory, buffer.copy(), buffer.shape)


def _compared(reference: Reference, buffer: Buffer) -> Judgement:
    return reference.judge(buffer.region, buffer.shape, buffer.label)


def _without_incomplete(buffer: Buffer, groups: list[_Group]) -> list[_Group]:
    """Mark the groups that leave out part of what another writes, however many they are. Return the rest."""
    complete = []
    for group in groups:
        if whole := next((other for other in groups if group.values.is_part_of(other.values)), None):
            message = f"It leaves part of {buffer.label} unwritten or NaN, unlike {whole.members[0].name}."
            for variant in group.members:
                variant.result.record(Judgement("differs", message))
        else:
            complete.append(group)
    return complete


def _record_agreement(group: _Group) -> None:
    first, *others = group.members
    for variant in group.members:
        variant.result.record(Judgement("matches"))
    for variant, doubt in group.doubts.items():
        variant.result.record(Judgement("weak", f"Against {first.name}: {doubt}"))
        if len(group.doubts) == len(others):
            first.result.record(Judgement("weak", f"Against {variant.name}: {doubt}"))


def _record_difference(buffer: Buffer, group: _Group, reference: _Group) -> None:
    judgement = reference.values.judge(group.values.values, buffer.shape, buffer.label)
    for variant in group.members:
        variant.result.record(
            Judgement("differs", f"Differs from {reference.members[0].name}: {judgement.message}")
        )


def _may_repeat_inputs(plan: Plan) -> bool:
    """Tell whether another state could have this one's inputs. Other sizes and types cannot."""
    return any(name != "n" and not isinstance(value, CType) for name, value in plan.scope.axes.items())


def _digest(plan: Plan, variant: Variant) -> StateDigest:
    launches = list(variant.launches.values())
    constant = {
        plan.buffers.at(each.address) for launch in launches for each in launch.pointers if each.is_const
    }
    inputs = [each for each in plan.buffers if each.has_data or each.origin == "variable" or each in constant]
    # Python salts the hash of text and bytes in each process, but not that of numbers.
    taken = [tuple(launch.name.encode() + launch.scalars) for launch in launches]
    return StateDigest(
        inputs=hash((*taken, *(each.checksums for each in inputs))),
        launch_shapes=str([launch.geometry[:3] for launch in launches]),
        outputs={
            buffer.name or f"array {number}": _output_digest(buffer)
            for number, buffer in enumerate(variant.changes, 1)
        },
        input_arrays=hash(tuple(each.checksums for each in inputs)),
    )


def _output_digest(buffer: Buffer) -> OutputDigest:
    region = as_real(buffer.region)
    pairs = zip(buffer.present_checksums(), buffer.checksums, strict=True)
    parts = tuple(None if now == first else now for now, first in pairs)
    if not is_floating(region.dtype):
        return OutputDigest(region.length, parts)
    return OutputDigest(region.length, parts, buffer.memory.sketch(region), default_rtol(region.dtype))
