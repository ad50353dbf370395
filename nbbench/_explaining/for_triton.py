"""Advice in Triton's terms, where a program has blocks of values, and the compiler has the threads."""

from nbbench._explaining.advice import Advice
from nbbench._model.counters import KernelCounters

_TUNE = "Make those axes, and let --tune find the best."
_LARGER_BLOCKS = "Try larger BLOCK sizes, so that each loaded value is used more often."
_BY_TOPIC = {
    "uncoalesced": (
        "Let the last axis of each block step through neighbouring elements. "
        "If a stride is 1, pass it as a tl.constexpr."
    ),
    "bank-conflict": f"Other BLOCK sizes or num_warps change how Triton lays shared memory out. {_TUNE}",
    "divergence": "Give the blocks at least 32 elements for each warp, or lower num_warps.",
    "atomics": "Reduce within the program first, as with tl.sum, and make one tl.atomic_add of the result.",
    "spill": "Use smaller BLOCK sizes, or raise num_warps, so that each thread holds fewer values.",
    "tail": "Use smaller BLOCK sizes, which make more programs, and give each about as much work.",
    "float32": "Only less arithmetic can help much, or tl.dot on 16-bit values or with TF32.",
    "float64": "If float will do, convert the values with .to(tl.float32).",
    "special": "Use less of exp, sin, sqrt and division. tl.exp2 is quicker than tl.exp.",
    "integer": "Simplify the offsets and masks, and make what divides them a tl.constexpr.",
    "constants": "",
    "issue": "Take masks and offsets out of the inner loop, and make sizes and strides tl.constexpr.",
    "l1": _LARGER_BLOCKS,
    "l2": _LARGER_BLOCKS,
}
_BY_LIMIT = {
    "registers": "Its {registers:.0f} registers limit the warps, so lower a BLOCK size.",
    "shared memory": "Its {shared:,.0f} bytes of shared memory limit the warps, so lower num_stages.",
}


def in_tritons_terms(advice: Advice, kernel: KernelCounters) -> Advice:
    if advice.kind != "latency-bound":
        return advice._replace(remedy=_BY_TOPIC.get(advice.topic or advice.kind, advice.remedy))
    limit = _BY_LIMIT.get(kernel.occupancy_limit, "").format(
        registers=kernel.registers, shared=kernel.shared_bytes
    )
    to_try = (
        "Try other values of num_warps and the BLOCK sizes, and of num_stages, which overlaps a loop's loads."
    )
    return advice._replace(remedy=" ".join(filter(None, [limit, to_try, _TUNE])))
