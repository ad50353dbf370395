"""What an explanation displays: the kernels side by side, and then each variant's findings."""

from collections.abc import Iterator, Sequence

from nbbench._explaining.diagnosis import Diagnosis
from nbbench._model.text import counted, shorten
from nbbench._report.explanation import frames
from nbbench._report.explanation.listing import listing, text_of
from nbbench._report.summary.document import Code, Heading, Paragraph, Part, Table
from nbbench._report.tables.columns import Cell, TableColumn
from nbbench._report.units import quantity

# From the best to the worst.
SOURCES = {
    "counters": "From the GPU's counters, by Nsight Compute. Each launch ran by itself, on cold caches.",
    "sanitizer": "From a run under Compute Sanitizer.",
    "trace": (
        "From a trace of a few blocks in the emulator. "
        "It is a model: the GPU's compiler may merge or drop accesses."
    ),
    "compiler": "From the compiler's figures and the measured rates alone.",
}
_SHARES = {
    "compute_util": "Compute",
    "memory_util": "Memory",
    "tensor_util": "Tensor",
    "l1_hit_rate": "L1 hits",
    "l2_hit_rate": "L2 hits",
    "achieved_occupancy": "Occupancy",
}
_MOST_SHOWN = 4
_LONGEST_NAME = 28


def parts_of(diagnoses: Sequence[Diagnosis], source: str) -> Iterator[Part]:
    """Yield all that stands below the heading, which has named `source`."""
    if profiled := [each for each in diagnoses if each.evidence.counters]:
        yield _side_by_side(profiled)
    for each in diagnoses:
        yield Heading(" · ".join(filter(None, [each.row["variant"], *_figures(each)])), 4)
        if each.evidence.source != source and each.findings:
            yield Paragraph(SOURCES[each.evidence.source], "muted")
        yield from _findings(each)
        if in_vain := [tried.topic for tried in each.evidence.tried if not tried.has_helped]:
            yield Paragraph(f"Tried, with no gain: {', '.join(in_vain)}.", "muted")
        yield from (Paragraph(obstacle, "muted") for obstacle in each.evidence.obstacles)
        yield from listing(each)


def _side_by_side(diagnoses: Sequence[Diagnosis]) -> Table:
    kernels = frames.kernels(diagnoses)
    texts = {"Variant": [shorten(name, _LONGEST_NAME) for name in kernels["variant"]]}
    if not kernels["kernel"].equals(kernels["variant"]):
        texts["Kernel"] = [shorten(name, _LONGEST_NAME) for name in kernels["kernel"]]
    texts["Time"] = [quantity(time, "s") for time in kernels["time_s"]]
    for column, heading in _SHARES.items():
        if column != "tensor_util" or kernels[column].max() >= 0.005:
            texts[heading] = [f"{share:.0%}".replace("nan%", "") for share in kernels[column]]
    limits = zip(kernels["occupancy"], kernels["occupancy_limit"], strict=True)
    texts["At most"] = [f"{share:.0%}" + (f", {limit}" if share < 1 else "") for share, limit in limits]
    texts["Waits for"] = list(kernels["main_stall"])
    return Table([TableColumn(heading, "figure", list(map(Cell, own))) for heading, own in texts.items()])


def _findings(diagnosis: Diagnosis) -> Iterator[Part]:
    message, findings = diagnosis.row["message"], diagnosis.findings
    if message and not any(advice.text in message for _, advice in findings):
        yield Paragraph(message, "warn")
    has_several = len(diagnosis.evidence.counters or diagnosis.launches) > 1
    for kernel, advice in findings[:_MOST_SHOWN]:
        if advice.line:
            yield Code(f"{advice.line}   {text_of(advice.line, diagnosis.program).strip()}".rstrip())
        is_named = kernel and not advice.line and (has_several or not diagnosis.launches)
        yield Paragraph(f"{shorten(kernel)}: {advice.text}" if is_named else advice.text)
    if len(findings) > _MOST_SHOWN:
        yield Paragraph(f"findings has {len(findings) - _MOST_SHOWN} more.", "muted")
    if not findings:
        yield Paragraph(
            _without_advice(diagnosis) if diagnosis.row["status"] == "ok" else _without_fault(diagnosis)
        )


def _figures(diagnosis: Diagnosis) -> list[str]:
    row = diagnosis.row
    if row["status"] != "ok":
        return [row["status"]]
    if diagnosis.device.backend == "cpu":
        return []
    share = quantity(row["bandwidth_util"], "%")
    return [
        quantity(row["time_s"], "s"),
        share and f"{share} of the peak bandwidth",
        quantity(row["flops_per_s"], "FLOP/s"),
    ]


def _without_fault(diagnosis: Diagnosis) -> str:
    sentences = []
    if diagnosis.evidence.sanitizer_faults is not None:
        sentences.append("Compute Sanitizer found no invalid access, and no race in shared memory.")
    if traces := [trace for _, trace in diagnosis.evidence.traces]:
        traced, blocks = sum(each.blocks for each in traces), sum(each.all_blocks for each in traces)
        sentences.append(
            f"A trace of {traced:,} of {counted(blocks, 'block')} found no line at fault, but can miss one."
        )
    return " ".join(sentences)


def _without_advice(diagnosis: Diagnosis) -> str:
    evidence = diagnosis.evidence
    if evidence.counters:
        return "Nothing stands out in the counters."
    if evidence.counters is not None:
        return "It launches no kernel. Copies and work on the host have no counters."
    if not diagnosis.launches:
        return "It launches no kernel of this source, and only counters can look into a library's."
    if any(trace.traffic for _, trace in evidence.traces):
        return (
            "No line wastes much traffic to the arguments' arrays or to shared memory. The trace does not "
            "judge arithmetic, caches, contention, local arrays, or __constant__ and __device__ variables."
        )
    if evidence.traces:
        return "The traced blocks access no array, so their traffic says nothing."
    return "Nothing stands out in the compiler's figures."
