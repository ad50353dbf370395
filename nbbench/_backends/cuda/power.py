"""A card's power and clock, from NVML. It only reads."""

import contextlib
import statistics
import threading
from collections import Counter
from time import perf_counter

import pynvml

from nbbench._backends.protocol import Consumption
from nbbench._model.device import Device

_POLL_S = 0.002
# The counter moves every 10 to 100 ms, so power is measured from one of its steps to a later one.
_FEWEST_STEPS = 6
# A card at its limit has the reason set in only a part of the readings.
_LEAST_SHARE_OF_READINGS = 0.25
_REASONS = {
    "the power limit": pynvml.nvmlClocksEventReasonSwPowerCap,
    "its temperature": pynvml.nvmlClocksEventReasonSwThermalSlowdown
    | pynvml.nvmlClocksEventReasonHwThermalSlowdown,
    "the power supply": pynvml.nvmlClocksEventReasonHwPowerBrakeSlowdown,
    "a setting of the clocks": pynvml.nvmlClocksEventReasonApplicationsClocksSetting,
    "another card's clock": pynvml.nvmlClocksEventReasonSyncBoost,
}


class PowerMeter:
    """Implements `Meter`. A reading takes milliseconds, so a thread takes them."""

    def __init__(self, device: Device) -> None:
        self.obstacle = ""
        self._card = None
        # When the counter moved, and the joules that it moved to.
        self._steps: list[tuple[float, float]] = []
        self._megahertz: list[int] = []
        self._reasons: Counter[str] = Counter()
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        try:
            pynvml.nvmlInit()
            self._card = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{device.uuid}")
            self._joules()
        except pynvml.NVMLError as error:
            missing = "this card has no energy counter" if self._card else "NVML cannot read this card"
            self.obstacle = f"{missing} ({error})"

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *exception: object) -> None:
        self._is_over.set()
        self._thread.join()

    @property
    def needs_more_time(self) -> bool:
        return not self.obstacle and len(self._steps) < _FEWEST_STEPS

    def consumption(self) -> Consumption:
        found = Consumption(clock=self._clock())
        if len(self._steps) < 2:
            self.obstacle = self.obstacle or "NVML's energy counter has not moved"
            return found
        # A line through all steps evens out when each was noticed.
        return found._replace(watts=statistics.linear_regression(*zip(*self._steps, strict=True)).slope)

    def _joules(self) -> float:
        return float(pynvml.nvmlDeviceGetTotalEnergyConsumption(self._card)) / 1000

    def _watch(self) -> None:
        last = None
        while self._card and not self._is_over.wait(_POLL_S):
            with contextlib.suppress(pynvml.NVMLError):
                self._megahertz.append(pynvml.nvmlDeviceGetClockInfo(self._card, pynvml.NVML_CLOCK_SM))
                bits = pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(self._card)
                self._reasons.update(reason for reason, mask in _REASONS.items() if bits & mask)
            with contextlib.suppress(pynvml.NVMLError):
                if (joules := self._joules()) != last and last is not None:
                    self._steps.append((perf_counter(), joules))
                last = joules

    def _clock(self) -> str:
        if not self._megahertz:
            return ""
        least = _LEAST_SHARE_OF_READINGS * len(self._megahertz)
        reasons = " and ".join(reason for reason, count in self._reasons.most_common() if count >= least)
        start = f"Sustained at {statistics.fmean(self._megahertz):,.0f} MHz"
        return (
            f"{start}, held down by {reasons}."
            if reasons
            else f"{start}, with nothing holding the clock down."
        )
