"""The work that ``throughput`` states, over the cold time."""

from collections.abc import Iterator

from nbbench._model.arithmetic import FLOAT32, TENSOR_8_BIT, TENSOR_16_BIT, TENSOR_TF32
from nbbench._model.columns import Row
from nbbench._model.ctype import component, is_floating
from nbbench._model.device import Device
from nbbench._worker.plan import Plan, Variant

ORDER = 20

# Over float32, for 4-bit types on the cards that gain most.
_MOST_TENSOR_CORE_GAIN = 128


def measure(plan: Plan, variants: list[Variant]) -> Iterator[tuple[Variant, Row]]:
    """A rate that the device cannot reach gets a note."""
    for variant in variants:
        if time := variant.result.figures.get("time_s"):
            yield variant, _rates(plan, variant, time)


def _rates(plan: Plan, variant: Variant, time: float) -> Row:
    result, device = variant.result, plan.backend.device
    work = plan.work | plan.work_by_variant.get(variant.name, {})
    rates = {kind: amount / time for kind, amount in work.items()}
    columns = {f"{kind}_per_s": rate for kind, rate in rates.items()}
    if variant.timed.timed_by == "host":
        return columns
    if "bytes" in rates and device.peak_bytes_per_s:
        share = columns["bandwidth_util"] = rates["bytes"] / device.peak_bytes_per_s
        if share > 1:
            result.note(
                "above-peak",
                f"Above the device's peak bandwidth ({share:.0%}): data stays in the cache, work is skipped, "
                "or throughput counts too many bytes.",
            )
    if "flops" in rates and device.peak_flops_per_s:
        result.arithmetic = _arithmetic(variant, rates["flops"], device)
        # A cool card may run above the clock that it is rated for.
        boost = result.figures.get("clock_hz", 0) / device.clock_hz if device.clock_hz else 1
        peak = device.peak_flops_per_s * (boost if boost > 1 else 1)
        if not _has_plain_arithmetic(variant):
            peak *= _MOST_TENSOR_CORE_GAIN
        if rates["flops"] > peak:
            result.note(
                "above-peak",
                f"Above the device's peak arithmetic rate ({rates['flops'] / peak:.0%}): work is skipped, "
                "or throughput counts too many flops.",
            )
    return columns


def _arithmetic(variant: Variant, rate: float, device: Device) -> str:
    """A kernel's code shows its kind. A library is taken to use the best units for its narrowest input."""
    if not variant.timed.runs_host_code:
        return variant.result.resources[0].arithmetic
    types = [component(each.region.dtype) for each in variant.reach if not each.is_poisoned]
    narrowest = min((each.itemsize for each in types if is_floating(each)), default=0)
    if narrowest == 4:  # Whether it may use TF32 is up to settings, but above this rate it does.
        return TENSOR_TF32 if rate > device.peak_flops_per_s else FLOAT32
    return {1: TENSOR_8_BIT, 2: TENSOR_16_BIT}.get(narrowest, "")


def _has_plain_arithmetic(variant: Variant) -> bool:
    """Tell whether the float32 peak bounds a variant. A function may call a library, so it is not known."""
    return not variant.timed.runs_host_code and all(
        each.arithmetic == FLOAT32 for each in variant.result.resources
    )
