"""The options, defined once for the magic, ``%config``, the Python API and the command line."""

import math
import numbers
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from nbbench._model.errors import InputError, suggestion

DEFAULT_TIMEOUT_S = 1.0
USUAL = "usual"
INPUTS = (USUAL, "negative", "large", "tiny", "spikes", "ties")
BEYOND_UNIT_RANGE = ("negative", "large", "spikes")
# As in NVBench, whose criteria need far more samples.
_LONG_TIMEOUT_S = 15.0
_ON_SAMPLING = ("stopping_criterion", "min_samples", "timeout", "min_time", "max_noise")


@dataclass(frozen=True)
class Spec:
    kind: type
    help: str
    choices: tuple[str, ...] = ()
    above_zero: bool = False
    per_state: bool = True


def _option(default: Any, kind: type, help: str, **more: Any) -> Any:
    return field(default=default, metadata={"spec": Spec(kind, help, **more)})


@dataclass(frozen=True)
class Options:
    """How to run and measure. `None` stands for a default that depends on other things."""

    backend: str | None = _option(
        None,
        str,
        "where to run (default: NBBENCH_BACKEND, else auto)",
        choices=("auto", "cuda", "cpu"),
        per_state=False,
    )
    arch: str | None = _option(
        None, str, "without a GPU, the card whose limits, PTX and SASS count (sm_90)", per_state=False
    )
    compiler: str = _option(
        "nvrtc", str, "nvcc builds host code too (nvrtc)", choices=("nvrtc", "nvcc"), per_state=False
    )
    arrays: str = _option(
        "xp", str, "what the array built-ins return (xp)", choices=("xp", "torch"), per_state=False
    )
    inputs: str = _option(
        USUAL, str, "the values that the random built-ins give (usual)", choices=INPUTS, per_state=False
    )
    stopping_criterion: str | Callable[[Any], bool] = _option(
        "interval",
        str,
        "when to stop sampling: a name (interval) or $function",
        choices=("interval", "stdrel", "entropy", "sample-count"),
    )
    min_samples: int = _option(10, int, "the fewest samples, unless time runs out (10)", above_zero=True)
    timeout: float | None = _option(
        None, float, "seconds of sampling for a variant (interval: 1, else 15)", above_zero=True
    )
    min_time: float | None = _option(None, float, "the least sum of samples in seconds (stdrel: 0.5, else 0)")
    max_noise: float = _option(0.5, float, "interval and stdrel: the precision to reach, in percent (0.5)")
    target_samples: int = _option(100, int, "sample-count: how many samples (100)", above_zero=True)
    max_angle: float = _option(0.048, float, "entropy: the steepest slope, in degrees (0.048)")
    min_r2: float = _option(0.36, float, "entropy: the poorest fit (0.36)")
    cold_warmup_runs: int = _option(1, int, "untimed runs first, the checked one included (1)")
    skip_time: float = _option(0.0, float, "skip a variant that takes fewer seconds than this (0)")
    throttle_threshold: float = _option(75.0, float, "flag a clock below this percent of its peak (75)")
    sustain: float | None = _option(
        None,
        float,
        "also run each variant back to back for so many seconds, with its energy",
        above_zero=True,
    )
    no_batch: bool = _option(False, bool, "do not measure the hot time")
    profile: bool = _option(False, bool, "launch once in an NVTX range for a profiler, and time nothing")
    flush: str = _option(
        "write", str, "how L2 is cleared before a sample (write)", choices=("write", "read", "none")
    )
    hang_timeout: float | None = _option(
        None, float, "the most seconds for one launch (GPU: 10, CPU: 60)", above_zero=True
    )
    trials: int = _option(
        1, int, "check on this many sets of inputs, each with another seed (1)", above_zero=True
    )
    no_previous: bool = _option(False, bool, "do not time the previous revision beside this one")
    no_journal: bool = _option(False, bool, "write nothing under .nbbench/", per_state=False)
    resume: bool = _option(
        False, bool, "take this revision's rows from the journal, and measure the rest", per_state=False
    )

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with `changes`, refusing unknown names and bad values."""
        return replace(self, **{name: _checked(name, value) for name, value in changes.items()})

    @property
    def least_time(self) -> float:
        """The sum of samples to reach before stopping."""
        if self.min_time is not None:
            return self.min_time
        return 0.5 if self.stopping_criterion == "stdrel" else 0.0

    @property
    def leaves_sampling_to_us(self) -> bool:
        """Whether the user has said nothing on how many samples to take."""
        return all(getattr(self, name) == getattr(Options, name) for name in _ON_SAMPLING)

    def sampling_limit(self, default: float = DEFAULT_TIMEOUT_S) -> float:
        """Return the wall time that sampling one variant may take."""
        if self.timeout is not None:
            return self.timeout
        is_quick = self.stopping_criterion == "interval" and not self.min_time
        return default if is_quick else _LONG_TIMEOUT_S + (self.min_time or 0.0)


SPECS: dict[str, Spec] = {each.name: each.metadata["spec"] for each in fields(Options)}


def flag(name: str) -> str:
    """Return an option's spelling on a magic line."""
    return "--" + name.replace("_", "-")


def _checked(name: str, value: Any) -> Any:
    if name not in SPECS:
        raise InputError(f"There is no option {name}.{suggestion(name, SPECS)}")
    if value is None:
        return getattr(Options, name)
    if name == "stopping_criterion" and callable(value):
        return value
    if need := _unmet_need(name, value):
        raise InputError(f"{flag(name)} needs {need}, but got {value!r}.")
    return SPECS[name].kind(value)


def _unmet_need(name: str, value: Any) -> str:
    spec = SPECS[name]
    if spec.choices:
        return "" if value in spec.choices else "one of " + ", ".join(spec.choices)
    if name == "arch":
        return "" if re.fullmatch(r"sm_\d+[af]?", str(value)) else "an architecture such as sm_90"
    if spec.kind is bool:
        return "" if value in (True, False) else "True or False"
    is_number = isinstance(value, numbers.Real) and math.isfinite(value) and spec.kind(value) == value
    if is_number and (value > 0 if spec.above_zero else value >= 0):
        return ""
    number = "a whole number" if spec.kind is int else "a number"
    return f"{number} above 0" if spec.above_zero else f"{number} of 0 or more"
