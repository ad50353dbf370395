"""The kinds of arithmetic that a kernel may do, and a card's peak rate for each."""

from nbbench._model.device import Device

FLOAT32 = "float32"
TENSOR_TF32 = "TF32 tensor cores"
TENSOR_16_BIT = "16-bit tensor cores"
TENSOR_8_BIT = "8-bit tensor cores"

# Dense operations per clock and multiprocessor, on 16-bit inputs. Some cards of an architecture have fewer.
_TENSOR_OPERATIONS = {
    **dict.fromkeys(("sm_70", "sm_75", "sm_86", "sm_89", "sm_120"), 1024),
    "sm_80": 2048,
    "sm_90": 4096,
    "sm_100": 8192,
}


def peak_rates(device: Device) -> dict[str, float]:
    """Return the FLOP/s of each kind that is known, the slowest first."""
    rates = {FLOAT32: device.peak_flops_per_s}
    # The GTX 16 series is sm_75, but has no tensor cores.
    if device.arch in _TENSOR_OPERATIONS and "GTX" not in device.name:
        rate = _TENSOR_OPERATIONS[device.arch] * device.multiprocessors * device.clock_hz
        if device.arch not in ("sm_70", "sm_75"):
            # GeForce cards sum in float32 at half their rate, and TF32 has no other way.
            rates[TENSOR_TF32] = rate / (4 if "GeForce" in device.name else 2)
        rates[TENSOR_16_BIT] = rate
        if device.arch != "sm_70":
            rates[TENSOR_8_BIT] = 2 * rate
    return {kind: rate for kind, rate in rates.items() if rate}
