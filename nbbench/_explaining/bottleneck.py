"""What holds a kernel back, by its counters: a unit that is busy, or else its warps' waits."""

import math
from collections import Counter

from nbbench._explaining.advice import Advice
from nbbench._model.counters import MEMORY_UNITS, KernelCounters, Unit

# Even a plain copy, or cuBLAS, gets little further than this.
NEAR_PEAK = 0.75
# With no unit this busy, latency is the limit. Nsight Compute draws the same line.
BUSY = 0.6
_FEWEST_SAMPLES = 100
# A reason with a smaller share of the samples gets no line and no remedy.
_LEAST_STALL = 0.33
_SHORT_S = 15e-6
_WIDEST = 16
# These samples are of warps that run, or could.
_NO_STALLS = ("selected", "not_selected")

# For each unit: what it is, and what can relieve it.
_UNITS: dict[Unit, tuple[str, str]] = {
    "tensor": (
        "the tensor cores",
        "Only less arithmetic, a shorter type or a newer instruction can help much.",
    ),
    "float32": ("the float units", "Only less arithmetic, or tensor cores, can help much."),
    "dram": ("the card's memory", "Only moving fewer bytes can help much."),
    "float64": (
        "the double units",
        "If float will do, use it throughout: 0.5f in place of 0.5, and powf in place of pow.",
    ),
    "special": (
        "the units for special functions and conversions",
        "Use less of exp, sin, sqrt and division, and convert less: sum integers as integers, "
        "and write 0.5f, since 0.5 is a double.",
    ),
    "integer": (
        "the units for integers and comparisons",
        "Simplify the indices, above all a / or % by a variable.",
    ),
    "constants": (
        "the unit for constants and branches",
        "Threads that read different places of a __constant__ array take turns. Keep such a table elsewhere.",
    ),
    "issue": (
        "the schedulers",
        "Use fewer instructions: unroll, and avoid a / or % by a variable.",
    ),
    "l1": ("L1 and shared memory", "Keep values in registers for reuse."),
    "l2": ("the L2 cache", "Reuse values from shared memory or registers."),
}
_PEAKS: tuple[Unit, ...] = ("tensor", "float32", "dram")
# Wider accesses relieve these units and waits: to global memory, to shared memory, or to either.
_WANT_VECTORS = {
    **dict.fromkeys(("long_scoreboard", "lg_throttle"), (False,)),
    "mio_throttle": (True,),
    **dict.fromkeys(("issue", "l1"), (False, True)),
}
_VECTORS = "Move more at once in each thread, such as a float4."
# Shared memory, special functions, shuffles and more all go through these.
_ON_CHIP = "on-chip queues"
# For each of the profiler's reasons: what the warps wait for, and what can shorten that.
_STALLS = {
    "long_scoreboard": (
        "global memory",
        "Start loads long before their values are needed: fetch the next tile while this one is in use.",
    ),
    "short_scoreboard": (_ON_CHIP, "Give each thread several independent values to work on."),
    "barrier": (
        "a barrier",
        "The wait shows just after the barrier. Share the work before it out more evenly.",
    ),
    "lg_throttle": ("the queue to global memory", "Keep values in registers for reuse."),
    "mio_throttle": (_ON_CHIP, "Keep values in registers for reuse."),
    "math_pipe_throttle": ("an arithmetic unit", ""),
    "wait": ("an earlier result", "Give each thread several independent values to work on."),
    "drain": ("their last stores", ""),
    "membar": ("a fence", "Use fewer fences."),
    "sleeping": ("a sleep", ""),
    "branch_resolving": ("a branch", "Unroll short loops."),
    "no_instructions": ("their instructions", "Unroll less, or give each thread more work."),
    "imc_miss": ("constants", ""),
    "tex_throttle": ("the texture unit", ""),
    "gmma": ("the tensor cores", ""),
    "warpgroup_arrive": ("their warp group", ""),
}


def main_stall(samples: Counter[str], kernel: KernelCounters) -> str:
    """Say what warps wait for most, if there are enough of the kernel's `samples` to tell."""
    reason = _most_common(samples)
    what = _STALLS[reason][0] if reason in _STALLS else reason.replace("_", " ")
    if what == _ON_CHIP and kernel.busy["special"] >= BUSY:
        return "special functions"
    if what == _ON_CHIP and kernel.busy["l1"] >= BUSY and kernel.shared_bytes:
        return "shared memory"
    return what


def is_short(kernel: KernelCounters) -> bool:
    """Tell whether starting and ending take much of its time."""
    return kernel.time_s < _SHORT_S * kernel.launches


def bottleneck(kernel: KernelCounters) -> Advice | None:
    """Name the limit. A kernel without lines is a library's, for which a remedy would be of no use."""
    peak = max(_PEAKS, key=kernel.busy.__getitem__)
    is_at_limit = kernel.busy[peak] >= NEAR_PEAK
    unit = peak if is_at_limit else max(kernel.busy, key=kernel.busy.__getitem__)
    if unit == "l2" and kernel.busy["dram"] >= BUSY:
        unit = "dram"  # All of its data passes through L2.
    if kernel.busy[unit] < BUSY:
        # A unit that has no name here may be the limit.
        return _latency(kernel) if max(kernel.compute_util, kernel.memory_util) < BUSY else None
    what, kind = _UNITS[unit][0], "memory-bound" if unit in MEMORY_UNITS else "compute-bound"
    if unit == "issue" and kernel.busy["float64"] >= kernel.busy["issue"] / 2:
        unit_to_relieve: Unit = "float64"
    else:
        unit_to_relieve = unit
    remedy = _with_vectors(_UNITS[unit_to_relieve][1], unit_to_relieve, kernel)
    start = "At the limit" if is_at_limit else "Near the limit" if unit in _PEAKS else kind.capitalize()
    text = f"{start}: it keeps {what} {kernel.busy[unit]:.0%} busy."
    lines = {line: own.instructions for line, own in kernel.lines.items() if line}
    if not lines:
        return Advice(kind, None, math.nan, text, 0.0)
    line = max(lines, key=lines.__getitem__)
    share = lines[line] / sum(lines.values())
    if unit in MEMORY_UNITS or is_at_limit or share < 0.5:
        return Advice(kind, None, math.nan, text, 0.0, remedy, unit_to_relieve)
    text += f" This line has {share:.0%} of the instructions."
    return Advice(kind, line, math.nan, text, 0.0, remedy, unit_to_relieve)


def _with_vectors(remedy: str, topic: str, kernel: KernelCounters) -> str:
    """Put them first, if most of the accesses that matter could be wider."""
    accesses = [each for each in kernel.traffic if each.is_shared in _WANT_VECTORS.get(topic, ())]
    if topic == "long_scoreboard":
        accesses = [each for each in accesses if each.operation == "load"]
    narrow = sum(each.requests for each in accesses if each.size < _WIDEST and each.operation != "atomic")
    return f"{_VECTORS} {remedy}" if 2 * narrow > sum(each.requests for each in accesses) else remedy


def _latency(kernel: KernelCounters) -> Advice | None:
    stalls = kernel.stalls
    if not (reason := _most_common(stalls)):
        return None
    share, line = stalls[reason] / stalls.total(), None
    sentences = [
        f"Latency-bound: no unit is over {max(kernel.compute_util, kernel.memory_util):.0%} busy, "
        f"and warps spend {share:.0%} of their time waiting for {main_stall(stalls, kernel)}."
    ]
    if share >= _LEAST_STALL:
        line = max(kernel.lines, key=lambda each: kernel.lines[each].stalls[reason])
    remedy = _with_vectors(_STALLS[reason][1], reason, kernel) if line and reason in _STALLS else ""
    if is_short(kernel):
        sentences.append("A launch this short spends much of its time in starting and ending.")
    return Advice("latency-bound", line, math.nan, " ".join(sentences), 0.0, remedy)


def _most_common(samples: Counter[str]) -> str:
    reasons = (reason for reason, _ in samples.most_common() if reason not in _NO_STALLS)
    return next(reasons, "") if samples.total() >= _FEWEST_SAMPLES else ""
