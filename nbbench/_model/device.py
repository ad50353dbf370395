"""The description of a device."""

from dataclasses import dataclass

EMULATION_WARNING = "CPU emulation: these times say nothing about a GPU"


@dataclass(frozen=True, kw_only=True)
class Device:
    """Something that kernels can run on, as listed by `devices`.

    Attributes
    ----------
    backend : str
        ``"cuda"`` or ``"cpu"``.
    id : int
        The number that ``-d`` takes and the ``device_id`` column holds.
    name : str
        The model.
    uuid, arch, driver : str
        A GPU's identity, its architecture (``"sm_90"``) and the CUDA version of its driver.
    memory_bytes, l2_bytes, multiprocessors : int
        Its size, or 0 where that does not apply.
    clock_hz, peak_bytes_per_s, peak_flops_per_s : float
        Peak SM clock, memory bandwidth and float32 rate, or 0 where they are not known.
    max_shared_bytes : int
        The most shared memory that one block can have.
    """

    backend: str
    id: int
    name: str
    uuid: str = ""
    arch: str = ""
    driver: str = ""
    memory_bytes: int = 0
    l2_bytes: int = 0
    multiprocessors: int = 0
    clock_hz: float = 0.0
    peak_bytes_per_s: float = 0.0
    peak_flops_per_s: float = 0.0
    max_shared_bytes: int = 0


DeviceKey = tuple[str, str]


def device_key(device: Device) -> DeviceKey:
    """Return what identifies a device. Its number does not: 0 is the CPU, and whichever GPU comes first."""
    return device.backend, device.uuid or str(device.id)
