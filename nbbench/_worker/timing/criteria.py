"""Stopping criteria: each tells from a variant's raw samples whether they are enough."""

import math
from collections import Counter, deque
from collections.abc import Callable, Sequence

import numpy as np

from nbbench._model.options import Options
from nbbench._model.statistics import SMALLEST_CHANGE_S, Estimate

Criterion = Callable[[Sequence[float], Estimate], bool]

# The windows and thresholds are NVBench's.
_NOISE_WINDOW = 512
_FEWEST_FOR_STABLE_NOISE = 64
_STABLE_NOISE = 0.05
_ENTROPY_WINDOW = 299


def make_criterion(options: Options, finest_precision: float = 0.0) -> tuple[str, Criterion]:
    """Return the name and a fresh instance of the criterion that `options` ask for."""
    chosen, noise = options.stopping_criterion, options.max_noise / 100
    if callable(chosen):
        return "custom", lambda samples, _: bool(chosen(np.array(samples)))
    precision = max(noise, finest_precision)
    criteria: dict[str, Criterion] = {
        "interval": lambda _, estimate: _is_known_to(precision, estimate),
        "stdrel": lambda samples, _: _noise_is_low_or_stable(samples, noise),
        "entropy": _EntropyIsFlat(options.max_angle, options.min_r2),
        "sample-count": lambda samples, _: len(samples) >= options.target_samples,
    }
    return chosen, criteria[chosen]


def _is_known_to(precision: float, estimate: Estimate) -> bool:
    return estimate.margin <= max(precision * estimate.time, SMALLEST_CHANGE_S)


def _noise_is_low_or_stable(samples: Sequence[float], max_noise: float) -> bool:
    if len(samples) < 2:
        return False
    # The relative standard deviation as it stood after each sample.
    values = np.array(samples) / np.mean(samples)
    counts = np.arange(1, len(values) + 1)
    means = np.cumsum(values) / counts
    variances = (np.cumsum(values**2) - counts * means**2)[1:] / (counts[1:] - 1)
    noise = (np.sqrt(variances.clip(0)) / means[1:])[-_NOISE_WINDOW:]
    wander = math.sqrt(np.mean((noise - noise[-1]) ** 2))
    return bool(
        noise[-1] < max_noise
        or (len(noise) > _FEWEST_FOR_STABLE_NOISE and wander < _STABLE_NOISE * noise[-1])
    )


class _EntropyIsFlat:
    """New samples have stopped adding information: a line fits their running entropy, and is level."""

    def __init__(self, max_angle: float, min_r2: float) -> None:
        self._max_angle = max_angle
        self._min_r2 = min_r2
        self._counts: Counter[float] = Counter()
        self._sum_of_count_logs = 0.0
        self._entropies: deque[float] = deque(maxlen=_ENTROPY_WINDOW)

    def __call__(self, samples: Sequence[float], estimate: Estimate) -> bool:
        seen = self._counts.total()
        for total, sample in enumerate(samples[seen:], seen + 1):
            count = self._counts[sample] = self._counts[sample] + 1
            self._sum_of_count_logs += count * math.log2(count) - (count - 1) * math.log2(max(count - 1, 1))
            self._entropies.append(math.log2(total) - self._sum_of_count_logs / total)
        entropies = np.array(self._entropies)
        if len(entropies) < 2 or np.ptp(entropies) < 1e-9:
            return len(entropies) >= 2
        steps = np.arange(len(entropies))
        slope = np.polyfit(steps, entropies, 1)[0]
        fit = np.corrcoef(steps, entropies)[0, 1] ** 2
        return bool(math.degrees(math.atan(slope)) <= self._max_angle and fit >= self._min_r2)
