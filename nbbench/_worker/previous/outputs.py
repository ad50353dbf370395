"""Run a variant and its previous code on the same inputs, and say how their outputs differ."""

from typing import Any

from nbbench._model.judgement import Judgement
from nbbench._worker.checks.reference import Reference
from nbbench._worker.checks.runs import returned_values, run_once
from nbbench._worker.plan import Plan, Variant

_RETURNED = "the returned result"


def compare_outputs(plan: Plan, new: Variant, old: Variant) -> Judgement:
    """Give `old` its checked run, which also records what it changes, and compare `new` with that."""
    run = run_once(plan, old)
    old.changes = run.changes
    written = [each for each in old.changes | new.changes if each.origin != "variable"]
    # Where expectations say what the results are, any other written array may be scratch space.
    targets = [plan.buffers.holder_of(each.target) for each in plan.expectations_for(new)]
    # A target that is a function may read any of them.
    is_known = targets and not any(callable(each.target) for each in plan.expectations_for(new))
    outputs = [each for each in written if each in targets] if is_known else written
    copies = {
        each: Reference.copy_of(each)
        for each in outputs
        if each.latest_checksums != new.output_checksums.get(each, each.checksums)
    }
    results = [] if targets else _copies_of_results(plan, run.returned)
    worst = Judgement("matches") if outputs or results else Judgement()
    if copies or results:
        run = run_once(plan, new)
    for buffer, copy in copies.items():
        found = copy.judge(buffer.region, buffer.shape, buffer.label)
        worst = _worded(buffer.label, found).with_worst_of(worst)
    if results:
        worst = _compare_results(results, _copies_of_results(plan, run.returned)).with_worst_of(worst)
    if dropped := [each.label for each in written if each not in outputs and each not in new.changes]:
        remark = f"it no longer writes {' or '.join(dropped)}"
        worst = worst._replace(message=", ".join(filter(None, [worst.message, remark])))
    return worst


def _copies_of_results(plan: Plan, returned: Any) -> list[Reference]:
    """Copy the numbers and the new arrays that a function has returned."""
    new = [each for each in returned_values(returned) if not plan.buffers.holder_of(each)]
    return [Reference(plan.buffers.memory, *plan.buffers.region(each, as_copy=True)) for each in new]


def _compare_results(old: list[Reference], new: list[Reference]) -> Judgement:
    if [each.shape for each in old] != [each.shape for each in new]:
        return Judgement("differs", f"{_RETURNED} has another shape")
    worst = Judgement()
    for before, after in zip(old, new, strict=True):
        worst = _worded(_RETURNED, before.judge(after.values, after.shape, _RETURNED)).with_worst_of(worst)
    return worst


def _worded(label: str, found: Judgement) -> Judgement:
    error = found.error or 0.0
    if found.check == "failed":
        size = f", by {error:.1e} of their size" if error > 0 else ""
        return Judgement("differs", f"the values in {label} differ{size}", found.error)
    if not error > 0:
        return Judgement("matches")
    moved = f"the values in {label} move by {error:.1e} of their size"
    if found.check == "weak":
        return Judgement("weak", f"{moved}, as a wrong answer's might", error)
    return Judgement("matches", f"{moved}, within the tolerance", error)
